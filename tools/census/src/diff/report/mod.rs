//! The result of a comparison, and its output formats.

pub mod github;
pub mod markdown;
mod summary;
pub mod text;

pub use summary::DiffReport;
