//! Timeouts for every wait on the gateway, so that a regression fails a test instead of hanging it.

use std::net::TcpStream;
use std::process::{Child, ExitStatus, Output};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

pub use crate::support::PROCESS_TIMEOUT as TIMEOUT;

/// Awaits `future`, and panics with `description` if it takes longer than [`TIMEOUT`].
pub async fn await_with_timeout<T>(description: &str, future: impl Future<Output = T>) -> T {
    let result = tokio::time::timeout(TIMEOUT, future).await;
    result.unwrap_or_else(|_| panic!("timed out after {TIMEOUT:?} waiting for {description}"))
}

/// Opens a blocking connection to `address`. Connecting, reading and writing each fail after [`TIMEOUT`].
pub fn connect_tcp(address: &str) -> TcpStream {
    let socket = TcpStream::connect_timeout(&address.parse().unwrap(), TIMEOUT).unwrap();
    socket.set_read_timeout(Some(TIMEOUT)).unwrap();
    socket.set_write_timeout(Some(TIMEOUT)).unwrap();
    socket
}

/// Polls `condition`, and panics with `description` if it is still false after [`TIMEOUT`].
#[track_caller]
pub fn wait_until(description: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + TIMEOUT;
    while !condition() {
        assert!(Instant::now() < deadline, "timed out after {TIMEOUT:?} waiting for {description}");
        thread::sleep(Duration::from_millis(2));
    }
}

#[track_caller]
pub fn wait_for_exit_status(child: &mut Child) -> ExitStatus {
    wait_until("the process to exit", || child.try_wait().unwrap().is_some());
    child.wait().unwrap()
}

/// Waits until `child` has exited and every process has closed its pipes. Kills it and panics after [`TIMEOUT`].
#[track_caller]
pub fn wait_for_output(child: Child) -> Output {
    let pid = Pid::from_child(&child);
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(child.wait_with_output()));
    let Ok(output) = receiver.recv_timeout(TIMEOUT) else {
        let _ = kill_process(pid, Signal::KILL);
        panic!("timed out after {TIMEOUT:?} waiting for the output of process {pid:?}");
    };
    output.unwrap()
}
