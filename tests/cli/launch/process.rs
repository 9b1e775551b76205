//! The client process: its arguments, environment and exit status, and `--explain`.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;

use rustix::process::{Pid, Signal, kill_process};

use super::fixture::{ClientInvocation, LauncherFixture, run_command, run_expecting_error};
use crate::gateway::timeout::{wait_for_exit_status, wait_until};

#[test]
fn launcher_forwards_client_arguments_unchanged() {
    let fixture = LauncherFixture::new();
    let argument_lists: [&[&[u8]]; 6] = [
        &[b"--help"],
        &[b"-h", b"--version"],
        &[b"--", b"--explain"],
        &[b"help"],
        &[b"-p", b"", b"a b\n\xff", b"--devin-only", b"--listen", b"x", b"--", b"--"],
        &[b"\xfe", b"--stub"],
    ];
    for (client, arguments) in
        ["claude", "codex"].into_iter().flat_map(|client| argument_lists.map(|arguments| (client, arguments)))
    {
        let launcher_arguments = fixture.launch_client(&[client, "--stub"]).args;
        let user_arguments: Vec<OsString> = arguments.iter().map(|arg| OsStr::from_bytes(arg).into()).collect();
        assert_eq!(
            ClientInvocation::from_command(fixture.build_launcher(&[client, "--stub"]).args(&user_arguments)).args,
            [launcher_arguments, user_arguments].concat()
        );
    }
}

#[test]
fn launcher_replaces_process_with_client() {
    let fixture = LauncherFixture::new();
    let status = run_command(fixture.build_launcher(&["--stub", "claude"]).env("INSTEAD", "exit 37")).status;
    assert_eq!(status.code(), Some(37));

    let mut launcher = fixture.build_launcher(&["--stub", "codex"]);
    let mut child = launcher.env("INSTEAD", "echo $$ > pid; exec sleep 60").spawn().unwrap();
    let read_pid = || fs::read_to_string(fixture.home.resolve_path("pid")).unwrap_or_default();
    wait_until("the client to write its pid", || read_pid().ends_with('\n'));
    assert_eq!(read_pid().trim_end(), child.id().to_string());
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert_eq!(wait_for_exit_status(&mut child).signal(), Some(Signal::TERM.as_raw()));
}

#[test]
fn missing_client_is_reported_before_gateway_starts() {
    let fixture = LauncherFixture::new();
    assert!(
        run_expecting_error(fixture.build_launcher(&["codex"]).env("PATH", fixture.home.resolve_path("none")))
            .contains("`codex` is not on PATH")
    );
    assert!(!fixture.home.resolve_path("state").exists());
}

#[test]
fn explain_starts_no_process_and_prints_no_secret() {
    let fixture = LauncherFixture::new();
    fixture.write_config("auth: {api_key: secret-one}");
    let run_explain = |client| {
        let mut launcher = fixture.build_launcher(&[client, "--stub", "--explain", "--orchestrate", "a task"]);
        let output = run_command(launcher.env("ANTHROPIC_CUSTOM_HEADERS", "X-Team: secret-two"));
        let text = String::from_utf8(output.stdout).unwrap();
        assert!(text.contains(&format!("/via/{client}")) && text.contains("swe2-max") && text.ends_with("'a task'\n"));
        assert!(!text.contains("secret-") && !text.contains(store::TOKEN_PREFIX), "{text}");
        text
    };
    assert!(["claude", "codex"].map(run_explain).iter().all(|text| text.starts_with("# starts a gateway")));
    assert!(!fixture.home.resolve_path("state").exists());

    for client in ["claude", "codex"] {
        let invocation = fixture.launch_client(&[client, "--stub"]);
        let (env, args) = (format!("{:?}", invocation.env), format!("{:?}", invocation.args));
        assert!(env.contains(store::TOKEN_PREFIX) && !args.contains(store::TOKEN_PREFIX));
        assert!(!(env + &args).contains("secret-one"), "auth.api_key must not reach the client");
        assert!(run_explain(client).starts_with("# uses the gateway"));
    }
}

#[test]
fn explain_redacts_devin_token_from_environment() {
    let fixture = LauncherFixture::new();
    for token in
        ["devin-session-token$dummy0123456789abcdef", "cog_dummy0123456789abcdef", "sk-ws-dummy0123456789abcdef"]
    {
        // The launcher copies `NO_PROXY` into its plan, and the shell may have expanded the variable into an argument.
        let mut launcher = fixture.build_launcher(&["claude", "--explain", &format!("use {token}")]);
        launcher.envs([("DEVIN_TOKEN", token), ("HTTP_PROXY", "http://127.0.0.1:1"), ("NO_PROXY", token)]);
        let text = String::from_utf8(run_command(&mut launcher).stdout).unwrap();
        assert!(text.contains("use [redacted]") && !text.contains("dummy0123456789"), "{text}");
    }
}

#[test]
fn launcher_adds_gateway_to_no_proxy() {
    let fixture = LauncherFixture::new();
    let proxy_variables = [("HTTP_PROXY", "http://127.0.0.1:1"), ("NO_PROXY", ".corp")];
    assert_eq!(
        ClientInvocation::from_command(fixture.build_launcher(&["--stub", "codex"]).envs(proxy_variables)).env["no_proxy"],
        ".corp,127.0.0.1"
    );
}
