//! Size limits for the log files in the state directory.

use std::fs::{self, File};
use std::io;
use std::path::Path;

/// Moves the contents of `path` to `path.1` if it has reached `max_bytes`.
///
/// Copies and truncates instead of renaming, because running gateways may have the file open.
pub fn rotate_log(path: &Path, max_bytes: u64) -> io::Result<()> {
    if fs::metadata(path).is_ok_and(|metadata| metadata.len() >= max_bytes) {
        fs::copy(path, path.with_added_extension("1"))?;
        File::create(path)?;
    }
    Ok(())
}
