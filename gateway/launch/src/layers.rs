//! Reads the user's client settings, so that the launcher can preserve them.

use std::fs;
use std::path::Path;

use serde_json::Value;
use walkdir::WalkDir;

/// Sources of settings in ascending precedence. An unreadable source is skipped, and the client reports it.
#[derive(Default)]
pub struct SettingsLayers(Vec<(String, Value)>);

impl SettingsLayers {
    pub fn push_layer(&mut self, source: impl ToString, settings: Option<Value>) {
        self.0.extend(settings.map(|settings| (source.to_string(), settings)));
    }

    /// The value at a dotted key, and its source.
    fn find_with_source(&self, key: &str) -> Option<(&Value, &str)> {
        let mut layers_by_precedence = self.0.iter().rev();
        layers_by_precedence.find_map(|(source, settings)| {
            Some((key.split('.').try_fold(settings, |parent, name| parent.get(name))?, &**source))
        })
    }

    pub fn get_value(&self, key: &str) -> Option<&Value> {
        self.find_with_source(key).map(|(value, _)| value)
    }

    pub fn get_string(&self, key: &str) -> Option<&str> {
        self.get_value(key)?.as_str().filter(|text| !text.is_empty())
    }

    /// Returns `key` and its source for an error message. Omits the value, which may be a secret.
    pub fn describe_location(&self, key: &str) -> String {
        format!("{} in {}", key.trim_start_matches("env."), self.find_with_source(key).map_or("", |(_, source)| source))
    }
}

pub fn read_text(path: &Path) -> Option<String> {
    fs::read_to_string(path).ok().map(|text| cli::strip_byte_order_mark(&text).to_owned())
}

pub fn read_json(path: &Path) -> Option<Value> {
    serde_json::from_str(&read_text(path)?).ok()
}

/// Reads each file under `client_directory/agents`.
pub fn read_agent_files(client_directory: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = WalkDir::new(client_directory.join("agents")).follow_links(true).into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).filter_map(|entry| read_text(entry.path()))
}
