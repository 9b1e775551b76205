//! The summary that a successful run prints.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use cli::format_count;
use schema::Origin;

use crate::file_names::VARIANTS_FILE_NAME;
use crate::location::UndescribedTypes;
use crate::manifest::{FileEntry, Manifest};

/// The maximum number of items that one line lists; the others are only counted.
const MAX_LISTED_ITEM_COUNT: usize = 5;

pub struct Summary<'a> {
    pub manifest: &'a Manifest,
    pub output_directory: &'a Path,
}

impl fmt::Display for Summary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Manifest { files, variants, root_symbols, overlay, missing_dependencies, verification, .. } = self.manifest;
        let format_total =
            |get_count: fn(&FileEntry) -> usize, noun| format_count(files.iter().map(get_count).sum::<usize>(), noun);
        writeln!(
            f,
            "Wrote {} to {}: {}, {}, {}; {}.",
            format_count(files.len(), "file"),
            self.output_directory.display(),
            format_total(|file| file.message_count, "message"),
            format_total(|file| file.enum_count, "enum"),
            format_total(|file| file.service_count, "service"),
            format_total(|file| file.repairs.len(), "repair"),
        )?;
        let list_names = |is_listed: fn(&&FileEntry) -> bool| files.iter().filter(is_listed).map(|file| &file.name);
        write_list_line(f, "from source", list_names(|file| file.origin == Origin::Source))?;
        write_reconstruction_lines(f, files)?;
        write_list_line(f, "repaired", list_names(|file| file.origin.is_recovered() && !file.repairs.is_empty()))?;
        write_list_line(f, "supplied", list_names(|file| file.origin == Origin::Supplied))?;
        write_list_line(f, "missing, with placeholders for their types", missing_dependencies)?;
        write_list_line(
            f,
            &format!("variants written to {VARIANTS_FILE_NAME}"),
            variants.iter().map(|variant| &variant.name),
        )?;
        let superseded_names = self.manifest.superseded_files.iter().map(|file| &file.name);
        write_list_line(f, "superseded by a more exact form", superseded_names)?;
        write_undescribed_line(f, &self.manifest.undescribed_types)?;
        if !root_symbols.is_empty() {
            writeln!(f, "  pruned to {}", format_count(root_symbols.len(), "root"))?;
        }
        if let Some(overlay) = overlay {
            writeln!(f, "  the overlay added {}", format_count(overlay.symbols.len(), "symbol"))?;
            if !overlay.redundant.is_empty() {
                writeln!(f, "  redundant in the overlay, since the input has them: {}", overlay.redundant.join(", "))?;
            }
        }
        if let Some(verification) = verification.as_ref().filter(|verification| verification.errors.is_empty()) {
            writeln!(f, "  verified: the sources and the flat file compile")?;
            write_list_line(f, "unchecked, since protox cannot compile them", &verification.unchecked)?;
        }
        Ok(())
    }
}

fn write_reconstruction_lines(f: &mut fmt::Formatter, files: &[FileEntry]) -> fmt::Result {
    let mut counts_by_generator: BTreeMap<_, (usize, usize)> = BTreeMap::new();
    for reconstruction in files.iter().filter_map(|file| file.reconstruction.as_ref()) {
        let (file_count, unresolved_count) = counts_by_generator.entry(&reconstruction.generator).or_default();
        *file_count += 1;
        *unresolved_count += reconstruction.unresolved.len();
    }
    counts_by_generator.into_iter().try_for_each(|(generator, (file_count, unresolved_count))| {
        let (files, symbols) = (format_count(file_count, "file"), format_count(unresolved_count, "unresolved symbol"));
        writeln!(f, "  reconstructed from {generator} code: {files}, {symbols}")
    })
}

fn write_undescribed_line(f: &mut fmt::Formatter, undescribed_types: &[UndescribedTypes]) -> fmt::Result {
    // Several inputs may contain the same package.
    let mut counts_by_package = BTreeMap::new();
    for UndescribedTypes { package, type_count, .. } in undescribed_types {
        let count = counts_by_package.entry(package).or_insert(0);
        *count = *type_count.max(count);
    }
    let mut counts = Vec::from_iter(counts_by_package);
    counts.sort_by_key(|&(_, type_count)| Reverse(type_count));
    let total = format_count(counts.iter().map(|(_, type_count)| type_count).sum::<usize>(), "more message type");
    let label =
        format!("not recovered: {total} with generated Go marshalers and no embedded descriptor, in the packages");
    write_list_line(f, &label, counts.into_iter().map(|(package, _)| package))
}

fn write_list_line<'a>(
    f: &mut fmt::Formatter,
    label: &str,
    items: impl IntoIterator<Item = &'a String>,
) -> fmt::Result {
    let items: Vec<_> = items.into_iter().map(String::as_str).collect();
    match items.split_at_checked(MAX_LISTED_ITEM_COUNT) {
        _ if items.is_empty() => Ok(()),
        Some((listed_items, omitted_items)) if !omitted_items.is_empty() => {
            writeln!(f, "  {label}: {} and {} more", listed_items.join(", "), omitted_items.len())
        }
        _ => writeln!(f, "  {label}: {}", items.join(", ")),
    }
}
