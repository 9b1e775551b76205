//! The arguments and environment passed to Claude Code, merged with the user's settings.

use serde_json::{Value, json};

use super::fixture::{ClientInvocation, LauncherFixture, read_json, run_expecting_error};

const SETTINGS_PATH: &str = ".claude/settings.json";

fn parse_agents(invocation: &ClientInvocation) -> Value {
    let [agents] = invocation.get_option_values("--agents")[..] else { panic!("{:?}", invocation.args) };
    serde_json::from_str(agents).unwrap()
}

#[test]
fn roles_have_expected_disallowed_tools() {
    let fixture = LauncherFixture::new();
    let is_disallowed = |agents: &Value, role: &str, tool: &str| {
        agents[role]["disallowedTools"].as_array().unwrap().contains(&tool.into())
    };
    let default_agents = parse_agents(&fixture.launch_client(&["claude", "--stub"]));
    let role_names = default_agents.as_object().unwrap().keys();
    assert!(role_names.clone().all(|role| is_disallowed(&default_agents, role, "mcp__*")));
    assert_eq!(
        role_names.filter(|role| is_disallowed(&default_agents, role, "Edit")).collect::<Vec<_>>(),
        ["explorer", "researcher", "reviewer"]
    );
    let orchestrated_agents =
        parse_agents(&fixture.launch_client(&["claude", "--stub", "--subagent-mcp", "--orchestrate"]));
    assert!(
        !is_disallowed(&orchestrated_agents, "worker", "mcp__*")
            && is_disallowed(&orchestrated_agents, "final-reviewer", "Write")
    );
    assert_eq!(
        (&default_agents["final-reviewer"], &orchestrated_agents["final-reviewer"]["model"]),
        (&Value::Null, &json!("inherit"))
    );
}

#[test]
fn launcher_preserves_user_agents_headers_and_limits() {
    let fixture = LauncherFixture::new();
    fixture.home.write_file(".claude/agents/team/any.md", "\u{feff}---\r\nname: \"reviewer\"\r\n---\r\nMine.");
    let mut launcher = fixture.build_launcher(&["claude", "--stub", r#"--agents={"worker": {"prompt": "Mine."}}"#]);
    launcher
        .env("ANTHROPIC_CUSTOM_HEADERS", "X-Team: a\nx-devin-2api-key: stale")
        .env("CLAUDE_STREAM_IDLE_TIMEOUT_MS", "5");
    let invocation = ClientInvocation::from_command(&mut launcher);
    let agents = parse_agents(&invocation);
    assert_eq!((&agents["worker"], &agents["reviewer"]), (&json!({ "prompt": "Mine." }), &Value::Null));
    assert_eq!(agents["swe2-max"]["model"], "swe-2-max");
    assert!(invocation.env["ANTHROPIC_CUSTOM_HEADERS"].starts_with("X-Team: a\nX-Devin-2api-Key: "));
    assert_eq!(invocation.env["CLAUDE_STREAM_IDLE_TIMEOUT_MS"], "5");
}

#[test]
fn launcher_rejects_unconfigured_provider() {
    let fixture = LauncherFixture::new();
    fixture.home.write_file(SETTINGS_PATH, r#"{"env": {"ANTHROPIC_BASE_URL": "https://llm.example"}}"#);
    let message = run_expecting_error(&mut fixture.build_launcher(&["claude", "--stub"]));
    assert!(
        message.contains("ANTHROPIC_BASE_URL in .claude/settings.json") && message.contains("via.claude"),
        "{message}"
    );
    assert!(
        fixture.launch_client(&["claude", "--stub", "--devin-only"]).env["ANTHROPIC_BASE_URL"].ends_with("/via/devin")
    );
    assert!(
        run_expecting_error(fixture.build_launcher(&["claude", "--stub"]).env("CLAUDE_CODE_USE_BEDROCK", "1"))
            .contains("BEDROCK")
    );
}

#[test]
fn settings_option_is_merged_only_when_required() {
    let fixture = LauncherFixture::new();
    fixture.home.write_file("anchored.json", r#"{"permissions": {"deny": ["Edit(/src)"]}}"#);
    let anchored_arguments = ["claude", "--stub", "--settings", "anchored.json"];
    assert_eq!(fixture.launch_client(&anchored_arguments).get_option_values("--settings"), ["anchored.json"]);

    fixture.home.write_file(SETTINGS_PATH, r#"{"env": {"ANTHROPIC_BASE_URL": "https://api.anthropic.com"}}"#);
    assert!(run_expecting_error(&mut fixture.build_launcher(&anchored_arguments)).contains("bypass the gateway"));
    let invocation =
        fixture.launch_client(&["claude", "--stub", "--settings", r#"{"theme": "dark", "env": {"A": "b"}}"#]);
    let merged_settings = read_json(invocation.get_option_values("--settings").concat().as_str());
    assert_eq!([&merged_settings["theme"], &merged_settings["env"]["A"]], ["dark", "b"]);
    assert_eq!(merged_settings["env"]["ANTHROPIC_BASE_URL"], invocation.env["ANTHROPIC_BASE_URL"]);
}

#[test]
fn devin_only_replaces_unavailable_models() {
    let fixture = LauncherFixture::new();
    fixture
        .home
        .write_file(SETTINGS_PATH, r#"{"model": "claude-opus-9", "env": {"ANTHROPIC_DEFAULT_OPUS_MODEL": "kimi-k3"}}"#);
    let env = fixture.launch_client(&["claude", "--stub", "--devin-only"]).env;
    assert_eq!([&env["ANTHROPIC_MODEL"], &env["ANTHROPIC_DEFAULT_HAIKU_MODEL"]], ["swe-2", "swe-2-medium"]);
    assert!(!env.contains_key("ANTHROPIC_DEFAULT_OPUS_MODEL"));
    let env = fixture.launch_client(&["claude", "--stub", "--devin-only", "--model", "gemini-3-1-pro"]).env;
    assert_eq!(env["CLAUDE_CODE_MAX_CONTEXT_TOKENS"], "1048576");
}
