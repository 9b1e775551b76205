//! The upstream's model catalog, and the resolution of a client's model name against it.

mod cache;
mod family;
mod index;
mod resolver;

pub use cache::CatalogCache;
pub use resolver::{ModelResolver, ModelSelector, ResolvedModel};
