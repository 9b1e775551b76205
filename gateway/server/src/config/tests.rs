use secrecy::ExposeSecret;

use super::*;

fn parse_config(text: &str) -> Result<Config, String> {
    Config::parse_text(text, None, &|_| None).map_err(|error| error.to_string())
}

fn parse_error_message(text: &str) -> String {
    parse_config(text).err().unwrap()
}

#[test]
fn empty_file_gives_defaults() {
    for text in ["", "\n", "# nothing yet\n", "server:\ndevin:\n", "server: ~\nroutes: null\nauth: {api_key: ' '}"] {
        let config = parse_config(text).unwrap();
        assert_eq!(config.listen.to_string(), "127.0.0.1:18089");
        assert!(config.api_key.is_none() && config.devin.accounts.is_none() && !config.is_debug);
    }
}

#[test]
fn parser_accepts_bom_crlf_and_mixed_case() {
    let config = parse_config(
        "\u{feff}Server:\r\n\r\n  Listen: LOCALHOST:81 \r\n  max-concurrency: '7'\r\nDEBUG:\r\n  enabled: Yes",
    );
    let config = config.unwrap();
    assert_eq!(
        (config.listen.to_string().as_str(), config.max_concurrency, config.is_debug),
        ("127.0.0.1:81", 7, true)
    );
}

#[test]
fn misspelled_key_error_names_line() {
    let expected = "line 4: `auth.apikey` is not a known key; did you mean `api_key`?";
    assert_eq!(parse_error_message("server:\n  listen: ':1'\nauth:\n  apikey: hunter2\n"), expected);
    assert!(
        parse_error_message("devin:\n  gate_max_hold_second: 3\n").contains("did you mean `gate_max_hold_seconds`")
    );
    assert!(
        parse_error_message("devin:\n  accounts:\n    - name: a\n    - name: b\n      tokn: c\n")
            .starts_with("line 5: ")
    );
    assert!(parse_error_message("routes:\n  - model: a\n    base_url: http://a\n").contains("did you mean `models`"));
    assert_eq!(parse_error_message("auth:\n  api_key: a\n  API_KEY: b\n"), "line 3: `auth.api_key` is given twice");
}

#[test]
fn syntax_errors_name_line() {
    for (text, expected_prefix) in [
        ("```yaml\ndevin:\n```\n", "line 1: invalid YAML: "),
        ("devin:\n  model:\u{a0}a\n  token: b\n", "line 3: invalid YAML: "),
        ("devin:\n\tmodel: a\n", "line 2: invalid YAML: "),
        ("devin: {model: a}\nauth:\ndevin: {token: b}\n", "line 3: `devin` is given twice"),
    ] {
        let error = parse_error_message(text);
        assert!(error.starts_with(expected_prefix), "{text:?} gave {error:?}");
    }
}

#[test]
fn value_errors_name_line_path_and_expected_type() {
    for (text, expected_prefix) in [
        ("- a\n", "line 1: the file must be a mapping"),
        ("auth:\nserver: [':1']\n", "line 2: `server` must be a mapping"),
        ("debug:\n  errors_only: no\n  enabled: maybe\n", "line 3: `debug.enabled` must be true or false"),
        (
            "devin:\n  accounts:\n  - name: a\n  - name: b\n    max_rpm: -1\n",
            "line 5: `devin.accounts[1].max_rpm` must be an integer",
        ),
        ("devin:\n  aliases:\n    a: b\n    a: c\n", "line 4: `devin.aliases.a` is given twice"),
        ("devin:\n  aliases:\n    a: b\n    c: ''\n", "line 4: `devin.aliases.c` must be set to a string"),
        (
            "devin:\n  reasoning_tiers:\n    a:\n      low: b\n      big: c\n",
            "line 4: `devin.reasoning_tiers.a.big` must be set to a reasoning effort",
        ),
        ("routes:\n  - models: a\n", "line 2: `routes[0].base_url` must be set to an http"),
        ("routes:\n  - base_url: http://a\n", "line 2: `routes[0].models` must be a string, or a non-empty list"),
        (
            "server:\n  allowed_origins:\n  - http://a\n  - b\n",
            "line 4: `server.allowed_origins[1]` must be set to an origin",
        ),
    ] {
        let error = parse_error_message(text);
        assert!(error.starts_with(expected_prefix), "{text:?} gave {error:?}");
    }
}

#[test]
fn aliases_and_single_values_for_lists_are_accepted() {
    let text = "auth: {api_key: &key 007}\ndashboard: {password: *key}\nserver: {allowed_origins: 'HTTPS://A.test/x'}\n\
                routes: [{models: a*, base_url: 'http://a', credential: None}]";
    let config = parse_config(text).unwrap();
    assert_eq!(config.panel_password.as_ref().unwrap().expose_secret(), "007");
    assert_eq!(config.allowed_origins, ["https://a.test"]);
    let route = config.routes.find_by_model(crate::route_table::RoutePrefix::Root, &Default::default(), "ab");
    assert!(route.unwrap().strip_credential);
}

#[test]
fn errors_never_quote_secrets() {
    for text in [
        "devin:\n  token:sk-hunter2\n",
        "devin:\n  sk-hunter2:\n",
        "devin:\n  token: [sk-hunter2]\n",
        "devin:\n  max_rpm: sk-hunter2\n",
        "devin:\n  token: \"sk-hunter2\n",
        "devin:\n  token: *sk-hunter2\n",
        "devin:\n  max_rpm: !!int sk-hunter2\n",
        "devin: !!int sk-hunter2\n",
        "devin:\n  token: !!null sk-hunter2\n",
        "devin:\n  [sk-hunter2]: a\n",
        "devin:\n  base_url: http://me:sk-hunter2@example.com\n",
        "devin:\n  accounts: sk-hunter2\n",
        "devin:\n  {sk-hunter2: a, sk-hunter2: b}\n",
        "sk-hunter2",
    ] {
        let error = parse_error_message(text);
        assert!(error.starts_with("line ") && !error.contains("hunter2"), "{text:?} gave {error:?}");
    }
}

#[test]
fn environment_variable_overrides_key() {
    let load_with_value = |value: &'static str| {
        let environment = |name: &str| matches!(name, "SERVER_LISTEN" | "DEVIN_TOKEN").then(|| value.to_owned());
        Config::parse_text("server: {listen: ':1'}", None, &environment)
    };
    let config = load_with_value(":2").unwrap();
    assert_eq!(config.listen.port(), 2);
    assert!(config.devin.token.0.is_none());
    assert_eq!(config.environment_overrides, ["SERVER_LISTEN"]);
    assert!(load_with_value(":x").err().unwrap().to_string().starts_with("environment variable SERVER_LISTEN: "));
}

#[test]
fn environment_variables_apply_without_file() {
    let environment = |name: &str| match name {
        "AUTH_API_KEY" => Some("1e5".to_owned()),
        "SERVER_ALLOWED_ORIGINS" => Some("https://a.test".to_owned()),
        "DEVIN_ACCOUNTS" | "DEVIN" | "ROUTES" => Some("ignored".to_owned()),
        _ => None,
    };
    let config = Config::parse_text("", None, &environment).unwrap();
    assert_eq!(config.api_key.unwrap().expose_secret(), "1e5");
    assert_eq!(config.allowed_origins, ["https://a.test"]);
    assert_eq!(config.environment_overrides, ["SERVER_ALLOWED_ORIGINS", "AUTH_API_KEY"]);
}

#[test]
fn example_file_loads() {
    let config = parse_config(include_str!("../../config.example.yaml")).unwrap();
    assert_eq!(config.unused_keys, [""; 0]);
}

#[test]
fn route_models_given_as_bare_number_load_as_typed() {
    let routes = ["4", "[a, 5.0]", "4.10", "1e5", "-0x1", "True"]
        .map(|models| format!("{{models: {models}, base_url: 'http://a'}}"));
    let descriptions =
        parse_config(&format!("routes: [{}]", routes.join(", "))).unwrap().routes.describe_configured_routes();
    assert_eq!(
        descriptions,
        ["4", "a, 5.0", "4.10", "1e5", "-0x1", "true"].map(|models| format!("{models} -> http://a"))
    );
}
