//! One file descriptor, with its origin and repairs.

use std::sync::OnceLock;

use foldhash::HashSet;

use crate::index::iter_scopes;
use crate::model::FileProto;
use crate::model::codec::{self, ParseError};
use crate::{ExclusionReason, Origin, Reconstruction, Repair};

/// The first comment of a placeholder file.
pub(crate) const PLACEHOLDER_MARKER: &[u8] = b" PLACEHOLDER: this file was not found. Its types have the names that\n \
    other files use, but none of their real fields or values.\n";

/// One file descriptor: its bytes and a parsed view of them.
#[derive(Clone, Debug)]
pub struct DescriptorFile {
    proto: FileProto,
    /// The input bytes until the first edit; after that, encoded on demand.
    bytes: OnceLock<Vec<u8>>,
    pub(crate) origin: Origin,
    pub(crate) reconstruction: Option<Box<Reconstruction>>,
    pub(crate) input_index: Option<usize>,
    pub(crate) repairs: Vec<Repair>,
}

impl DescriptorFile {
    /// Parses a `FileDescriptorProto`. Rejects names and nesting depths that no compiler produces.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self, ParseError> {
        let proto = FileProto::decode(&bytes)?;
        proto.check_descriptor()?;
        Ok(Self { bytes: bytes.into(), ..Self::new(proto, Origin::Embedded) })
    }

    /// Creates a file from the result of [`crate::parse_source`].
    pub fn from_source(name: String, proto: FileProto) -> Result<Self, ParseError> {
        let proto = FileProto { name, ..proto };
        proto.check_descriptor()?;
        Ok(Self::new(proto, Origin::Source))
    }

    /// Creates a file from generated code. `proto` needs no imports, since the linker adds them.
    pub fn from_reconstruction(proto: FileProto, reconstruction: Reconstruction) -> Result<Self, ParseError> {
        proto.check_descriptor()?;
        Ok(Self { reconstruction: Some(reconstruction.into()), ..Self::new(proto, Origin::Reconstructed) })
    }

    pub(crate) fn new(proto: FileProto, origin: Origin) -> Self {
        Self { proto, bytes: OnceLock::new(), origin, reconstruction: None, input_index: None, repairs: Vec::new() }
    }

    pub fn name(&self) -> &str {
        &self.proto.name
    }

    pub fn proto(&self) -> &FileProto {
        &self.proto
    }

    /// The encoded descriptor. It equals the input bytes unless the file was repaired, overlaid or pruned.
    pub fn bytes(&self) -> &[u8] {
        self.bytes.get_or_init(|| self.proto.encode())
    }

    pub fn origin(&self) -> Origin {
        self.origin
    }

    /// `Some` if the origin is [`Origin::Reconstructed`].
    pub fn reconstruction(&self) -> Option<&Reconstruction> {
        self.reconstruction.as_deref()
    }

    /// The index of the file's first occurrence in the linker's input.
    pub fn input_index(&self) -> Option<usize> {
        self.input_index
    }

    pub fn repairs(&self) -> &[Repair] {
        &self.repairs
    }

    /// Whether this file replaces a missing file. The marker is in the descriptor, so it survives serialization.
    pub fn is_placeholder(&self) -> bool {
        is_placeholder(&self.proto)
    }

    /// Returns the number of source locations and the number of those that have comments.
    pub fn count_comments(&self) -> (usize, usize) {
        self.proto.count_comments()
    }

    pub(crate) fn proto_mut(&mut self) -> &mut FileProto {
        self.bytes.take();
        &mut self.proto
    }

    /// Runs `remove`, and also removes the comments and unresolved items of the declarations that it removes.
    pub(crate) fn remove_declarations(&mut self, remove: impl FnOnce(&mut FileProto)) {
        let mut proto = self.proto.clone();
        proto.edit_preserving_comments(remove);
        if proto == self.proto {
            return;
        }
        if let Some(reconstruction) = &mut self.reconstruction {
            let [old_names, new_names] = [&self.proto, &proto]
                .map(|file| HashSet::from_iter(file.list_declaration_paths().into_iter().map(|(_, name)| name)));
            let is_removed = |name: &str| old_names.contains(name) && !new_names.contains(name);
            reconstruction.unresolved.retain(|item| !iter_scopes(&item.symbol).any(is_removed));
        }
        *self.proto_mut() = proto;
    }

    /// Runs `repair_file`, which must record each change. If it records none, the input bytes are retained.
    pub(crate) fn apply_repairs(&mut self, repair_file: impl FnOnce(&mut FileProto, &mut Vec<Repair>)) {
        let previous_count = self.repairs.len();
        repair_file(&mut self.proto, &mut self.repairs);
        if self.repairs.len() > previous_count {
            self.bytes.take();
        }
    }
}

/// An input file that is excluded from the set because it conflicts with another file.
#[derive(Clone, Debug)]
pub struct Variant {
    pub file: DescriptorFile,
    pub reason: ExclusionReason,
}

impl Variant {
    /// Returns the name of the file that was selected instead of this one.
    pub fn get_conflicting_file_name(&self) -> &str {
        match &self.reason {
            ExclusionReason::SameName => self.file.name(),
            ExclusionReason::Redefines { file, .. } | ExclusionReason::Superseded { file } => file,
        }
    }

    pub(crate) fn is_superseded(&self) -> bool {
        matches!(self.reason, ExclusionReason::Superseded { .. })
    }
}

pub(crate) fn is_placeholder(file: &FileProto) -> bool {
    let first_location = file.decode_locations().next();
    first_location.is_some_and(|location| {
        location.leading_detached_comments.first().is_some_and(|text| **text == *PLACEHOLDER_MARKER)
    })
}

pub(crate) fn parse_set(bytes: &[u8]) -> Result<Vec<DescriptorFile>, ParseError> {
    let files = wire::Fields::new(bytes).filter(|field| !matches!(field, Ok(other_field) if other_field.number != 1));
    files.map(|field| DescriptorFile::from_bytes(codec::expect_bytes(field?.value)?.to_vec())).collect()
}
