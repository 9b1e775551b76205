//! The `credentials.toml` that `devin auth login` writes.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use etcetera::BaseStrategy;
use rpc::BaseUrl;
use secrecy::SecretString;

const TOKEN_KEY: &str = "windsurf_api_key";
const URL_KEY: &str = "api_server_url";
const MAX_FILE_BYTES: u64 = 1 << 20;

/// Returns the paths that the Devin CLI may use for the file, most likely first. It follows XDG on macOS too.
pub(crate) fn list_default_paths() -> Vec<PathBuf> {
    let Ok(base_directories) = etcetera::choose_base_strategy() else { return Vec::new() };
    // On Windows, `data_dir` is %APPDATA% and `cache_dir` is %LOCALAPPDATA%.
    let second_directory = if cfg!(windows) {
        base_directories.cache_dir()
    } else {
        base_directories.home_dir().join("Library/Application Support")
    };
    let directories = [base_directories.data_dir(), second_directory];
    directories.map(|directory| directory.join("devin").join("credentials.toml")).into()
}

/// File metadata that changes when the content does. Reading it costs one `stat`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct FileVersion {
    modified_time: Option<SystemTime>,
    created_time: Option<SystemTime>,
    length: u64,
}

impl FileVersion {
    pub fn from_path(path: &Path) -> io::Result<Self> {
        let metadata = fs::metadata(path)?;
        Ok(Self {
            modified_time: metadata.modified().ok(),
            created_time: metadata.created().ok(),
            length: metadata.len(),
        })
    }
}

pub(crate) struct CredentialsFile {
    pub token: SecretString,
    pub server_url: Option<BaseUrl>,
}

/// Reads and parses the file at `path`. The error message never quotes the file's content.
pub(crate) fn read_credentials_file(path: &Path) -> Result<CredentialsFile, String> {
    let mut text = String::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_string(&mut text))
        .map_err(|error| error.to_string())?;
    if text.len() as u64 > MAX_FILE_BYTES {
        return Err(format!("the file exceeds the limit of {MAX_FILE_BYTES} bytes"));
    }
    parse_credentials_file(&text)
}

fn parse_credentials_file(text: &str) -> Result<CredentialsFile, String> {
    let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
        let preceding_text = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        format!("line {} is not valid TOML", preceding_text.matches('\n').count() + 1)
    })?;
    // Keys are case-insensitive: ignoring `API_SERVER_URL` would send the token to the default server.
    let get_string = |key: &str| match table.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)) {
        None => Ok(None),
        Some((_, toml::Value::String(value))) => Ok(Some(value.trim()).filter(|value| !value.is_empty())),
        Some(_) => Err(format!("{key} is not a string")),
    };
    let token =
        get_string(TOKEN_KEY)?.ok_or_else(|| format!("{TOKEN_KEY} is missing or empty; run `devin auth login`"))?;
    let server_url = get_string(URL_KEY)?.map(str::parse).transpose().map_err(|error| format!("{URL_KEY}: {error}"))?;
    Ok(CredentialsFile { token: token.into(), server_url })
}
