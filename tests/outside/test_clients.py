"""Tests real clients, configured as in docs/clients.md, through the gateway with a scripted stub."""

import re
import sys
from functools import partial
from itertools import pairwise

import pytest
from conftest import PROJECT_ROOT

ORIGINAL_TEXT, EDITED_TEXT = "Helo, wörld\n", "Hello, wörld\n"
PROMPT, FINAL_ANSWER = "Fix the greeting in hello.txt", "The greeting is fixed."
PATCH = f"*** Begin Patch\n*** Update File: hello.txt\n@@\n-{ORIGINAL_TEXT}+{EDITED_TEXT}*** End Patch\n"
TITLE_TURN = {"when": {"tools": False}, "text": "A greeting"}


def read_manual_snippet(heading):
    """Returns the first code block under `heading` in docs/clients.md."""
    manual = (PROJECT_ROOT / "docs/clients.md").read_text()
    return re.search(rf"^## {heading}\n.*?^```\w+\n(.*?)^```", manual, re.DOTALL | re.MULTILINE)[1]


def run_claude_code(sandbox, **options):
    allowed_tools_option = "--allowedTools Edit 'Bash(cat hello.txt)'"
    return sandbox.run_command(
        "sh", "-c", f"{read_manual_snippet('Claude Code')}claude -p '{PROMPT}' {allowed_tools_option}", **options
    )


def run_codex(sandbox, websocket=True, **options):
    sandbox.write_file(sandbox.home / ".codex/config.toml", read_manual_snippet("Codex"))
    transport_options = [] if websocket else ["-c", "model_providers.devin.supports_websockets=false"]
    return sandbox.run_command(
        "codex", "exec", "--skip-git-repo-check", "-s", "workspace-write", *transport_options, PROMPT, **options
    )


def run_opencode(sandbox, package="openai-compatible", **options):
    config = read_manual_snippet("opencode").replace("openai-compatible", package)
    sandbox.write_file(sandbox.home / ".config/opencode/opencode.json", config)
    offline_env = {"OPENCODE_DISABLE_MODELS_FETCH": "1", "npm_config_offline": "true"}
    return sandbox.run_command("opencode", "run", "--pure", PROMPT, **offline_env, **options)


def start_edit_scenario(sandbox, read_call, edit_call, check_call, side_requests=()):
    """Scripts a read, an edit and a check. Each turn requires the previous result and sends its signature late."""
    sandbox.write_file(sandbox.project_directory / "hello.txt", ORIGINAL_TEXT)
    steps = [({"tools": True}, read_call), ({"last": "Helo"}, edit_call), ({"tools": True}, check_call)]
    turns = [
        {"when": when, "thinking": ["Let me ", "think."], "text": "Next step.", "call": {"name": name, "args": args}}
        for when, (name, args) in steps
    ]
    final_turn = {"when": {"last": EDITED_TEXT.strip()}, "thinking": "That is all.", "text": FINAL_ANSWER}
    sandbox.write_config(sandbox.start_stub(*side_requests, *turns, final_turn), debug={"enabled": True})
    sandbox.start_server("devin-2api")


def assert_file_edited(sandbox, result, api_kind):
    assert FINAL_ANSWER in result.stdout
    assert (sandbox.project_directory / "hello.txt").read_text() == EDITED_TEXT
    assert "refused" not in sandbox.read_log("upstreamstub")
    rows = sandbox.stop_and_read_rows()
    assert {(row["outcome"], row["surface"]) for row in rows} == {("ok", api_kind)}
    turns = [row for row in rows if row["requested_model"] == "swe-2" and row["attempts"]]
    assert [row["attempts"] for row in turns] == [1] * 4
    for previous_turn, next_turn in pairwise(turns):
        prompt_tokens = (
            previous_turn["input_tokens"] + previous_turn["cache_read_tokens"] + previous_turn["cache_write_tokens"]
        )
        assert next_turn["cache_read_tokens"] >= 0.9 * prompt_tokens > 0


def test_claude_code_edits_file(sandbox):
    path = str(sandbox.project_directory / "hello.txt")
    edit_call = {"file_path": path, "old_string": "Helo", "new_string": "Hello"}
    start_edit_scenario(
        sandbox, ("Read", {"file_path": path}), ("Edit", edit_call), ("Bash", {"command": "cat hello.txt"})
    )
    assert_file_edited(sandbox, run_claude_code(sandbox), "messages")


@pytest.mark.parametrize("websocket", [False, True], ids=["sse", "websocket"])
def test_codex_edits_file(sandbox, websocket):
    cat_call = ("exec_command", {"cmd": "cat hello.txt"})
    start_edit_scenario(sandbox, cat_call, ("apply_patch", {"input": PATCH}), cat_call)
    assert_file_edited(sandbox, run_codex(sandbox, websocket), "responses")
    recordings = [path.read_bytes() for path in sandbox.state_directory.glob("logs/*.rec")]
    assert [b'"response.create"' in recording for recording in recordings] == [websocket] * 4


@pytest.mark.parametrize(
    ("package", "api_kind"), [("openai-compatible", "chat"), ("openai", "responses"), ("anthropic", "messages")]
)
def test_opencode_edits_file(sandbox, package, api_kind):
    path = str(sandbox.project_directory / "hello.txt")
    edit_call = {"filePath": path, "oldString": "Helo", "newString": "Hello"}
    check_call = {"command": "cat hello.txt", "description": "Show the file"}
    start_edit_scenario(sandbox, ("read", {"filePath": path}), ("edit", edit_call), ("bash", check_call), [TITLE_TURN])
    assert_file_edited(sandbox, run_opencode(sandbox, package), api_kind)


@pytest.mark.parametrize(
    "refusal",
    [{"error": "E9"}, {"text": "Well", "error": "E9"}, {"text": "Well", "stop": "content_filter"}],
    ids=["before-content", "mid-answer", "filtered"],
)
@pytest.mark.parametrize(
    "run_client",
    [run_claude_code, run_codex, partial(run_codex, websocket=False), run_opencode],
    ids=["claude-code", "codex-websocket", "codex-sse", "opencode"],
)
def test_refused_prompt_is_sent_upstream_once(sandbox, run_client, refusal):
    sandbox.write_config(sandbox.start_stub(TITLE_TURN, refusal | {"repeat": "forever"}))
    sandbox.start_server("devin-2api")
    result = run_client(sandbox, expected_status=1)
    assert re.search("content (policy|filter)", result.stdout + result.stderr)
    assert sum(row["attempts"] for row in sandbox.stop_and_read_rows() if row["requested_model"] == "swe-2") == 1


@pytest.mark.parametrize("heading", ["The OpenAI SDK", "The Anthropic SDK"])
def test_sdk_snippet_prints_answer(sandbox, heading):
    sandbox.write_config(sandbox.start_stub({"thinking": "A greeting.", "text": "Good day."}))
    sandbox.start_server("devin-2api")
    assert sandbox.run_command(sys.executable, "-c", read_manual_snippet(heading)).stdout == "Good day.\n"
