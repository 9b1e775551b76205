//! Front ends: each recovers descriptors from one representation of a schema.
//!
//! A front end knows nothing of containers, linking or output. A [`FrontEnd`] reads one member at a time, and a
//! [`GroupFrontEnd`] reads related members together. To add one, write it in its own module, list it in
//! [`FRONT_ENDS`] or [`GROUP_FRONT_ENDS`], and add its [`crate::Encoding`].

mod dart;
mod interface;
mod javascript;
mod serialized;
mod source;

pub use self::interface::{DescriptorContent, DescriptorMatch, Member, ProgressCallback, RecoveredFile};
use self::interface::{FrontEnd, GroupFrontEnd};
use crate::limits::ByteBudget;

const FRONT_ENDS: [FrontEnd; 1] = [serialized::find_descriptors];

pub const GROUP_FRONT_ENDS: &[GroupFrontEnd] = &[source::FRONT_END, javascript::FRONT_END, dart::FRONT_END];

/// Runs every front end on `bytes`, and concatenates their matches.
pub fn find_descriptors(bytes: &[u8], budget: &ByteBudget, progress: ProgressCallback) -> Vec<DescriptorMatch> {
    FRONT_ENDS.iter().flat_map(|front_end| front_end(bytes, budget, progress)).collect()
}
