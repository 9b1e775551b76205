//! Reading and writing JSON without building a tree.

mod read;
mod surrogates;
mod unknown_fields;
mod write;

pub(crate) use read::{BoundedList, StringOrList, decode_utf8, parse_body, strip_bom};
pub(crate) use surrogates::replace_nested_lone_surrogates;
pub(crate) use unknown_fields::{UnknownFields, WithUnknownFields, format_fields};
pub(crate) use write::{
    EMPTY_ARRAY, Fields, IteratorArray, NULL, Object, append_value, object, parse_raw_object, to_vec,
};
