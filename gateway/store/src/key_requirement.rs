//! Records that clients need a key, so that revoking the last token does not allow anonymous access.
//!
//! The marker is a file in the state directory, so that it also persists if the database is lost.

use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering::SeqCst},
};

use parking_lot::Mutex;

use crate::{
    error::{Error, Result},
    private_files,
};

const MARKER_FILE_NAME: &str = "key-required";

pub(crate) struct KeyRequirement {
    /// Locked during a refresh, so that a slow refresh cannot overwrite a later one.
    marker_path: Mutex<PathBuf>,
    is_set: AtomicBool,
}

impl KeyRequirement {
    /// The requirement is set until the first [`refresh_state`](Self::refresh_state).
    pub fn new(state_directory: &Path) -> Self {
        Self { marker_path: Mutex::new(state_directory.join(MARKER_FILE_NAME)), is_set: AtomicBool::new(true) }
    }

    pub fn is_set(&self) -> bool {
        self.is_set.load(SeqCst)
    }

    /// Reads the marker file. If its existence cannot be determined, a key is required.
    pub fn refresh_state(&self) {
        let marker_path = self.marker_path.lock();
        self.is_set.store(marker_path.try_exists().unwrap_or(true), SeqCst);
    }

    pub fn create_marker(&self) -> Result<()> {
        let marker_path = self.marker_path.lock();
        private_files::open_log_file(&marker_path)
            .and_then(|file| file.sync_all())
            .map_err(Error::for_path(&marker_path))
    }

    pub fn remove_marker(&self) -> Result<()> {
        let marker_path = self.marker_path.lock();
        match fs::remove_file(&*marker_path) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(Error::for_path(&marker_path)(error)),
            _ => Ok(()),
        }
    }
}
