//! Expands input paths into files, and reads their bytes.

use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::Deref;
use std::path::{Path, PathBuf};

use memmap2::Mmap;
use walkdir::WalkDir;

use crate::error::Error;
use crate::limits::{LimitError, MAX_IN_MEMORY_BYTES};
use crate::source_files::list_source_closure;

/// Below this size, reading a file is faster than mapping it.
const MIN_MAPPED_BYTES: u64 = 256 << 10;

/// The files under a list of input paths, in a deterministic order.
pub struct Inputs {
    /// The last component of each path. Results contain no other part of the path.
    pub names: Vec<String>,
    pub(crate) files: Vec<InputFile>,
    /// Whether to map large files. On Unix, truncating a mapped file kills the process.
    pub(crate) should_map: bool,
}

pub(crate) struct InputFile {
    /// The index of its input path in `Inputs::names`.
    pub input_index: usize,
    /// Its path within an input directory; empty if the input path is the file itself.
    pub member: String,
    source: InputSource,
}

enum InputSource {
    File {
        path: PathBuf,
        /// The size when the inputs were listed.
        size: u64,
    },
    /// Buffered, because a pipe can be read only once and a diagnosis reads the input again.
    Pipe(Vec<u8>),
    ListingError(io::Error),
}

impl InputSource {
    fn from_path(path: PathBuf) -> Self {
        fs::metadata(&path).map_or_else(Self::ListingError, |metadata| Self::File { path, size: metadata.len() })
    }
}

pub(crate) enum InputBytes<'a> {
    Mapped(Mmap),
    Buffered(Vec<u8>),
    Pipe(&'a [u8]),
}

impl Deref for InputBytes<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Mapped(map) => map,
            Self::Buffered(bytes) => bytes,
            Self::Pipe(bytes) => bytes,
        }
    }
}

impl Inputs {
    /// Lists files, directories and pipes; `-` is standard input. Directory walks skip `excluded_directory` and links.
    ///
    /// Fails if a pipe is empty, or if all inputs are.
    pub fn from_paths(paths: &[impl AsRef<Path>], excluded_directory: Option<&Path>) -> Result<Self, Error> {
        let excluded_directory = excluded_directory.and_then(|directory| directory.canonicalize().ok());
        let mut inputs = Self { names: Vec::new(), files: Vec::new(), should_map: cfg!(not(unix)) };
        for path in paths.iter().map(AsRef::as_ref) {
            inputs
                .add_path(path, excluded_directory.as_deref())
                .map_err(|source| Error::Input { path: path.to_owned(), source })?;
        }
        // A shell pattern may match an empty file beside others, so only a run without any content fails.
        match paths.first() {
            Some(path) if inputs.files.iter().all(|file| file.get_size() == Some(0)) => {
                Err(Error::EmptyInput(path.as_ref().into()))
            }
            _ => Ok(inputs),
        }
    }

    #[cfg(unix)]
    pub(crate) fn has_pipe(&self) -> bool {
        self.files.iter().any(|file| matches!(file.source, InputSource::Pipe(_)))
    }

    /// Returns the total size of the files that are large enough to map.
    #[cfg(unix)]
    pub(crate) fn count_mappable_bytes(&self) -> u64 {
        self.files
            .iter()
            .filter_map(InputFile::get_size)
            .filter(|&size| size >= MIN_MAPPED_BYTES)
            .fold(0, u64::saturating_add)
    }

    fn add_path(&mut self, path: &Path, excluded_directory: Option<&Path>) -> io::Result<()> {
        let input_index = self.names.len();
        let build_single_file = |source| vec![InputFile { input_index, member: String::new(), source }];
        let (name, files) = if path == "-" {
            ("stdin".to_owned(), build_single_file(InputSource::Pipe(read_pipe(io::stdin().lock())?)))
        } else if fs::metadata(path)?.is_dir() {
            let directory = path.canonicalize()?;
            fs::read_dir(&directory)?;
            (get_file_name(&directory), list_directory_files(&directory, input_index, excluded_directory))
        } else if let source_files @ [_, ..] = &list_source_closure(path)[..] {
            let build_input_file =
                |(member, path): (_, _)| InputFile { input_index, member, source: InputSource::from_path(path) };
            (get_file_name(path), source_files.iter().cloned().map(build_input_file).collect())
        } else {
            let file = File::open(path)?;
            let source = if file.metadata()?.is_file() {
                InputSource::from_path(path.into())
            } else {
                InputSource::Pipe(read_pipe(file)?)
            };
            (get_file_name(path), build_single_file(source))
        };
        self.names.push(name);
        self.files.extend(files);
        Ok(())
    }
}

fn get_file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn list_directory_files(directory: &Path, input_index: usize, excluded_directory: Option<&Path>) -> Vec<InputFile> {
    let build_input_file = |path: &Path, source| {
        let components: Vec<_> =
            path.strip_prefix(directory).unwrap_or(path).iter().map(|component| component.to_string_lossy()).collect();
        InputFile { input_index, member: components.join("/"), source }
    };
    let entries = WalkDir::new(directory).sort_by_file_name().into_iter();
    entries
        .filter_entry(|entry| entry.depth() == 0 || Some(entry.path()) != excluded_directory)
        .filter_map(|entry| match entry {
            Ok(entry) => entry
                .file_type()
                .is_file()
                .then(|| build_input_file(entry.path(), InputSource::from_path(entry.path().into()))),
            Err(error) => {
                let path = error.path().unwrap_or(directory).to_owned();
                Some(build_input_file(&path, InputSource::ListingError(error.into_io_error()?)))
            }
        })
        .collect()
}

fn read_pipe(pipe: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if pipe.take(MAX_IN_MEMORY_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_IN_MEMORY_BYTES {
        return Err(io::Error::other(LimitError::MemberSize));
    }
    if bytes.is_empty() {
        return Err(io::Error::other("the pipe is empty; the command that writes to it may have failed"));
    }
    Ok(bytes)
}

impl InputFile {
    fn get_size(&self) -> Option<u64> {
        if let InputSource::File { size, .. } = self.source { Some(size) } else { None }
    }

    /// Fails if the file has shrunk since it was listed. Maps a file that is too large to buffer, despite `should_map`.
    pub fn read_bytes(&self, should_map: bool) -> io::Result<InputBytes<'_>> {
        let (file, size) = match &self.source {
            InputSource::Pipe(bytes) => return Ok(InputBytes::Pipe(bytes)),
            InputSource::ListingError(error) => return Err(io::Error::new(error.kind(), error.to_string())),
            InputSource::File { path, size } => (File::open(path)?, *size),
        };
        let bytes = if should_map && size >= MIN_MAPPED_BYTES || size > MAX_IN_MEMORY_BYTES {
            InputBytes::Mapped(map_file(&file)?)
        } else {
            let mut bytes = Vec::with_capacity(size as usize);
            file.take(MAX_IN_MEMORY_BYTES).read_to_end(&mut bytes)?;
            InputBytes::Buffered(bytes)
        };
        if (bytes.len() as u64) < size {
            return Err(io::Error::other(format!(
                "it was truncated from {size} to {} bytes during the scan",
                bytes.len()
            )));
        }
        Ok(bytes)
    }
}

#[allow(unsafe_code)]
fn map_file(file: &File) -> io::Result<Mmap> {
    // SAFETY: as with grep, the user must not modify an input while it is being read. `worker` handles a truncation.
    unsafe { Mmap::map(file) }
}
