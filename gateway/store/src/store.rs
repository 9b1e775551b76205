//! The public handle, which delegates to the database queries, the token registry and the two writer threads.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use llm::{Cooldown, ModelOverride, Quota, SavedState, StateStore};
use recording::Scrub;

use crate::{
    clock::get_unix_time,
    cooldown_files::CooldownFiles,
    database::Database,
    error::{Error, Result},
    model_overrides, private_files,
    recordings::{RecordingService, RequestRecording, Retention, StoredRecording},
    request_id::RequestId,
    request_row::RequestRow,
    requests::{self, RequestFilter, RequestPage},
    rollup::{self, Activity, TimeWindow},
    token::{Token, TokenLimits, TokenStatus},
    token_registry::TokenRegistry,
    upstream_state::{self, PendingWrites, QuotaPoint},
    writer::DatabaseWriter,
};

/// A handle to one state directory. Clones share it, and dropping the last clone writes all queued data.
#[derive(Clone)]
pub struct Store {
    database: Database,
    cooldown_files: CooldownFiles,
    tokens: Arc<TokenRegistry>,
    writer: Arc<DatabaseWriter>,
    recordings: Arc<RecordingService>,
}

impl Store {
    /// Opens `state_directory`, creating it and the database if missing. Several processes may open the same one.
    pub fn open(state_directory: &Path) -> Result<Self> {
        let to_file_error = || Error::for_path(state_directory);
        private_files::create_directory(state_directory).map_err(to_file_error())?;
        let tokens = Arc::new(TokenRegistry::new(state_directory));
        let open_result = Database::open(state_directory).and_then(|(database, connection)| {
            tokens.reload_tokens(&connection).map_err(|error| database.classify_error(error))?;
            Ok((database, connection))
        });
        // A restored database may have tokens without a marker, and a damaged one may have had some.
        if tokens.has_tokens() || matches!(open_result, Err(Error::Damaged { .. })) {
            // On a read-only or full disk, the tokens or the damage still prevent anonymous access.
            let _ = tokens.key_requirement.create_marker();
        }
        let (database, connection) = open_result?;
        let cooldown_files = CooldownFiles::new(state_directory);
        let writer = DatabaseWriter::spawn_thread(database.clone(), connection, cooldown_files.clone(), tokens.clone())
            .map_err(to_file_error())?;
        let recordings = RecordingService::spawn_writer(state_directory, database.clone()).map_err(to_file_error())?;
        Ok(Self { database, cooldown_files, tokens, writer: Arc::new(writer), recordings: Arc::new(recordings) })
    }

    /// Reads the entire database, and fails with [`Error::Damaged`] if any part of it is corrupt.
    pub fn check_integrity(&self) -> Result<()> {
        self.database.check_integrity()
    }

    /// Blocks until every write queued before the call has succeeded or failed.
    pub fn flush(&self) {
        self.writer.flush_queue();
        self.recordings.flush_recordings();
    }

    /// Returns the number of rows dropped since startup because the write queue was full.
    pub fn get_dropped_row_count(&self) -> u64 {
        self.writer.get_dropped_row_count()
    }

    /// Returns the error of the latest database write, or `None` if it succeeded.
    pub fn get_write_error(&self) -> Option<String> {
        self.writer.get_last_error()
    }
}

/// The request log.
impl Store {
    /// Queues the `row` of a completed request and adds its usage to the daily count of `row.token`.
    pub fn record_request(&self, row: RequestRow) {
        if let Some(token_name) = &row.token {
            self.tokens.add_usage(token_name, row.usage.count_total_tokens());
        }
        self.writer.push_row(row);
    }

    pub fn find_request(&self, id: RequestId) -> Result<Option<RequestRow>> {
        self.database.run_query(|connection| requests::find_request(connection, id))
    }

    pub fn list_requests(&self, filter: &RequestFilter) -> Result<RequestPage> {
        self.database.run_query(|connection| requests::list_requests(connection, filter))
    }

    pub fn load_activity(&self, window: TimeWindow) -> Result<Activity> {
        self.database.run_query(|connection| rollup::load_activity(connection, window, get_unix_time()))
    }
}

/// Recordings.
impl Store {
    /// Sets the retention limits. No recording is deleted before the first call, so opening a store deletes nothing.
    pub fn set_retention(&self, retention: Retention) {
        self.recordings.set_retention(retention);
    }

    pub fn start_recording(&self, id: RequestId, scrubber: Arc<dyn Scrub>) -> RequestRecording {
        self.recordings.start_recording(id, scrubber)
    }

    /// Returns the path of the recording of request `id`. The file may not exist.
    pub fn get_recording_path(&self, id: RequestId) -> PathBuf {
        self.recordings.get_recording_path(id)
    }

    /// Lists the recordings on disk, oldest first.
    pub fn list_recordings(&self) -> Result<Vec<StoredRecording>> {
        self.recordings.list_recordings()
    }
}

/// Client tokens.
impl Store {
    pub fn has_tokens(&self) -> bool {
        self.tokens.has_tokens()
    }

    /// Whether a token exists, or has existed since the last [`Self::allow_anonymous_access`].
    pub fn requires_key(&self) -> bool {
        self.tokens.requires_key()
    }

    /// Stops requiring a key from clients. Fails while a token exists.
    pub fn allow_anonymous_access(&self) -> Result<()> {
        self.tokens.allow_anonymous_access()
    }

    /// Looks `key` up by its SHA-256 hash, so timing reveals nothing about any stored key.
    pub fn find_token(&self, key: &str) -> Option<Arc<Token>> {
        self.tokens.find_token(key)
    }

    pub fn list_tokens(&self) -> Vec<TokenStatus> {
        self.tokens.list_tokens()
    }

    /// Creates the token `name` and returns its key. Only the key's hash and suffix are stored.
    pub fn create_token(&self, name: &str, limits: TokenLimits) -> Result<String> {
        self.database.run_query(|connection| self.tokens.create_token(connection, name, limits))
    }

    pub fn revoke_token(&self, name: &str) -> Result<()> {
        self.database.run_query(|connection| self.tokens.revoke_token(connection, name))
    }
}

/// Adapter state and model overrides.
impl Store {
    /// Loads what [`StateStore`] saved: the cooldowns that have not expired, and the catalog.
    pub fn load_saved_state(&self) -> Result<SavedState> {
        self.database
            .run_query(|connection| upstream_state::load_saved_state(connection, &self.cooldown_files, get_unix_time()))
    }

    pub fn load_quota_history(&self, window: TimeWindow) -> Result<Vec<QuotaPoint>> {
        self.database.run_query(|connection| upstream_state::load_quota_history(connection, window, get_unix_time()))
    }

    pub fn load_model_overrides(&self) -> Result<Vec<ModelOverride>> {
        self.database.run_query(|connection| model_overrides::load_model_overrides(connection))
    }

    /// Stores `model_override`, or deletes it if it neither hides nor redirects. Returns all overrides.
    pub fn set_model_override(&self, model_override: &ModelOverride) -> Result<Vec<ModelOverride>> {
        self.database.run_query(|connection| model_overrides::set_model_override(connection, model_override))
    }
}

impl StateStore for Store {
    fn save_cooldown(&self, cooldown: &Cooldown) {
        self.writer.push_pending_writes(PendingWrites::from_cooldown(cooldown));
    }

    fn save_quota(&self, account_name: &str, quota: &Quota) {
        self.writer.push_pending_writes(PendingWrites::from_quota(account_name, quota));
    }

    fn save_catalog(&self, encoded_catalog: &[u8]) {
        self.writer.push_pending_writes(PendingWrites::from_catalog(encoded_catalog));
    }
}
