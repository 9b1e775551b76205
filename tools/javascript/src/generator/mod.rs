//! One module for each code generator. Each reads declarations from the evaluated program, and recognises them by
//! their shape, which minifiers preserve.

mod field_info;
mod field_table;
mod jspb;
mod protobuf_es;
mod protobuf_ts;
mod protobufjs_json;
mod protobufjs_static;
mod ts_proto;

use crate::declaration::Generator;

pub const GENERATORS: &[&Generator] = &[
    &protobuf_es::GENERATOR,
    &protobuf_ts::GENERATOR,
    &protobufjs_json::GENERATOR,
    &field_table::GENERATOR,
    &protobufjs_static::GENERATOR,
    &ts_proto::GENERATOR,
    &jspb::GENERATOR,
];
