use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

pub const EXTENSION: &str = "rec";

/// Creates a file that only its owner can read. An existing file is an error, never overwritten.
pub fn create_file(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.append(true).create_new(true).open(path)
}

/// Lists the files in `paths`, and every `*.rec` under the directories in `paths` sorted by name, without duplicates.
pub fn list_files(paths: &[impl AsRef<Path>]) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in paths.iter().flat_map(|path| WalkDir::new(path).sort_by_file_name()) {
        let entry = match entry {
            // Retention may delete files from the directory during the walk.
            Err(error) if error.depth() > 0 && is_missing(&error) => continue,
            entry => entry.map_err(to_io_error)?,
        };
        let path = entry.path();
        let is_recording = match entry.depth() {
            0 => !path.is_dir(),
            _ => path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(EXTENSION)) && path.is_file(),
        };
        if is_recording {
            files.push(entry.into_path());
        }
    }
    let mut listed_paths = HashSet::new();
    files.retain(|path| listed_paths.insert(path.clone()));
    Ok(files)
}

fn to_io_error(error: walkdir::Error) -> io::Error {
    match (error.path(), error.io_error()) {
        (Some(path), Some(cause)) => io::Error::new(cause.kind(), format!("cannot read {}: {cause}", path.display())),
        _ => error.into(),
    }
}

fn is_missing(error: &walkdir::Error) -> bool {
    error.io_error().is_some_and(|error| error.kind() == io::ErrorKind::NotFound)
}
