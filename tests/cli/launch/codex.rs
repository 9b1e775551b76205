//! The arguments and environment passed to Codex, merged with the user's settings.

use super::fixture::{ClientInvocation, LauncherFixture, read_json, run_expecting_error};

const CONFIG_PATH: &str = ".codex/config.toml";

fn find_setting<'a>(invocation: &'a ClientInvocation, key: &str) -> Option<&'a str> {
    let parse_value = |pair: &'a str| Some(pair.strip_prefix(key)?.strip_prefix('=')?.trim_matches('"'));
    invocation.get_option_values("-c").into_iter().rev().find_map(parse_value)
}

fn list_model_slugs(invocation: &ClientInvocation) -> Vec<String> {
    let catalog = read_json(find_setting(invocation, "model_catalog_json").unwrap());
    let rows = catalog["models"].as_array().unwrap();
    assert!(!rows.is_empty() && rows.iter().all(|row| row["multi_agent_version"] == "v1"), "{rows:?}");
    rows.iter().map(|row| row["slug"].as_str().unwrap().into()).collect()
}

#[test]
fn catalog_includes_swe_2_without_upstream_catalog() {
    let fixture = LauncherFixture::new();
    let invocation = fixture.launch_client(&["codex"]);
    assert_eq!(list_model_slugs(&invocation), ["gpt-6", "swe-2", "swe-2-medium", "swe-2-high", "swe-2-max"]);
    assert_eq!(
        (find_setting(&invocation, "features.multi_agent_v2"), find_setting(&invocation, "model")),
        (Some("false"), None)
    );
    let invocation = fixture.launch_client(&["codex", "--devin-only"]);
    assert_eq!((&*list_model_slugs(&invocation)[0], find_setting(&invocation, "model")), ("swe-2", Some("swe-2")));
}

#[test]
fn launcher_preserves_user_roles_instructions_and_catalog() {
    let fixture = LauncherFixture::new();
    fixture.home.write_file(
        CONFIG_PATH,
        "developer_instructions = 'Be brief.'\nmodel_catalog_json = 'mine.json'\n[agents.worker]",
    );
    fixture.home.write_file(".codex/mine.json", r#"{"models": [{"slug": "gpt-mine"}]}"#);
    fixture.home.write_file(".codex/agents/any.toml", "name = 'tester'");
    let invocation =
        fixture.launch_client(&["codex", "--stub", "--orchestrate", "-c", "agents.explorer.description=Mine"]);
    let has_role = |name| find_setting(&invocation, &format!("agents.{name}.config_file")).is_some();
    assert_eq!(["worker", "tester", "explorer", "reviewer"].map(has_role), [false, false, false, true]);
    assert!(find_setting(&invocation, "developer_instructions").unwrap().contains("Be brief.\n\n# Delegating"));
    assert_eq!(list_model_slugs(&invocation)[0], "gpt-mine");

    fixture.home.write_file("passed.json", r#"{"models": [{"slug": "gpt-passed"}]}"#);
    let user_arguments = ["-c", "model_catalog_json=passed.json", "--config=developer_instructions=Be kind."];
    let invocation = fixture.launch_client(&[&["codex", "--stub", "--orchestrate"][..], &user_arguments].concat());
    assert_eq!(list_model_slugs(&invocation)[..2], ["gpt-passed", "swe-2"]);
    assert!(find_setting(&invocation, "developer_instructions").unwrap().contains("Be kind.\n\n# Delegating"));
    assert!(!invocation.args.contains(&user_arguments[2].into()));
}

#[test]
fn project_instructions_require_trusted_project() {
    let fixture = LauncherFixture::new();
    fixture.home.write_file("repo/.git/HEAD", "");
    fixture.home.write_file("repo/src/a.rs", "");
    fixture.home.write_file("repo/.codex/config.toml", "developer_instructions = 'Use tabs.'");
    let repository_path = fixture.home.resolve_path("repo").canonicalize().unwrap();
    for trust_level in ["trusted", "untrusted"] {
        fixture.home.write_file(CONFIG_PATH, format!("[projects.{repository_path:?}]\ntrust_level = '{trust_level}'"));
        let invocation = fixture.launch_client(&["codex", "--stub", "--orchestrate", "-C", "repo/src"]);
        assert_eq!(
            find_setting(&invocation, "developer_instructions").unwrap().contains("Use tabs."),
            trust_level == "trusted"
        );
    }
}

#[test]
fn argument_bypassing_gateway_is_rejected() {
    let fixture = LauncherFixture::new();
    for config_override in ["model_provider=openai", "model_providers.devin-2api.base_url=http://127.0.0.1:1"] {
        let message = run_expecting_error(&mut fixture.build_launcher(&[
            "codex",
            "--stub",
            "--devin-only",
            "-c",
            config_override,
        ]));
        assert!(message.contains("in -c would make the client bypass the gateway"), "{message}");
    }
}

#[test]
fn custom_provider_requires_via_configuration() {
    let provider_config =
        "model_provider = 'corp'\n[model_providers.corp]\nbase_url = 'https://llm.example/v1'\nenv_key = 'KEY'";
    let fixture = LauncherFixture::new();
    fixture.home.write_file(CONFIG_PATH, provider_config);
    assert!(run_expecting_error(&mut fixture.build_launcher(&["codex", "--stub"])).contains("via.codex"));
    // The running gateway does not receive a later launcher's environment.
    run_expecting_error(
        fixture.build_launcher(&["codex", "--stub"]).env("DEVIN2API_VIA_CODEX", "https://llm.example/v1"),
    );
    fixture.write_config("via: {codex: 'https://llm.example/v1'}");
    let invocation = fixture.launch_client(&["codex", "--stub"]);
    assert_eq!(find_setting(&invocation, "model_provider"), Some("corp"));
    assert!(find_setting(&invocation, "model_providers.corp.base_url").unwrap().ends_with("/via/codex/v1"));
}
