//! Recovers protobuf descriptors from binaries, bundles and packages.
//!
//! The layers, each of which imports only from those before it:
//!
//! 1. Containers: [`Inputs`] lists files, `container` opens archives, and `traversal` visits each member.
//! 2. Front ends: each module of `front_end` turns the bytes of members into descriptors, and `scan` collects them.
//! 3. Link: an [`Extraction`] removes duplicates and links the descriptors into one set.
//! 4. Output: [`output`] writes the set, its sources and the [`Manifest`].
//!
//! ```no_run
//! let extraction = extract::Extraction::from_paths(&["server.bin"])?;
//! for file in extraction.set.files() {
//!     println!("{}", file.name());
//! }
//! # Ok::<(), extract::Error>(())
//! ```

pub mod command;
mod container;
pub mod diagnosis;
mod error;
mod extraction;
pub mod file_names;
mod front_end;
mod input;
mod limits;
mod loader;
mod location;
pub mod manifest;
pub mod output;
#[cfg(test)]
mod samples;
mod scan;
mod search;
mod section;
mod source_files;
mod summary;
mod traversal;
#[cfg(unix)]
mod worker;

pub use error::Error;
pub use extraction::{Extraction, Provenance};
pub use front_end::ProgressCallback;
pub use input::Inputs;
pub use loader::{LoadedSchema, load_pool, load_set, read_adjacent_manifest};
pub use location::{DescriptorLocation, Encoding, InputPath, SkippedInput, UndescribedTypes};
pub use manifest::Manifest;
