//! Merges a set into one proto2 file with no imports and the same wire format.

mod names;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use self::names::FlatNames;
pub use self::names::SymbolMapping;
use crate::SymbolIndex;
use crate::file::is_placeholder;
use crate::link::allow_conflicting_values;
use crate::lower::{LoweringLosses, inline_groups, lower_in_place};
use crate::model::{FileProto, OptionTarget, join_name, tag};
use crate::print::print_declarations;

/// The package of a flat file whose set has none.
const FALLBACK_PACKAGE: &str = "protoextract_flattened";

#[derive(Clone, Debug)]
pub struct FlatFile {
    pub source: String,
    pub package: String,
    pub symbol_mappings: Vec<SymbolMapping>,
    pub warnings: Vec<String>,
    pub changed_rpc_paths: Vec<ChangedRpcPath>,
}

/// An RPC that a client built from the flat file would call at the wrong path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangedRpcPath {
    pub original: String,
    pub flattened: String,
}

/// Flattens into `preferred_package` if a file has that package, and otherwise into the alphabetically first.
pub fn flatten_set(index: &SymbolIndex<'_>, preferred_package: Option<&str>) -> FlatFile {
    let mut original_files = index.files().to_vec();
    original_files.sort_by_key(|file| &file.name);
    let iter_packages = || original_files.iter().map(|file| file.package()).filter(|package| !package.is_empty());
    let package = iter_packages().find(|&package| Some(package) == preferred_package).or_else(|| iter_packages().min());
    let package = package.unwrap_or(FALLBACK_PACKAGE);

    let names = FlatNames::new(&original_files, package);
    let (files, losses): (Vec<_>, Vec<_>) =
        original_files.par_iter().map(|file| convert_file(index, &names, file)).unzip();
    let changed_rpc_paths = list_changed_paths(&original_files, &files);
    let mut warnings = build_warnings(&original_files, &losses, &changed_rpc_paths);
    let source = print_flat_source(package, files, &mut warnings);
    FlatFile { source, package: package.into(), symbol_mappings: names.mappings, warnings, changed_rpc_paths }
}

fn convert_file(index: &SymbolIndex<'_>, names: &FlatNames<'_>, original: &FileProto) -> (FileProto, LoweringLosses) {
    let mut file = original.clone();
    let losses = lower_in_place(&mut file);
    file.for_each_options_mut(|_, target, options| {
        options.retain_numbers(|number| get_retained_options(target).contains(&number))
    });
    names.rename_symbols(index, original, &mut file);
    file.for_each_enum_mut(|_, enumeration| _ = allow_conflicting_values(enumeration));
    file.set_imports(Vec::new(), []);
    (file, losses)
}

/// Returns the standard options that affect the wire format or document the API, including `deprecated`.
fn get_retained_options(target: OptionTarget) -> &'static [u32] {
    match target {
        OptionTarget::Message => &[tag::MESSAGE_SET_WIRE_FORMAT, 3, tag::MAP_ENTRY],
        OptionTarget::Field => &[tag::PACKED, 3],
        OptionTarget::Enum => &[tag::ALLOW_ALIAS, 3],
        OptionTarget::EnumValue => &[1],
        OptionTarget::Service => &[33],
        OptionTarget::Method => &[33, tag::IDEMPOTENCY_LEVEL],
        OptionTarget::File | OptionTarget::Oneof | OptionTarget::ExtensionRange => &[],
    }
}

fn print_flat_source(package: &str, mut files: Vec<FileProto>, warnings: &mut Vec<String>) -> String {
    inline_groups(&mut files, warnings);
    let index = SymbolIndex::new(&files);
    let parts: Vec<_> = files.par_iter().map(|file| print_declarations(&index, file)).collect();
    let mut source = format!(
        "// Every recovered file in one, with the same wire format. Symbols of other packages carry their package as a\n\
         // prefix, so the paths of their RPCs differ from the real ones.\n\n\
         syntax = \"proto2\";\n\npackage {package};\n"
    );
    for (file, part) in files.iter().zip(&parts).filter(|(_, part)| !part.is_empty()) {
        let placeholder_notice =
            if is_placeholder(file) { " (PLACEHOLDER: not found, so its types are empty)" } else { "" };
        source.extend(["\n// ---- ", &file.name.escape_debug().to_string(), placeholder_notice, " ----\n\n", part]);
    }
    source
}

fn list_changed_paths(original_files: &[&FileProto], flattened_files: &[FileProto]) -> Vec<ChangedRpcPath> {
    fn iter_rpc_paths(file: &FileProto) -> impl Iterator<Item = String> {
        file.service.iter().flat_map(|service| {
            service.method.iter().map(|method| format!("/{}/{}", join_name(file.package(), &service.name), method.name))
        })
    }
    let pairs = original_files
        .iter()
        .flat_map(|file| iter_rpc_paths(file))
        .zip(flattened_files.iter().flat_map(iter_rpc_paths));
    pairs
        .filter(|(old_path, new_path)| old_path != new_path)
        .map(|(original, flattened)| ChangedRpcPath { original, flattened })
        .collect()
}

fn build_warnings(
    original_files: &[&FileProto],
    losses: &[LoweringLosses],
    changed_paths: &[ChangedRpcPath],
) -> Vec<String> {
    let sum_losses = |get_count: fn(&LoweringLosses) -> usize| losses.iter().map(get_count).sum();
    let counted_warnings = [
        (changed_paths.len(), "RPCs whose path differs from the real one, because their service was renamed"),
        (
            sum_losses(|file_losses| file_losses.implicit_presence_count),
            "fields that gain presence in proto2, so a zero that is set is sent",
        ),
        (
            sum_losses(|file_losses| file_losses.open_enum_count),
            "enums that are closed in proto2, so an unknown number reads as an unknown field",
        ),
        (original_files.iter().filter(|file| is_placeholder(file)).count(), "placeholder files, whose types are empty"),
    ];
    counted_warnings
        .into_iter()
        .filter(|&(count, _)| count > 0)
        .map(|(count, description)| format!("{description}: {count}"))
        .collect()
}
