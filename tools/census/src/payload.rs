//! Finds the messages in bytes of an unknown form: hex, base64 or raw, and plain, compressed or in envelopes.

use base64::engine::general_purpose::{STANDARD_PAD_INDIFFERENT, URL_SAFE_PAD_INDIFFERENT};
use base64::prelude::Engine;
use bytes::Bytes;
use rpc::envelope::{EnvelopeReader, PREFIX_BYTES};
use rpc::gzip;
use wire::Fields;

/// Limits the input, and the total size of its messages after inflation.
pub const MAX_INPUT_BYTES: usize = 256 << 20;

/// The flag of the last envelope of a gRPC-Web response.
const GRPC_WEB_TRAILERS: u8 = 0x80;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum InputEncoding {
    Hex,
    Base64,
    Raw,
}

pub struct Payload {
    pub encoding: InputEncoding,
    pub messages: Vec<Bytes>,
    /// The end-of-stream JSON or the trailers.
    pub end: Option<Bytes>,
    /// Why the input or one of its messages is malformed.
    pub defect: Option<String>,
}

/// Without an `encoding`, selects the first one that gives valid messages, or else the first that applies.
/// Returns `None` if `input` is not valid in `encoding`.
pub fn decode_payload(input: &[u8], encoding: Option<InputEncoding>) -> Option<Payload> {
    let candidates = [InputEncoding::Hex, InputEncoding::Base64, InputEncoding::Raw].into_iter();
    let candidates = candidates.filter(|&candidate| encoding.is_none_or(|encoding| encoding == candidate));
    let mut first_payload = None;
    for payload in
        candidates.filter_map(|encoding| Some(split_messages(encoding, decode_text(input, encoding)?.into())))
    {
        if payload.defect.is_none() {
            return Some(payload);
        }
        first_payload.get_or_insert(payload);
    }
    first_payload
}

fn decode_text(input: &[u8], encoding: InputEncoding) -> Option<Vec<u8>> {
    let read_text =
        || Some(cli::strip_byte_order_mark(str::from_utf8(input).ok()?)).filter(|text| !text.trim().is_empty());
    match encoding {
        InputEncoding::Raw => Some(input.to_vec()),
        InputEncoding::Hex => {
            let words = read_text()?.split(|character: char| character.is_whitespace() || ",:".contains(character));
            let words = words.flat_map(|word| word.split("\\x")).map(|word| word.strip_prefix("0x").unwrap_or(word));
            hex::decode(words.collect::<String>()).ok()
        }
        InputEncoding::Base64 => {
            let text: String = read_text()?.split_whitespace().collect();
            let engine = if text.contains(['-', '_']) { URL_SAFE_PAD_INDIFFERENT } else { STANDARD_PAD_INDIFFERENT };
            // gRPC-Web text pads each chunk.
            let mut bytes = Vec::new();
            text.split('=').try_for_each(|chunk| engine.decode_vec(chunk, &mut bytes)).ok().map(|()| bytes)
        }
    }
}

fn split_messages(encoding: InputEncoding, bytes: Bytes) -> Payload {
    let mut payload = Payload { encoding, messages: Vec::new(), end: None, defect: None };
    let framing_result = read_framing(bytes, &mut payload);
    let wire_error = payload.messages.iter().flat_map(|message| Fields::new(message)).find_map(Result::err);
    payload.defect = match framing_result {
        Err(error) => Some(format!("the framing is malformed: {error}")),
        Ok(()) => wire_error.map(|error| format!("the message is malformed: {error}")),
    };
    payload
}

/// No message can start with gzip's magic or with an envelope's prefix, since neither is a valid tag.
fn read_framing(mut bytes: Bytes, payload: &mut Payload) -> Result<(), rpc::TransportError> {
    if bytes.starts_with(gzip::MAGIC) {
        bytes = gzip::inflate_bytes(&bytes, MAX_INPUT_BYTES)?.into();
    }
    if !matches!(*bytes, [0..=3, ..] | [GRPC_WEB_TRAILERS, 0, ..]) {
        payload.messages.push(bytes);
        return Ok(());
    }
    let mut reader = EnvelopeReader::new(MAX_INPUT_BYTES);
    reader.push_chunk(bytes);
    let mut total_bytes = 0;
    loop {
        let envelope = match reader.read_envelope() {
            Err(rpc::TransportError::InvalidFlags(GRPC_WEB_TRAILERS)) => {
                payload.end = Some(reader.iter_unparsed_bytes().skip(PREFIX_BYTES).collect());
                return Ok(());
            }
            Ok(None) => return reader.check_complete(),
            Ok(Some(envelope)) => envelope,
            Err(error) => return Err(error),
        };
        total_bytes += envelope.payload.len();
        if total_bytes > MAX_INPUT_BYTES {
            return Err(rpc::TransportError::TooLarge { limit: MAX_INPUT_BYTES });
        }
        if envelope.is_end { payload.end = Some(envelope.payload) } else { payload.messages.push(envelope.payload) }
    }
}
