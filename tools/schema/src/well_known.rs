//! The well-known files distributed with protoc. `well-known/README.md` documents their source.

use std::sync::LazyLock;

use crate::file::parse_set;
use crate::model::FileProto;
use crate::{DescriptorFile, Origin, SymbolIndex};

pub(crate) const DESCRIPTOR_FILE_NAME: &str = "google/protobuf/descriptor.proto";

pub(crate) fn get_files() -> &'static [DescriptorFile] {
    static FILES: LazyLock<Vec<DescriptorFile>> = LazyLock::new(|| {
        let mut files = parse_set(include_bytes!("../well-known/descriptors.pb")).expect("protoc wrote this set");
        files.iter_mut().for_each(|file| file.origin = Origin::Supplied);
        files
    });
    &FILES
}

/// Returns the symbols of the well-known files.
pub fn get_index() -> &'static SymbolIndex<'static> {
    static INDEX: LazyLock<SymbolIndex<'static>> =
        LazyLock::new(|| SymbolIndex::new(get_files().iter().map(DescriptorFile::proto)));
    &INDEX
}

pub(crate) fn get_descriptor_file() -> &'static FileProto {
    get_files()
        .iter()
        .find(|file| file.name() == DESCRIPTOR_FILE_NAME)
        .expect("the set contains descriptor.proto")
        .proto()
}

pub(crate) fn contains_file(name: &str) -> bool {
    get_files().iter().any(|file| file.name() == name)
}
