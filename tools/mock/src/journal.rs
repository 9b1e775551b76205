//! The log of received requests, which tests inspect and wait on.

use std::collections::{HashMap, VecDeque};

use bytes::Bytes;
use http::{HeaderMap, Version, request};
use prost::Message;
use tokio::sync::watch;
use tokio::time::Instant;

/// The counters since the server started, and its latest requests. `V` is the service's violation type.
#[derive(Clone, Debug)]
pub struct JournalSnapshot<V> {
    /// At most `journal_capacity` requests, oldest first.
    pub requests: VecDeque<ReceivedRequest<V>>,
    pub request_count: u64,
    /// The number of responses in progress.
    pub open: u64,
    /// The number of responses whose client disconnected before their end.
    pub disconnect_count: u64,
    pub connection_count: u64,
    /// Has only the paths of served methods, which bounds its size.
    call_counts_by_path: HashMap<String, u64>,
}

impl<V> JournalSnapshot<V> {
    /// Counts the requests to the method at `path`, including those no longer in `requests`.
    pub fn count_calls(&self, path: &str) -> u64 {
        self.call_counts_by_path.get(path).copied().unwrap_or(0)
    }
}

/// One request, including its credentials.
#[derive(Clone, Debug)]
pub struct ReceivedRequest<V> {
    pub path: String,
    pub version: Version,
    pub headers: HeaderMap,
    /// Inflated protobuf, regardless of the request's codec. Empty if the body could not be decoded.
    pub message: Bytes,
    /// The reason that the service rejected the request.
    pub violation: Option<V>,
    pub arrival_time: Instant,
    /// When the response ended or the client disconnected.
    pub end_time: Option<Instant>,
    pub is_disconnected: bool,
}

impl<V> ReceivedRequest<V> {
    pub(crate) fn new(head: request::Parts, message: Bytes, violation: Option<V>) -> Self {
        Self {
            path: head.uri.path().to_owned(),
            version: head.version,
            headers: head.headers,
            message,
            violation,
            arrival_time: Instant::now(),
            end_time: None,
            is_disconnected: false,
        }
    }

    /// Returns `None` if `message` is not a valid `M`.
    pub fn decode_message<M: Message + Default>(&self) -> Option<M> {
        M::decode(self.message.clone()).ok()
    }
}

pub(crate) struct Journal<V> {
    snapshot_sender: watch::Sender<JournalSnapshot<V>>,
    capacity: usize,
}

impl<V: Send + Sync + 'static> Journal<V> {
    pub fn new(capacity: usize, method_paths: impl Iterator<Item = String>) -> Self {
        let snapshot = JournalSnapshot {
            requests: VecDeque::new(),
            request_count: 0,
            open: 0,
            disconnect_count: 0,
            connection_count: 0,
            call_counts_by_path: method_paths.map(|path| (path, 0)).collect(),
        };
        Self { snapshot_sender: watch::Sender::new(snapshot), capacity }
    }

    pub fn subscribe_to_changes(&self) -> watch::Receiver<JournalSnapshot<V>> {
        self.snapshot_sender.subscribe()
    }

    pub fn record_connection(&self) {
        self.snapshot_sender.send_modify(|snapshot| snapshot.connection_count += 1);
    }

    pub fn record_request(&self, request: ReceivedRequest<V>) -> ResponseGuard {
        let mut sequence_number = 0;
        self.snapshot_sender.send_modify(|snapshot| {
            snapshot.request_count += 1;
            snapshot.open += 1;
            sequence_number = snapshot.request_count;
            if let Some(call_count) = snapshot.call_counts_by_path.get_mut(&request.path) {
                *call_count += 1;
            }
            snapshot.requests.push_back(request);
            if snapshot.requests.len() > self.capacity {
                snapshot.requests.pop_front();
            }
        });
        let snapshot_sender = self.snapshot_sender.clone();
        ResponseGuard(Some(Box::new(move |is_disconnected| {
            snapshot_sender.send_modify(|snapshot| record_response_end(snapshot, sequence_number, is_disconnected));
        })))
    }
}

fn record_response_end<V>(snapshot: &mut JournalSnapshot<V>, sequence_number: u64, is_disconnected: bool) {
    snapshot.open -= 1;
    snapshot.disconnect_count += u64::from(is_disconnected);
    let newer_request_count = (snapshot.request_count - sequence_number) as usize;
    if let Some(request) = snapshot.requests.iter_mut().nth_back(newer_request_count) {
        request.end_time = Some(Instant::now());
        request.is_disconnected = is_disconnected;
    }
}

/// A response in progress. Dropping it before [`Self::mark_complete`] records a client disconnect.
pub(crate) struct ResponseGuard(Option<Box<dyn FnOnce(bool) + Send>>);

impl ResponseGuard {
    pub fn mark_complete(&mut self) {
        self.record_end(false);
    }

    fn record_end(&mut self, is_disconnected: bool) {
        if let Some(update_journal) = self.0.take() {
            update_journal(is_disconnected);
        }
    }
}

impl Drop for ResponseGuard {
    fn drop(&mut self) {
        self.record_end(true);
    }
}
