//! Removes `optimize_for = LITE_RUNTIME` from files where it conflicts with the other files.
//!
//! A full file may not import a lite one, and a lite file may not extend a full one's messages. A set breaks these
//! rules when its files come from two builds of one schema.

use crate::model::{Declaration, FileProto, codec, tag};
use crate::{DescriptorFile, Repair, SymbolIndex};

const LITE_RUNTIME: u64 = 3;

fn is_lite(file: &FileProto) -> bool {
    let modes = file.options.iter_fields().filter(|option| option.number == tag::OPTIMIZE_FOR);
    modes.last().is_some_and(|mode| codec::expect_varint(mode.value) == Ok(LITE_RUNTIME))
}

pub(super) fn reconcile_lite_runtime(files: &mut [DescriptorFile]) {
    let mut lite_flags: Vec<_> = files.iter().map(|file| is_lite(file.proto())).collect();
    if !lite_flags.contains(&true) {
        return;
    }
    let index = SymbolIndex::new(files.iter().map(DescriptorFile::proto));
    // For each file, the files that must use the full runtime if it does.
    let mut dependents = vec![Vec::new(); files.len()];
    for (file_index, file) in index.files().iter().enumerate() {
        dependents[file_index].extend(file.iter_imports().filter_map(|name| index.find_file_index(name)));
        for field in file.list_declarations().into_iter().flat_map(Declaration::fields) {
            index
                .get_symbol(field.extendee())
                .into_iter()
                .for_each(|extendee| dependents[extendee.file_index].push(file_index));
        }
    }
    let mut full_runtime_files: Vec<_> = (0..files.len()).filter(|&file_index| !lite_flags[file_index]).collect();
    while let Some(file_index) = full_runtime_files.pop() {
        full_runtime_files
            .extend(dependents[file_index].iter().filter(|&&dependent| std::mem::take(&mut lite_flags[dependent])));
    }
    for (file, _) in
        files.iter_mut().zip(lite_flags).filter(|(file, should_stay_lite)| !should_stay_lite && is_lite(file.proto()))
    {
        file.proto_mut().options.retain_numbers(|number| number != tag::OPTIMIZE_FOR);
        file.repairs.push(Repair::LiteRuntimeDropped);
    }
}
