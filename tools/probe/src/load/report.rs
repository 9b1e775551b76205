//! The measurements and the report of a load run.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::Serialize;

use super::api_kind::ApiKind;

const MAX_DISTINCT_ERROR_COUNT: usize = 20;

/// The measurements of one response. Durations are relative to the start of its request.
#[derive(Default)]
pub struct RequestSample {
    /// Measured at the first body byte, because headers carry no content.
    pub time_to_first_byte: Option<Duration>,
    /// `None` for a non-streaming response.
    pub time_to_first_text: Option<Duration>,
    pub total_time: Duration,
    pub delta_count: usize,
    pub text_bytes: usize,
}

#[derive(Default)]
pub struct LoadStatistics {
    samples: Vec<RequestSample>,
    error_counts: BTreeMap<String, usize>,
    open_response_count: usize,
    peak_open_count: usize,
}

impl LoadStatistics {
    pub fn record_first_byte(&mut self) {
        self.open_response_count += 1;
        self.peak_open_count = self.peak_open_count.max(self.open_response_count);
    }

    pub fn record_result(&mut self, sample: RequestSample, result: anyhow::Result<()>) {
        self.open_response_count -= usize::from(sample.time_to_first_byte.is_some());
        match result {
            Ok(()) => self.samples.push(sample),
            Err(error) => {
                let mut text = mask_ids(&format!("{error:#}"));
                if self.error_counts.len() >= MAX_DISTINCT_ERROR_COUNT && !self.error_counts.contains_key(&text) {
                    text = "other errors".into();
                }
                *self.error_counts.entry(text).or_default() += 1;
            }
        }
    }

    pub fn into_report(self, workload: Workload, elapsed: Duration) -> LoadReport {
        let compute_percentiles = |get_duration: fn(&RequestSample) -> Option<Duration>| {
            Percentiles::from_durations(self.samples.iter().filter_map(get_duration).collect())
        };
        LoadReport {
            workload,
            success_count: self.samples.len(),
            failure_count: self.error_counts.values().sum(),
            peak_open_count: self.peak_open_count,
            elapsed_seconds: elapsed.as_secs_f64(),
            requests_per_second: self.samples.len() as f64 / elapsed.as_secs_f64(),
            delta_count: self.samples.iter().map(|sample| sample.delta_count).sum(),
            text_bytes: self.samples.iter().map(|sample| sample.text_bytes).sum(),
            first_byte_ms: compute_percentiles(|sample| sample.time_to_first_byte),
            first_text_ms: compute_percentiles(|sample| sample.time_to_first_text),
            total_ms: compute_percentiles(|sample| Some(sample.total_time)),
            errors: self.error_counts,
        }
    }
}

/// Masks request and trace ids in `text`, so that otherwise identical errors are counted together.
fn mask_ids(text: &str) -> String {
    let is_separator = |character: char| !character.is_ascii_alphanumeric() && !matches!(character, '-' | '_');
    let words = text
        .split_inclusive(is_separator)
        .map(|segment| segment.split_at(segment.trim_end_matches(is_separator).len()));
    let is_id = |word: &str| word.bytes().filter(u8::is_ascii_digit).count() >= 10;
    words.flat_map(|(word, separator)| [if is_id(word) { "ID" } else { word }, separator]).collect()
}

#[derive(Clone, Copy, Serialize)]
pub struct Workload {
    #[serde(rename = "surface")]
    pub api_kind: ApiKind,
    #[serde(rename = "streamed")]
    pub is_streaming: bool,
    #[serde(rename = "requests")]
    pub request_count: usize,
    pub concurrency: usize,
    pub request_bytes: usize,
}

#[derive(Serialize)]
pub struct LoadReport {
    #[serde(flatten)]
    workload: Workload,
    #[serde(rename = "ok")]
    success_count: usize,
    #[serde(rename = "failed")]
    pub failure_count: usize,
    /// The maximum number of responses being received concurrently.
    #[serde(rename = "peak_open")]
    peak_open_count: usize,
    #[serde(rename = "seconds")]
    elapsed_seconds: f64,
    requests_per_second: f64,
    #[serde(rename = "deltas")]
    delta_count: usize,
    text_bytes: usize,
    first_byte_ms: Option<Percentiles>,
    first_text_ms: Option<Percentiles>,
    total_ms: Option<Percentiles>,
    errors: BTreeMap<String, usize>,
}

#[derive(Debug, PartialEq, Serialize)]
struct Percentiles {
    p50: f64,
    p90: f64,
    p99: f64,
    max: f64,
}

impl Percentiles {
    /// Uses the nearest-rank method, so each percentile is one of `durations`.
    fn from_durations(mut durations: Vec<Duration>) -> Option<Self> {
        durations.sort_unstable();
        let get_percentile = |percent: usize| {
            let rank = (durations.len() * percent).div_ceil(100);
            Some(durations[rank.checked_sub(1)?].as_micros() as f64 / 1000.0)
        };
        Some(Self {
            p50: get_percentile(50)?,
            p90: get_percentile(90)?,
            p99: get_percentile(99)?,
            max: get_percentile(100)?,
        })
    }
}

impl fmt::Display for LoadReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { success_count, failure_count, elapsed_seconds, requests_per_second, .. } = self;
        let Self { delta_count, text_bytes, peak_open_count, .. } = self;
        let Workload { api_kind, is_streaming, concurrency, request_bytes, .. } = self.workload;
        let mode = if is_streaming { "streamed" } else { "unstreamed" };
        writeln!(f, "{api_kind:?}, {mode}, {concurrency} at a time, requests of {request_bytes} bytes")?;
        writeln!(
            f,
            "{success_count} ok, {failure_count} failed in {elapsed_seconds:.2} s: {requests_per_second:.1} requests/s"
        )?;
        writeln!(f, "{delta_count} deltas, {text_bytes} bytes of text, at most {peak_open_count} answers open")?;
        if self.success_count > 0 {
            writeln!(f, "\n{:<12}{:>10}{:>10}{:>10}{:>10}", "ms", "p50", "p90", "p99", "max")?;
        }
        let rows =
            [("first byte", &self.first_byte_ms), ("first text", &self.first_text_ms), ("total", &self.total_ms)];
        for (name, percentiles) in rows {
            if let Some(Percentiles { p50, p90, p99, max }) = percentiles {
                writeln!(f, "{name:<12}{p50:>10.2}{p90:>10.2}{p99:>10.2}{max:>10.2}")?;
            }
        }
        self.errors.iter().try_for_each(|(error, count)| writeln!(f, "{count} failed: {error}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_use_nearest_rank() {
        let compute_percentiles =
            |count: u64| Percentiles::from_durations((1..=count).rev().map(Duration::from_millis).collect());
        assert_eq!(compute_percentiles(200), Some(Percentiles { p50: 100.0, p90: 180.0, p99: 198.0, max: 200.0 }));
        assert_eq!(compute_percentiles(3), Some(Percentiles { p50: 2.0, p90: 3.0, p99: 3.0, max: 3.0 }));
        assert_eq!(compute_percentiles(0), None);
    }
}
