//! The interface between a front end and the scan.

use std::ops::Range;

use schema::DescriptorFile;

use crate::limits::ByteBudget;
use crate::location::{DescriptorLocation, Encoding, InputPath, SkippedInput};

/// Returns the descriptors in the bytes of one file or archive member.
///
/// Runs on any thread and on any bytes. It must charge all work that is not linear in the input to the budget, and
/// stop once that is exceeded.
pub type FrontEnd = fn(&[u8], &ByteBudget, ProgressCallback) -> Vec<DescriptorMatch>;

/// Called frequently, from any thread, with the number of bytes scanned since the previous call.
pub type ProgressCallback<'a> = &'a (dyn Fn(usize) + Sync);

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DescriptorContent {
    /// The name of a truncated or corrupt descriptor.
    Damaged(String),
    /// An encoded `FileDescriptorProto` whose first field is `name`.
    Complete(Vec<u8>),
    /// The name of a function that registers a descriptor which was not found.
    Missing(String),
    /// Message types of a Go package that have marshaling code and no descriptor.
    Undescribed { package: String, type_count: usize },
}

#[derive(Debug, PartialEq, Eq)]
pub struct DescriptorMatch {
    pub offset: usize,
    pub encoding: Encoding,
    pub content: DescriptorContent,
}

impl DescriptorMatch {
    pub fn get_size(&self) -> usize {
        match &self.content {
            DescriptorContent::Complete(bytes) => bytes.len(),
            _ => 0,
        }
    }
}

/// A front end for a representation whose files refer to each other, so that it must read them together.
pub struct GroupFrontEnd {
    /// Returns the ranges to retain of a member, given its path and bytes. Runs on every member, so it must be fast.
    pub select_ranges: fn(&str, &[u8]) -> Vec<Range<usize>>,
    /// Called once with the retained ranges of all inputs, in a deterministic order, if there are any.
    pub recover_files: fn(&[Member], SiblingReader) -> Recovery,
}

/// Returns the members that pass a filter, retained or not. Each call reads all inputs again.
pub type SiblingReader<'a> = &'a dyn Fn(&(dyn Fn(&InputPath) -> bool + Sync)) -> Vec<Member>;

/// A copy of a file or archive member, or of a range of one.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Member {
    pub input_path: InputPath,
    /// Where `bytes` begin in the member.
    pub offset: usize,
    pub bytes: Vec<u8>,
}

impl Member {
    /// Returns the location of `offset` in `self.bytes`.
    pub fn build_location(&self, offset: usize, encoding: Encoding) -> DescriptorLocation {
        let offset = (self.offset + offset) as u64;
        DescriptorLocation { input_path: self.input_path.clone(), offset, section: None, encoding }
    }
}

#[derive(Debug, Default)]
pub struct Recovery {
    pub files: Vec<RecoveredFile>,
    /// Members that may declare a part of the schema and could not be understood.
    pub skipped_inputs: Vec<SkippedInput>,
}

#[derive(Debug)]
pub struct RecoveredFile {
    pub file: DescriptorFile,
    pub location: DescriptorLocation,
}
