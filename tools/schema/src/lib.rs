//! Protobuf descriptor sets: link, repair, overlay, prune, print and flatten.
//!
//! [`DescriptorFile::from_bytes`] parses one descriptor and retains its bytes, and [`parse_source`] parses source.
//! [`link_files`] links files into a
//! [`DescriptorSet`] and records each [`Repair`]. [`print_source`] and [`flatten_set`] use the set's [`SymbolIndex`].

mod features;
mod file;
mod flatten;
mod index;
mod link;
mod lower;
pub mod model;
mod option_values;
mod overlay;
mod print;
mod prune;
mod reconstruction;
mod repair;
mod set;
mod source;
mod verify;
mod well_known;

pub use features::Features;
pub use file::{DescriptorFile, Variant};
pub use flatten::{ChangedRpcPath, FlatFile, SymbolMapping, flatten_set};
pub use index::{Symbol, SymbolIndex};
pub use link::link_files;
pub use lower::lower_to_proto2;
pub use model::codec::ParseError;
pub use overlay::{Overlay, OverlayError, OverlayReport};
pub use print::print_source;
pub use prune::PruneError;
pub use reconstruction::{Loss, Reconstruction, Unresolved};
pub use repair::{ExclusionReason, Origin, Repair};
pub use set::DescriptorSet;
pub use source::{SourceError, parse_source, starts_with_syntax};
pub use verify::{Verification, verify_sources};
pub use well_known::get_index as get_well_known_index;
