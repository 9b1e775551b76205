//! A home directory with mock clients, and a parser for what they receive.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::process::{Command, Output, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::gateway::timeout::wait_for_output;
use crate::support::{GATEWAY, TempHome};

/// Prints its arguments and its environment, or runs `$INSTEAD`.
const CLIENT_SCRIPT: &str = r#"#!/bin/sh
if [ "$1 $2" = "debug models" ]; then
  echo '{"models": [{"slug": "gpt-6", "priority": 1, "multi_agent_version": "v2"}]}'
  exit
fi
eval "$INSTEAD"
printf '%s\0' "$@"
printf '\1'
exec awk 'BEGIN { for (name in ENVIRON) printf "%s=%s\2", name, ENVIRON[name] }'
"#;
pub const CONFIG_PATH: &str = ".config/devin-2api/config.yaml";

/// A home directory with both mock clients. Dropping it kills the gateways started in it.
pub struct LauncherFixture {
    pub home: TempHome,
}

/// The arguments and environment that a client received, and the launcher's stderr.
pub struct ClientInvocation {
    pub args: Vec<OsString>,
    pub env: HashMap<String, String>,
    pub stderr: String,
}

impl LauncherFixture {
    pub fn new() -> Self {
        let fixture = Self { home: TempHome::new() };
        fixture.write_config("");
        fixture.home.write_file("client", CLIENT_SCRIPT);
        // A file written by this process could still be open in another test's forked child, causing ETXTBSY.
        let install_script = "mkdir bin; cp client bin/claude; cp client bin/codex; chmod +x bin/*";
        fixture.home.run_binary("/bin/sh", &["-c", install_script]).success();
        fixture
    }

    /// Without a credential, a gateway makes no upstream call unless it uses the stub.
    pub fn write_config(&self, extra_config: &str) {
        self.home.write_file(
            CONFIG_PATH,
            format!("server: {{listen: '127.0.0.1:0'}}\ndevin: {{base_url: 'http://127.0.0.1:1'}}\n{extra_config}"),
        );
    }

    pub fn build_command(&self, program: &str, args: &[&str]) -> Command {
        let mut command = self.home.build_command(program);
        command.env("PATH", format!("{}:/usr/bin:/bin", self.home.resolve_path("bin").display()));
        command.env("DEVIN2API_STATE_DIR", self.home.resolve_path("state")).args(args);
        command
    }

    pub fn build_launcher(&self, args: &[&str]) -> Command {
        self.build_command(GATEWAY, args)
    }

    pub fn launch_client(&self, args: &[&str]) -> ClientInvocation {
        ClientInvocation::from_command(&mut self.build_launcher(args))
    }

    pub fn list_gateways(&self) -> Vec<Value> {
        let files = fs::read_dir(self.home.resolve_path("state/running")).into_iter().flatten().flatten();
        files.filter_map(|file| serde_json::from_slice(&fs::read(file.path()).ok()?).ok()).collect()
    }
}

impl Drop for LauncherFixture {
    fn drop(&mut self) {
        for gateway in self.list_gateways() {
            let _ = kill_process(get_pid(&gateway), Signal::KILL);
        }
    }
}

impl ClientInvocation {
    pub fn from_command(launcher: &mut Command) -> Self {
        Self::from_output(run_command(launcher))
    }

    pub fn from_output(output: Output) -> Self {
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        assert!(output.status.success(), "{stderr}");
        let (args, env) = output.stdout.split_at(output.stdout.iter().position(|byte| *byte == 1).unwrap());
        let args = args[..args.len() - 1].split(|byte| *byte == 0).map(|arg| OsStr::from_bytes(arg).into()).collect();
        let env = String::from_utf8_lossy(&env[1..]);
        let env =
            env.split('\x02').filter_map(|pair| pair.split_once('=')).map(|(name, value)| (name.into(), value.into()));
        Self { args, env: env.collect(), stderr }
    }

    /// Returns the argument after each occurrence of `option`.
    pub fn get_option_values(&self, option: &str) -> Vec<&str> {
        self.args.windows(2).filter(|pair| pair[0] == option).map(|pair| pair[1].to_str().unwrap()).collect()
    }
}

pub fn get_pid(gateway: &Value) -> Pid {
    Pid::from_raw(gateway["pid"].as_i64().unwrap() as i32).unwrap()
}

pub fn read_json(path: &str) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

pub fn run_expecting_error(launcher: &mut Command) -> String {
    let output = run_command(launcher);
    assert_eq!((output.status.code(), &*output.stdout), (Some(2), &b""[..]));
    String::from_utf8(output.stderr).unwrap()
}

pub fn run_command(command: &mut Command) -> Output {
    wait_for_output(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap())
}
