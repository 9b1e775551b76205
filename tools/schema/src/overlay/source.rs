//! Reads overlay files and records the line number of each declaration for error messages.

use std::fmt::Display;
use std::path::Path;

use foldhash::HashMap;

use super::report::OverlayError;
use crate::model::{Declaration, FileProto, join_name};
use crate::source;

const MAX_SOURCE_BYTES: u64 = 8 << 20;

#[derive(Debug)]
pub(super) struct OverlaySource {
    /// The file path, for error messages.
    path: String,
    pub proto: FileProto,
    /// The line number of each declaration, by full name.
    line_numbers: HashMap<String, i32>,
}

/// Parsed overlay files, in name order.
#[derive(Debug)]
pub struct Overlay {
    pub(super) sources: Vec<OverlaySource>,
}

impl Overlay {
    /// Reads every `.proto` file under `directory`. A file's relative path is its import name.
    pub fn read_directory(directory: &Path) -> Result<Self, OverlayError> {
        let mut sources = Vec::new();
        let walker = walkdir::WalkDir::new(directory).follow_links(true).sort_by_file_name().into_iter();
        // Editors and macOS create hidden files with the same extension.
        for entry in
            walker.filter_entry(|entry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b"."))
        {
            let entry = entry.map_err(|error| OverlayError::Read { path: directory.into(), source: error.into() })?;
            let path = entry.path();
            if entry.file_type().is_file()
                && path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("proto"))
            {
                let relative_path = path.iter().skip(path.iter().count() - entry.depth().max(1));
                let name = Vec::from_iter(relative_path.map(|part| part.to_string_lossy())).join("/");
                let text = read_source_file(path).map_err(|source| OverlayError::Read { path: path.into(), source })?;
                sources.push(OverlaySource::parse_source(&name, path.display().to_string(), &text)?);
            }
        }
        if sources.is_empty() { Err(OverlayError::Empty(directory.into())) } else { Ok(Self { sources }) }
    }
}

fn read_source_file(path: &Path) -> std::io::Result<Vec<u8>> {
    if path.metadata()?.len() > MAX_SOURCE_BYTES {
        return Err(std::io::Error::other(format!("the file exceeds the limit of {} MiB", MAX_SOURCE_BYTES >> 20)));
    }
    std::fs::read(path)
}

impl OverlaySource {
    fn parse_source(name: &str, path: String, text: &[u8]) -> Result<Self, OverlayError> {
        let build_error = |reason: &dyn Display| OverlayError::Invalid(format!("{path}: {reason}"));
        let mut proto = source::parse_declarations(text)
            .map_err(|error| OverlayError::Invalid(format!("{path}:{}: {}", error.line, error.reason)))?;
        proto.name = name.to_owned();
        proto.check_descriptor().map_err(|error| build_error(&error))?;
        let mut custom_options = Vec::new();
        proto.for_each_options(|_, options| custom_options.extend(options.list_uninterpreted()));
        if let Some(option) = custom_options.first() {
            let name = option.format_name();
            return Err(build_error(&format_args!(
                "cannot set the option {name}: an overlay takes only protobuf's own options"
            )));
        }
        Ok(Self { path, line_numbers: proto.index_line_numbers(), proto })
    }

    /// Builds an error located at the declaration with the full name `name`.
    pub fn build_error(&self, name: &str, reason: impl Display) -> OverlayError {
        let line = crate::index::iter_scopes(name).find_map(|name| self.line_numbers.get(name)).unwrap_or(&1);
        OverlayError::Invalid(format!("{}:{line}: {reason}", self.path))
    }

    /// Builds an error located at the first reference to `type_name`.
    pub fn build_unknown_type_error(&self, type_name: &str) -> OverlayError {
        let referrer_name = self.proto.list_symbols().into_iter().find_map(|(name, item)| match item {
            Declaration::Message(message) => message
                .field
                .iter()
                .find(|field| field.type_name.as_deref() == Some(type_name))
                .map(|field| join_name(&name, &field.name)),
            Declaration::Service(service) => service
                .method
                .iter()
                .find(|method| method.input_type == type_name || method.output_type == type_name)
                .map(|method| join_name(&name, &method.name)),
            declaration => declaration
                .iter_type_references()
                .any(|(referenced_name, _)| referenced_name == type_name)
                .then_some(name),
        });
        self.build_error(
            &referrer_name.unwrap_or_default(),
            format_args!("neither the extraction nor the overlay has a type {type_name}"),
        )
    }
}
