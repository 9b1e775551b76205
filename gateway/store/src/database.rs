//! Opening and migrating the database.

use std::{fs, path::Path, sync::Arc, time::Duration};

use rusqlite::{
    Connection, ErrorCode, OpenFlags, ToSql, TransactionBehavior,
    types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef},
};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    error::{Error, Result},
    private_files,
};

const LOCK_FILE_NAME: &str = "database.lock";
const DATABASE_FILE_NAME: &str = "devin-2api.db";
/// `user_version` is the number of migrations applied to a database.
const MIGRATIONS: &[&str] = &[include_str!("../migrations/1.sql")];
pub(crate) const BUSY_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(crate) struct Database {
    path: Arc<Path>,
}

impl Database {
    /// Opens and migrates the database in `state_directory`. Also returns the connection that ran the migrations.
    pub fn open(state_directory: &Path) -> Result<(Self, Connection)> {
        let database = Self { path: state_directory.join(DATABASE_FILE_NAME).into() };
        let path = &*database.path;
        // Without the lock, a file that another process is initializing would look like a truncated one.
        let lock_path = state_directory.join(LOCK_FILE_NAME);
        let _lock = private_files::lock_file(&lock_path).map_err(Error::for_path(&lock_path))?;
        let connection = if path.try_exists().map_err(Error::for_path(path))? {
            database.open_existing_file()
        } else {
            // SQLite creates the WAL and shared-memory files with the mode of the database file.
            recording::create_file(path).map_err(Error::for_path(path))?;
            database.open_connection().and_then(configure_and_migrate).inspect_err(|_| _ = fs::remove_file(path))
        };
        let connection = connection.map_err(|error| match database.classify_error(error) {
            Error::Database(cause) => Error::for_path(path)(cause),
            error => error,
        })?;
        Ok((database, connection))
    }

    fn open_existing_file(&self) -> Result<Connection> {
        let path = &*self.path;
        private_files::set_file_mode(path, 0o600).map_err(Error::for_path(path))?;
        // SQLite would take an empty file for a new database, and delete its write-ahead log.
        if fs::metadata(path).map_err(Error::for_path(path))?.len() == 0 {
            return Err(self.build_damage_error("the file is empty"));
        }
        let connection = self.open_connection()?;
        match read_schema_version(&connection)? {
            0 => Err(self.build_damage_error("it has no schema version")),
            found_version if found_version > MIGRATIONS.len() => Err(Error::UnsupportedVersion {
                path: path.to_owned(),
                found_version,
                supported_version: MIGRATIONS.len(),
            }),
            _ => configure_and_migrate(connection),
        }
    }

    /// Runs `query` on a new connection.
    pub fn run_query<T, E: Into<Error>>(&self, query: impl FnOnce(&mut Connection) -> Result<T, E>) -> Result<T> {
        query(&mut self.open_connection()?).map_err(|error| self.classify_error(error))
    }

    /// Reads every page and index, so it takes time proportional to the file's size.
    pub fn check_integrity(&self) -> Result<()> {
        let report: String =
            self.run_query(|connection| connection.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0)))?;
        if report == "ok" { Ok(()) } else { Err(self.build_damage_error(report.lines().last().unwrap_or_default())) }
    }

    /// Converts SQLite's corruption errors to [`Error::Damaged`].
    pub fn classify_error(&self, error: impl Into<Error>) -> Error {
        match error.into() {
            Error::Database(cause)
                if matches!(cause.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)) =>
            {
                self.build_damage_error(&cause.to_string())
            }
            error => error,
        }
    }

    fn build_damage_error(&self, cause: &str) -> Error {
        Error::Damaged { path: self.path.to_path_buf(), cause: cause.to_owned() }
    }

    /// Opens a short-lived connection. There is no pool, so an idle gateway holds only the writer's page cache.
    pub fn open_connection(&self) -> Result<Connection> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(&self.path, flags).map_err(Error::for_path(&self.path))?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        Ok(connection)
    }
}

fn configure_and_migrate(mut connection: Connection) -> Result<Connection> {
    // In WAL mode, `synchronous = NORMAL` can lose the last commits on power failure but never corrupts the file.
    connection
        .execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 8388608")?;
    if read_schema_version(&connection)? == MIGRATIONS.len() {
        return Ok(connection);
    }
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for (index, migration) in MIGRATIONS.iter().enumerate().skip(read_schema_version(&transaction)?) {
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", index + 1)?;
    }
    transaction.commit()?;
    Ok(connection)
}

fn read_schema_version(connection: &Connection) -> rusqlite::Result<usize> {
    connection.pragma_query_value(None, "user_version", |row| row.get(0))
}

/// A column that holds JSON text.
pub(crate) struct JsonColumn<T>(pub T);

impl<T: Serialize> ToSql for JsonColumn<T> {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        let json =
            serde_json::to_string(&self.0).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?;
        json.into_sql(parameter)
    }
}

impl<T: DeserializeOwned> FromSql for JsonColumn<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Self).map_err(FromSqlError::other)
    }
}

/// Saturates `count` to SQLite's signed integer range, so that one oversized value cannot fail a batch.
pub(crate) fn clamp_to_i64(count: impl TryInto<i64>) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}
