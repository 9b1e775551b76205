//! Fills a state directory with 30 days of synthetic requests, to preview the panel and to time its queries.
//!
//! `cargo run --release -p devin-2api-store --example fill -- STATE_DIR ROWS`

use std::{env, error::Error, f64::consts::TAU, path::Path, time::Duration};

use fastrand::Rng;
use llm::{Failure, FailureKind, FailureStage, Quota, StateStore, Usage};
use store::{RequestId, RequestRow, Store};

const SECONDS_PER_DAY: i64 = 86_400;
const MODELS: [&str; 7] = ["swe-2-high", "swe-2-high", "swe-2-high", "swe-2-max", "swe-2-max", "gpt-5-4", "glm-5-2"];
const CLIENTS: [(&str, &str); 3] = [("claude-code", "messages"), ("codex", "responses"), ("opencode", "chat")];
const FAILURES: [(FailureStage, &str); 4] = [
    (FailureStage::ClientDisconnected, "the client disconnected"),
    (FailureStage::ClientDisconnected, "the client disconnected"),
    (FailureStage::UpstreamTransport, "the stream ended without its last frame"),
    (FailureStage::ProviderStream, "the model's provider is overloaded"),
];

fn main() -> Result<(), Box<dyn Error>> {
    let [directory, row_count] = &env::args().skip(1).collect::<Vec<_>>()[..] else {
        Err("usage: fill STATE_DIR ROWS")?
    };
    let (store, row_count) = (Store::open(Path::new(directory))?, row_count.parse::<f64>()?);
    let (mut rng, now) = (Rng::with_seed(1), jiff::Timestamp::now().as_second());
    let mut pending_row_count = 0.0;
    for start in (now - 30 * SECONDS_PER_DAY..now - 600).step_by(600) {
        let load_factor = 1.0 - 0.8 * (start as f64 / SECONDS_PER_DAY as f64 * TAU).cos();
        pending_row_count += row_count / (30.0 * 144.0) * load_factor * (0.5 + rng.f64());
        let batch_size = pending_row_count as i64;
        pending_row_count -= batch_size as f64;
        (0..batch_size).for_each(|index| {
            store.record_request(generate_row(
                &mut rng,
                RequestId::from_unix_ms(start * 1000 + index * 600_000 / batch_size),
            ))
        });
        store.save_quota(
            "default",
            &Quota {
                daily_remaining_percent: Some((100 - start % SECONDS_PER_DAY * 80 / SECONDS_PER_DAY) as u8),
                weekly_remaining_percent: Some((100 - start % (7 * SECONDS_PER_DAY) * 10 / SECONDS_PER_DAY) as u8),
                sampled_at: start,
                ..Quota::default()
            },
        );
        store.flush();
    }
    Ok(())
}

fn generate_row(rng: &mut Rng, id: RequestId) -> RequestRow {
    let (client, api_kind) = CLIENTS[rng.usize(..CLIENTS.len())];
    let model = Some(MODELS[rng.usize(..MODELS.len())].to_owned());
    let first_content_latency = Duration::from_secs_f64(0.7 + rng.f64() + rng.f64().powi(12) * 3.0);
    let (cached_tokens, output) = (rng.u64(5_000..90_000), 40 + (rng.f64().powi(4) * 2500.0) as u64);
    let mut row = RequestRow {
        is_streaming: true,
        client: Some(client.into()),
        requested_model: model.clone(),
        model,
        account: Some("default".into()),
        upstream_request_id: Some(format!("{:032x}", rng.u128(..))),
        attempt_count: 1,
        usage: Usage {
            input_tokens: rng.u64(200..12_000),
            cache_read_tokens: cached_tokens,
            cache_write_tokens: rng.u64(..8_000),
            output_tokens: output,
        },
        first_content_latency: Some(first_content_latency),
        total_latency: first_content_latency + Duration::from_millis(output * 11),
        ..RequestRow::new(id, api_kind)
    };
    if let Some(&(stage, message)) = FAILURES.get(rng.usize(..150)) {
        row.set_failure(&Failure::new(FailureKind::Upstream, stage, message));
    }
    row
}
