//! Reads fields and RPCs from function bodies, for generators that write encoders and decoders instead of tables.

pub mod decoder;
pub mod encoder;
pub mod grpc;
pub mod message;
pub mod pattern;
