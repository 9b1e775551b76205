//! Tests of credential and proxy discovery from the process environment, using `probe`.

use std::net::TcpListener;
use std::process::Stdio;

use snapbox::cmd::{Command, OutputAssert};

use crate::support::{PROBE, PROCESS_TIMEOUT, ServerProcess, TempHome, UPSTREAMSTUB};

const CREDENTIALS_PATH: &str = ".local/share/devin/credentials.toml";

fn start_stub(home: &TempHome, args: &[&str]) -> ServerProcess {
    ServerProcess::spawn_server(home.build_command(UPSTREAMSTUB).args(args).stderr(Stdio::null()))
}

fn format_credentials_file(token: &str, server: &ServerProcess) -> String {
    format!("windsurf_api_key = \"{token}\"\napi_server_url = \"{}\"\n", server.url)
}

fn run_models(home: &TempHome, server: &ServerProcess, env: &[(&str, &str)]) -> OutputAssert {
    Command::from_std(home.build_command(PROBE))
        .args(["--base-url", &server.url, "models"])
        .envs(env.to_vec())
        .timeout(PROCESS_TIMEOUT)
        .assert()
}

fn get_stderr(output: OutputAssert) -> String {
    String::from_utf8_lossy(&output.get_output().stderr).into_owned()
}

#[test]
fn environment_variables_override_credentials_file() {
    let home = TempHome::new();
    let server = start_stub(&home, &["--token", "right"]);
    assert!(get_stderr(run_models(&home, &server, &[]).code(2)).contains("devin auth login"));

    home.write_file(CREDENTIALS_PATH, format_credentials_file("right", &server));
    run_models(&home, &server, &[("DEVIN_TOKEN", " ")]).success();
    run_models(&home, &server, &[("WINDSURF_API_KEY", "wrong")]).code(2);
    run_models(&home, &server, &[("WINDSURF_API_KEY", "wrong"), ("DEVIN_TOKEN", "right\r\n")]).success();

    home.write_file("data/devin/credentials.toml", format_credentials_file("wrong", &server));
    let data_directory = home.resolve_path("data");
    assert!(
        get_stderr(run_models(&home, &server, &[("XDG_DATA_HOME", data_directory.to_str().unwrap())]).code(2))
            .contains("invalid api key")
    );
}

#[test]
fn login_is_found_in_application_support() {
    let home = TempHome::new();
    let server = start_stub(&home, &["--token", "right"]);
    home.write_file("Library/Application Support/devin/credentials.toml", format_credentials_file("right", &server));
    run_models(&home, &server, &[]).success();
}

#[test]
fn server_variable_overrides_login_server_and_yields_to_base_url() {
    let home = TempHome::new();
    let (login_server, variable_server) = (start_stub(&home, &["--token", "other"]), start_stub(&home, &[]));
    home.write_file(CREDENTIALS_PATH, format_credentials_file("right", &login_server));
    let run_with_variable = |url: &str| {
        let command = Command::from_std(home.build_command(PROBE)).arg("models").env("WINDSURF_API_SERVER_URL", url);
        command.timeout(PROCESS_TIMEOUT).assert()
    };
    run_with_variable(&variable_server.url).success();
    assert!(get_stderr(run_with_variable("no URL").code(2)).contains("WINDSURF_API_SERVER_URL: "));
    let variables = [("WINDSURF_API_SERVER_URL", &*variable_server.url)];
    assert!(get_stderr(run_models(&home, &login_server, &variables).code(2)).contains("invalid api key"));
}

#[test]
fn discovered_login_is_not_sent_to_other_upstream() {
    let home = TempHome::new();
    let (login_server, other_server) = (start_stub(&home, &[]), start_stub(&home, &[]));
    home.write_file(CREDENTIALS_PATH, format_credentials_file("discovered", &login_server));
    let stderr = get_stderr(run_models(&home, &other_server, &[]).code(2));
    assert!(stderr.contains(&format!("is not sent to {}", other_server.url)), "{stderr}");
    run_models(&home, &other_server, &[("DEVIN_TOKEN", "on-purpose")]).success();
}

#[test]
fn api_key_is_exchanged_for_session_token() {
    let home = TempHome::new();
    run_models(&home, &start_stub(&home, &[]), &[("DEVIN_TOKEN", "cog_0123456789abcdef")]).success();
    let output =
        run_models(&home, &start_stub(&home, &["--token", "other"]), &[("DEVIN_TOKEN", "cog_0123456789abcdef")]);
    assert!(get_stderr(output.code(2)).contains("cannot exchange the API key for a session token: unauthenticated"));
}

#[test]
fn loopback_call_bypasses_environment_proxy() {
    let home = TempHome::new();
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", proxy.local_addr().unwrap());
    std::thread::spawn(move || proxy.incoming().for_each(drop));
    run_models(&home, &start_stub(&home, &[]), &[("DEVIN_TOKEN", "dummy"), ("http_proxy", &url), ("ALL_PROXY", &url)])
        .success();
}
