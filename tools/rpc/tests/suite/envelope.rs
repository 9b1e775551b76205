use bytes::Bytes;
use proptest::collection::vec;
use proptest::prelude::*;
use rpc::envelope::{END, Envelope, EnvelopeReader, GZIP, encode_prefix};
use rpc::{TransportError, gzip};

use crate::{build_envelope, build_proptest_config};

const MAX_PAYLOAD_BYTES: usize = 1000;

fn read_envelopes<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> (Vec<Envelope>, Result<(), TransportError>) {
    let (mut reader, mut envelopes) = (EnvelopeReader::new(MAX_PAYLOAD_BYTES), Vec::new());
    let outcome = chunks.into_iter().try_for_each(|chunk| {
        reader.push_chunk(Bytes::copy_from_slice(chunk));
        while let Some(envelope) = reader.read_envelope()? {
            envelopes.push(envelope);
        }
        Ok(())
    });
    (envelopes, outcome.and_then(|()| reader.check_complete()))
}

fn read_error(body: &[u8]) -> TransportError {
    read_envelopes([body]).1.unwrap_err()
}

proptest! {
    #![proptest_config(build_proptest_config())]

    #[test]
    fn reader_round_trips_envelopes_at_any_chunk_size(inputs in vec((0..4u8, vec(any::<u8>(), 0..40)), 0..8), chunk_size in 1..60usize) {
        let encode_input = |(flags, payload): &(u8, Vec<u8>)| match flags & GZIP {
            0 => build_envelope(*flags, payload),
            _ => build_envelope(*flags, gzip::compress_bytes(payload)),
        };
        let body: Vec<u8> = inputs.iter().flat_map(encode_input).collect();
        let expected = inputs.into_iter().map(|(flags, payload)| Envelope { is_end: flags & END != 0, payload: payload.into() });
        prop_assert_eq!(read_envelopes(body.chunks(chunk_size)), (expected.collect(), Ok(())));
    }

    #[test]
    fn invalid_input_result_is_independent_of_chunking(body in vec(prop_oneof![8 => Just(0u8), 2 => 0..5u8], 0..60)) {
        prop_assert_eq!(read_envelopes(body.chunks(1)), read_envelopes([&*body]));
    }
}

#[test]
fn reader_borrows_envelope_within_one_chunk() {
    let second_envelope = build_envelope(0, "second");
    let chunk = Bytes::from([&build_envelope(0, "first")[7..], &second_envelope].concat());
    let mut reader = EnvelopeReader::new(MAX_PAYLOAD_BYTES);
    reader.push_chunk(Bytes::copy_from_slice(&build_envelope(0, "first")[..7]));
    assert_eq!(reader.read_envelope(), Ok(None));
    reader.push_chunk(chunk.clone());
    assert_eq!(reader.read_envelope().unwrap().unwrap().payload, "first");
    assert_eq!(reader.read_envelope().unwrap().unwrap().payload.as_ptr(), chunk[8..].as_ptr());
}

#[test]
fn reader_retains_bytes_across_consecutive_pushes() {
    let mut reader = EnvelopeReader::new(MAX_PAYLOAD_BYTES);
    build_envelope(0, "abc").chunks(3).for_each(|chunk| reader.push_chunk(Bytes::copy_from_slice(chunk)));
    assert_eq!(reader.read_envelope().unwrap().unwrap().payload, "abc");
}

#[test]
fn reader_classifies_framing_errors() {
    assert_eq!(read_error(b"<html>"), TransportError::InvalidFlags(b'<'));
    assert_eq!(read_error(&[0, 0]), TransportError::Truncated { expected: 5, received: 2 });
    assert_eq!(read_error(&build_envelope(0, "abcd")[..7]), TransportError::Truncated { expected: 9, received: 7 });
    assert_eq!(read_error(&build_envelope(GZIP, "plain")), TransportError::InvalidGzip);
}

#[test]
fn reader_limits_declared_and_inflated_size() {
    assert_eq!(
        read_error(&encode_prefix(0, MAX_PAYLOAD_BYTES + 1)),
        TransportError::TooLarge { limit: MAX_PAYLOAD_BYTES }
    );
    assert_eq!(
        read_error(&build_envelope(GZIP, gzip::compress_bytes(&[0; MAX_PAYLOAD_BYTES + 1]))),
        TransportError::TooLarge { limit: MAX_PAYLOAD_BYTES }
    );
    let maximum_size_body = [
        build_envelope(0, [0; MAX_PAYLOAD_BYTES]),
        build_envelope(GZIP, gzip::compress_bytes(&[0; MAX_PAYLOAD_BYTES])),
    ]
    .concat();
    assert_eq!(read_envelopes([&*maximum_size_body]).0.len(), 2);
}
