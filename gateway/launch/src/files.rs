//! The files that a launch generates. Each bundle is an immutable, content-addressed directory that launches share.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};

/// Longer than a session lasts, since a client may read its files at any time.
const MAX_UNUSED_AGE: Duration = Duration::from_hours(30 * 24);
const LAST_USED_MARKER: &str = ".used";

pub fn get_launch_directory(state_dir: &Path) -> PathBuf {
    state_dir.join("launch")
}

pub struct FileBundle {
    pub path: PathBuf,
    files: Vec<(String, String)>,
}

impl FileBundle {
    /// `files` holds pairs of a relative path and its content.
    pub fn new(directory: &Path, files: Vec<(String, String)>) -> Self {
        let parts = files.iter().flat_map(|(name, content)| [name, "\0", content, "\0"]);
        let digest = parts.fold(Sha256::new(), Digest::chain_update).finalize();
        Self { path: directory.join(hex::encode(&digest[..8])), files }
    }

    /// Creates the bundle's directory atomically, accessible only to its owner, and updates its last-used time.
    pub fn write_files(&self, directory: &Path) -> io::Result<()> {
        if !self.path.exists() {
            fs::create_dir_all(directory)?;
            let mut builder = tempfile::Builder::new();
            #[cfg(unix)]
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
            let staging_directory = builder.tempdir_in(directory)?;
            for (name, content) in &self.files {
                let path = staging_directory.path().join(name);
                fs::create_dir_all(path.parent().unwrap_or(staging_directory.path()))?;
                fs::write(path, content)?;
            }
            // A concurrent launcher may have created the same bundle.
            fs::rename(staging_directory.path(), &self.path)
                .or_else(|error| if self.path.exists() { Ok(()) } else { Err(error) })?;
        }
        File::create(self.path.join(LAST_USED_MARKER))?.set_modified(SystemTime::now())
    }
}

/// Removes entries unused for `MAX_UNUSED_AGE`. The next launch retries a failed removal.
pub fn remove_unused_bundles(directory: &Path) {
    for path in fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path()) {
        let last_used_time =
            fs::metadata(path.join(LAST_USED_MARKER)).or_else(|_| fs::metadata(&path)).and_then(|file| file.modified());
        if last_used_time.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > MAX_UNUSED_AGE)) {
            let _ = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cleanup_removes_only_unused_bundles() {
        let directory = tempfile::tempdir().unwrap();
        let bundles =
            ["old", "used again"].map(|text| FileBundle::new(directory.path(), vec![("a/b".into(), text.into())]));
        for bundle in &bundles {
            bundle.write_files(directory.path()).unwrap();
            File::create(bundle.path.join(LAST_USED_MARKER)).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        bundles[1].write_files(directory.path()).unwrap();
        remove_unused_bundles(directory.path());
        assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1);
        assert_eq!(fs::read_to_string(bundles[1].path.join("a/b")).unwrap(), "used again");
    }
}
