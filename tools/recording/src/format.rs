//! The binary layout of a recording. All integers are big-endian.
//!
//! ```text
//! file   = MAGIC, version u16, start in Unix microseconds u64, record*
//! record = kind u8, call u32, microseconds since the start u64, label length u32, data length u32, label, data
//! ```

use bytes::{Buf, BufMut};

/// As in PNG, the high bit and the line ends expose a transfer that treated the file as text.
pub const MAGIC: &[u8; 8] = b"\x89REC\r\n\x1a\n";
pub const VERSION: u16 = 1;

/// A longer label or data length indicates corruption, and is rejected before any allocation.
const MAX_LABEL_BYTES: usize = 32 << 20;
const MAX_DATA_BYTES: usize = 256 << 20;

/// The maximum recorded bytes of an invalid envelope. A partial envelope still replays as a truncation.
pub const MAX_UNPARSED_BYTES: usize = 64 << 10;

pub mod kind {
    /// Label: a `RecordedRequest` as JSON. Data: its message.
    pub const REQUEST: u8 = 1;
    /// Label: a `ResponseHead` as JSON.
    pub const HEAD: u8 = 2;
    /// Data: a response message.
    pub const FRAME: u8 = 3;
    /// Label: a `CallOutcome` as JSON. Data: the bytes of the `CallEnd`.
    pub const END: u8 = 4;
    /// Label: the annotation's name. Data: its content.
    pub const ANNOTATION: u8 = 5;
}

pub struct RecordHeader {
    pub kind: u8,
    pub call_index: u32,
    pub elapsed_micros: u64,
    pub label_bytes: usize,
    pub data_bytes: usize,
}

impl RecordHeader {
    pub const ENCODED_BYTES: usize = 21;

    pub fn is_within_limits(&self) -> bool {
        self.label_bytes <= MAX_LABEL_BYTES && self.data_bytes <= MAX_DATA_BYTES
    }

    pub fn to_bytes(&self) -> [u8; Self::ENCODED_BYTES] {
        let mut bytes = [0; Self::ENCODED_BYTES];
        let mut output = &mut bytes[..];
        output.put_u8(self.kind);
        output.put_u32(self.call_index);
        output.put_u64(self.elapsed_micros);
        output.put_u32(self.label_bytes as u32);
        output.put_u32(self.data_bytes as u32);
        bytes
    }

    pub fn from_bytes(bytes: &[u8; Self::ENCODED_BYTES]) -> Self {
        let mut bytes = &bytes[..];
        Self {
            kind: bytes.get_u8(),
            call_index: bytes.get_u32(),
            elapsed_micros: bytes.get_u64(),
            label_bytes: bytes.get_u32() as usize,
            data_bytes: bytes.get_u32() as usize,
        }
    }
}
