//! Starts a detached gateway that outlives its launcher.
//!
//! The launcher runs `background`, which runs `background --child` and exits once that listens. So the gateway is not a
//! child of the client that replaces the launcher, and holds none of the descriptors that the client must inherit.

use std::io::{self, BufRead, BufReader};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use crate::error::Error;
use crate::instance::{self, GatewayInstance};
use crate::log_file::rotate_log;

const LOG_FILE: &str = "gateway.log";
const MAX_LOG_BYTES: u64 = 1 << 20;
const LOG_CHECK_INTERVAL: Duration = Duration::from_secs(5);
const START_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct BackgroundGateway<'a> {
    pub config_file: Option<PathBuf>,
    pub address: SocketAddr,
    pub uses_stub: bool,
    pub state_dir: &'a Path,
}

impl BackgroundGateway<'_> {
    pub async fn start_process(self) -> Result<GatewayInstance, Error> {
        let log_path = self.state_dir.join(LOG_FILE);
        let log = store::open_log_file(&log_path).map_err(Error::from_io("write", &log_path))?;
        rotate_log(&log_path, MAX_LOG_BYTES).map_err(Error::from_io("rotate", &log_path))?;
        let log_offset = log.metadata()?.len();
        // The gateway must not keep the user's project directory in use.
        let working_directory = instance::get_instance_directory(self.state_dir);
        fs::create_dir_all(&working_directory)?;

        let mut command = tokio::process::Command::new(env::current_exe()?);
        command.arg("--state-dir").arg(self.state_dir).args(["--listen", &self.address.to_string()]);
        if let Some(config_file) = &self.config_file {
            command.arg("--config").arg(config_file);
        }
        command.args(self.uses_stub.then_some("--stub")).arg("background").env_remove("DEVIN2API_CONFIG");
        let existing_pids: Vec<u32> =
            GatewayInstance::list_running(self.state_dir).iter().map(|instance| instance.pid).collect();
        command
            .current_dir(working_directory)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(log)
            .kill_on_drop(true);
        if let Ok(status) = tokio::time::timeout(START_TIMEOUT, command.status()).await {
            status?;
        }

        let is_new =
            |instance: &GatewayInstance| !existing_pids.contains(&instance.pid) && instance.uses_stub == self.uses_stub;
        GatewayInstance::list_running(self.state_dir).into_iter().find(is_new).ok_or_else(|| {
            let log = fs::read(&log_path).unwrap_or_default();
            let output = String::from_utf8_lossy(log.get(log_offset as usize..).unwrap_or_default());
            Error::StartFailed { log_path, output: output.trim_end().to_owned() }
        })
    }
}

/// The setup of `background --child`: leaves the terminal's session, and rotates the log periodically.
pub fn detach_process(state_dir: &Path) -> io::Result<()> {
    #[cfg(unix)]
    rustix::process::setsid()?;
    let log_path = state_dir.join(LOG_FILE);
    thread::spawn(move || {
        loop {
            thread::sleep(LOG_CHECK_INTERVAL);
            // A failed rotation is retried at the next interval.
            let _ = rotate_log(&log_path, MAX_LOG_BYTES);
        }
    });
    Ok(())
}

/// Repeats this command with `--child`, and returns once that gateway listens or has failed.
pub fn start_child() -> io::Result<()> {
    let mut command = Command::new(env::current_exe()?);
    #[cfg(unix)]
    close_fds::set_fds_cloexec(3, &[]);
    #[cfg(windows)]
    {
        const DETACHED_PROCESS: u32 = 0x8;
        std::os::windows::process::CommandExt::creation_flags(&mut command, DETACHED_PROCESS);
    }
    let mut child = command.args(env::args_os().skip(1)).arg("--child").stdout(Stdio::piped()).spawn()?;
    if let Some(output) = child.stdout.take() {
        BufReader::new(output).skip_until(b'\n')?;
    }
    Ok(())
}
