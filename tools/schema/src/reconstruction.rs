//! What is known and unknown about a file that was reconstructed from generated code.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reconstruction {
    /// The code generator whose output was read.
    pub generator: String,
    pub losses: BTreeSet<Loss>,
    pub unresolved: Vec<Unresolved>,
}

/// A part of a schema that a form of generated code does not preserve.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Loss {
    #[strum(to_string = "file names")]
    FileNames,
    #[strum(to_string = "packages and the nesting of types")]
    Packages,
    /// The names are derived or synthetic.
    #[strum(to_string = "type names")]
    TypeNames,
    #[strum(to_string = "the case and underscores of field names")]
    FieldNames,
    #[strum(to_string = "the prefix and case of enum value names")]
    EnumValueNames,
    /// An enum field may be declared as `int32`.
    #[strum(to_string = "the enum types of fields")]
    EnumLinks,
    /// A message field may be declared as `bytes`, or with a placeholder type.
    #[strum(to_string = "the message types of fields")]
    MessageLinks,
    /// Only the wire type is certain.
    #[strum(to_string = "exact scalar types")]
    ScalarTypes,
    /// `optional`, `required` and the file's syntax.
    #[strum(to_string = "field presence")]
    Presence,
    #[strum(to_string = "oneofs")]
    Oneofs,
    #[strum(to_string = "the packing of repeated fields")]
    Packing,
    #[strum(to_string = "default values")]
    Defaults,
    #[strum(to_string = "JSON names")]
    JsonNames,
    #[strum(to_string = "options, extensions and reserved ranges")]
    Options,
    #[strum(to_string = "services")]
    Services,
    /// Tree shaking removes them.
    #[strum(to_string = "unused declarations")]
    UnusedDeclarations,
    /// A declaration may lack some of its fields, values or RPCs.
    #[strum(to_string = "unused fields, enum values and RPCs")]
    UnusedMembers,
}

/// A declaration that the code does not fully determine.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Unresolved {
    /// The full name of a type, service or member, which may be undeclared. An enum value is qualified by its enum.
    pub symbol: String,
    pub reason: String,
}
