//! The background thread that writes to the database.
//!
//! It wakes every [`COMMIT_INTERVAL`], commits the queue, and reloads tokens that another process changed. A request
//! only pushes onto a vector and does not wake the thread.

use std::{
    io, mem,
    sync::Arc,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex};
use rusqlite::{Connection, TransactionBehavior};

use crate::{
    clock::get_unix_time,
    cooldown_files::CooldownFiles,
    database::{self, Database},
    error::{Error, Result},
    request_row::RequestRow,
    requests, rollup,
    token_registry::TokenRegistry,
    upstream_state::{self, PendingWrites},
};

const COMMIT_INTERVAL: Duration = Duration::from_millis(500);
/// This many queued rows trigger a commit before [`COMMIT_INTERVAL`] elapses.
const COMMIT_BATCH_SIZE: usize = 1000;
/// While the database fails, rows are queued up to this count. Later rows are dropped.
const MAX_QUEUED_ROW_COUNT: usize = 20_000;
const FIRST_PRUNE_DELAY: Duration = Duration::from_secs(10);
const PRUNE_INTERVAL: Duration = Duration::from_secs(3600);
/// Short, because the next cycle retries and a flush blocks on the current cycle.
const BUSY_TIMEOUT: Duration = Duration::from_millis(250);

pub(crate) struct DatabaseWriter {
    shared_queue: Arc<SharedQueue>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct SharedQueue {
    queue: Mutex<WriteQueue>,
    work_available: Condvar,
    cycle_finished: Condvar,
}

#[derive(Default)]
struct WriteQueue {
    rows: Vec<RequestRow>,
    pending_writes: PendingWrites,
    /// Rows that the thread has dequeued but not committed.
    uncommitted_row_count: usize,
    dropped_row_count: u64,
    last_error: Option<String>,
    started_cycle_count: u64,
    finished_cycle_count: u64,
    is_commit_requested: bool,
    is_closing: bool,
}

impl DatabaseWriter {
    pub fn spawn_thread(
        database: Database,
        connection: Connection,
        cooldown_files: CooldownFiles,
        tokens: Arc<TokenRegistry>,
    ) -> io::Result<Self> {
        connection.busy_timeout(BUSY_TIMEOUT).map_err(io::Error::other)?;
        let shared_queue = Arc::new(SharedQueue::default());
        let worker = WriterThread {
            shared_queue: shared_queue.clone(),
            database,
            connection,
            cooldown_files,
            tokens,
            rows: Vec::new(),
            pending_writes: PendingWrites::default(),
            data_version: None,
            next_prune_time: Instant::now() + FIRST_PRUNE_DELAY,
        };
        let thread = thread::Builder::new().name("store".into()).spawn(|| worker.run_loop())?;
        Ok(Self { shared_queue, thread: Some(thread) })
    }

    pub fn push_row(&self, mut row: RequestRow) {
        row.sanitize_fields();
        let mut queue = self.shared_queue.queue.lock();
        if queue.rows.len() + queue.uncommitted_row_count >= MAX_QUEUED_ROW_COUNT {
            queue.dropped_row_count += 1;
            return;
        }
        queue.rows.push(row);
        if queue.rows.len() == COMMIT_BATCH_SIZE {
            self.shared_queue.request_commit(&mut queue);
        }
    }

    /// Requests an immediate commit, so that a cooldown survives a crash shortly after it starts.
    pub fn push_pending_writes(&self, pending_writes: PendingWrites) {
        let mut queue = self.shared_queue.queue.lock();
        queue.pending_writes.merge_writes(pending_writes);
        self.shared_queue.request_commit(&mut queue);
    }

    pub fn flush_queue(&self) {
        let mut queue = self.shared_queue.queue.lock();
        let target_cycle = queue.started_cycle_count + 1;
        self.shared_queue.request_commit(&mut queue);
        self.shared_queue.cycle_finished.wait_while(&mut queue, |queue| queue.finished_cycle_count < target_cycle);
    }

    pub fn get_dropped_row_count(&self) -> u64 {
        self.shared_queue.queue.lock().dropped_row_count
    }

    pub fn get_last_error(&self) -> Option<String> {
        self.shared_queue.queue.lock().last_error.clone()
    }
}

impl Drop for DatabaseWriter {
    fn drop(&mut self) {
        let mut queue = self.shared_queue.queue.lock();
        queue.is_closing = true;
        self.shared_queue.request_commit(&mut queue);
        drop(queue);
        self.thread.take().map(JoinHandle::join);
    }
}

impl SharedQueue {
    fn request_commit(&self, queue: &mut WriteQueue) {
        queue.is_commit_requested = true;
        self.work_available.notify_one();
    }
}

struct WriterThread {
    shared_queue: Arc<SharedQueue>,
    database: Database,
    connection: Connection,
    cooldown_files: CooldownFiles,
    tokens: Arc<TokenRegistry>,
    /// The rows of a failed commit remain here for the next commit.
    rows: Vec<RequestRow>,
    pending_writes: PendingWrites,
    data_version: Option<i64>,
    next_prune_time: Instant,
}

impl WriterThread {
    fn run_loop(mut self) {
        loop {
            let is_closing = self.begin_cycle();
            if is_closing {
                // No later cycle retries this one.
                let _ = self.connection.busy_timeout(database::BUSY_TIMEOUT);
            }
            // Each step runs even if another fails, so that a damaged table loses only its own data.
            let file_result = self.pending_writes.write_cooldown_files(&self.cooldown_files);
            let commit_result = self.commit_usage().and(self.commit_pending_writes()).and(self.commit_rows());
            let reload_result = self.reload_changed_tokens();
            self.end_cycle(commit_result.and(reload_result).map_err(Error::from).and(file_result));
            if is_closing {
                return;
            }
            self.prune_if_due();
        }
    }

    fn begin_cycle(&mut self) -> bool {
        let mut queue = self.shared_queue.queue.lock();
        self.shared_queue.work_available.wait_while_for(
            &mut queue,
            |queue| !queue.is_commit_requested,
            COMMIT_INTERVAL,
        );
        queue.is_commit_requested = false;
        queue.started_cycle_count += 1;
        let (mut rows, pending_writes, is_closing) =
            (mem::take(&mut queue.rows), mem::take(&mut queue.pending_writes), queue.is_closing);
        queue.uncommitted_row_count += rows.len();
        drop(queue);
        self.rows.append(&mut rows);
        self.pending_writes.merge_writes(pending_writes);
        is_closing
    }

    fn end_cycle(&self, result: Result<()>) {
        let error = result.err().map(|error| match self.database.classify_error(error) {
            Error::Database(cause) => cause.to_string(),
            error => error.to_string(),
        });
        let mut queue = self.shared_queue.queue.lock();
        queue.uncommitted_row_count = self.rows.len();
        queue.finished_cycle_count += 1;
        let previous_error = mem::replace(&mut queue.last_error, error.clone());
        drop(queue);
        self.shared_queue.cycle_finished.notify_all();
        match (previous_error, error) {
            (None, Some(error)) => tracing::warn!("cannot write the database: {error}; requests are still served"),
            (Some(_), None) => tracing::info!("the database can be written again"),
            _ => {}
        }
    }

    fn commit_usage(&mut self) -> rusqlite::Result<()> {
        self.tokens.save_usage(&mut self.connection)
    }

    fn commit_pending_writes(&mut self) -> rusqlite::Result<()> {
        if !self.pending_writes.is_empty() {
            let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            self.pending_writes.write_to_database(&transaction)?;
            transaction.commit()?;
            self.pending_writes = PendingWrites::default();
        }
        Ok(())
    }

    fn commit_rows(&mut self) -> rusqlite::Result<()> {
        if !self.rows.is_empty() {
            let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            self.rows.iter().try_for_each(|row| row.insert_row(&transaction))?;
            rollup::update_rollups(&transaction, &self.rows)?;
            transaction.commit()?;
            self.rows = Vec::new();
        }
        Ok(())
    }

    fn reload_changed_tokens(&mut self) -> rusqlite::Result<()> {
        let version = self.connection.prepare_cached("PRAGMA data_version")?.query_row([], |row| row.get(0))?;
        if self.data_version != version {
            self.tokens.reload_tokens(&self.connection)?;
            self.data_version = version;
        } else if self.tokens.key_requirement.is_set() {
            // Removing the marker file does not change the database.
            self.tokens.key_requirement.refresh_state();
        }
        Ok(())
    }

    fn prune_if_due(&mut self) {
        if Instant::now() < self.next_prune_time {
            return;
        }
        match prune_database(&self.connection, get_unix_time()) {
            Ok(true) => return,
            Ok(false) => {}
            Err(error) => tracing::warn!("cannot prune the database: {error}"),
        }
        self.next_prune_time = Instant::now() + PRUNE_INTERVAL;
    }
}

/// Deletes expired data. Returns whether more request rows may remain to be deleted.
fn prune_database(connection: &Connection, now: i64) -> rusqlite::Result<bool> {
    rollup::prune_rollups(connection, now)?;
    upstream_state::prune_upstream_state(connection, now)?;
    requests::prune_requests(connection, now, requests::MAX_ROW_COUNT)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{clock::SECONDS_PER_DAY, request_id::RequestId, requests::RequestFilter, rollup::TimeWindow};

    #[test]
    fn pruning_limits_rows_by_age_and_count_and_rollups_by_age() {
        let directory = tempfile::tempdir().unwrap();
        let (_, connection) = Database::open(directory.path()).unwrap();
        let now = get_unix_time();
        let ids = [1, 2, 3, 91].map(|days| RequestId::from_unix_ms((now - days * SECONDS_PER_DAY) * 1000));
        let rows = ids.map(|id| RequestRow::new(id, "chat"));
        rows.iter().for_each(|row| row.insert_row(&connection).unwrap());
        rollup::update_rollups(&connection, &rows).unwrap();
        let list_rows = || requests::list_requests(&connection, &RequestFilter::default()).unwrap().requests;
        let load_totals = || rollup::load_activity(&connection, TimeWindow::Week, now).unwrap().overall_totals;

        assert_eq!(prune_database(&connection, now), Ok(false));
        assert_eq!(list_rows(), rows[..3]);
        requests::prune_requests(&connection, now, 2).unwrap();
        assert_eq!(list_rows(), rows[..2]);
        assert_eq!(load_totals().ok_count, 3);

        prune_database(&connection, now + 90 * SECONDS_PER_DAY).unwrap();
        assert_eq!(load_totals().ok_count, 0);
    }
}
