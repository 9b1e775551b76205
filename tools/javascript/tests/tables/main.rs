//! The evaluator, the builder, the limits and the generators whose output is a table.

#![allow(clippy::unwrap_used, reason = "a failed step should fail its test")]

mod builder;
mod codecs;
mod generators;
mod limits;
mod modules;
mod support;
