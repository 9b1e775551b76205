"""Real Claude Code and real Codex through the launcher: the main model on a mock provider, subagents on the stub."""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from isolation import DEVIN_TOKEN
from provider import MockProvider, RecordingProxy

GATEWAY_KEY, PROVIDER_KEY = "dummy-gateway-key", "dummy-provider-key"
# The prefix of the key that the launcher injects.
INJECTED_KEY_PREFIX = "sk-d2a-"
PROMPT, SUBAGENT_PROMPT, SUBAGENT_ANSWER, FINAL_ANSWER = (
    "Delegate this",
    "Read note.txt",
    "The note says kiwi.",
    "The work is done.",
)
MCP_SERVER = {"command": sys.executable, "args": [str(Path(__file__).with_name("mcp_server.py"))]}
ROLE_MODELS = {
    "swe2-medium": "swe-2-medium",
    "swe2-high": "swe-2-high",
    "swe2-max": "swe-2-max",
    "explorer": "swe-2-medium",
    "worker": "swe-2-high",
    "tester": "swe-2-high",
    "researcher": "swe-2-high",
    "reviewer": "swe-2-max",
}
READ_ONLY_ROLES = {"explorer", "researcher", "reviewer"}


class Client:
    """A client with user configuration: an MCP server, a custom instruction and, after `log_in`, a provider key."""

    def __init__(self, sandbox):
        self.sandbox, self.env = sandbox, {}
        sandbox.write_file(sandbox.project_directory / "note.txt", "kiwi\n")
        self.write_user_config()

    def start_upstreams(self, main_turns, devin_turns):
        self.provider, self.devin_proxy = (
            MockProvider(self.sandbox, *main_turns),
            RecordingProxy(self.sandbox, self.sandbox.start_stub(*devin_turns)),
        )
        config_sections = {
            "auth": {"api_key": GATEWAY_KEY},
            "via": {self.name: self.provider.url},
            "debug": {"enabled": True},
        }
        self.sandbox.write_config(self.devin_proxy.url, **config_sections)

    def run_launcher(self, *options, args=(), expected_status=0):
        return self.sandbox.run_command(
            "devin-2api", self.name, *options, *self.headless_args, *args, expected_status=expected_status, **self.env
        )

    def read_chat_requests(self):
        """Stops the gateway and returns the recorded GetChatMessage requests in order."""
        self.sandbox.stop_and_read_rows()
        show_results = [
            self.sandbox.run_command("protocensus", "show", path)
            for path in sorted(self.sandbox.state_directory.glob("logs/*"))
        ]
        calls = [call for result in show_results for call in json.loads(result.stdout)["calls"]]
        return [call["request"] for call in calls if call["method"].endswith("/GetChatMessage")]

    def main_request_contains(self, text):
        return text in json.dumps(self.provider.bodies[-1])


class Claude(Client):
    name, headless_args, edit_tool, read_call = "claude", ("-p", PROMPT), "Edit", ("Read", {"file_path": "note.txt"})
    config_patterns = (".claude/settings*", ".claude/agents", ".claude/skills", ".claude/hooks", ".mcp.json")

    def write_user_config(self):
        # With tool search disabled, every tool that a model may use is in its request.
        env = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "ENABLE_TOOL_SEARCH": "false"}
        self.sandbox.write_file(self.sandbox.home / ".claude/settings.json", {"env": env})
        self.sandbox.write_file(self.sandbox.home / ".claude.json", {"mcpServers": {"notes": MCP_SERVER}})
        self.sandbox.write_file(self.sandbox.home / ".claude/CLAUDE.md", "Be brief.")

    def log_in(self):
        self.env["ANTHROPIC_API_KEY"] = PROVIDER_KEY

    def build_spawn_call(self, role, prompt=SUBAGENT_PROMPT):
        return "Agent", {"description": "A task", "prompt": prompt, "subagent_type": role, "run_in_background": False}


class Codex(Client):
    name, edit_tool, read_call = "codex", "apply_patch", ("exec_command", {"cmd": "cat note.txt"})
    headless_args = ("exec", "--skip-git-repo-check", PROMPT)
    config_patterns = (".codex/*.toml", ".codex/auth.json", ".codex/agents", ".agents")

    def write_user_config(self):
        # Offline, analytics and plugins cost seconds.
        config = "developer_instructions = 'Be brief.'\nanalytics.enabled = false\nfeatures.plugins = false\n"
        server = "".join(f"mcp_servers.notes.{key} = {json.dumps(value)}\n" for key, value in MCP_SERVER.items())
        self.sandbox.write_file(
            self.sandbox.home / ".codex/config.toml", config + server + "mcp_servers.notes.required = true"
        )

    def log_in(self):
        self.sandbox.write_file(self.sandbox.home / ".codex/auth.json", {"OPENAI_API_KEY": PROVIDER_KEY})

    def build_spawn_call(self, role):
        """Its default model calls tools from a script."""
        arguments = json.dumps({"message": SUBAGENT_PROMPT, "agent_type": role})
        spawn_script = f"const agent = await tools.multi_agent_v1__spawn_agent({arguments});"
        wait_script = "text(await tools.multi_agent_v1__wait_agent({targets: [agent.agent_id]}));"
        return "exec", spawn_script + wait_script + "await tools.multi_agent_v1__close_agent({target: agent.agent_id});"


@pytest.fixture(params=[Claude, Codex], ids=["claude", "codex"])
def client(request, sandbox):
    return request.param(sandbox)


@pytest.fixture
def claude(sandbox):
    client = Claude(sandbox)
    client.log_in()
    return client


def build_call_turn(name, args):
    return {"when": {"tools": True}, "thinking": "Let me see.", "call": {"name": name, "args": args}}


def list_tool_names(chat):
    return {tool["name"] for tool in chat["tools"]}


def read_user_config(client):
    directories = (client.sandbox.home, client.sandbox.project_directory)
    paths = [
        path for directory in directories for pattern in client.config_patterns for path in directory.glob(pattern)
    ]
    return {path: path.is_file() and path.read_bytes() for path in paths}


def test_subagent_uses_devin_and_main_model_uses_provider_login(client):
    sandbox = client.sandbox
    client.log_in()
    processes = []

    def capture_processes_and_spawn(_):
        processes.append(sandbox.run_command("sh", "-c", "cat /proc/[0-9]*/cmdline || true").stdout)
        return client.build_spawn_call("worker")

    client.start_upstreams(
        [capture_processes_and_spawn, FINAL_ANSWER],
        [build_call_turn(*client.read_call), {"when": {"last": "kiwi"}, "text": SUBAGENT_ANSWER}],
    )
    original_config = read_user_config(client)
    assert FINAL_ANSWER in client.run_launcher().stdout
    assert client.main_request_contains(SUBAGENT_ANSWER) and client.main_request_contains("Be brief.")
    request_routes = [(row["model"], row["route"], row["outcome"]) for row in sandbox.stop_and_read_rows()]
    main_row = (client.provider.bodies[0]["model"], client.provider.url, "ok")
    assert request_routes == [main_row, ("swe-2-high", None, "ok"), ("swe-2-high", None, "ok"), main_row]
    assert main_row[0].startswith(("claude-", "gpt-")) and len(client.read_chat_requests()) == 2

    secrets = (DEVIN_TOKEN, PROVIDER_KEY, GATEWAY_KEY, INJECTED_KEY_PREFIX)
    assert [key for key in secrets if key.encode() in client.devin_proxy.sent_bytes] == [DEVIN_TOKEN]
    for request in zip(client.provider.headers, client.provider.bodies, strict=True):
        assert [key for key in secrets if key in json.dumps(request)] == [PROVIDER_KEY]
    assert client.provider.headers[0]["user-agent"].encode() not in client.devin_proxy.sent_bytes
    # The stub is given its token as an argument.
    assert "swe2-max" in processes[0] and [key for key in secrets if key in processes[0]] == [DEVIN_TOKEN]

    assert read_user_config(client) == original_config
    # Claude Code keeps counters in this file too, so it changes on every run.
    rewritten_config = "".join(path.read_text() for path in sandbox.home.glob(".claude.json"))
    assert not any(launcher_marker in rewritten_config for launcher_marker in (INJECTED_KEY_PREFIX, "/via/", "swe2-"))


def test_each_role_gets_configured_model_and_tools(client):
    client.log_in()
    turns = [
        *map(client.build_spawn_call, ROLE_MODELS),
        FINAL_ANSWER,
        client.build_spawn_call("explorer"),
        FINAL_ANSWER,
    ]
    client.start_upstreams(turns, [{"text": SUBAGENT_ANSWER, "repeat": len(ROLE_MODELS) + 1}])
    client.run_launcher()
    client.run_launcher("--subagent-mcp")
    *chats, mcp_chat = client.read_chat_requests()
    for (role, model), chat in zip(ROLE_MODELS.items(), chats, strict=True):
        assert chat["chat_model_uid"] == model and client.read_call[0] in list_tool_names(chat)
        assert (client.edit_tool in list_tool_names(chat)) == (role not in READ_ONLY_ROLES)
        assert role not in READ_ONLY_ROLES or not {"Write", "NotebookEdit"} & list_tool_names(chat)
        assert not [
            name for name in list_tool_names(chat) if "mcp" in name.lower() or name.endswith(("Agent", "spawn_agent"))
        ]
    assert "mcp__notes__lookup" in list_tool_names(mcp_chat) and client.edit_tool not in list_tool_names(mcp_chat)


def test_devin_only_needs_no_login(client):
    direct_spawn_call = "multi_agent_v1__spawn_agent", {"message": SUBAGENT_PROMPT, "agent_type": "explorer"}
    spawn_turn = build_call_turn(
        *{"claude": client.build_spawn_call("explorer"), "codex": direct_spawn_call}[client.name]
    )
    # Codex's main model continues while its subagent starts, so only its own turns are deterministic.
    turns = [
        step | {"when": {"model": "swe-2-high"}} for step in (spawn_turn, {"text": FINAL_ANSWER, "repeat": "forever"})
    ]
    client.start_upstreams([], [*turns, {"when": {"model": "swe-2-medium"}, "text": SUBAGENT_ANSWER}])
    assert FINAL_ANSWER in client.run_launcher("--devin-only").stdout
    result = next(chat for chat in client.read_chat_requests()[1:] if chat["chat_model_uid"] == "swe-2-high")
    assert {"claude": SUBAGENT_ANSWER, "codex": "agent_id"}[client.name] in json.dumps(result["chat_message_prompts"])
    assert not client.provider.bodies and not any(row["route"] for row in client.sandbox.stop_and_read_rows())
    websocket_flags = {
        b'"response.create"' in path.read_bytes() for path in client.sandbox.state_directory.glob("logs/*")
    }
    assert websocket_flags == {client.name == "codex"}


def test_devin_only_routes_claude_aliases_and_side_requests_to_devin(sandbox):
    claude = Claude(sandbox)
    search = build_call_turn("WebSearch", {"query": "kiwi"})
    claude.start_upstreams([], [search, {"when": {"last": "kiwi"}, "text": FINAL_ANSWER, "repeat": "forever"}])
    args = ["--model", "opus[1m]", "--output-format", "json", "--allowedTools", "WebSearch"]
    usage = json.loads(claude.run_launcher("--devin-only", args=args).stdout)["modelUsage"]
    assert usage["swe-2-max"]["contextWindow"] == 262_000
    rows = sandbox.stop_and_read_rows()
    assert len(rows) == 3 and all(row["model"].startswith("swe-2") and row["outcome"] == "ok" for row in rows)


def test_codex_websocket_falls_back_to_http_without_retry(sandbox):
    codex = Codex(sandbox)
    codex.log_in()
    codex.start_upstreams([FINAL_ANSWER], [])
    result = codex.run_launcher(args=["-c", "model_providers.devin-2api.supports_websockets=true"])
    assert FINAL_ANSWER in result.stdout and "Reconnecting" not in result.stderr


def test_orchestrate_appends_skill_to_codex_instructions(sandbox):
    codex = Codex(sandbox)
    codex.log_in()
    codex.start_upstreams([FINAL_ANSWER], [])
    codex.run_launcher("--orchestrate", args=["-c", "developer_instructions=Be kind.", "-c", "model=gpt-5.5"])
    assert codex.provider.bodies[0]["model"] == "gpt-5.5"
    assert all(map(codex.main_request_contains, ["You are Codex", "Be kind.", "Two tries", "multi_agent_v1"]))


def test_orchestrate_adds_skill_reviewer_and_hooks_to_claude_code(claude):
    sandbox = claude.sandbox
    main_turns = [
        ("Skill", {"skill": "devin-2api:delegate"}),
        claude.build_spawn_call("worker", "Fix it.\n<owned-paths>\nsrc/\nnote.txt\n</owned-paths>"),
        claude.build_spawn_call("final-reviewer"),
        "No faults.",
        FINAL_ANSWER,
    ]
    writes = [
        build_call_turn("Write", {"file_path": path, "content": "x"}) for path in ("outside.txt", "src/inside.txt")
    ]
    failing_edit = build_call_turn("Edit", {"file_path": "note.txt", "old_string": "mango", "new_string": "lime"})
    claude.start_upstreams(main_turns, [*writes, build_call_turn(*claude.read_call), failing_edit | {"repeat": 9}])
    original_config = read_user_config(claude)
    claude.run_launcher("--orchestrate", args=["--permission-mode", "acceptEdits"])

    assert [(sandbox.project_directory / path).exists() for path in ("outside.txt", "src/inside.txt")] == [False, True]
    last_prompts = [chat["chat_message_prompts"][-1]["prompt"] for chat in claude.read_chat_requests()]
    assert (
        "outside the owned paths" in last_prompts[1] and "failed 3 times" in last_prompts[-1] and len(last_prompts) == 7
    )
    assert all(map(claude.main_request_contains, ["Two tries", "was stopped with its task unfinished", "No faults."]))
    first_request, *_, review_request, _ = claude.provider.bodies
    assert review_request["model"] == first_request["model"] and "Edit" not in list_tool_names(review_request)
    assert read_user_config(claude) == original_config


def test_launcher_preserves_claude_settings_agents_and_permissions(claude):
    sandbox = claude.sandbox
    # A settings file overrides the environment, which would make the client bypass the gateway.
    sandbox.write_file(
        sandbox.project_directory / ".claude/settings.json", {"env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:18089"}}
    )
    settings = {"model": "claude-sonnet-4-6", "permissions": {"deny": ["Read(note.txt)"]}}
    agents = {"mine": {"description": "Mine", "prompt": "My own prompt.", "model": "swe-2-max"}}
    write = build_call_turn("Write", {"file_path": "new.txt", "content": "x"})
    turns = [{"text": "Mine ran."}, build_call_turn(*claude.read_call), write, {"text": SUBAGENT_ANSWER}]
    claude.start_upstreams([claude.build_spawn_call("mine"), claude.build_spawn_call("worker"), FINAL_ANSWER], turns)
    claude.run_launcher("--orchestrate", args=["--settings", json.dumps(settings), "--agents", json.dumps(agents)])
    assert {body["model"] for body in claude.provider.bodies} == {"claude-sonnet-4-6"}
    custom_agent_chat, *_, last_chat = claude.read_chat_requests()
    assert "My own prompt." in custom_agent_chat["prompt"] and claude.main_request_contains(SUBAGENT_ANSWER)
    assert "kiwi" not in json.dumps(last_chat) and not (sandbox.project_directory / "new.txt").exists()


def test_exhausted_quota_fails_subagent_immediately(claude):
    claude.start_upstreams([claude.build_spawn_call("worker"), FINAL_ANSWER], [{"error": "E8", "repeat": "forever"}])
    assert FINAL_ANSWER in claude.run_launcher().stdout and claude.main_request_contains("quota has been exhausted")


def test_launcher_propagates_exit_status_and_signals(client):
    sandbox, exit_event = client.sandbox, threading.Event()
    client.log_in()

    def terminate_launcher(_):
        sandbox.run_command("sh", "-c", "kill $(cat pid)")
        exit_event.wait(60)
        return "Too late."

    client.start_upstreams([terminate_launcher], [])
    direct_result = sandbox.run_command("sh", "-c", '"$@"; echo $?', "sh", client.name, "--no-such-option")
    assert client.run_launcher("--no-such-option", expected_status=int(direct_result.stdout)).stdout == "" and int(
        direct_result.stdout
    )

    script = 'sh -c \'echo $$ >pid; exec "$@"\' sh "$@" >/dev/null; echo $?'
    result = sandbox.run_command(
        "sh", "-c", script, "sh", "devin-2api", client.name, *client.headless_args, **client.env
    )
    exit_event.set()
    # Each client exits with a different status on SIGTERM.
    assert result.stdout == {"claude": "143\n", "codex": "1\n"}[client.name] and "Too late" not in result.stderr


def test_concurrent_clients_share_one_gateway(sandbox):
    clients = [Claude(sandbox), Codex(sandbox)]
    sandbox.write_config(sandbox.start_stub({"text": FINAL_ANSWER, "repeat": 2}))
    with ThreadPoolExecutor() as pool:
        assert all(
            FINAL_ANSWER in result.stdout
            for result in pool.map(lambda client: client.run_launcher("--devin-only"), clients)
        )
    assert len(list(sandbox.state_directory.glob("running/*.json"))) == 1
    assert {row["surface"] for row in sandbox.stop_and_read_rows()} == {"messages", "responses"}


def test_explain_prints_equivalent_command(client):
    sandbox = client.sandbox
    client.log_in()
    client.start_upstreams([FINAL_ANSWER, FINAL_ANSWER], [])
    assert "starts a gateway" in client.run_launcher("--explain").stdout and not sandbox.state_directory.exists()
    client.run_launcher()
    script = client.run_launcher("--explain").stdout
    assert GATEWAY_KEY not in script and INJECTED_KEY_PREFIX not in script
    assert FINAL_ANSWER in sandbox.run_command("sh", "-c", script.replace("<key>", GATEWAY_KEY), **client.env).stdout
    assert client.main_request_contains({"claude": "swe2-max", "codex": "multi_agent_v1"}[client.name])
