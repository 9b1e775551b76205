//! Runs the front ends on every file and archive member of the inputs, and locates the descriptors that they return.

use std::cell::LazyCell;
use std::collections::HashSet;

use wire::{Field, Fields, Value};

use crate::front_end::{
    self, DescriptorContent, DescriptorMatch, GROUP_FRONT_ENDS, Member, ProgressCallback, RecoveredFile,
};
use crate::input::Inputs;
use crate::limits::ByteBudget;
use crate::location::{DescriptorLocation, InputPath, SkippedInput, UndescribedTypes};
use crate::section::SectionTable;
use crate::traversal::visit_inputs;

/// One encoded `FileDescriptorProto`.
#[derive(Clone, Debug)]
pub struct EmbeddedDescriptor {
    pub bytes: Vec<u8>,
    pub location: DescriptorLocation,
}

#[derive(Debug, Default)]
pub struct ScanResult {
    /// Every descriptor, including duplicates, in the order of the inputs.
    pub descriptors: Vec<EmbeddedDescriptor>,
    /// The files of the group front ends.
    pub recovered_files: Vec<RecoveredFile>,
    /// Damaged or missing descriptors that have no complete copy, and members that a group front end skipped.
    pub damaged_descriptors: Vec<SkippedInput>,
    /// Files and members that could not be read, or that exceed a limit.
    pub unreadable_inputs: Vec<SkippedInput>,
    pub undescribed_types: Vec<UndescribedTypes>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum ScanItem {
    Descriptor(DescriptorLocation, DescriptorContent),
    Retained { front_end_index: usize, member: Member },
}

pub fn scan_inputs(inputs: &Inputs, progress: ProgressCallback) -> ScanResult {
    let (items, unreadable_inputs) = visit_inputs(inputs, |bytes, build_input_path, budget| {
        scan_member(bytes, &build_input_path(), &budget.decoding, progress)
    });
    let (mut descriptors, mut damaged_descriptors) = (Vec::new(), Vec::new());
    let (mut missing_descriptors, mut undescribed_types) = (Vec::new(), Vec::new());
    let mut retained_members: Vec<_> = GROUP_FRONT_ENDS.iter().map(|_| Vec::new()).collect();
    for item in items {
        match item {
            ScanItem::Descriptor(location, DescriptorContent::Complete(bytes)) => {
                descriptors.push(EmbeddedDescriptor { bytes, location });
            }
            ScanItem::Descriptor(location, DescriptorContent::Damaged(name)) => {
                damaged_descriptors.push((name, location))
            }
            ScanItem::Descriptor(DescriptorLocation { input_path, .. }, DescriptorContent::Missing(function_name)) => {
                let reason = format!("the descriptor that {function_name} registers was not found");
                missing_descriptors.push(SkippedInput { input_path, reason });
            }
            ScanItem::Descriptor(location, DescriptorContent::Undescribed { package, type_count }) => {
                undescribed_types.push(UndescribedTypes { input_path: location.input_path, package, type_count });
            }
            ScanItem::Retained { front_end_index, member } => retained_members[front_end_index].push(member),
        }
    }
    let mut damaged_descriptors = list_unrecovered_descriptors(damaged_descriptors, &descriptors);
    damaged_descriptors.extend(missing_descriptors);
    let mut recovered_files = Vec::new();
    for (front_end, members) in GROUP_FRONT_ENDS.iter().zip(retained_members).filter(|(_, members)| !members.is_empty())
    {
        let recovery = (front_end.recover_files)(&members, &|is_requested| read_members(inputs, is_requested));
        recovered_files.extend(recovery.files);
        damaged_descriptors.extend(recovery.skipped_inputs);
    }
    ScanResult { descriptors, recovered_files, damaged_descriptors, unreadable_inputs, undescribed_types }
}

fn scan_member(bytes: &[u8], input_path: &InputPath, budget: &ByteBudget, progress: ProgressCallback) -> Vec<ScanItem> {
    let sections = LazyCell::new(|| SectionTable::from_bytes(bytes));
    let locate_match = |DescriptorMatch { offset, encoding, content }| {
        let offset = offset as u64;
        let section = sections.find_section_name(offset).map(str::to_owned);
        ScanItem::Descriptor(DescriptorLocation { input_path: input_path.clone(), offset, section, encoding }, content)
    };
    let mut items: Vec<_> =
        front_end::find_descriptors(bytes, budget, progress).into_iter().map(locate_match).collect();
    for (front_end_index, front_end) in GROUP_FRONT_ENDS.iter().enumerate() {
        for range in (front_end.select_ranges)(input_path.get_path(), bytes) {
            budget.charge_bytes(range.len());
            let member = Member { input_path: input_path.clone(), offset: range.start, bytes: bytes[range].to_vec() };
            items.push(ScanItem::Retained { front_end_index, member });
        }
    }
    items
}

fn read_members(inputs: &Inputs, is_requested: &(dyn Fn(&InputPath) -> bool + Sync)) -> Vec<Member> {
    // The scan has already reported the unreadable members.
    let (members, _) = visit_inputs(inputs, |bytes, build_input_path, budget| {
        let input_path =
            Some(build_input_path()).filter(is_requested).inspect(|_| budget.decoding.charge_bytes(bytes.len()));
        Vec::from_iter(input_path.map(|input_path| Member { input_path, offset: 0, bytes: bytes.to_vec() }))
    });
    members
}

fn list_unrecovered_descriptors(
    damaged_descriptors: Vec<(String, DescriptorLocation)>,
    descriptors: &[EmbeddedDescriptor],
) -> Vec<SkippedInput> {
    let complete_names: HashSet<_> =
        descriptors.iter().filter_map(|descriptor| read_file_name(&descriptor.bytes)).collect();
    let unrecovered_descriptors =
        damaged_descriptors.into_iter().filter(|(name, _)| !complete_names.contains(name.as_bytes()));
    unrecovered_descriptors
        .map(|(name, DescriptorLocation { input_path, offset, .. })| SkippedInput {
            input_path,
            reason: format!("the descriptor of {name} at offset {offset} is truncated or damaged"),
        })
        .collect()
}

/// Returns the `name` of an encoded `FileDescriptorProto`, which is its first field.
fn read_file_name(descriptor: &[u8]) -> Option<&[u8]> {
    match Fields::new(descriptor).next()? {
        Ok(Field { number: 1, value: Value::Bytes(name) }) => Some(name),
        _ => None,
    }
}
