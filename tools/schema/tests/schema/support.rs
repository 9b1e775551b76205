use std::collections::BTreeMap;

use protox::file::{ChainFileResolver, FileResolver, GoogleFileResolver};
use schema::model::{EncodedOptions, FileProto};
use schema::{DescriptorFile, DescriptorSet, Repair};
use wire::{Fields, Value};

struct MemoryResolver(BTreeMap<String, String>);

impl FileResolver for MemoryResolver {
    fn open_file(&self, name: &str) -> Result<protox::file::File, protox::Error> {
        protox::file::File::from_source(name, self.0.get(name).ok_or_else(|| protox::Error::file_not_found(name))?)
    }
}

/// Compiles with protox, and returns the named files without the well-known ones that they import.
pub fn compile_sources(sources: &[(impl AsRef<str>, impl AsRef<str>)], includes_comments: bool) -> Vec<FileProto> {
    let sources: BTreeMap<_, _> =
        sources.iter().map(|(name, text)| (name.as_ref().into(), text.as_ref().into())).collect();
    let mut resolver = ChainFileResolver::new();
    resolver.add(MemoryResolver(sources.clone()));
    resolver.add(GoogleFileResolver::new());
    let mut compiler = protox::Compiler::with_file_resolver(resolver);
    if let Err(error) = compiler.include_source_info(includes_comments).open_files(sources.keys()) {
        panic!("{error:?}\n{}", Vec::from_iter(sources.into_values()).join("\n----\n"));
    }
    let set = compiler.encode_file_descriptor_set();
    let decode_file = |field: wire::Field<'_>| match field.value {
        Value::Bytes(bytes) => FileProto::decode(bytes).unwrap(),
        other_value => panic!("{other_value:?} is no file"),
    };
    Fields::new(&set).flatten().map(decode_file).collect()
}

/// Compiles `sources`. A file without a `syntax` statement is proto3.
pub fn compile_proto3(sources: &[(&str, &str)]) -> Vec<FileProto> {
    let add_syntax =
        |text: &str| if text.contains("syntax =") { text.into() } else { format!("syntax = 'proto3'; {text}") };
    compile_sources(&Vec::from_iter(sources.iter().map(|(name, text)| (name, add_syntax(text)))), false)
}

/// Compiles files and returns only the first.
pub fn compile_first_file(sources: &[(&str, &str)]) -> FileProto {
    compile_proto3(sources).into_iter().find(|file| file.name == sources[0].0).unwrap()
}

/// Parses `text` with this crate's parser.
pub fn parse_file(name: &str, text: &str) -> DescriptorFile {
    DescriptorFile::from_source(name.to_owned(), schema::parse_source(text.as_bytes()).unwrap()).unwrap()
}

pub fn link_protos(files: impl IntoIterator<Item = FileProto>) -> DescriptorSet {
    schema::link_files(files.into_iter().map(|file| DescriptorFile::from_bytes(file.encode()).unwrap()).collect())
}

/// Links `files`, and asserts that the result compiles and needs no further repair.
pub fn link_and_verify(files: impl IntoIterator<Item = FileProto>) -> DescriptorSet {
    let set = link_protos(files);
    assert_usable(&set);
    set
}

pub fn assert_usable(set: &DescriptorSet) {
    set.build_pool().unwrap();
    let index = set.build_index();
    let flat_file = schema::flatten_set(&index, None);
    assert_eq!(schema::verify_sources(&index, &flat_file).errors, [""; 0], "{}", flat_file.source);
    let reloaded_set = DescriptorSet::from_bytes(&set.encode_files()).unwrap();
    assert_eq!(reloaded_set.files().len(), set.files().len());
    assert_eq!(
        Vec::from_iter(reloaded_set.files().iter().flat_map(DescriptorFile::repairs)),
        [&Repair::ImportModifiersDropped; 0]
    );
}

pub fn find_file<'a>(set: &'a DescriptorSet, name: &str) -> &'a DescriptorFile {
    set.files()
        .iter()
        .find(|file| file.name() == name)
        .unwrap_or_else(|| panic!("no {name} in {:?}", list_file_names(set)))
}

pub fn list_file_names(set: &DescriptorSet) -> Vec<&str> {
    set.files().iter().map(DescriptorFile::name).collect()
}

pub fn print_file_source(set: &DescriptorSet, name: &str) -> String {
    schema::print_source(&set.build_index(), find_file(set, name))
}

/// Returns the descriptions of the repairs of the file `name`.
pub fn list_repairs(set: &DescriptorSet, name: &str) -> Vec<String> {
    find_file(set, name).repairs().iter().map(Repair::to_string).collect()
}

pub fn encode_field(number: u32, value: Value<'_>) -> Vec<u8> {
    let mut output = Vec::new();
    wire::Field { number, value }.write_to(&mut output);
    output
}

pub fn build_options(encoded_options: &[u8]) -> EncodedOptions {
    FileProto::decode(&encode_field(8, Value::Bytes(encoded_options))).unwrap().options
}

pub const ALL_FEATURES_SOURCES: [(&str, &str); 3] = [
    ("sink/options.proto", include_str!("../protos/sink/options.proto")),
    ("sink/two.proto", include_str!("../protos/sink/two.proto")),
    ("sink/three.proto", include_str!("../protos/sink/three.proto")),
];
