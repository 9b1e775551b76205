//! Tests the crate through its public API.

#![allow(clippy::unwrap_used, reason = "helpers of tests")]

mod client;
mod envelope;
mod proxy;
mod recording;
mod server;
mod timeout;

use proptest::test_runner::{Config, RngSeed};

fn build_proptest_config() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn build_envelope(flags: u8, payload: impl AsRef<[u8]>) -> Vec<u8> {
    let mut output = Vec::new();
    rpc::envelope::encode_envelope(flags, payload.as_ref(), &mut output);
    output
}
