//! Encodes the custom options of source files, which needs the files that declare them.

use std::collections::BTreeSet;

use rayon::prelude::*;

use crate::model::{EncodedOptions, FileProto, tag};
use crate::source::OptionEncoder;
use crate::{DescriptorFile, Origin, Repair, SymbolIndex};

fn has_pending_options(options: &EncodedOptions) -> bool {
    options.iter_fields().any(|field| field.number == tag::UNINTERPRETED)
}

pub(super) fn encode_source_options(files: &mut [DescriptorFile]) {
    let is_pending = |file: &DescriptorFile| {
        let mut is_pending = false;
        file.proto().for_each_options(|_, options| is_pending |= has_pending_options(options));
        is_pending
    };
    let pending_indexes: Vec<_> = (0..files.len())
        .filter(|&file_index| files[file_index].origin == Origin::Source && is_pending(&files[file_index]))
        .collect();
    if pending_indexes.is_empty() {
        return;
    }
    let index = SymbolIndex::new(files.iter().map(DescriptorFile::proto));
    let encoded_files: Vec<_> = pending_indexes
        .into_par_iter()
        .map(|file_index| (file_index, encode_options(&index, files[file_index].proto())))
        .collect();
    for (file_index, (proto, failures)) in encoded_files {
        *files[file_index].proto_mut() = proto;
        files[file_index]
            .repairs
            .extend(failures.into_iter().map(|(option, reason)| Repair::OptionDropped { option, reason }));
    }
}

/// Also returns the name of each option that is invalid, and the reason.
fn encode_options(index: &SymbolIndex<'_>, file: &FileProto) -> (FileProto, BTreeSet<(String, String)>) {
    let (mut copy, mut failures) = (file.clone(), BTreeSet::new());
    copy.for_each_options_mut(|scope, target, options| {
        if !has_pending_options(options) {
            return;
        }
        let pending_options = options.list_uninterpreted();
        options.retain_numbers(|number| number != tag::UNINTERPRETED);
        let mut bytes = options.as_bytes().to_vec();
        for option in pending_options {
            match (OptionEncoder { index, scope }).encode_option(target, &option) {
                Ok(encoded_option) => bytes.extend(encoded_option),
                Err(reason) => _ = failures.insert((option.format_name(), reason)),
            }
        }
        *options = bytes.into();
    });
    (copy, failures)
}
