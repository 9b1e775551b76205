//! Reads the process environment as the clients do.

use std::path::PathBuf;
use std::{env, fs};

/// An empty variable counts as unset.
pub fn get_environment_variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// Returns the directory that `variable` specifies, or else `name` in the user's home directory.
pub fn get_client_directory(variable: &str, name: &str) -> PathBuf {
    let override_path = env::var_os(variable).filter(|path| !path.is_empty());
    override_path.map_or_else(|| env::home_dir().unwrap_or_default().join(name), Into::into)
}

/// Lists the canonical path of `working_directory` and its ancestors, nearest first.
pub fn list_project_directories(working_directory: &str) -> Vec<PathBuf> {
    fs::canonicalize(working_directory).unwrap_or_default().ancestors().map(Into::into).collect()
}
