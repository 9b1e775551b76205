//! Starting, sharing and replacing the gateway.

use std::fs::{self, File};
use std::io::{self, Write};
use std::net::TcpListener;
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use rustix::process::getsid;

use super::fixture::{CONFIG_PATH, ClientInvocation, LauncherFixture, get_pid, run_command, run_expecting_error};
use crate::gateway::timeout::{connect_tcp, wait_for_exit_status, wait_for_output, wait_until};
use crate::support::{GATEWAY, ServerProcess};

#[test]
fn concurrent_launchers_start_one_gateway() {
    let fixture = LauncherFixture::new();
    let spawn_launcher = |_| {
        fixture.build_launcher(&["--stub", "claude"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let invocations = [0; 4].map(spawn_launcher).map(|child| ClientInvocation::from_output(wait_for_output(child)));
    let [gateway] = &fixture.list_gateways()[..] else { panic!("{:?}", fixture.list_gateways()) };
    let url = format!("http://{}/via/claude", gateway["address"].as_str().unwrap());
    assert!(
        invocations
            .iter()
            .all(|invocation| invocation.env["ANTHROPIC_BASE_URL"] == url && invocation.stderr.is_empty())
    );
}

/// On Windows an exclusive lock would prevent `status` and the launcher from reading the file.
#[test]
fn instance_file_has_shared_lock() {
    let fixture = LauncherFixture::new();
    fixture.launch_client(&["--stub", "claude"]);
    let path = fixture.home.resolve_path(format!("state/running/{}.json", fixture.list_gateways()[0]["pid"]));
    assert!(File::open(&path).unwrap().try_lock().is_err());
    File::open(&path).unwrap().try_lock_shared().unwrap();
}

#[test]
fn gateway_is_detached_from_launcher_and_project() {
    let fixture = LauncherFixture::new();
    fixture.home.write_file("config.yaml", "not: [a configuration");
    // Returns only after every process has closed the stdout pipe, which is also descriptor 7.
    ClientInvocation::from_command(
        &mut fixture.build_command("/bin/sh", &["-c", "exec \"$0\" --stub claude 7>&1", GATEWAY]),
    );
    let pid = get_pid(&fixture.list_gateways()[0]);
    assert_eq!(getsid(Some(pid)).unwrap(), pid);
}

#[test]
fn stub_gateway_is_not_reused_for_real_upstream() {
    let fixture = LauncherFixture::new();
    let [stub_invocation, upstream_invocation] =
        [&["claude", "--stub"][..], &["claude"]].map(|args| fixture.launch_client(args));
    assert_ne!(stub_invocation.env["ANTHROPIC_BASE_URL"], upstream_invocation.env["ANTHROPIC_BASE_URL"]);
    // Without a login there is no catalog.
    assert!(upstream_invocation.stderr.contains("doctor"));
    assert_eq!(upstream_invocation.env["CLAUDE_CODE_MAX_CONTEXT_TOKENS"], "262000");
}

#[test]
fn startup_failure_reports_cause_and_rotates_log() {
    let fixture = LauncherFixture::new();
    let log_path = fixture.home.write_file("state/gateway.log", "old entry\n".repeat(200_000));
    let occupied_listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let message = run_expecting_error(&mut fixture.build_launcher(&[
        "--stub",
        "--listen",
        &occupied_listener.local_addr().unwrap().to_string(),
        "codex",
    ]));
    assert!(message.contains("cannot listen on") && !message.contains("old entry"), "{message}");
    assert!(fs::metadata(log_path).unwrap().len() < 1000);
}

#[test]
fn launcher_applies_changed_configuration() {
    let fixture = LauncherFixture::new();
    fs::remove_file(fixture.home.resolve_path(CONFIG_PATH)).unwrap();
    fixture.launch_client(&["--stub", "claude"]);
    let address = fixture.list_gateways()[0]["address"].as_str().unwrap().to_owned();
    for key in ["first-key", "second-key"] {
        fixture.write_config(&format!("auth: {{api_key: {key}}}"));
        // If the gateway rejected the launcher's key, the catalog request would fail with a warning on stderr.
        assert_eq!(fixture.launch_client(&["--stub", "claude"]).stderr, "");
        let is_authorized = |key| send_get_request(&address, "/v1/models", key).starts_with("HTTP/1.0 200");
        assert_eq!((is_authorized(key), is_authorized("another")), (true, false));
    }

    fixture.home.write_file("other.yaml", "");
    let message = run_expecting_error(&mut fixture.build_launcher(&[
        "--stub",
        "--config",
        "other.yaml",
        "--listen",
        &address,
        "claude",
    ]));
    assert!(message.contains("another configuration"), "{message}");
}

#[test]
fn older_build_is_reported_when_busy_and_replaced_when_idle() {
    let fixture = LauncherFixture::new();
    assert!(run_command(&mut fixture.build_command("cp", &[GATEWAY, "older"])).status.success());
    let older_binary = fixture.home.resolve_path("older");
    File::open(&older_binary).unwrap().set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1)).unwrap();
    let config = fixture.home.write_file("other.yaml", "auth: {api_key: its-key}");
    let mut older_server = ServerProcess::spawn_server(
        fixture
            .build_command(older_binary.to_str().unwrap(), &["--stub", "--config", "other.yaml"])
            .stderr(Stdio::null()),
    );

    let body = r#"{"model": "swe-2", "stream": true, "messages": [{"role": "user", "content": "[stub:stall]"}]}"#;
    let address = older_server.url.trim_start_matches("http://").to_owned();
    let mut turn_socket = connect_tcp(&address);
    let request_head = format!(
        "POST /v1/messages HTTP/1.1\r\nhost: {address}\r\nx-api-key: its-key\r\ncontent-length: {}",
        body.len()
    );
    write!(turn_socket, "{request_head}\r\n\r\n{body}").unwrap();
    wait_for_requests(&address, 1);
    let args = ["--stub", "--config", "other.yaml", "claude"];
    assert!(fixture.launch_client(&args).stderr.contains("older build, but is busy"));
    assert!(older_server.child.try_wait().unwrap().is_none());

    drop(turn_socket);
    wait_for_requests(&address, 0);
    let invocation = fixture.launch_client(&args);
    assert!(wait_for_exit_status(&mut older_server.child).success());
    assert_eq!(invocation.env["ANTHROPIC_BASE_URL"], format!("{}/via/claude", older_server.url));
    assert_eq!(fixture.list_gateways()[0]["config_file"], config.to_str().unwrap());
    assert_eq!(fixture.launch_client(&args).stderr, "");
}

#[test]
fn launcher_ignores_gateway_with_another_config_file() {
    let fixture = LauncherFixture::new();
    fixture.home.write_file("project.yaml", "via: {claude: 'http://127.0.0.1:9'}");
    let project_gateway = ServerProcess::spawn_server(
        fixture.build_command(GATEWAY, &["--stub", "--config", "project.yaml"]).stderr(Stdio::null()),
    );
    let client_url = fixture.launch_client(&["--stub", "claude"]).env["ANTHROPIC_BASE_URL"].clone();
    assert_ne!(client_url, format!("{}/via/claude", project_gateway.url));

    let address = project_gateway.url.trim_start_matches("http://");
    let message = run_expecting_error(&mut fixture.build_launcher(&["--stub", "--listen", address, "claude"]));
    assert!(message.contains("another configuration file"), "{message}");
}

fn wait_for_requests(address: &str, request_count: usize) {
    let expected_field = format!("\"active_requests\":{request_count}");
    wait_until(&expected_field, || send_get_request(address, "/healthz", "").contains(&expected_field));
}

fn send_get_request(address: &str, path: &str, key: &str) -> String {
    let mut socket = connect_tcp(address);
    write!(socket, "GET {path} HTTP/1.0\r\nhost: {address}\r\nx-api-key: {key}\r\n\r\n").unwrap();
    io::read_to_string(socket).unwrap()
}
