//! Maps operating system signals to stop and reload requests.

use std::io;

use futures_util::{Stream, StreamExt, stream};

#[derive(Clone, Copy, PartialEq)]
pub enum Signal {
    Stop,
    Reload,
}

#[cfg(unix)]
pub fn subscribe_to_signals() -> io::Result<impl Stream<Item = Signal> + Unpin> {
    use tokio::signal::unix::{SignalKind, signal};
    let subscribe_as = |kind, request| {
        let mut receiver = signal(kind)?;
        io::Result::Ok(stream::poll_fn(move |context| receiver.poll_recv(context)).map(move |()| request))
    };
    let stop_signals = stream::select(
        subscribe_as(SignalKind::terminate(), Signal::Stop)?,
        subscribe_as(SignalKind::interrupt(), Signal::Stop)?,
    );
    Ok(stream::select(stop_signals, subscribe_as(SignalKind::hangup(), Signal::Reload)?))
}

#[cfg(windows)]
pub fn subscribe_to_signals() -> io::Result<impl Stream<Item = Signal> + Unpin> {
    let mut receiver = tokio::signal::windows::ctrl_c()?;
    Ok(stream::poll_fn(move |context| receiver.poll_recv(context)).map(|()| Signal::Stop))
}
