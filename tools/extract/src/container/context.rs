//! The operations that every archive format needs: opening a member, within the depth and size limits.

use std::fmt::Display;
use std::io::{self, Read};

use crate::limits::{ByteBudget, InputBudget, LimitError, MAX_IN_MEMORY_BYTES, MAX_NESTING_DEPTH};

/// The fixed cost charged for each member, so that empty members count against the budget.
pub const MEMBER_OVERHEAD_BYTES: usize = 512;

/// Receives the members of a file. `member` is empty for the file itself; `!/` separates nested archives.
pub trait MemberVisitor: Sync {
    fn visit_content(&self, member: &str, bytes: &[u8]);
    fn visit_unreadable(&self, member: &str, reason: String);
}

pub type UnpackFn = fn(&[u8], &MemberContext) -> io::Result<()>;

/// The path, nesting depth and budget of the file or member being opened.
pub struct MemberContext<'a> {
    pub member: String,
    pub budget: &'a InputBudget,
    pub visitor: &'a dyn MemberVisitor,
    depth: usize,
    /// Detects the format of a nested archive. A parameter, so that this module imports none of the formats.
    find_unpacker: fn(&[u8]) -> Option<UnpackFn>,
}

impl<'a> MemberContext<'a> {
    /// Creates the context of an input file, the root of its members.
    pub fn new(
        budget: &'a InputBudget,
        visitor: &'a dyn MemberVisitor,
        find_unpacker: fn(&[u8]) -> Option<UnpackFn>,
    ) -> Self {
        Self { member: String::new(), budget, visitor, depth: 0, find_unpacker }
    }

    pub fn open_member(&self, bytes: &[u8]) {
        let Some(unpack_archive) = (self.find_unpacker)(bytes) else {
            return self.visitor.visit_content(&self.member, bytes);
        };
        if self.depth == MAX_NESTING_DEPTH {
            self.report_unreadable(LimitError::NestingDepth);
        } else if let Err(error) = unpack_archive(bytes, self) {
            self.report_unreadable(error);
            // Scan the archive's own bytes, which include any uncompressed members.
            self.visitor.visit_content(&self.member, bytes);
        }
    }

    pub fn create_child(&self, name: &str) -> Self {
        self.budget.unpacking.charge_bytes(MEMBER_OVERHEAD_BYTES + self.member.len() + name.len());
        let separator = if self.member.is_empty() || name.is_empty() { "" } else { "!/" };
        Self { member: [&self.member, separator, name].concat(), depth: self.depth + 1, ..*self }
    }

    pub fn is_over_budget(&self) -> bool {
        self.budget.check_limits().is_err()
    }

    pub fn report_unreadable(&self, reason: impl Display) {
        // An exceeded budget fails every open reader, and is reported once for the whole file.
        if !self.is_over_budget() {
            self.visitor.visit_unreadable(&self.member, reason.to_string());
        }
    }

    /// Opens a member that is stored uncompressed.
    pub fn open_stored_member(&self, bytes: &[u8]) {
        // Members may overlap, so uncompressed ones can also exceed the unpacking budget.
        self.budget.unpacking.charge_bytes(bytes.len());
        self.open_member(bytes);
    }

    /// Reads a member from `reader` into `buffer` and opens it, even if it is truncated.
    pub fn open_compressed_member(
        &self,
        reader: impl Read,
        declared_size: u64,
        buffer: &mut Vec<u8>,
    ) -> io::Result<()> {
        let read_result = self.read_member(reader, declared_size, buffer);
        self.open_member(buffer);
        read_result
    }

    /// Reads the valid part of a member into `buffer`. Reports and skips a member over `MAX_IN_MEMORY_BYTES`.
    pub fn read_member(&self, reader: impl Read, declared_size: u64, buffer: &mut Vec<u8>) -> io::Result<()> {
        buffer.clear();
        if declared_size <= MAX_IN_MEMORY_BYTES {
            // `declared_size` is untrusted, but untouched pages cost nothing, and on failure the buffer grows.
            let _ = buffer.try_reserve_exact(declared_size as usize);
            reader.take(MAX_IN_MEMORY_BYTES + 1).read_to_end(buffer).inspect_err(|error| {
                // The bytes before a truncation are valid. After any other error they may be corrupt.
                if error.kind() != io::ErrorKind::UnexpectedEof {
                    buffer.clear();
                }
            })?;
        }
        if declared_size.max(buffer.len() as u64) > MAX_IN_MEMORY_BYTES {
            buffer.clear();
            self.report_unreadable(LimitError::MemberSize);
        }
        Ok(())
    }

    pub fn meter_reader<R: Read>(&self, reader: R) -> MeteredReader<'_, R> {
        MeteredReader { reader, budget: &self.budget.unpacking }
    }
}

/// Fails a decompressor's reads once `budget` is exceeded.
pub struct MeteredReader<'a, R> {
    reader: R,
    budget: &'a ByteBudget,
}

impl<R: Read> Read for MeteredReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.budget.is_exceeded() {
            // As after a truncation, the bytes that were read are valid.
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, LimitError::CompressionRatio));
        }
        let chunk_size = buffer.len().min(1 << 20);
        self.reader.read(&mut buffer[..chunk_size]).inspect(|&length| self.budget.charge_bytes(length))
    }
}
