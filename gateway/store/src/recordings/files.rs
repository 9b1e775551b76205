//! The names and the listing of recording files.

use std::{
    io,
    path::{Path, PathBuf},
};

use recording::EXTENSION;

use crate::request_id::RequestId;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredRecording {
    pub id: RequestId,
    pub path: PathBuf,
    pub size_bytes: u64,
}

pub fn build_recording_path(directory: &Path, id: RequestId) -> PathBuf {
    directory.join(format!("{id}.{EXTENSION}"))
}

/// Lists the regular files in `directory` whose name is exactly a request id plus the recording extension.
pub fn list_recording_files(directory: &Path) -> io::Result<Vec<StoredRecording>> {
    let entries = match directory.read_dir() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let parse_entry = |entry: std::fs::DirEntry| {
        let path = entry.path();
        let id = path.file_stem()?.to_str()?.parse().ok()?;
        let metadata = entry.metadata().ok()?;
        (metadata.is_file() && path == build_recording_path(directory, id)).then_some(StoredRecording {
            id,
            path,
            size_bytes: metadata.len(),
        })
    };
    let mut recordings: Vec<_> = entries.flatten().filter_map(parse_entry).collect();
    recordings.sort_unstable_by_key(|recording| recording.id);
    Ok(recordings)
}
