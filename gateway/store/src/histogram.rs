//! A mergeable latency histogram, which yields percentiles without reading request rows.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

/// Bounds the relative error of a percentile to 4.5%.
const BUCKETS_PER_DOUBLING: f64 = 8.0;

/// Sample counts by bucket. The bucket index is logarithmic in the duration in microseconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Histogram(BTreeMap<u16, u64>);

impl Histogram {
    pub(crate) fn record_duration(&mut self, duration: Duration) {
        let bucket = ((duration.as_secs_f64() * 1e6).log2() * BUCKETS_PER_DOUBLING).round() as u16;
        *self.0.entry(bucket).or_default() += 1;
    }

    pub(crate) fn merge_histogram(&mut self, other: &Self) {
        for (&bucket, count) in &other.0 {
            *self.0.entry(bucket).or_default() += count;
        }
    }

    /// Returns the duration in milliseconds that `percent` percent of the samples do not exceed, or `None` if empty.
    pub fn compute_percentile_ms(&self, percent: u64) -> Option<f64> {
        let rank = (self.0.values().sum::<u64>() * percent).div_ceil(100);
        let mut cumulative_count = 0;
        let (&bucket, _) = self.0.iter().find(|&(_, count)| {
            cumulative_count += count;
            cumulative_count >= rank
        })?;
        Some((f64::from(bucket) / BUCKETS_PER_DOUBLING).exp2().round() / 1000.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merged_histogram_percentiles_stay_within_error_bound() {
        let mut halves = [Histogram::default(), Histogram::default()];
        (1..=10_000).for_each(|ms| halves[ms % 2].record_duration(Duration::from_millis(ms as u64)));
        let [mut merged_histogram, second_half] = halves;
        merged_histogram.merge_histogram(&second_half);
        for percent in [1, 50, 95, 99, 100] {
            let relative_error =
                merged_histogram.compute_percentile_ms(percent).unwrap() / (percent * 100) as f64 - 1.0;
            assert!(relative_error.abs() < 0.045, "p{percent} is off by {relative_error}");
        }
        assert_eq!(Histogram::default().compute_percentile_ms(50), None);
    }
}
