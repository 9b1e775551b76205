//! Sends the requests, measures their latency and validates their responses.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};
use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use http::HeaderMap;
use url::Url;

use super::check::{Answer, ResponseChecker};
use super::report::{LoadReport, LoadStatistics, RequestSample, Workload};
use crate::call_error::CallError;
use crate::{arguments, output};

#[derive(clap::Args)]
#[command(next_help_heading = "Expected content of every response")]
pub struct ExpectedAnswer {
    /// The exact text, or @FILE
    #[arg(long = "expect-text", value_name = "TEXT", value_parser = arguments::read_text_argument)]
    text: Option<String>,
    /// The length of the text in bytes
    #[arg(long = "expect-bytes", value_name = "N")]
    text_bytes: Option<usize>,
    /// The number of events that contain text
    #[arg(long = "expect-deltas", value_name = "N", conflicts_with = "no_stream")]
    delta_count: Option<usize>,
}

impl ExpectedAnswer {
    fn check_answer(&self, answer: &Answer) -> Result<()> {
        let Answer { text, delta_count, has_tool_call } = answer;
        if let Some(expected_bytes) = self.text_bytes {
            ensure!(text.len() == expected_bytes, "expected {expected_bytes} bytes of text, received {}", text.len());
        }
        if let Some(expected_count) = self.delta_count {
            ensure!(*delta_count == expected_count, "expected {expected_count} deltas, received {delta_count}");
        }
        if let Some(expected_text) = &self.text {
            ensure!(text == expected_text, "the text differs from --expect-text: {:?}", truncate_text(text));
        }
        ensure!(!text.is_empty() || *has_tool_call || self.text_bytes == Some(0), "the answer is empty");
        Ok(())
    }
}

fn truncate_text(text: &str) -> &str {
    &text[..text.floor_char_boundary(200)]
}

pub struct LoadDriver {
    pub client: reqwest::Client,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub workload: Workload,
    pub expected_answer: ExpectedAnswer,
    pub timeout: Duration,
}

impl LoadDriver {
    /// Runs a closed loop: each worker sends its next request when its previous response has ended.
    pub async fn run_workload(&self) -> LoadReport {
        let statistics = RefCell::new(LoadStatistics::default());
        let remaining_requests = Cell::new(self.workload.request_count);
        let run_worker = || async {
            while let Some(remaining_count) = remaining_requests.get().checked_sub(1) {
                remaining_requests.set(remaining_count);
                let mut sample = RequestSample::default();
                let result = tokio::time::timeout(self.timeout, self.send_request(&mut sample, &statistics)).await;
                let result = result.unwrap_or_else(|_| Err(anyhow!("timed out")));
                // A gateway applies its own cooldown. A rate limit from the upstream itself must end the run.
                if result.as_ref().is_err_and(|error| error.downcast_ref().is_some_and(CallError::is_rate_limit)) {
                    remaining_requests.set(0);
                }
                statistics.borrow_mut().record_result(sample, result);
            }
        };
        let start_time = Instant::now();
        (0..self.workload.concurrency).map(|_| run_worker()).collect::<FuturesUnordered<_>>().collect::<()>().await;
        statistics.take().into_report(self.workload, start_time.elapsed())
    }

    async fn send_request(&self, sample: &mut RequestSample, statistics: &RefCell<LoadStatistics>) -> Result<()> {
        let start_time = Instant::now();
        let request = self.client.post(self.url.clone()).headers(self.headers.clone()).body(self.body.clone());
        let mut response = request.send().await.map_err(reqwest::Error::without_url)?;
        if !response.status().is_success() {
            let first_chunk = response.chunk().await?.unwrap_or_default();
            bail!(
                "HTTP {}: {}",
                response.status().as_u16(),
                output::sanitize_line(truncate_text(&String::from_utf8_lossy(&first_chunk)))
            );
        }
        let mut checker = ResponseChecker::new(self.workload.api_kind, self.workload.is_streaming);
        while let Some(chunk) = response.chunk().await? {
            if sample.time_to_first_byte.is_none() {
                sample.time_to_first_byte = Some(start_time.elapsed());
                statistics.borrow_mut().record_first_byte();
            }
            checker.push_chunk(chunk)?;
            if sample.time_to_first_text.is_none() && !checker.answer.text.is_empty() {
                sample.time_to_first_text = Some(start_time.elapsed());
            }
        }
        sample.total_time = start_time.elapsed();
        let answer = checker.finish_response()?;
        (sample.delta_count, sample.text_bytes) = (answer.delta_count, answer.text.len());
        self.expected_answer.check_answer(&answer)
    }
}
