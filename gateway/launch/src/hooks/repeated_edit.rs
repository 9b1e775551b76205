//! Stops an agent that repeats a failing edit.
//!
//! An edit whose text is not in the file is rejected before `PreToolUse` and never reaches `PostToolUseFailure`. Only
//! `PostToolBatch` reports it, without marking which calls failed. So a call counts as failed if it repeats with the
//! same response and leaves its file unchanged.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::edit_tools::get_edited_path;
use crate::files;

const MAX_ATTEMPT_COUNT: usize = 3;

#[derive(Deserialize)]
pub struct PostToolBatchEvent {
    session_id: String,
    agent_id: Option<String>,
    /// A new user prompt resets the attempt count.
    prompt_id: Option<String>,
    cwd: PathBuf,
    tool_calls: Vec<ToolCall>,
}

#[derive(Deserialize)]
struct ToolCall {
    tool_name: String,
    tool_input: Value,
    #[serde(default)]
    tool_response: Value,
}

pub fn check_batch(batch: &PostToolBatchEvent, state_dir: &Path) -> Option<Value> {
    let [edit_log_path, stop_log_path] = ["edits", "stops"].map(|kind| {
        files::get_launch_directory(state_dir).join(format!("{kind}-{}", compute_digest(&batch.session_id)))
    });
    let Some((repeat_count, file)) =
        record_edits(batch, &edit_log_path).filter(|(repeat_count, _)| *repeat_count >= MAX_ATTEMPT_COUNT)
    else {
        // A stopped subagent returns no report, so this notifies the main agent.
        let stop_reports = batch.agent_id.is_none().then(|| fs::read_to_string(&stop_log_path).ok())??;
        return fs::remove_file(stop_log_path).ok().map(|()| build_context_output(stop_reports.trim_end()));
    };
    let reason = format!("The same edit of {} has failed {repeat_count} times in the same way.", file.display());
    if repeat_count == MAX_ATTEMPT_COUNT {
        let advice =
            "Do not send it again, or your turn ends. Read the file and change the edit, or report the failure.";
        return Some(build_context_output(&format!("{reason} {advice}")));
    }
    if let Some(agent) = &batch.agent_id {
        append_lines(&stop_log_path, &format!("Subagent {agent} was stopped with its task unfinished. {reason}\n"));
    }
    Some(json!({ "decision": "block", "reason": reason }))
}

fn build_context_output(text: &str) -> Value {
    json!({ "hookSpecificOutput": { "hookEventName": "PostToolBatch", "additionalContext": text } })
}

/// Appends the edits of `batch` to `log_path`. Returns the highest count of identical outcomes, and that edit's file.
fn record_edits(batch: &PostToolBatchEvent, log_path: &Path) -> Option<(usize, PathBuf)> {
    let mut outcomes: Vec<_> = batch.tool_calls.iter().filter_map(|call| digest_outcome(batch, call)).collect();
    outcomes.sort();
    outcomes.dedup();
    if outcomes.is_empty() {
        return None;
    }
    let previous_outcomes = fs::read_to_string(log_path).unwrap_or_default();
    append_lines(log_path, &outcomes.iter().flat_map(|(outcome, _)| [outcome, "\n"]).collect::<String>())?;
    let count_repeats = |outcome: &str| previous_outcomes.lines().filter(|line| *line == outcome).count() + 1;
    outcomes.into_iter().map(|(outcome, file)| (count_repeats(&outcome), file)).max()
}

fn append_lines(path: &Path, lines: &str) -> Option<()> {
    fs::create_dir_all(path.parent()?).ok()?;
    File::options().create(true).append(true).open(path).ok()?.write_all(lines.as_bytes()).ok()
}

/// Returns a digest of the agent, the edit, its response and the file's resulting state, and the file's path.
fn digest_outcome(batch: &PostToolBatchEvent, call: &ToolCall) -> Option<(String, PathBuf)> {
    let file = get_edited_path(&call.tool_name, &call.tool_input, &batch.cwd)?;
    let file_state = fs::metadata(&file).ok().map(|file| (file.len(), file.modified().ok()));
    let ToolCall { tool_name, tool_input, tool_response } = call;
    let text =
        format!("{:?} {:?} {tool_name} {tool_input} {tool_response} {file_state:?}", batch.agent_id, batch.prompt_id);
    Some((compute_digest(&text), file))
}

fn compute_digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..8])
}
