//! Tests the stub through its public API and a Connect client.

#![allow(clippy::unwrap_used)]

mod accounts;
mod answers;
mod conditions;
mod protocol;
mod replay;
mod rules;
mod scenarios;
mod scripts;
mod support;
mod unary;
