//! The values that depend on the service being analyzed, and the arguments that use them.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use prost_reflect::DescriptorPool;
use recording::EXTENSION;
use schema::DescriptorSet;

/// Supplied by the program.
pub struct Defaults {
    /// The descriptor set to use without `--schema`.
    pub schema: Option<&'static [u8]>,
    /// How to produce recordings, appended to the error for paths that contain none.
    pub recording_hint: &'static str,
}

impl Defaults {
    /// Lists the recordings under `paths`. Fails if there are none, since a check of no traffic would always pass.
    pub(crate) fn list_recordings(&self, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let files = recording::list_files(paths)?;
        let format_paths = || paths.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(", ");
        ensure!(
            !files.is_empty(),
            "found no recordings (*.{EXTENSION}) in {}; {}",
            format_paths(),
            self.recording_hint
        );
        Ok(files)
    }
}

#[derive(clap::Args)]
pub(crate) struct SchemaArg {
    /// A descriptor set, .proto source, or any input or output of protoextract [default: the built-in schema]
    #[arg(long, value_name = "PATH")]
    schema: Option<PathBuf>,
}

impl SchemaArg {
    pub fn is_given(&self) -> bool {
        self.schema.is_some()
    }

    pub fn load_set(&self, defaults: &Defaults) -> Result<DescriptorSet> {
        match &self.schema {
            Some(path) => extract::load_set(path),
            None => Ok(DescriptorSet::from_bytes(
                defaults.schema.context("this build has no built-in schema: pass --schema")?,
            )?),
        }
    }

    pub fn load_pool(&self, defaults: &Defaults) -> Result<DescriptorPool> {
        self.load_set(defaults)?.build_pool().context("cannot load the schema")
    }
}
