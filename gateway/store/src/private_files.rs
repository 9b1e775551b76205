//! Files with owner-only permissions, and the panel secret.

use std::{
    fs::{self, DirBuilder},
    io::{self, ErrorKind, Write},
    path::Path,
};

use uuid::Uuid;

use crate::error::{Error, Result};

const SECRET_FILE_NAME: &str = "panel-secret";
const MIN_SECRET_BYTES: usize = 32;

/// Creates `path` with mode 0700. A non-empty directory keeps its mode: it may be shared, and each file has mode 0600.
pub(crate) fn create_directory(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)?;
    if fs::read_dir(path)?.next().is_none() {
        // An empty volume owned by another user rejects the mode change but is still usable.
        let _ = set_file_mode(path, 0o700);
    }
    Ok(())
}

/// Opens `path` for appending, creating it with mode 0600 if missing.
pub fn open_log_file(path: &Path) -> io::Result<fs::File> {
    build_private_options().append(true).open(path)
}

/// Blocks until it has an exclusive lock on `path`, which is created if missing. Dropping the result unlocks it.
pub fn lock_file(path: &Path) -> io::Result<fs::File> {
    // Windows cannot lock a handle that is open only for appending.
    let file = build_private_options().read(true).write(true).open(path)?;
    file.lock()?;
    Ok(file)
}

fn build_private_options() -> fs::OpenOptions {
    let mut options = fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true);
    options
}

#[cfg(unix)]
pub(crate) fn set_file_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode))
}

#[cfg(not(unix))]
pub(crate) fn set_file_mode(_: &Path, _: u32) -> io::Result<()> {
    Ok(())
}

/// Returns 64 hexadecimal digits from the operating system's random number generator.
pub fn generate_secret() -> String {
    format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())
}

/// Returns the panel's login secret from `state_directory`, generating it on first use. Performs blocking I/O.
pub fn load_or_create_panel_secret(state_directory: &Path) -> Result<String> {
    let path = state_directory.join(SECRET_FILE_NAME);
    if !path.exists() {
        write_secret(state_directory, &path).map_err(Error::for_path(&path))?;
    }
    let text = fs::read_to_string(&path).map_err(Error::for_path(&path))?;
    let secret = text.trim();
    if secret.len() < MIN_SECRET_BYTES {
        return Err(Error::InvalidInput(format!(
            "the secret in {} is too short (minimum {MIN_SECRET_BYTES} bytes); delete the file to generate a new one",
            path.display()
        )));
    }
    Ok(secret.to_owned())
}

/// Creates `path` atomically. If two processes race, both read the secret that was written first.
fn write_secret(state_directory: &Path, path: &Path) -> io::Result<()> {
    create_directory(state_directory)?;
    let mut file = tempfile::NamedTempFile::new_in(state_directory)?;
    writeln!(file, "{}", generate_secret())?;
    file.as_file().sync_all()?;
    match file.persist_noclobber(path) {
        Err(persist_error) if persist_error.error.kind() != ErrorKind::AlreadyExists => Err(persist_error.error),
        _ => Ok(()),
    }
}
