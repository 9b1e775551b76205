//! The framing of a stream: one flag byte, a four-byte big-endian length, then the payload.

use std::mem;

use bytes::{Buf, Bytes};

use crate::{TransportError, gzip};

/// Flag: the payload is compressed.
pub const GZIP: u8 = 0x01;
/// Flag: the payload is the [end-of-stream JSON](crate::end_of_stream).
pub const END: u8 = 0x02;
pub const PREFIX_BYTES: usize = 5;

/// Encodes the prefix of a payload of `length` bytes. `length` saturates at `u32::MAX`, which every reader rejects.
pub fn encode_prefix(flags: u8, length: usize) -> [u8; PREFIX_BYTES] {
    let [a, b, c, d] = u32::try_from(length).unwrap_or(u32::MAX).to_be_bytes();
    [flags, a, b, c, d]
}

/// Appends one envelope to `output`. The caller compresses `payload` if `flags` has [`GZIP`].
pub fn encode_envelope(flags: u8, payload: &[u8], output: &mut Vec<u8>) {
    output.extend_from_slice(&encode_prefix(flags, payload.len()));
    output.extend_from_slice(payload);
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Envelope {
    /// Whether this is the end-of-stream envelope.
    pub is_end: bool,
    /// Already inflated.
    pub payload: Bytes,
}

/// Splits a body into envelopes incrementally.
///
/// An envelope that lies within one pushed chunk is a view of that chunk. Only one that spans chunks is copied.
#[derive(Debug)]
pub struct EnvelopeReader {
    max_payload_bytes: usize,
    /// The start of an incomplete envelope; it precedes `chunk`.
    partial_envelope: Vec<u8>,
    chunk: Bytes,
}

impl EnvelopeReader {
    /// `max_payload_bytes` limits both the declared and the inflated size of a payload.
    pub fn new(max_payload_bytes: usize) -> Self {
        Self { max_payload_bytes, partial_envelope: Vec::new(), chunk: Bytes::new() }
    }

    /// Adds the next bytes. Copies nothing if [`Self::read_envelope`] has returned `None` since the last push.
    pub fn push_chunk(&mut self, chunk: Bytes) {
        if self.chunk.is_empty() {
            self.chunk = chunk;
        } else {
            let mut unread_bytes = Vec::from(mem::take(&mut self.chunk));
            unread_bytes.extend_from_slice(&chunk);
            self.chunk = unread_bytes.into();
        }
    }

    /// Returns the next envelope, or `None` until more bytes are pushed. An error is unrecoverable.
    pub fn read_envelope(&mut self) -> Result<Option<Envelope>, TransportError> {
        if self.partial_envelope.is_empty() {
            let size = self.parse_envelope_size(&self.chunk)?;
            if size <= self.chunk.len() {
                let envelope = self.chunk.split_to(size);
                return self.decode_envelope(envelope).map(Some);
            }
        }
        // The first iteration completes the prefix, which gives the second the payload length.
        loop {
            let missing_bytes = self.parse_envelope_size(&self.partial_envelope)? - self.partial_envelope.len();
            if missing_bytes == 0 {
                let envelope = mem::take(&mut self.partial_envelope);
                return self.decode_envelope(envelope.into()).map(Some);
            }
            if self.chunk.is_empty() {
                // Even an empty view would prevent the connection from reusing its read buffer.
                self.chunk = Bytes::new();
                return Ok(None);
            }
            let copy_length = missing_bytes.min(self.chunk.len());
            self.partial_envelope.extend_from_slice(&self.chunk[..copy_length]);
            self.chunk.advance(copy_length);
        }
    }

    /// Checks that the body did not end inside an envelope. Call it after [`Self::read_envelope`] returns `None`.
    pub fn check_complete(&self) -> Result<(), TransportError> {
        match self.partial_envelope.len() {
            0 => Ok(()),
            received_bytes => Err(TransportError::Truncated {
                expected: self.parse_envelope_size(&self.partial_envelope)?,
                received: received_bytes,
            }),
        }
    }

    /// Iterates over the pushed bytes that have not been returned in an envelope.
    pub fn iter_unparsed_bytes(&self) -> impl Iterator<Item = u8> {
        self.partial_envelope.iter().chain(&self.chunk).copied()
    }

    /// Returns the size of the envelope that begins with `prefix_bytes`, or [`PREFIX_BYTES`] if those are incomplete.
    fn parse_envelope_size(&self, prefix_bytes: &[u8]) -> Result<usize, TransportError> {
        match *prefix_bytes {
            [flags, ..] if flags & !(GZIP | END) != 0 => Err(TransportError::InvalidFlags(flags)),
            [_, a, b, c, d, ..] => match u32::from_be_bytes([a, b, c, d]) as usize {
                length if length > self.max_payload_bytes => {
                    Err(TransportError::TooLarge { limit: self.max_payload_bytes })
                }
                length => Ok(length.saturating_add(PREFIX_BYTES)),
            },
            _ => Ok(PREFIX_BYTES),
        }
    }

    fn decode_envelope(&mut self, mut envelope: Bytes) -> Result<Envelope, TransportError> {
        let flags = envelope[0];
        let payload = if flags & GZIP == 0 {
            envelope.advance(PREFIX_BYTES);
            envelope
        } else {
            let inflate_result = gzip::inflate_bytes(&envelope[PREFIX_BYTES..], self.max_payload_bytes);
            // An envelope that fails to inflate stays buffered, so the error repeats and its bytes can be recorded.
            inflate_result.inspect_err(|_| self.partial_envelope = envelope.to_vec())?.into()
        };
        Ok(Envelope { is_end: flags & END != 0, payload })
    }
}
