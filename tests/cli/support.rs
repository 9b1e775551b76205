//! Runs the binaries in a temporary home directory.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use tempfile::TempDir;

pub const GATEWAY: &str = env!("CARGO_BIN_EXE_devin-2api");
pub const PROBE: &str = env!("CARGO_BIN_EXE_probe");
pub const PROTOCENSUS: &str = env!("CARGO_BIN_EXE_protocensus");
pub const PROTOEXTRACT: &str = env!("CARGO_BIN_EXE_protoextract");
pub const UPSTREAMSTUB: &str = env!("CARGO_BIN_EXE_upstreamstub");

/// The maximum time for a binary to exit or to start listening. Generous, since only a hang should exceed it.
pub const PROCESS_TIMEOUT: Duration = Duration::from_secs(120);

const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// An empty directory used as HOME and as the working directory, so no real credential or proxy can be found.
pub struct TempHome(TempDir);

impl TempHome {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn resolve_path(&self, relative_path: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(relative_path)
    }

    pub fn write_file(&self, relative_path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.resolve_path(relative_path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    pub fn build_command(&self, binary: &str) -> Command {
        let mut command = Command::new(binary);
        command.env_clear().env("HOME", self.0.path()).current_dir(self.0.path()).stdin(Stdio::null());
        command
    }

    /// Runs `binary` with the read end of its stdout closed, as after `| head`, and returns its exit status:
    /// `None` if it was killed after [`PROCESS_TIMEOUT`].
    pub fn run_with_closed_stdout(&self, binary: &str, args: &[&str]) -> Option<i32> {
        let (_, stdout) = std::io::pipe().unwrap();
        let mut child = self.build_command(binary).args(args).stdout(stdout).stderr(Stdio::null()).spawn().unwrap();
        let deadline = Instant::now() + PROCESS_TIMEOUT;
        while child.try_wait().unwrap().is_none() && Instant::now() < deadline {
            thread::sleep(POLL_INTERVAL);
        }
        // Has no effect after an exit.
        child.kill().unwrap();
        child.wait().unwrap().code()
    }

    /// Runs `binary`, and kills it after [`PROCESS_TIMEOUT`]. The result asserts on exit status and output.
    pub fn run_binary(&self, binary: &str, args: &[&str]) -> snapbox::cmd::OutputAssert {
        snapbox::cmd::Command::from_std(self.build_command(binary)).args(args).timeout(PROCESS_TIMEOUT).assert()
    }
}

/// A running server, killed when dropped.
pub struct ServerProcess {
    pub child: Child,
    pub url: String,
}

impl ServerProcess {
    /// Starts `command` on a free port and waits for the line on stdout that ends in its URL.
    pub fn spawn_server(command: &mut Command) -> Self {
        let mut child = command.args(["--listen", "127.0.0.1:0"]).stdout(Stdio::piped()).spawn().unwrap();
        let mut stdout = child.stdout.take().unwrap();
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || {
            let mut line = String::new();
            BufReader::new(&mut stdout).read_line(&mut line).unwrap();
            let _ = sender.send((line, stdout));
        });
        // Constructed before the wait, so that a timeout kills the child.
        let mut server = Self { child, url: String::new() };
        let (line, stdout) = receiver.recv_timeout(PROCESS_TIMEOUT).expect("the server did not print its URL");
        server.child.stdout = Some(stdout);
        server.url = line.split_whitespace().last().unwrap_or_default().to_owned();
        assert!(server.url.starts_with("http://"), "the server did not start: {line:?}");
        server
    }
}

impl Drop for ServerProcess {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
