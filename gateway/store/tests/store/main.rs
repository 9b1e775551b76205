//! Tests of the store's public API.

mod database;
mod recordings;
mod requests;
mod tokens;

use std::fs;

use llm::{Failure, FailureKind, FailureStage};
use store::{RequestId, RequestRow, Store};
use tempfile::TempDir;

/// Fields drop in declaration order, so `store` is closed before `directory` is deleted.
struct StoreFixture {
    store: Store,
    directory: TempDir,
}

impl StoreFixture {
    fn new() -> Self {
        let directory = tempfile::tempdir().expect("a temporary directory");
        Self { store: Store::open(directory.path()).expect("a new store"), directory }
    }

    fn reopen_store(self) -> Self {
        drop(self.store);
        Self { store: Store::open(self.directory.path()).expect("the same store"), directory: self.directory }
    }

    fn open_connection(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.directory.path().join("devin-2api.db")).expect("the database")
    }

    /// Returns whether any file in the state directory contains `text`.
    fn contains_text(&self, text: &str) -> bool {
        self.store.flush();
        let directories = [self.directory.path().to_owned(), self.directory.path().join("logs")];
        let files = directories.into_iter().flat_map(fs::read_dir).flatten().flatten();
        files
            .flat_map(|file| fs::read(file.path()))
            .any(|bytes| memchr::memmem::find(&bytes, text.as_bytes()).is_some())
    }
}

fn build_row() -> RequestRow {
    RequestRow::new(RequestId::generate(), "chat")
}

fn build_failure(message: &str) -> Failure {
    Failure::new(FailureKind::Upstream, FailureStage::ProviderStream, message)
}

fn build_failed_row(message: &str) -> RequestRow {
    let mut row = build_row();
    row.set_failure(&build_failure(message));
    row
}

fn get_unix_time() -> i64 {
    jiff::Timestamp::now().as_second()
}
