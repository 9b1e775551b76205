//! Checks the crate against protox, prost-reflect and buffa. `tests/outside/test_schema.py` adds protoc and buf.
#![allow(clippy::unwrap_used)]

mod flatten;
mod generator;
mod link;
mod origins;
mod overlay;
mod parse;
mod print;
mod properties;
mod prune;
mod source;
mod support;
mod verify;
