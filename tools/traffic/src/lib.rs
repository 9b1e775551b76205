//! Traffic census and reading of recordings.
//!
//! A [`Census`] compares recordings with a schema and builds a [`CensusReport`]; [`show`] renders one as JSON.
//! Both parse the wire format directly, because a generated decoder drops or rejects the fields that they report.

pub mod census;
mod encoding;
mod ending;
pub mod ranking;
pub mod show;

pub use census::{Census, CensusReport};
pub use ending::Ending;

#[cfg(test)]
mod tests;
