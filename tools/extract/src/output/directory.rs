//! Replaces the files of a previous run once the new result is complete, and modifies no other file.
//!
//! New and changed files are written to a hidden staging directory. Renaming that directory commits them: the next
//! run discards a staging directory, and finishes moving the files of a commit directory.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::error::Error;
use crate::file_names::MANIFEST_FILE_NAME;
use crate::manifest::read_previous_output_files;

const STAGING_DIRECTORY: &str = ".protoextract-staging";
const COMMIT_DIRECTORY: &str = ".protoextract-commit";

pub struct OutputDirectory {
    root: PathBuf,
    staging_directory: PathBuf,
    /// The files of the previous run, according to its manifest.
    previous_files: HashSet<PathBuf>,
    is_new: bool,
    _lock: Option<File>,
}

/// Fails if `output_directory` exists and is not a directory, so that callers can check before a long scan. Cleans up
/// after an interrupted run, which is needed even if this run writes nothing.
pub fn check_output_directory(output_directory: &Path) -> Result<(), Error> {
    if output_directory.exists() && !output_directory.is_dir() {
        return Err(Error::NotADirectory(output_directory.to_owned()));
    }
    if [STAGING_DIRECTORY, COMMIT_DIRECTORY].iter().any(|name| is_real_directory(&output_directory.join(name))) {
        OutputDirectory::open(output_directory)?;
    }
    Ok(())
}

/// Whether `path` is a directory and not a symbolic link to one.
fn is_real_directory(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
}

fn map_output_error(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |source| Error::Output { path: path.to_owned(), source }
}

impl OutputDirectory {
    pub fn open(root: &Path) -> Result<Self, Error> {
        let is_new = !root.exists();
        fs::create_dir_all(root).map_err(map_output_error(root))?;
        // Concurrent runs would mix their files. On platforms without directory locks, the user must prevent that.
        let lock = File::open(root).ok().filter(|directory| directory.lock().is_ok());
        if is_real_directory(&root.join(COMMIT_DIRECTORY)) {
            finish_interrupted_commit(root)?;
        }
        let previous_files = read_output_files(root)?;
        let staging_directory = root.join(STAGING_DIRECTORY);
        if is_real_directory(&staging_directory) {
            fs::remove_dir_all(&staging_directory).map_err(map_output_error(&staging_directory))?;
        }
        fs::create_dir(&staging_directory).map_err(map_output_error(&staging_directory))?;
        Ok(Self { root: root.to_owned(), staging_directory, previous_files, is_new, _lock: lock })
    }

    /// Whether the file system treats names that differ only in case as equal.
    pub fn is_case_insensitive(&self) -> bool {
        self.root.join(STAGING_DIRECTORY.to_uppercase()).exists()
    }

    /// Stages `content` for `relative_path`, unless that file already has it. May be called from several threads.
    pub fn stage_file(&self, relative_path: &str, content: &[u8]) -> Result<(), Error> {
        let target = self.root.join(relative_path);
        if !self.is_new && has_content(&target, content) {
            return Ok(());
        }
        let staging_path = self.staging_directory.join(relative_path);
        let file = File::create_new(&staging_path).or_else(|error| match staging_path.parent() {
            Some(parent) if error.kind() == ErrorKind::NotFound => {
                fs::create_dir_all(parent)?;
                File::create_new(&staging_path)
            }
            _ => Err(error),
        });
        file.and_then(|mut file| file.write_all(content)).map_err(map_output_error(&target))
    }

    /// Renames the staged files to their targets, and removes the previous files that are not in `output_files`.
    pub fn commit_files<'a>(mut self, output_files: impl Iterator<Item = &'a str>) -> Result<(), Error> {
        let renames = plan_renames(&self.staging_directory, &self.root, &self.previous_files)?;
        let commit_directory = self.root.join(COMMIT_DIRECTORY);
        fs::rename(&self.staging_directory, &commit_directory).map_err(map_output_error(&commit_directory))?;
        self.is_new = false;
        output_files.for_each(|path| _ = self.previous_files.remove(Path::new(path)));
        apply_commit(&self.root, &renames, &self.previous_files)
    }
}

fn read_output_files(directory: &Path) -> Result<HashSet<PathBuf>, Error> {
    Ok(read_previous_output_files(directory)?.into_iter().map(PathBuf::from).collect())
}

fn finish_interrupted_commit(root: &Path) -> Result<(), Error> {
    let commit_directory = root.join(COMMIT_DIRECTORY);
    let (mut previous_files, output_files) = (read_output_files(root)?, read_output_files(&commit_directory)?);
    let renames = plan_renames(&commit_directory, root, &previous_files)?;
    // If the commit directory has no manifest, the one in `root` is already the new one, and no file is stale.
    previous_files.retain(|path| !output_files.is_empty() && !output_files.contains(path));
    apply_commit(root, &renames, &previous_files)
}

/// Lists the paths to move from `source_root` to `root`. Fails on a conflict, before any file has changed.
fn plan_renames(source_root: &Path, root: &Path, previous_files: &HashSet<PathBuf>) -> Result<Vec<PathBuf>, Error> {
    let (mut renames, mut directories) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(directory) = directories.pop() {
        for entry in fs::read_dir(source_root.join(&directory)).map_err(map_output_error(root))? {
            let entry = entry.map_err(map_output_error(root))?;
            let path = directory.join(entry.file_name());
            let target = root.join(&path);
            match target.symlink_metadata() {
                Err(error) if error.kind() == ErrorKind::NotFound => renames.push(path),
                Err(error) => return Err(map_output_error(&target)(error)),
                Ok(metadata) if metadata.is_dir() && is_real_directory(&entry.path()) => directories.push(path),
                Ok(metadata) if metadata.is_file() && previous_files.contains(&path) => renames.push(path),
                Ok(_) => return Err(Error::OutputConflict(target)),
            }
        }
    }
    Ok(renames)
}

/// Removes `stale_files`, and moves `renames` out of the commit directory. Can be repeated after an interruption.
fn apply_commit(root: &Path, renames: &[PathBuf], stale_files: &HashSet<PathBuf>) -> Result<(), Error> {
    let commit_directory = root.join(COMMIT_DIRECTORY);
    let move_file = |path: &PathBuf| {
        let target = root.join(path);
        fs::rename(commit_directory.join(path), &target).map_err(map_output_error(&target))
    };
    let stale_files: Vec<_> = stale_files.iter().filter(|path| !has_linked_ancestor(root, path)).collect();
    for path in stale_files.iter().map(|path| root.join(path)) {
        if path.symlink_metadata().is_ok_and(|metadata| metadata.is_file()) {
            fs::remove_file(&path).map_err(map_output_error(&path))?;
        }
    }
    // The previous manifest lists the stale files, so it is replaced last.
    let (manifest, other_files): (Vec<_>, Vec<_>) = renames.iter().partition(|path| *path == MANIFEST_FILE_NAME);
    other_files.into_iter().try_for_each(move_file)?;
    for directory in stale_files.iter().flat_map(|path| path.ancestors().skip(1)) {
        // `remove_dir` removes only empty directories, and the root still contains the commit directory.
        let _ = fs::remove_dir(root.join(directory));
    }
    manifest.into_iter().try_for_each(move_file)?;
    fs::remove_dir_all(&commit_directory).map_err(map_output_error(&commit_directory))
}

fn has_linked_ancestor(root: &Path, relative_path: &Path) -> bool {
    relative_path.ancestors().skip(1).any(|directory| !directory.is_empty() && root.join(directory).is_symlink())
}

fn has_content(path: &Path, content: &[u8]) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() == content.len() as u64)
        && fs::read(path).is_ok_and(|existing_entry| existing_entry == content)
}

/// Removes the staging directory, and the root if a failed run created it.
impl Drop for OutputDirectory {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.staging_directory);
        if self.is_new {
            let _ = fs::remove_dir(&self.root);
        }
    }
}
