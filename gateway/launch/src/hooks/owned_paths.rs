//! Restricts a subagent's edits to the `<owned-paths>` in its task prompt.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Component, Path, PathBuf};
use std::thread;
use std::time::Duration;

use glob::{MatchOptions, Pattern};
use serde::Deserialize;
use serde_json::{Value, json};

use super::edit_tools::get_edited_path;

/// Claude Code writes transcripts asynchronously, so the first edit can precede the file.
const MAX_TRANSCRIPT_POLL_COUNT: u32 = 20;
const POLL_INTERVAL: Duration = Duration::from_millis(25);
const MAX_SYMLINK_COUNT: usize = 40;

/// `PreToolUse` in a subagent. The main agent's has no `agent_id`.
#[derive(Deserialize)]
pub struct PreToolUseEvent {
    agent_id: String,
    /// The main agent's transcript.
    transcript_path: PathBuf,
    cwd: PathBuf,
    tool_name: String,
    tool_input: Value,
}

struct TaskPrompt {
    text: String,
    /// Where the subagent started, which a later `cd` does not change.
    cwd: Option<PathBuf>,
}

pub fn check_edit(event: &PreToolUseEvent) -> Option<Value> {
    let file = resolve_symlinks(&get_edited_path(&event.tool_name, &event.tool_input, &event.cwd)?, MAX_SYMLINK_COUNT);
    let transcript = event.transcript_path.with_extension("").join(format!("subagents/agent-{}.jsonl", event.agent_id));
    let task_prompt = (0..MAX_TRANSCRIPT_POLL_COUNT).find_map(|attempt| {
        thread::sleep(POLL_INTERVAL * attempt.min(1));
        read_task_prompt(&transcript)
    })?;
    let owned_paths = parse_owned_paths(&task_prompt.text)?;
    let base_directory = task_prompt.cwd.as_ref().unwrap_or(&event.cwd);
    if owned_paths
        .iter()
        .any(|entry| matches_entry(&resolve_symlinks(&base_directory.join(entry), MAX_SYMLINK_COUNT), &file))
    {
        return None;
    }
    let reason = format!(
        "{} is outside the owned paths of your brief ({}). Leave it as it is, and say in your report what it needs.",
        file.display(),
        owned_paths.join(", ")
    );
    let denial =
        json!({ "hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason });
    Some(json!({ "hookSpecificOutput": denial }))
}

/// The first user message of a transcript.
fn read_task_prompt(transcript: &Path) -> Option<TaskPrompt> {
    let lines = BufReader::new(File::open(transcript).ok()?).lines().map_while(Result::ok);
    let mut records = lines.filter_map(|line| serde_json::from_str::<Value>(&line).ok());
    let record = records.find(|record| record["type"] == "user")?;
    let text = match &record["message"]["content"] {
        Value::Array(blocks) => blocks.iter().filter_map(|block| block["text"].as_str()).collect(),
        content => content.as_str()?.to_owned(),
    };
    Some(TaskPrompt { text, cwd: record["cwd"].as_str().map(Into::into) })
}

/// Parses the comma- or line-separated entries of every list, without Markdown syntax. `None` if there is no list.
fn parse_owned_paths(task_prompt: &str) -> Option<Vec<&str>> {
    let terminated_parts =
        task_prompt.split_inclusive("</owned-paths>").filter_map(|part| part.strip_suffix("</owned-paths>"));
    let lists: Vec<&str> = terminated_parts.filter_map(|part| Some(part.rsplit_once("<owned-paths>")?.1)).collect();
    let entries = lists.iter().flat_map(|list| list.split(['\n', ','])).map(|entry| {
        let entry = entry.trim();
        entry.strip_prefix("- ").or(entry.strip_prefix("* ")).unwrap_or(entry).trim().trim_matches(['`', '"', '\''])
    });
    (!lists.is_empty()).then(|| entries.filter(|entry| !entry.is_empty()).collect())
}

/// Whether `entry` matches `file` or one of its ancestors. Brackets are literal, as in `app/[id]/page.tsx`.
fn matches_entry(entry: &Path, file: &Path) -> bool {
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    let glob = Pattern::new(&entry.to_string_lossy().replace('[', "[[]"));
    file.starts_with(entry) || glob.is_ok_and(|glob| file.ancestors().any(|path| glob.matches_path_with(path, options)))
}

/// Resolves `..` and up to `remaining_link_count` symbolic links in `path`, which need not exist.
fn resolve_symlinks(path: &Path, remaining_link_count: usize) -> PathBuf {
    let mut resolved_path = PathBuf::new();
    let mut components = path.components();
    while let Some(component) = components.next() {
        if component == Component::ParentDir {
            resolved_path.pop();
        } else if let (1.., Ok(target)) = (remaining_link_count, fs::read_link(resolved_path.join(component))) {
            return resolve_symlinks(&resolved_path.join(target).join(components.as_path()), remaining_link_count - 1);
        } else {
            resolved_path.push(component);
        }
    }
    resolved_path
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_owned_paths_accepts_markdown_lists() {
        let task_prompt =
            "Keep to <owned-paths>.\r\n<owned-paths>\r\n- `src/a b.rs`\r\n* docs/, x.md\r\n\r\n</owned-paths>";
        assert_eq!(parse_owned_paths(task_prompt).unwrap(), ["src/a b.rs", "docs/", "x.md"]);
        assert_eq!(parse_owned_paths("<owned-paths></owned-paths>"), Some(Vec::new()));
        assert_eq!(parse_owned_paths("<owned-paths>src"), None);
    }

    #[test]
    fn entry_matches_file_directory_or_glob() {
        for (entry, file, expected) in [
            ("/p/src", "/p/src/a/b.rs", true),
            ("/p/src", "/p/src2/b.rs", false),
            ("/p/src/*.rs", "/p/src/b.rs", true),
            ("/p/src/*.rs", "/p/src/a/b.rs", false),
            ("/p/src/**", "/p/src/a/b.rs", true),
            ("/p/src/**/*.rs", "/p/src/b.rs", true),
            ("/p/[id]/*.tsx", "/p/[id]/page.tsx", true),
            ("/p/[id]", "/p/i/page.tsx", false),
        ] {
            assert_eq!(matches_entry(entry.as_ref(), file.as_ref()), expected, "{entry} {file}");
        }
    }
}
