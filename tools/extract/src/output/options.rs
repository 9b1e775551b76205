//! The options of the output layer.

use schema::OverlayReport;

#[derive(Debug, Default)]
pub struct OutputOptions {
    /// The package whose names the flat file preserves, if the set has it.
    pub root_package: Option<String>,
    /// Whether to compile the results.
    pub should_verify: bool,
    /// For the manifest: the roots that the set was pruned to.
    pub root_symbols: Vec<String>,
    /// For the manifest: what an overlay added to the set.
    pub overlay: Option<OverlayReport>,
}
