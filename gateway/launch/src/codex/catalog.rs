//! Builds Codex's model catalog. It replaces the built-in one, so it must list Codex's models and the gateway's.

use std::io::{Read, Seek};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::config::CodexConfig;
use crate::client::Launch;
use crate::endpoint::{GatewayEndpoint, extract_catalog_rows};
use crate::layers;
use crate::roles::Tier;

/// The models that `/via/codex` sends to OpenAI.
const ROUTED_MODEL_PREFIXES: [&str; 2] = ["gpt-", "codex-"];
const LISTING_TIMEOUT: Duration = Duration::from_secs(20);

pub fn build_merged_catalog(launch: &Launch, gateway: &GatewayEndpoint, config: &CodexConfig) -> Option<String> {
    let codex_rows = match config.get_catalog_path() {
        _ if launch.options.devin_only => Vec::new(),
        Some(path) => extract_catalog_rows(layers::read_json(&path)?)?,
        None => extract_catalog_rows(query_codex_catalog(&launch.program, gateway.has_custom_provider)?)?,
    };
    Some(json!({ "models": merge_rows(codex_rows, &gateway.models, launch.options.devin_only) }).to_string())
}

/// Runs `codex debug models`. Codex requests the catalog from OpenAI unless `use_bundled` is set, for a login that may
/// belong to another provider. An old Codex parses the command as a prompt, so it runs with no terminal and a timeout.
fn query_codex_catalog(program: &Path, use_bundled: bool) -> Option<Value> {
    let mut output = tempfile::tempfile().ok()?;
    let mut command = Command::new(program);
    command
        .args(["debug", "models"])
        .args(use_bundled.then_some("--bundled"))
        .stdin(Stdio::null())
        .stderr(Stdio::null());
    let mut child = command.stdout(output.try_clone().ok()?).spawn().ok()?;
    let start_time = Instant::now();
    while child.try_wait().ok()?.is_none() {
        if start_time.elapsed() > LISTING_TIMEOUT {
            child.kill().ok()?;
        }
        thread::sleep(Duration::from_millis(2));
    }
    let mut text = String::new();
    output.rewind().and_then(|()| output.read_to_string(&mut text)).ok()?;
    serde_json::from_str(&text).ok()
}

/// Appends `gateway_rows` to `rows` with later priorities, because the first priority is Codex's default model.
fn merge_rows(mut rows: Vec<Value>, gateway_rows: &[Value], devin_only: bool) -> Vec<Value> {
    let is_routed = |slug: &str| !devin_only && ROUTED_MODEL_PREFIXES.iter().any(|prefix| slug.starts_with(prefix));
    let added_rows: Vec<_> =
        gateway_rows.iter().filter(|row| row["slug"].as_str().is_some_and(|slug| !is_routed(slug))).collect();
    // A Codex that is configured for the gateway lists these models too, without the fields that subagents require.
    rows.retain(|codex_row| added_rows.iter().all(|row| row["slug"] != codex_row["slug"]));
    let last_priority = rows.iter().filter_map(|row| row["priority"].as_i64()).max().unwrap_or(0);
    for (row, position) in added_rows.into_iter().zip(1..) {
        let mut row = row.clone();
        row["priority"] = last_priority.saturating_add(position).into();
        // Codex starts a subagent only at an effort that its model lists.
        if let Some(effort) = Tier::ALL.into_iter().find(|tier| row["slug"] == tier.to_model_id()).map(Tier::as_effort)
        {
            row["supported_reasoning_levels"] = json!([{ "effort": effort, "description": "This model's only level" }]);
            row["default_reasoning_level"] = effort.into();
        }
        rows.push(row);
    }
    for row in &mut rows {
        row["multi_agent_version"] = "v1".into();
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merge_keeps_codex_rows_first_and_changes_only_multi_agent_version() {
        let codex_row =
            json!({ "slug": "gpt-6", "priority": 7, "multi_agent_version": "v2", "base_instructions": "Own" });
        let gateway_rows = ["gpt-5-4", "swe-2"].map(|slug| json!({ "slug": slug, "priority": 0 }));
        let expected = json!([
            { "slug": "gpt-6", "priority": 7, "multi_agent_version": "v1", "base_instructions": "Own" },
            { "slug": "swe-2", "priority": 8, "multi_agent_version": "v1" },
        ]);
        assert_eq!(
            Value::from(merge_rows(vec![codex_row, json!({ "slug": "swe-2" })], &gateway_rows, false)),
            expected
        );
        assert_eq!(merge_rows(Vec::new(), &gateway_rows, true).len(), 2);
    }
}
