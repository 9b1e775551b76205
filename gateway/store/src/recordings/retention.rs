//! Selects the recordings to delete.

use std::collections::{BTreeMap, HashSet};

use crate::{
    clock::{SECONDS_PER_DAY, SECONDS_PER_HOUR},
    request_id::RequestId,
};

/// The `debug.*` retention limits. 0 disables a limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention {
    /// Recordings older than this are deleted, including those of failed requests.
    pub retention_days: u32,
    pub max_total_mb: u64,
    /// Recordings older than this are deleted, except the failures under `keep_error_dirs`. The request row remains.
    pub payload_hours: u32,
    /// The number of latest failures that are exempt from `payload_hours` and deleted last under `max_total_mb`.
    pub keep_error_dirs: usize,
    /// Deletes a recording as soon as its request succeeds.
    pub errors_only: bool,
}

impl Default for Retention {
    fn default() -> Self {
        Self { retention_days: 14, max_total_mb: 1024, payload_hours: 24, keep_error_dirs: 32, errors_only: false }
    }
}

impl Retention {
    pub(super) fn get_max_total_bytes(self) -> u64 {
        if self.max_total_mb == 0 { u64::MAX } else { self.max_total_mb.saturating_mul(1 << 20) }
    }

    pub(super) fn select_expired_ids(
        self,
        file_sizes: &BTreeMap<RequestId, u64>,
        retained_failed_ids: &HashSet<RequestId>,
        now: i64,
    ) -> Vec<RequestId> {
        let is_older_than = |id: RequestId, seconds: i64| seconds > 0 && now - id.unix_ms() / 1000 > seconds;
        let (mut expired_ids, mut remaining_ids): (Vec<_>, Vec<_>) = file_sizes.keys().partition(|&&id| {
            is_older_than(id, i64::from(self.retention_days) * SECONDS_PER_DAY)
                || is_older_than(id, i64::from(self.payload_hours) * SECONDS_PER_HOUR)
                    && !retained_failed_ids.contains(&id)
        });
        let mut total_bytes: u64 = remaining_ids.iter().map(|id| file_sizes[id]).sum();
        if total_bytes > self.get_max_total_bytes() {
            remaining_ids.sort_by_key(|id| retained_failed_ids.contains(id));
            // Deleting down to 90% of the limit avoids a retention pass for each following request.
            let target_bytes = self.get_max_total_bytes() / 10 * 9;
            for id in remaining_ids {
                if total_bytes <= target_bytes {
                    break;
                }
                total_bytes -= file_sizes[&id];
                expired_ids.push(id);
            }
        }
        expired_ids
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: i64 = 1_800_000_000;

    /// Each of `recordings` is (age in hours, size in MB, is a retained failure). Returns the ages of the expired ones.
    fn select_expired_ages(retention: Retention, recordings: &[(i64, u64, bool)]) -> Vec<i64> {
        let build_id = |hours| RequestId::from_unix_ms((NOW - hours * 3600) * 1000);
        let file_sizes = recordings.iter().map(|&(hours, size_mb, _)| (build_id(hours), size_mb << 20)).collect();
        let failed_ids =
            recordings.iter().filter(|recording| recording.2).map(|recording| build_id(recording.0)).collect();
        retention
            .select_expired_ids(&file_sizes, &failed_ids, NOW)
            .iter()
            .map(|id| (NOW - id.unix_ms() / 1000) / 3600)
            .collect()
    }

    #[test]
    fn retention_keeps_failed_recordings_until_retention_days() {
        let recordings = [(400, 1, true), (100, 1, true), (25, 1, false), (23, 1, false)];
        assert_eq!(select_expired_ages(Retention::default(), &recordings), [400, 25]);
    }

    #[test]
    fn size_limit_deletes_oldest_recordings_first_and_failures_last() {
        let build_retention = |max_total_mb| Retention { max_total_mb, ..Retention::default() };
        let recordings = [(4, 4, true), (3, 4, false), (2, 4, true), (1, 4, false)];
        assert_eq!(select_expired_ages(build_retention(16), &recordings), [0; 0]);
        assert_eq!(select_expired_ages(build_retention(15), &recordings), [3]);
        assert_eq!(select_expired_ages(build_retention(5), &recordings), [3, 1, 4]);
    }

    #[test]
    fn zero_disables_retention_limits() {
        let unlimited_retention =
            Retention { retention_days: 0, max_total_mb: 0, payload_hours: 0, ..Retention::default() };
        assert_eq!(select_expired_ages(unlimited_retention, &[(9000, 9000, false)]), [0; 0]);
    }
}
