use std::thread;
use std::time::Duration;

const TIMEOUT: Duration = Duration::from_secs(60);

/// Fails the test if `future` exceeds [`TIMEOUT`]. Uses real time: a paused clock skips ahead during socket I/O.
pub async fn await_with_timeout<T>(future: impl Future<Output = T>) -> T {
    let (expiry_sender, expiry_receiver) = tokio::sync::oneshot::channel::<()>();
    thread::spawn(move || {
        thread::sleep(TIMEOUT);
        drop(expiry_sender);
    });
    tokio::select! {
        output = future => output,
        _ = expiry_receiver => panic!("timed out after {TIMEOUT:?}"),
    }
}

/// Runs `client` and `server` concurrently, under [`await_with_timeout`].
pub async fn join_with_timeout<C, S>(client: impl Future<Output = C>, server: impl Future<Output = S>) -> (C, S) {
    await_with_timeout(async { tokio::join!(client, server) }).await
}
