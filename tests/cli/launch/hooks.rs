//! The hook subcommands, with events in Claude Code's format.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::gateway::timeout::TIMEOUT;
use crate::support::{GATEWAY, TempHome};

fn run_hook(home: &TempHome, hook: &str, event: impl ToString) -> Value {
    let mut command = home.build_command(GATEWAY);
    command.args(["hook", hook]);
    let result = snapbox::cmd::Command::from_std(command)
        .timeout(TIMEOUT)
        .stdin(event.to_string())
        .assert()
        .success()
        .stderr_eq("");
    let stdout = &result.get_output().stdout;
    if stdout.is_empty() { Value::Null } else { serde_json::from_slice(stdout).unwrap() }
}

#[test]
fn hooks_allow_edit_on_invalid_input() {
    let home = TempHome::new();
    let event_without_transcript = json!({
        "agent_id": "a", "transcript_path": home.resolve_path("none.jsonl"), "cwd": home.resolve_path(""),
        "tool_name": "Write", "tool_input": { "file_path": "a" },
    });
    for event in ["", "{", "[]", r#"{"tool_calls": 7}"#, &event_without_transcript.to_string()] {
        assert_eq!(
            ["owned-paths", "repeated-edit"].map(|hook| run_hook(&home, hook, event)),
            [Value::Null, Value::Null]
        );
    }
}

#[test]
fn subagent_is_restricted_to_owned_paths() {
    let home = TempHome::new();
    for (agent, task_prompt) in [("bound", "Fix it.\n<owned-paths>\n./src/\n*.md\n</owned-paths>"), ("free", "Fix it.")]
    {
        let record =
            json!({ "type": "user", "cwd": home.resolve_path("project"), "message": { "content": task_prompt } });
        home.write_file(&format!("session/subagents/agent-{agent}.jsonl"), record.to_string());
    }
    home.write_file("project/src/a.rs", "");
    symlink("../Cargo.toml", home.resolve_path("project/src/link")).unwrap();
    let is_denied = |agent: Option<&str>, file: &str| {
        let event = json!({
            "agent_id": agent, "transcript_path": home.resolve_path("session.jsonl"), "cwd": home.resolve_path("project/src"),
            "tool_name": "Edit", "tool_input": { "file_path": home.resolve_path("project").join(file) },
        });
        let hook_output = run_hook(&home, "owned-paths", event);
        assert!(hook_output.is_null() || hook_output["hookSpecificOutput"]["permissionDecision"] == "deny");
        !hook_output.is_null()
    };
    for file in ["src/a.rs", "src/new/b.rs", "README.md", "docs/../src/a.rs"] {
        assert!(!is_denied(Some("bound"), file), "{file}");
    }
    for file in ["Cargo.toml", "src2/a.rs", "src/../Cargo.toml", "src/link", "docs/a.md", "../README.md"] {
        assert!(is_denied(Some("bound"), file), "{file}");
    }
    assert!(!is_denied(Some("free"), "Cargo.toml") && !is_denied(None, "Cargo.toml"));
}

#[test]
fn edit_is_blocked_after_three_identical_failures() {
    let home = TempHome::new();
    let report_edit = |agent: &str, tool_response: &str| {
        let call =
            json!({ "tool_name": "Edit", "tool_input": { "file_path": "a.txt" }, "tool_response": tool_response });
        let event = json!({ "session_id": "s", "agent_id": agent, "cwd": home.resolve_path(""), "tool_calls": [call] });
        run_hook(&home, "repeated-edit", event)
    };
    for (agent, tool_response) in [("a", "not found"), ("a", "not found"), ("b", "not found"), ("a", "not read yet")] {
        assert_eq!(report_edit(agent, tool_response), Value::Null);
    }
    assert!(
        report_edit("a", "not found")["hookSpecificOutput"]["additionalContext"].as_str().unwrap().contains("3 times")
    );
    assert_eq!(report_edit("a", "not found")["decision"], "block");
    // Edits that change the file may repeat, and reset the failure count.
    for length in 1..5 {
        home.write_file("a.txt", "x".repeat(length));
        assert_eq!([report_edit("a", "updated"), report_edit("a", "not found")], [Value::Null, Value::Null]);
    }
}
