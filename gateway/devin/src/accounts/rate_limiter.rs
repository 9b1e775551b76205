//! One account's request rate. Keyed by account name, so that it survives a reload.

use std::collections::VecDeque;
use std::num::NonZeroU32;
use std::time::Duration;

use tokio::time::Instant;

const RATE_WINDOW: Duration = Duration::from_secs(60);
/// How long other accounts are preferred after a rejected credential.
const REJECTION_PENALTY: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct RateLimiter {
    /// The sorted times of past and reserved calls. Used only with `max_rpm`.
    reserved_slots: VecDeque<Instant>,
    /// The call counts of the last minute, in buckets of up to one second.
    recent_calls: VecDeque<(Instant, u32)>,
    /// When the upstream last rejected the account's credential.
    pub rejected_at: Option<Instant>,
}

impl RateLimiter {
    /// Returns the first time, not before `earliest_time`, at which another call stays within `max_rpm`.
    pub fn find_next_slot(&self, max_rpm: Option<NonZeroU32>, earliest_time: Instant) -> Instant {
        let oldest_slot = max_rpm.and_then(|limit| self.reserved_slots.iter().nth_back(limit.get() as usize - 1));
        oldest_slot.map_or(earliest_time, |&oldest_slot| earliest_time.max(oldest_slot + RATE_WINDOW))
    }

    pub fn reserve_slot(&mut self, slot_time: Instant) {
        while self.reserved_slots.pop_front_if(|slot| slot.elapsed() >= RATE_WINDOW).is_some() {}
        self.reserved_slots.insert(self.reserved_slots.partition_point(|&slot| slot <= slot_time), slot_time);
    }

    pub fn release_slot(&mut self, slot_time: Instant) {
        if let Ok(index) = self.reserved_slots.binary_search(&slot_time) {
            self.reserved_slots.remove(index);
        }
    }

    pub fn record_call(&mut self, now: Instant) {
        while self.recent_calls.pop_front_if(|(bucket_start, _)| now - *bucket_start >= RATE_WINDOW).is_some() {}
        match self.recent_calls.back_mut() {
            Some((bucket_start, count)) if now - *bucket_start < Duration::from_secs(1) => *count += 1,
            _ => self.recent_calls.push_back((now, 1)),
        }
    }

    pub fn count_recent_calls(&self, now: Instant) -> u32 {
        self.recent_calls
            .iter()
            .filter(|(bucket_start, _)| now - *bucket_start < RATE_WINDOW)
            .map(|(_, count)| count)
            .sum()
    }

    pub fn is_recently_rejected(&self, now: Instant) -> bool {
        self.rejected_at.is_some_and(|rejected_at| now - rejected_at < REJECTION_PENALTY)
    }
}
