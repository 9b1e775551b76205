//! Runs a scan of large files in a child process.
//!
//! Mapping a file is several times faster than reading it, but on Unix, reading a page that a truncation has removed
//! raises SIGBUS. Safe code cannot recover from that signal, so only a child process maps files.

use std::env;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use cli::Outcome;
use rustix::process::Signal;

use crate::input::Inputs;

/// Set in the environment of the child process.
const WORKER_VARIABLE: &str = "PROTOEXTRACT_WORKER";

/// Reading this much takes about as long as starting a process.
const MIN_DELEGATED_BYTES: u64 = 4 << 20;

/// Repeats this process's command line in a child process and returns its outcome, or returns `None` if this process
/// must scan `inputs`: if it is the child, if the inputs are small or include a pipe, or if the child got SIGBUS.
pub fn delegate_scan(inputs: &mut Inputs) -> anyhow::Result<Option<Outcome>> {
    if env::var_os(WORKER_VARIABLE).is_some() {
        #[cfg(target_os = "linux")]
        rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
        inputs.should_map = true;
        return Ok(None);
    }
    if inputs.has_pipe() || inputs.count_mappable_bytes() < MIN_DELEGATED_BYTES {
        return Ok(None);
    }
    let run_worker = |program| Command::new(program).args(env::args_os().skip(1)).env(WORKER_VARIABLE, "1").status();
    // The child only makes the scan faster, so a failure to start it is not an error.
    let Ok(status) = env::current_exe().and_then(run_worker) else { return Ok(None) };
    Ok(match status.code() {
        Some(0) => Some(Outcome::Success),
        Some(1) => Some(Outcome::CheckFailed),
        Some(2) => Some(Outcome::Error),
        _ if status.signal() == Some(Signal::BUS.as_raw()) => None,
        _ => anyhow::bail!("the process that scans the inputs failed ({status})"),
    })
}
