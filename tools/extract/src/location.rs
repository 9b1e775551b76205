//! The location and encoding of a descriptor or a skipped input, as the manifest records them.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The path of an input file or of a member inside one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct InputPath {
    /// The name of the input, without its directory.
    pub input: String,
    /// The path within a directory or archive, with `!/` after each nested archive.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub member: String,
}

impl InputPath {
    /// Returns the path within the input, or the input's name if it is a plain file.
    pub fn get_path(&self) -> &str {
        if self.member.is_empty() { &self.input } else { &self.member }
    }
}

impl fmt::Display for InputPath {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.member.is_empty() { f.write_str(&self.input) } else { write!(f, "{}: {}", self.input, self.member) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct DescriptorLocation {
    #[serde(flatten)]
    pub input_path: InputPath,
    /// Where the encoded descriptor begins in the file, or in the unpacked member.
    pub offset: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub section: Option<String>,
    pub encoding: Encoding,
}

/// How a descriptor was stored. If two decoders match the same bytes, the earlier variant is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Encoding {
    /// The string constants of a JVM class.
    Java,
    /// Plain bytes: Go, C++, upb, Rust, `.pyc` files and descriptor sets.
    Raw,
    /// One character for each byte, stored as UTF-8: older `.pyc` files and Android's DEX.
    Latin1,
    /// A gzip member: older Go, and gogo.
    Gzip,
    /// A string with escapes in source code: Python, Ruby, Go, Java, C++ and Rust.
    Literal,
    /// A base64 string in source code: protobuf-es, C# and Scala.
    Base64,
    /// The base64 string constants of a .NET assembly.
    Dotnet,
    /// A list of numbers in source code: Go, Rust and C.
    Array,
    /// Any of the strings that PHP's generator has written.
    Php,
    /// The constants in the machine code of a Go `init` function.
    Code,
    /// `.proto` source.
    Proto,
    /// Generated JavaScript or TypeScript, or the JSON of protobuf.js.
    Javascript,
    /// The base64 declarations in a `.pbjson.dart` file.
    Dart,
}

/// The message types of a Go package that have marshaling code and no descriptor.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UndescribedTypes {
    #[serde(flatten)]
    pub input_path: InputPath,
    pub package: String,
    #[serde(rename = "types")]
    pub type_count: usize,
}

/// A file, member or descriptor that the scan skipped.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SkippedInput {
    #[serde(flatten)]
    pub input_path: InputPath,
    pub reason: String,
}

impl fmt::Display for SkippedInput {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.input_path, self.reason)
    }
}
