//! Reads the user's Codex configuration.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::arguments;
use crate::environment::{get_client_directory, list_project_directories};
use crate::layers::{self, SettingsLayers};

pub const CATALOG_KEY: &str = "model_catalog_json";
pub const INSTRUCTIONS_KEY: &str = "developer_instructions";
const CONFIG_OPTION_NAMES: [&str; 2] = ["--config", "-c"];

pub struct CodexConfig {
    home_directory: PathBuf,
    /// `config.toml`, the profile and `-c`. A project's file is left out, since it cannot choose the provider.
    pub user_layers: SettingsLayers,
    /// `-c` alone.
    pub command_line_layers: SettingsLayers,
    /// The files of a project that the user has told Codex to trust.
    project_layers: SettingsLayers,
    /// The roles defined in `agents` directories and in projects' files.
    external_role_names: HashSet<String>,
}

impl CodexConfig {
    pub fn from_args(args: &[OsString]) -> Self {
        let home_directory = get_client_directory("CODEX_HOME", ".codex");
        let base_path = (!args.contains(&"--ignore-user-config".into())).then(|| home_directory.join("config.toml"));
        let profile_path = arguments::find_last_option(args, &["--profile", "-p"])
            .map(|name| home_directory.join(name.value + ".config.toml"));
        let [mut user_layers, mut command_line_layers, mut project_layers] = <[SettingsLayers; 3]>::default();
        for path in base_path.iter().chain(&profile_path) {
            user_layers.push_layer(path.display(), read_toml(path));
        }
        for option in arguments::find_all_options(args, &CONFIG_OPTION_NAMES) {
            for layers in [&mut user_layers, &mut command_line_layers] {
                layers.push_layer("-c", parse_assignment(&option.value));
            }
        }
        let directories = list_project_directories(
            &arguments::find_last_option(args, &["--cd", "-C"]).map_or(".".into(), |option| option.value),
        );
        for path in
            list_trusted_directories(&directories, &user_layers).map(|directory| directory.join(".codex/config.toml"))
        {
            project_layers.push_layer(path.display(), read_toml(&path));
        }
        let codex_directories =
            directories.iter().map(|directory| directory.join(".codex")).chain([home_directory.clone()]);
        let external_role_names = codex_directories.flat_map(|directory| list_role_names(&directory)).collect();
        Self { home_directory, user_layers, command_line_layers, project_layers, external_role_names }
    }

    pub fn get_instructions(&self) -> Option<&str> {
        [&self.command_line_layers, &self.project_layers, &self.user_layers]
            .into_iter()
            .find_map(|layers| layers.get_string(INSTRUCTIONS_KEY))
    }

    /// A path in `-c` is relative to the working directory, and a path in a file is relative to that file.
    pub fn get_catalog_path(&self) -> Option<PathBuf> {
        self.command_line_layers
            .get_string(CATALOG_KEY)
            .map(Into::into)
            .or_else(|| Some(self.home_directory.join(self.user_layers.get_string(CATALOG_KEY)?)))
    }

    pub fn defines_role(&self, name: &str) -> bool {
        self.external_role_names.contains(name) || self.user_layers.get_value(&format!("agents.{name}")).is_some()
    }
}

/// Removes each `-c` that sets `key` from `args`, after the launcher has merged that value into its own.
pub fn remove_setting(args: &mut Vec<OsString>, key: &str) {
    let sets_key =
        |option: &arguments::OptionMatch| parse_assignment(&option.value).is_some_and(|table| table.get(key).is_some());
    for option in arguments::find_all_options(args, &CONFIG_OPTION_NAMES).into_iter().rev().filter(sets_key) {
        args.drain(option.range);
    }
}

/// Lists the trusted directories from the repository root down. One without a trust level inherits the root's.
fn list_trusted_directories<'a>(
    ancestors: &'a [PathBuf],
    user_layers: &'a SettingsLayers,
) -> impl Iterator<Item = &'a PathBuf> {
    let depth = ancestors.iter().position(|directory| directory.join(".git").exists()).unwrap_or(0);
    let get_trust_level =
        |directory: &PathBuf| user_layers.get_value("projects")?.get(directory.to_str()?)?["trust_level"].as_str();
    let root_trust_level = ancestors.get(depth).and_then(get_trust_level);
    ancestors
        .iter()
        .take(depth + 1)
        .rev()
        .filter(move |directory| get_trust_level(directory).or(root_trust_level) == Some("trusted"))
}

fn read_toml(path: &Path) -> Option<Value> {
    toml::from_str(&layers::read_text(path)?).ok()
}

/// Parses `a.b=VALUE` as Codex does: a value that is not valid TOML is a string.
fn parse_assignment(text: &str) -> Option<Value> {
    let (key, value) = text.split_once('=')?;
    let parse_result = toml::from_str::<Value>(&format!("value = {value}"));
    let value = parse_result.map_or_else(|_| value.trim().into(), |mut table| table["value"].take());
    Some(key.trim().rsplit('.').fold(value, |inner, name| json!({ name: inner })))
}

fn list_role_names(directory: &Path) -> Vec<String> {
    let parse_role_name = |text: String| Some(toml::from_str::<Value>(&text).ok()?["name"].as_str()?.to_owned());
    let config = read_toml(&directory.join("config.toml")).unwrap_or_default();
    let declared_names = config["agents"].as_object().into_iter().flat_map(|agents| agents.keys().cloned());
    layers::read_agent_files(directory).filter_map(parse_role_name).chain(declared_names).collect()
}
