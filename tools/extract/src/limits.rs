//! Resource limits for one input file. Each is far above real artifacts, and keeps time and memory linear.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const MIB: u64 = 1 << 20;

/// The maximum size of a descriptor. The largest known ones have a few megabytes.
pub const MAX_DESCRIPTOR_BYTES: usize = 64 << 20;

/// The maximum size of an archive member or a pipe, since those are buffered in memory.
pub const MAX_IN_MEMORY_BYTES: u64 = 2048 * MIB;

/// The maximum nesting depth of archives.
pub const MAX_NESTING_DEPTH: usize = 8;

const UNPACK_RATIO: u64 = 100;
const UNPACK_BASE_BYTES: u64 = 256 * MIB;
const DECODE_RATIO: u64 = 4;
const DECODE_BASE_BYTES: u64 = 64 * MIB;

/// The approximate compression ratio of descriptors.
const ARCHIVE_RATIO: u64 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LimitError {
    #[error(
        "the unpacked size exceeds {} MiB plus {UNPACK_RATIO} times the file size: a possible decompression bomb",
        UNPACK_BASE_BYTES / MIB
    )]
    CompressionRatio,
    #[error("decoding candidate descriptors exceeded the limit of {limit_bytes} bytes for a file of this size")]
    DecodingWork { limit_bytes: u64 },
    #[error(
        "the size exceeds the {} GiB limit for archive members and pipes; unpack it to a file first",
        MAX_IN_MEMORY_BYTES >> 30
    )]
    MemberSize,
    #[error("archives are nested more than {MAX_NESTING_DEPTH} deep")]
    NestingDepth,
}

/// A byte limit shared by several threads.
pub struct ByteBudget {
    limit_bytes: u64,
    used_bytes: AtomicU64,
}

impl ByteBudget {
    fn new(limit_bytes: u64) -> Self {
        Self { limit_bytes, used_bytes: AtomicU64::new(0) }
    }

    pub fn charge_bytes(&self, byte_count: usize) {
        self.used_bytes.fetch_add(byte_count as u64, Relaxed);
    }

    pub fn is_exceeded(&self) -> bool {
        self.used_bytes.load(Relaxed) > self.limit_bytes
    }
}

/// The budgets of one input file, shared by all its nested members.
pub struct InputBudget {
    pub unpacking: ByteBudget,
    pub decoding: ByteBudget,
}

impl InputBudget {
    pub fn from_file_size(size: usize) -> Self {
        Self {
            unpacking: ByteBudget::new(UNPACK_BASE_BYTES + UNPACK_RATIO * size as u64),
            decoding: ByteBudget::new(DECODE_BASE_BYTES + DECODE_RATIO * size as u64),
        }
    }

    pub fn from_archive_size(size: usize) -> Self {
        let decoding = ByteBudget::new(DECODE_BASE_BYTES + DECODE_RATIO * ARCHIVE_RATIO * size as u64);
        Self { decoding, ..Self::from_file_size(size) }
    }

    pub fn check_limits(&self) -> Result<(), LimitError> {
        if self.unpacking.is_exceeded() {
            Err(LimitError::CompressionRatio)
        } else if self.decoding.is_exceeded() {
            Err(LimitError::DecodingWork { limit_bytes: self.decoding.limit_bytes })
        } else {
            Ok(())
        }
    }
}
