//! Claude Code's tools that edit files.

use std::path::{Path, PathBuf};

use serde_json::Value;

pub const EDIT_TOOLS: [&str; 4] = ["Edit", "MultiEdit", "NotebookEdit", "Write"];

/// The file that a call of `tool` edits.
pub fn get_edited_path(tool: &str, input: &Value, cwd: &Path) -> Option<PathBuf> {
    let path = input["file_path"].as_str().or(input["notebook_path"].as_str())?;
    EDIT_TOOLS.contains(&tool).then(|| cwd.join(path))
}
