//! Writes the unknown fields, enum values and methods of a census as an overlay.

mod collector;
mod shape;
mod writer;

pub(super) use collector::UnknownDeclarations;
pub(super) use writer::OverlayWriter;
