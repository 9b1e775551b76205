//! Selects the files of the set when several files have the same name or define the same symbol.

use std::cmp::Reverse;
use std::mem;

use foldhash::{HashSet, HashSetExt};
use rayon::prelude::*;

use super::rank::{FileRank, ReferenceIndex};
use super::reserved_names::{Reservation, ReservedNames};
use crate::model::join_name;
use crate::{DescriptorFile, ExclusionReason, Repair, Variant, well_known};

pub(super) struct FileSelection {
    /// Includes supplied files, which are dropped later if nothing imports them.
    pub files: Vec<DescriptorFile>,
    /// The variants, then the superseded files.
    pub excluded_files: Vec<Variant>,
}

pub(super) fn select_files(mut candidates: Vec<DescriptorFile>) -> FileSelection {
    drop_duplicates(&mut candidates);
    let references = ReferenceIndex::from_files(&candidates);
    let ranks: Vec<_> =
        candidates.par_iter().chain(well_known::get_files()).map(|file| references.rank_file(file)).collect();
    let mut ranked_files: Vec<_> =
        ranks.into_iter().zip(candidates.into_iter().chain(well_known::get_files().to_vec())).collect();
    ranked_files.sort_by_key(|(rank, _)| Reverse(*rank));

    let mut reserved_names = ReservedNames::new(ranked_files.iter().map(|(_, file)| file));
    let reservations = reserve_files(&mut reserved_names, &ranked_files);
    let variants = ranked_files.iter().zip(&reservations).filter(|((_, file), reservation)| {
        let reason = &reservation.exclusion_reason;
        file.input_index.is_some() && !matches!(reason, None | Some(ExclusionReason::Superseded { .. }))
    });
    let mut files: Vec<_> =
        variants.filter_map(|((_, file), _)| reserved_names.build_variant_subset(file.proto())).collect();

    let mut excluded_files = Vec::new();
    for ((_, mut file), mut reservation) in ranked_files.into_iter().zip(reservations) {
        let exclusion_reason = reservation.exclusion_reason.take();
        apply_reservation(&mut file, reservation);
        match exclusion_reason {
            None => files.push(file),
            Some(reason) if file.input_index.is_some() => excluded_files.push(Variant { file, reason }),
            Some(_) => {}
        }
    }
    excluded_files.sort_by_cached_key(|variant| (variant.is_superseded(), variant.file.name().to_owned()));
    FileSelection { files, excluded_files }
}

fn reserve_files<'a>(
    reserved_names: &mut ReservedNames<'a>,
    ranked_files: &'a [(FileRank, DescriptorFile)],
) -> Vec<Reservation> {
    let mut reservations = Vec::with_capacity(ranked_files.len());
    for files in ranked_files.chunk_by(|(left, _), (right, _)| left.exactness == right.exactness) {
        // Files that would be renamed go last, so that a copy that can retain its name is preferred.
        let first_pass: Vec<_> = files
            .iter()
            .map(|(rank, file)| {
                (!reserved_names.contains_file(file.name())).then(|| reserved_names.reserve_file(file, rank.exactness))
            })
            .collect();
        reservations.extend(first_pass.into_iter().zip(files).map(|(reservation, (rank, file))| {
            reservation.unwrap_or_else(|| reserved_names.reserve_file(file, rank.exactness))
        }));
    }
    reservations
}

fn apply_reservation(file: &mut DescriptorFile, reservation: Reservation) {
    if let Some(new_name) = reservation.new_name {
        let from = mem::replace(&mut file.proto_mut().name, new_name);
        file.repairs.push(Repair::FileRenamed { from });
    }
    let superseded_names: HashSet<_> = reservation.superseded_names.values().flatten().map(String::as_str).collect();
    if !superseded_names.is_empty() {
        file.remove_declarations(|proto| proto.retain_top_level(|name| !superseded_names.contains(name)));
    }
    for (defining_file, names) in reservation.superseded_names {
        let symbols = names.iter().map(|name| join_name(file.proto().package(), name)).collect();
        file.repairs.push(Repair::SymbolsSuperseded { file: defining_file, symbols });
    }
}

fn drop_duplicates(files: &mut Vec<DescriptorFile>) {
    let mut seen_contents = HashSet::with_capacity(files.len());
    let first_occurrence_flags: Vec<_> = files.iter().map(|file| seen_contents.insert(file.bytes())).collect();
    let mut retain_flags = first_occurrence_flags.iter();
    files.retain(|_| retain_flags.next() == Some(&true));
}
