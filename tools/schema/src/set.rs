//! A linked set of files.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use foldhash::HashSet;
use prost_reflect::{DescriptorError, DescriptorPool};

use crate::model::{FileProto, codec};
use crate::{DescriptorFile, Origin, Reconstruction, SourceError, SymbolIndex, Variant, lower_to_proto2};

/// Linked files: every import exists and precedes its importer, and every type name is absolute and defined.
#[derive(Clone, Debug, Default)]
pub struct DescriptorSet {
    pub(crate) files: Vec<DescriptorFile>,
    /// The variants, then the superseded files.
    pub(crate) excluded_files: Vec<Variant>,
    pub(crate) missing_imports: Vec<String>,
}

impl DescriptorSet {
    /// The files in dependency order.
    pub fn files(&self) -> &[DescriptorFile] {
        &self.files
    }

    /// The files that were excluded because they conflict with a file of the same origin.
    pub fn variants(&self) -> &[Variant] {
        &self.excluded_files[..self.excluded_files.partition_point(|file| !file.is_superseded())]
    }

    /// The files that were excluded because files of a more exact origin declare all their symbols.
    pub fn superseded_files(&self) -> &[Variant] {
        &self.excluded_files[self.variants().len()..]
    }

    /// Sets each file's origin and reconstruction, which [`Self::encode_files`] omits, if `find_origin` has its name.
    pub fn restore_origins(&mut self, find_origin: impl Fn(&str) -> Option<(Origin, Option<Reconstruction>)>) {
        for file in &mut self.files {
            if let Some((origin, reconstruction)) = find_origin(file.name()) {
                (file.origin, file.reconstruction) = (origin, reconstruction.map(Box::new));
            }
        }
    }

    /// The imports that are neither in the input, under any name, nor well-known files. Placeholders replace them.
    pub fn missing_imports(&self) -> &[String] {
        &self.missing_imports
    }

    /// Returns each source file that uses an undeclared type although none of its imports is missing, with the first
    /// such use. The linker has supplied a placeholder for the type, but the source is invalid.
    pub fn find_undeclared_types(&self) -> Vec<(&DescriptorFile, SourceError)> {
        let index = LazyCell::new(|| self.build_index());
        let placeholders: HashSet<_> =
            self.files.iter().filter(|file| file.is_placeholder()).map(DescriptorFile::name).collect();
        let missing_imports: HashSet<_> = self.missing_imports.iter().map(String::as_str).collect();
        let is_candidate = |file: &&DescriptorFile| {
            let imports_any = |names: &HashSet<&str>| file.proto().iter_imports().any(|name| names.contains(name));
            file.origin == Origin::Source && imports_any(&placeholders) && !imports_any(&missing_imports)
        };
        // A type in the package `placeholder` is declared but unusable, which a repair records.
        let is_undeclared = |name: &str| {
            let file_name = index.get_symbol(name).map(|symbol| self.files[symbol.file_index].name());
            !name.starts_with(".placeholder.") && file_name.is_some_and(|name| placeholders.contains(name))
        };
        let find_error = |file: &DescriptorFile| {
            file.proto().list_symbols().into_iter().find_map(|(name, item)| {
                let (type_name, _) = item.iter_type_references().find(|(type_name, _)| is_undeclared(type_name))?;
                let line = file.proto().index_line_numbers().get(&name).map_or(1, |&line| line as u32);
                Some(SourceError { line, reason: format!("{name} uses {}, which no file declares", &type_name[1..]) })
            })
        };
        self.files.iter().filter(is_candidate).filter_map(|file| Some((file, find_error(file)?))).collect()
    }

    /// The files as a `FileDescriptorSet`.
    pub fn encode_files(&self) -> Vec<u8> {
        encode_set(self.files.iter().map(DescriptorFile::bytes))
    }

    /// The variants as a `FileDescriptorSet`, which does not link.
    pub fn encode_variants(&self) -> Vec<u8> {
        encode_set(self.variants().iter().map(|variant| variant.file.bytes()))
    }

    pub fn build_index(&self) -> SymbolIndex<'_> {
        SymbolIndex::new(self.files.iter().map(DescriptorFile::proto))
    }

    /// Builds a pool for dynamic messages. Editions files are lowered to proto2, because prost-reflect lacks editions.
    pub fn build_pool(&self) -> Result<DescriptorPool, DescriptorError> {
        let index = LazyCell::new(|| self.build_index());
        let has_public_imports = self.files.iter().any(|file| !file.proto().public_dependency.is_empty());
        let files = self.files.iter().map(|file| {
            if !has_public_imports && !file.proto().syntax().is_editions() {
                return file.bytes().to_vec();
            }
            adapt_to_prost_reflect(&index, file.proto()).encode()
        });
        DescriptorPool::decode(&*encode_set(files))
    }
}

/// Returns an equivalent of `file` for prost-reflect, and for protox, which is built on it. They have no editions, and
/// follow only one `import public`.
pub(crate) fn adapt_to_prost_reflect(index: &SymbolIndex<'_>, file: &FileProto) -> FileProto {
    let mut copy = if file.syntax().is_editions() { lower_to_proto2(file) } else { file.clone() };
    let direct_imports: HashSet<_> = file.iter_imports().chain([&*file.name]).collect();
    let visible_names = index.find_visible_files(file).into_iter().map(|file_index| &index.files()[file_index].name);
    let indirect_imports: BTreeSet<_> = visible_names.filter(|name| !direct_imports.contains(name.as_str())).collect();
    copy.dependency.extend(indirect_imports.into_iter().cloned());
    copy
}

fn encode_set(files: impl Iterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    let mut output = Vec::new();
    files.for_each(|file| codec::write_bytes(1, file.as_ref(), &mut output));
    output
}
