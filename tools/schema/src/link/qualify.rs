//! Makes type names absolute. Some generators embed descriptors as parsed, before any name was resolved.

use rayon::prelude::*;

use crate::index::Symbol;
use crate::model::{Declaration, ExpectedSymbolKind, FileProto, join_name};
use crate::{DescriptorFile, Origin, Repair, SymbolIndex};

fn is_unresolved(name: &str, expected_kind: ExpectedSymbolKind) -> bool {
    !name.starts_with('.') || expected_kind == ExpectedSymbolKind::MessageOrEnum
}

pub(super) fn qualify_type_names(files: &mut [DescriptorFile]) {
    let has_unresolved_names = |file: &FileProto| {
        file.list_declarations()
            .into_iter()
            .flat_map(Declaration::iter_type_references)
            .any(|(name, expected_kind)| is_unresolved(name, expected_kind))
    };
    let pending_indexes: Vec<_> =
        (0..files.len()).filter(|&file_index| has_unresolved_names(files[file_index].proto())).collect();
    if pending_indexes.is_empty() {
        return;
    }
    let index = SymbolIndex::new(files.iter().map(DescriptorFile::proto));
    let qualified_files: Vec<_> = pending_indexes
        .into_par_iter()
        .map(|file_index| (file_index, qualify_file(&index, files[file_index].proto())))
        .collect();
    for (file_index, (proto, count)) in qualified_files {
        *files[file_index].proto_mut() = proto;
        // Relative names are normal in the other origins.
        if files[file_index].origin == Origin::Embedded {
            files[file_index].repairs.push(Repair::TypeNamesQualified { count });
        }
    }
}

fn qualify_file(index: &SymbolIndex<'_>, file: &FileProto) -> (FileProto, usize) {
    let visible_files = index.find_visible_files(file);
    let (mut copy, mut count) = (file.clone(), 0);
    copy.for_each_reference_mut(|scope, name, expected_kind| {
        if !is_unresolved(name, *expected_kind) {
            return;
        }
        let is_expected_kind = |symbol: &Symbol<'_>| expected_kind.accepts_declaration(symbol.item);
        let visible_name = index
            .resolve_name(scope, name, |symbol| is_expected_kind(symbol) && visible_files.contains(&symbol.file_index));
        let full_name = visible_name
            .or_else(|| index.resolve_name(scope, name, is_expected_kind))
            .unwrap_or_else(|| infer_full_name(file, name));
        if *expected_kind == ExpectedSymbolKind::MessageOrEnum {
            *expected_kind = if index.find_enum(&full_name).is_some() {
                ExpectedSymbolKind::Enum
            } else {
                ExpectedSymbolKind::Message
            };
        }
        *name = format!(".{full_name}");
        count += 1;
    });
    (copy, count)
}

/// Qualifies an undeclared type: a `name` that starts with a package is complete; any other is in the file's package.
fn infer_full_name(file: &FileProto, name: &str) -> String {
    let starts_with_package = name.contains('.') && !name.starts_with(char::is_uppercase);
    if starts_with_package { name.trim_start_matches('.').to_owned() } else { join_name(file.package(), name) }
}
