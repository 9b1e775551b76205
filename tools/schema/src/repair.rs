//! Records of a file's origin and of the changes made to it.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// Found in the input as a descriptor.
    Embedded,
    /// Found in the input as `.proto` source.
    Source,
    /// Inferred from generated code that contains no descriptor.
    Reconstructed,
    /// Added so that the set links: a well-known file, a placeholder or a subset of a variant.
    Supplied,
    /// Declared by the overlay alone.
    Overlay,
}

impl Origin {
    /// Whether the file's declarations come from the input.
    pub fn is_recovered(self) -> bool {
        matches!(self, Self::Embedded | Self::Source | Self::Reconstructed)
    }
}

/// One difference between a file and its input bytes, or the reason why the file was supplied.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Repair {
    /// An unrelated file has the name `from`.
    FileRenamed {
        from: String,
    },
    /// `file`, whose origin is more exact, declares these top-level `symbols`.
    SymbolsSuperseded {
        file: String,
        symbols: Vec<String>,
    },
    ImportsAdded {
        imports: Vec<String>,
    },
    ImportRewritten {
        from: String,
        to: String,
    },
    /// The import was a duplicate or closed a cycle.
    ImportDropped {
        import: String,
    },
    /// A `public` or `weak` index referred to an import that had been stripped.
    ImportModifiersDropped,
    TypeNamesQualified {
        count: usize,
    },
    /// The type could be neither imported nor supplied under its original name.
    TypeReplaced {
        from: String,
        to: String,
    },
    /// The linked enum has no value with the default's name.
    DefaultDropped {
        field: String,
        default: String,
    },
    /// The extension's number is outside the extension ranges of the linked message.
    ExtensionDropped {
        extension: String,
    },
    /// `retained_extension` extends the same message with the same number, and compilers accept only one.
    #[serde(rename = "rival_extension_dropped")]
    ConflictingExtensionDropped {
        extension: String,
        number: i32,
        #[serde(rename = "holder")]
        retained_extension: String,
    },
    /// Another field has the same JSON name.
    JsonNameDropped {
        field: String,
        json_name: String,
    },
    /// Features are valid only in files that use editions.
    FeaturesDropped {
        count: usize,
    },
    /// A full-runtime file imports this file, or this file extends a message of a full-runtime file.
    LiteRuntimeDropped,
    /// Most compilers reject the file's edition, and the file uses only features of edition 2024.
    EditionLowered {
        from: String,
    },
    /// Current compilers accept the declaration only with this option.
    OptionAdded {
        symbol: String,
        option: String,
    },
    /// An option in source is undeclared, or its value does not match its type.
    OptionDropped {
        option: String,
        reason: String,
    },
    /// The file replaces a missing file, and declares `types` as empty types.
    Placeholder {
        types: Vec<String>,
    },
    /// The file contains the declarations that other files need from the excluded `variant`.
    #[serde(rename = "stand_in")]
    VariantSubset {
        variant: String,
    },
}

impl fmt::Display for Repair {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FileRenamed { from } => write!(formatter, "renamed from {from}, which is another file's name"),
            Self::SymbolsSuperseded { file, symbols } => {
                write!(formatter, "dropped {}, which {file} declares", symbols.join(", "))
            }
            Self::ImportsAdded { imports } => write!(formatter, "added imports: {}", imports.join(", ")),
            Self::ImportRewritten { from, to } => write!(formatter, "imports {to} instead of {from}"),
            Self::ImportDropped { import } => write!(formatter, "dropped the duplicate or circular import {import}"),
            Self::ImportModifiersDropped => {
                write!(formatter, "dropped `public` and `weak` from imports that were stripped")
            }
            Self::TypeNamesQualified { count } => write!(formatter, "resolved {count} relative type names"),
            Self::TypeReplaced { from, to } => write!(formatter, "uses {to} instead of {from}"),
            Self::DefaultDropped { field, default } => {
                write!(formatter, "dropped the unknown default {default} of {field}")
            }
            Self::ExtensionDropped { extension } => {
                write!(formatter, "dropped {extension}, whose number is out of range")
            }
            Self::ConflictingExtensionDropped { extension, number, retained_extension } => {
                write!(formatter, "dropped {extension}, because {retained_extension} also has the number {number}")
            }
            Self::JsonNameDropped { field, json_name } => {
                write!(formatter, "dropped the conflicting JSON name {json_name} of {field}")
            }
            Self::FeaturesDropped { count } => {
                write!(formatter, "dropped {count} sets of features from a file without an edition")
            }
            Self::LiteRuntimeDropped => write!(formatter, "dropped `optimize_for = LITE_RUNTIME`"),
            Self::EditionLowered { from } => write!(formatter, "uses edition 2024 instead of {from}"),
            Self::OptionAdded { symbol, option } => write!(formatter, "added `{option}` to {symbol}"),
            Self::OptionDropped { option, reason } => write!(formatter, "dropped the option {option}: {reason}"),
            Self::Placeholder { types } => {
                write!(formatter, "placeholder for a missing file, with {} empty types", types.len())
            }
            Self::VariantSubset { variant } => {
                write!(formatter, "contains declarations from another file named {variant}")
            }
        }
    }
}

/// Why a file is not in the set.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ExclusionReason {
    /// The set contains a different file with the same name.
    SameName,
    /// `file` already defines `symbol`.
    Redefines { symbol: String, file: String },
    /// Files of a more exact origin, among them `file`, declare all its symbols.
    Superseded { file: String },
}

impl fmt::Display for ExclusionReason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SameName => write!(formatter, "another file has the same name"),
            Self::Redefines { symbol, file } => write!(formatter, "{file} also defines {symbol}"),
            Self::Superseded { file } => write!(formatter, "{file} supersedes it"),
        }
    }
}
