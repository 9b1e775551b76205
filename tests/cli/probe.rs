//! Runs `probe` against the stub. They implement the rules independently, so each verifies the other.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;

use prost::Message;
use serde_json::{Value, json};
use snapbox::cmd::OutputAssert;
use snapbox::str;

use crate::support::{GATEWAY, PROBE, PROCESS_TIMEOUT, ServerProcess, TempHome, UPSTREAMSTUB};

const TOKEN: &str = "a-dummy-token";

struct ProbeFixture {
    home: TempHome,
    stub: ServerProcess,
}

impl ProbeFixture {
    fn new(stub_args: &[&str]) -> Self {
        Self::from_home(TempHome::new(), stub_args)
    }

    fn from_script(script: &str) -> Self {
        let home = TempHome::new();
        home.write_file("script.yaml", script);
        Self::from_home(home, &["--script", "script.yaml"])
    }

    fn from_home(home: TempHome, stub_args: &[&str]) -> Self {
        let stub = ServerProcess::spawn_server(home.build_command(UPSTREAMSTUB).args(stub_args).stderr(Stdio::null()));
        Self { home, stub }
    }

    fn run_probe(&self, args: &[&str]) -> OutputAssert {
        self.home.run_binary(PROBE, &[&["--base-url", &self.stub.url, "--token", TOKEN], args].concat())
    }

    fn run_probe_json(&self, exit_code: i32, args: &[&str]) -> Value {
        serde_json::from_slice(&self.run_probe(&[args, &["--json"]].concat()).code(exit_code).get_output().stdout)
            .unwrap()
    }

    fn run_conform(&self, exit_code: i32, args: &[&str]) -> Value {
        self.run_probe_json(exit_code, &[&["conform", "--interval", "0s"], args].concat())
    }

    fn list_recordings(&self) -> Vec<std::path::PathBuf> {
        recording::list_files(&[self.home.resolve_path("captures")]).unwrap()
    }
}

fn list_rules_with_verdict<'a>(report: &'a Value, verdict: &str) -> Vec<&'a str> {
    let cases = report["cases"].as_array().unwrap().iter().filter(|case| case["verdict"] == verdict);
    let mut rules: Vec<_> = cases.map(|case| case["rule"].as_str().unwrap()).collect();
    rules.dedup();
    rules
}

fn collect_output(assertion: OutputAssert) -> String {
    String::from_utf8([&assertion.get_output().stdout[..], &assertion.get_output().stderr].concat()).unwrap()
}

#[test]
fn chat_prints_hint_for_rejected_model() {
    let fixture = ProbeFixture::new(&[]);
    assert!(collect_output(fixture.run_probe(&["chat", "-m", "swe-2"]).code(2)).contains("`probe models`"));
    assert!(collect_output(fixture.run_probe(&["chat", "-m", "adaptive"]).code(2)).contains("--assign]\nprobe: "));
    assert!(!collect_output(fixture.run_probe(&["chat", "[stub:E9]"]).code(2)).contains("`probe models`"));
}

#[test]
fn conform_passes_against_stub() {
    let fixture = ProbeFixture::new(&[]);
    let report = fixture.run_conform(0, &["--record", "captures"]);
    assert_eq!(
        list_rules_with_verdict(&report, "skipped"),
        ["R49", "R50", "R59", "R61", "R54", "R55", "R56", "R58", "R63", "R68", "R69", "R71"]
    );
    assert_eq!(list_rules_with_verdict(&report, "disputed"), [""; 0]);
    assert!(report["spent_turns"].as_u64() <= report["planned_turns"].as_u64());
    assert_eq!(
        report["spent_turns"],
        fixture.list_recordings().len() - 1,
        "one recording for each turn, and the catalog's"
    );
}

#[test]
fn conform_passes_large_cases_against_stub() {
    let report = ProbeFixture::new(&[]).run_conform(0, &["--large", "--only", "R49,R50,R59,R61"]);
    assert_eq!(list_rules_with_verdict(&report, "ok"), ["R49", "R50", "R59", "R61"]);
}

#[test]
fn quota_prints_spending_in_acus_and_dollars() {
    let fixture = ProbeFixture::new(&["--acu-limit", "40", "--dollar-limit", "0"]);
    fixture.run_probe(&["chat"]).success();
    let output = collect_output(fixture.run_probe(&["quota"]).success());
    assert!(output.contains(" 0.5 of 40 used\n") && output.contains(" 0.25 used\n"), "{output}");
}

#[test]
fn conform_detects_each_disabled_rule() {
    for number in (1..=53).chain([57, 59, 60, 61, 62, 64, 65, 66, 67, 70]) {
        let rule = format!("R{number}");
        let (exit_code, verdict) =
            if [7, 20, 21, 23, 41, 42, 57, 70].contains(&number) { (0, "disputed") } else { (1, "drift") };
        let report = ProbeFixture::new(&["--off", &rule]).run_conform(exit_code, &["--only", &rule, "--large"]);
        assert_eq!(list_rules_with_verdict(&report, verdict), [rule]);
    }
}

#[test]
fn conform_prints_turn_count_expectation_and_observation() {
    let assertion =
        ProbeFixture::new(&["--off", "R4"]).run_probe(&["conform", "--interval", "1ms", "--only", "r4,R31"]);
    assertion.code(1).stderr_eq("Spending at most 2 turns at [..] as devin-2api [..], 1ms apart.\n").stdout_eq(str![[
        r#"
DRIFT        R4        no model (swe-2-[..])
             expected  unknown, E1
             observed  [..]
ok           R31       tool_choice any (swe-2-[..])
             expected  invalid_argument
             observed  invalid_argument: [..]

1 ok, 1 drift, 0 disputed, 0 inconclusive, 0 skipped; 2 turns spent
Drift in R4.

"#
    ]]);
}

#[test]
fn conform_stops_at_first_rate_limit() {
    for limit_flag in ["--rate-limit", "--daily-quota"] {
        let report = ProbeFixture::new(&[limit_flag, "2"]).run_conform(2, &[]);
        assert_eq!((&report["spent_turns"], &report["drift"]), (&json!(3), &json!(false)), "{limit_flag}");
    }
    let permission_denied_script = "- error: {code: permission_denied, message: Reached overall message rate limit.}";
    assert_eq!(
        ProbeFixture::from_script(permission_denied_script).run_conform(2, &["--only", "R3,R4"])["spent_turns"],
        1
    );
}

#[test]
fn conform_stops_when_baseline_request_fails() {
    let report = ProbeFixture::from_script("- error: E7").run_conform(1, &[]);
    assert_eq!((list_rules_with_verdict(&report, "drift"), &report["spent_turns"]), (vec!["client"], &json!(1)));
}

#[test]
fn conform_reports_transport_error_as_inconclusive() {
    assert_eq!(
        list_rules_with_verdict(
            &ProbeFixture::new(&["--scenario", "html"]).run_conform(2, &["--only", "R3"]),
            "inconclusive"
        ),
        ["R3"]
    );
}

#[test]
fn conform_dry_run_sends_no_chat_request() {
    let fixture = ProbeFixture::new(&[]);
    assert_eq!(fixture.run_conform(0, &["--dry-run", "--record", "captures"])["spent_turns"], 0);
    assert_eq!(fixture.list_recordings().len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn conform_skips_cases_without_matching_model() {
    let mut config = stub::Config::default();
    config.models.retain(|model| model.uid == "swe-2-max");
    let stub = config.start().await.unwrap();
    let run_conform = || {
        TempHome::new().run_binary(PROBE, &["--base-url", &stub.url(), "--token", TOKEN, "conform", "--interval", "0s"])
    };
    let output = collect_output(run_conform().success());
    assert!(output.contains("a made-up signature for Claude: the catalog has no thinking Claude model"), "{output}");
    stub.set_models(Vec::new());
    assert!(collect_output(run_conform().code(1)).contains("the catalog is empty"));
}

#[test]
fn chat_prints_only_answer_to_stdout() {
    let fixture = ProbeFixture::from_script("- {thinking: Hm., text: Looking., call: {name: read, args: {path: a}}}");
    let assertion = fixture.run_probe(&["chat", "--tool", "read", "Go"]).success();
    assertion
        .stdout_eq("Looking.\n-> read({\"path\":\"a\"})\n")
        .stderr_eq("[thinking] Hm.\n[swe-2-max: FUNCTION_CALL; tokens: [..]]\n");
    let frames = collect_output(fixture.run_probe(&["chat", "--frames"]).success());
    assert_eq!(frames.matches("\"message_id\"").count(), 1, "{frames}");
    assert!(frames.lines().any(|line| line.contains(" ms  ") && line.contains("STOP_REASON_STOP_PATTERN")));
}

#[test]
fn chat_fails_on_incomplete_turn() {
    for (scenario, cause) in [("bare-end", "mid-turn"), ("midcontent", "inside an envelope"), ("stall", "within 300ms")]
    {
        let timeout = if scenario == "stall" { "300ms" } else { "1m" };
        let output = collect_output(
            ProbeFixture::new(&["--scenario", scenario]).run_probe(&["chat", "--timeout", timeout]).code(2),
        );
        assert!(output.contains(cause), "{output}");
    }
}

#[test]
fn chat_escapes_control_characters_and_redacts_token() {
    let unsafe_text = format!(r#""\e[2J\x9b {TOKEN}""#);
    let script = format!(
        "- {{thinking: {unsafe_text}, text: {unsafe_text}, error: {{code: internal, message: {unsafe_text}}}, repeat: 3}}"
    );
    let fixture = ProbeFixture::from_script(&script);
    for args in [&["chat"][..], &["chat", "--frames"], &["chat", "--json"]] {
        let output = collect_output(fixture.run_probe(args).code(2));
        assert!(
            output.contains("[redacted]") && !output.contains(TOKEN) && !output.contains(['\x1b', '\u{9b}']),
            "{output}"
        );
    }
}

#[test]
fn account_commands_print_json() {
    let fixture = ProbeFixture::new(&["--daily-quota", "0"]);
    let models = fixture.run_probe_json(0, &["models"]);
    assert!(
        models
            .as_array()
            .unwrap()
            .iter()
            .any(|model| model["uid"] == "swe-2-max" && model["context_tokens"] == 262_000)
    );
    assert_eq!(fixture.run_probe_json(0, &["quota"])["daily"]["remaining_percent"], 0);
    assert_eq!(fixture.run_probe_json(0, &["status"])["capacity"]["available"], true);
    assert_eq!(fixture.run_probe_json(0, &["assign", "adaptive"])[0]["model"], "swe-2-high");
    assert_eq!(
        fixture.run_probe_json(0, &["websearch", "--limit", "2", "rust", "traits"])["results"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
}

#[test]
fn call_omits_personal_data() {
    let fixture = ProbeFixture::new(&[]);
    let user = fixture.run_probe_json(0, &["call", "getuserstatus"])["user_status"].take();
    assert!(user["plan_status"].is_object() && user["name"].is_null() && user["email"].is_null(), "{user}");
    assert!(!collect_output(fixture.run_probe(&["call", "AuthService/GetUserJwt"]).success()).contains("eyJ"));
}

#[test]
fn saved_login_is_sent_only_to_login_server() {
    let (fixture, other_fixture) = (ProbeFixture::new(&["--token", TOKEN]), ProbeFixture::new(&[]));
    let credentials_file = format!("windsurf_api_key = \"{TOKEN}\"\napi_server_url = \"{}\"\n", fixture.stub.url);
    fixture.home.write_file(".local/share/devin/credentials.toml", credentials_file);
    fixture.home.run_binary(PROBE, &["chat"]).success();
    fixture
        .home
        .run_binary(PROBE, &["chat", "--base-url", &other_fixture.stub.url])
        .code(2)
        .stderr_eq("probe: [..]is not sent to[..]\n");
}

#[test]
fn rerun_uses_current_credential_and_repeats_assignment() {
    let first_fixture = ProbeFixture::new(&[]);
    first_fixture
        .run_probe(&["chat", "--model", "adaptive", "--assign", "--record", "captures", "[stub:empty]"])
        .success();
    let [recording] = &first_fixture.list_recordings()[..] else { panic!("one file holds both calls") };
    let second_fixture = ProbeFixture::new(&["--token", "another-token"]);
    let args = [
        "--base-url",
        &second_fixture.stub.url,
        "--token",
        "another-token",
        "rerun",
        recording.to_str().unwrap(),
        "--json",
    ];
    let turn: Value =
        serde_json::from_slice(&second_fixture.home.run_binary(PROBE, &args).success().get_output().stdout).unwrap();
    assert_eq!((&turn["model"], &turn["text"]), (&json!("swe-2-high"), &json!("")));
}

/// Runs `command` against a server that answers one request with `body`. Returns the output and the request.
fn serve_one_request(mut command: Command, content_type: &'static str, body: Vec<u8>) -> (OutputAssert, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    command.args(["--base-url", &format!("http://{}", listener.local_addr().unwrap())]);
    let (request_sender, request_receiver) = mpsc::channel();
    thread::spawn(move || {
        let (mut socket, _) = listener.accept().unwrap();
        let mut request = vec![0];
        socket.read_exact(&mut request).unwrap();
        let head = format!("HTTP/1.1 200 OK\r\ncontent-type: {content_type}\r\ncontent-length: {}\r\n\r\n", body.len());
        socket.write_all(&[head.as_bytes(), &body].concat()).unwrap();
        socket.read_to_end(&mut request).unwrap();
        request_sender.send(String::from_utf8_lossy(&request).into_owned()).unwrap();
    });
    let assertion = run_with_timeout(command).success();
    (assertion, request_receiver.recv_timeout(PROCESS_TIMEOUT).expect("the server received no complete request"))
}

fn run_with_timeout(command: Command) -> OutputAssert {
    snapbox::cmd::Command::from_std(command).timeout(PROCESS_TIMEOUT).assert()
}

#[test]
fn call_omits_credential_for_other_service() {
    let home = TempHome::new();
    let source = "syntax = 'proto3'; package demo; message T { string at = 1; }
                  service Clock { rpc Now(T) returns (T); rpc Watch(T) returns (stream T); }";
    home.write_file("clock.proto", source);
    home.write_file("clock.pb", protox::compile(["clock.proto"], [home.resolve_path("")]).unwrap().encode_to_vec());
    home.write_file("request.json", "\u{feff}{\"at\": \"Oslo\"}\r\n");
    let build_call_command = |method| {
        let mut command = home.build_command(PROBE);
        command.env("DEVIN_TOKEN", TOKEN).args([
            "call",
            "--schema",
            "clock.pb",
            "-H",
            "X-Key: 7",
            method,
            "@request.json",
        ]);
        command
    };
    let (assertion, request) =
        serve_one_request(build_call_command("Now"), "application/proto", b"\x0a\x04noon".into());
    assertion.stdout_eq("{\n  \"at\": \"noon\"\n}\n");
    assert!(
        request.starts_with("POST /demo.Clock/Now ") && request.contains("x-key: 7") && request.ends_with("Oslo"),
        "{request}"
    );
    assert!(!request.contains(TOKEN) && !request.contains("authorization"));
    let frames = b"\0\0\0\0\x03\x0a\x011\0\0\0\0\x03\x0a\x012\x02\0\0\0\x02{}";
    serve_one_request(build_call_command("Clock/Watch"), "application/connect+proto", frames.into())
        .0
        .stdout_eq("{\"at\":\"1\"}\n{\"at\":\"2\"}\n");
    run_with_timeout(build_call_command("Now")).code(2).stderr_eq("probe: [..]--base-url is required\n");
}

#[test]
fn other_service_recording_is_scrubbed_and_replayable() {
    let home = TempHome::new();
    let source =
        "syntax = 'proto3'; package demo; service Door { rpc Open(T) returns (T); } message W { string value = 1; }
                  message T { string note = 1; string password = 2; map<string, string> headers = 3; W secret = 4; }";
    home.write_file(
        "door.pb",
        protox::compile([home.write_file("door.proto", source)], [home.resolve_path("")]).unwrap().encode_to_vec(),
    );
    let request =
        r#"{"note": "kept", "password": "hunter1", "headers": {"Cookie": "hunter2"}, "secret": {"value": "hunter3"}}"#;
    let call_args = ["call", "--schema", "door.pb", "-H", "authorization: Bearer hunter456", "Open", request];
    let mut command = home.build_command(PROBE);
    command.args(call_args).args(["--record", "captures"]);
    let (_, sent_request) = serve_one_request(command, "application/proto", b"\x0a\x09hunter456\x12\x07hunter7".into());
    assert_eq!(sent_request.matches("hunter").count(), 4);

    let fixture = ProbeFixture::from_home(home, &["--replay", "captures", "--schema", "door.pb"]);
    let recording_text = String::from_utf8_lossy(&std::fs::read(&fixture.list_recordings()[0]).unwrap()).into_owned();
    assert!(recording_text.contains("kept") && !recording_text.contains("hunter"), "{recording_text}");
    assert_eq!(fixture.run_probe_json(0, &call_args), json!({"note": "[redacted]", "password": "[redacted]"}));
}

#[test]
fn argument_error_omits_credential() {
    let invalid_request = r#"{"metadata": "devin-session-token$hunter2"}"#;
    for args in
        [&["--base-url", "http://me:hunter2@127.0.0.1", "models"][..], &["call", "GetModelStatuses", invalid_request]]
    {
        let output = collect_output(TempHome::new().run_binary(PROBE, args).code(2));
        assert!(!output.contains("hunter2"), "{output}");
    }
}

#[test]
fn conform_fails_on_closed_stdout() {
    let ProbeFixture { home, stub } = ProbeFixture::new(&["--off", "R4"]);
    let args = ["--base-url", &stub.url, "--token", TOKEN, "conform", "--only", "R4"];
    // A child process of another test may briefly keep the pipe open, and then the run reports drift (exit code 1).
    assert!(matches!(home.run_with_closed_stdout(PROBE, &args), Some(1 | 2)));
    assert_eq!(home.run_with_closed_stdout(PROBE, &[&args[..], &["--json"]].concat()), Some(1));
}

#[test]
fn load_requires_url() {
    TempHome::new().run_binary(PROBE, &["load"]).code(2).stderr_eq("probe: load requires a URL[..]\n");
}

#[test]
fn load_stops_at_upstream_rate_limit() {
    let report =
        ProbeFixture::new(&["--rate-limit", "2"]).run_probe_json(1, &["load", "-s", "connect", "-n", "50", "-c", "1"]);
    assert_eq!((&report["ok"], &report["failed"]), (&json!(2), &json!(1)));
}

#[test]
fn load_checks_every_answer() {
    let fixture = ProbeFixture::new(&["--scenario", "stream", "--deltas", "20", "--delta-bytes", "8"]);
    let run_load = |exit_code, args: &[&str]| {
        fixture.run_probe_json(exit_code, &[&["load", "-s", "connect", "-n", "10", "-c", "3"], args].concat())
    };
    let report = run_load(0, &["--expect-deltas", "20", "--expect-bytes", "160", "--history", "20KB", "--tools", "5"]);
    assert_eq!((&report["ok"], &report["deltas"]), (&json!(10), &json!(200)));
    assert_eq!(run_load(1, &["--expect-deltas", "21"])["errors"], json!({"expected 21 deltas, received 20": 10}));
    assert_eq!(run_load(1, &["--expect-text", "something else"])["ok"], 0);
    for scenario in ["midcontent", "cleaneof-content", "bare-end", "endstream-error", "empty", "reset", "html"] {
        assert_eq!(
            ProbeFixture::new(&["--scenario", scenario]).run_probe_json(1, &["load", "-s", "connect", "-n", "2"])["failed"],
            2
        );
    }
}

#[test]
fn load_supports_each_gateway_api() {
    let ProbeFixture { home, stub } =
        ProbeFixture::new(&["--scenario", "stream", "--deltas", "20", "--delta-bytes", "8"]);
    let config = format!("devin: {{base_url: '{}', token: {TOKEN}}}\nauth: {{api_key: a-gateway-key}}", stub.url);
    home.write_file("config.yaml", config);
    let gateway = ServerProcess::spawn_server(
        home.build_command(GATEWAY).args(["--config", "config.yaml"]).stderr(Stdio::null()),
    );
    let run_load = |args: &[&str]| {
        home.run_binary(PROBE, &[&["load", &gateway.url, "-n", "4", "--expect-bytes", "160"], args].concat())
    };
    for api_kind in ["chat", "messages", "responses"] {
        let body = run_load(&["-s", api_kind, "--history", "10KB", "--tools", "3", "--print-body"]).success();
        home.write_file("body.json", &body.get_output().stdout);
        let args = ["-s", api_kind, "--api-key", "a-gateway-key"];
        run_load(&[&args[..], &["--expect-deltas", "20"]].concat()).success();
        run_load(&[&args[..], &["--body", "body.json", "--no-stream"]].concat()).success();
        assert!(collect_output(run_load(&["-s", api_kind]).code(1)).contains("4 failed: HTTP 401"));
    }
}
