//! The messages of descriptor.proto, with the same field names.
//!
//! prost-types drops custom options, editions and unknown fields. These structs preserve all three, and decode
//! options and source info on demand.

mod check;
pub(crate) mod codec;
mod enums;
mod messages;
mod names;
mod options;
pub(crate) mod source_info;
mod walk;

pub use check::is_identifier;
pub use enums::{EDITION_2023, EDITION_2024, EDITION_2026, EDITION_UNSTABLE, Label, Syntax, Type};
pub(crate) use enums::{VISIBILITY_EXPORT, VISIBILITY_LOCAL, format_edition};
pub use messages::{
    Enum, EnumValue, Field, FileProto, Message, Method, NamePart, Oneof, Range, Service, Uninterpreted,
};
pub use names::{get_parent_scope, get_short_name, join_name, to_camel_case};
pub use options::{EncodedOptions, OptionTarget, tag};
pub use walk::Declaration;
pub(crate) use walk::ExpectedSymbolKind;
