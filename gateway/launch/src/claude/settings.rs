//! The `env` of Claude Code's settings files overrides the real environment, and so would override the launcher.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::options::{load_json_object, set_option};
use crate::arguments;
use crate::environment::get_client_directory;
use crate::error::Error;
use crate::layers::{SettingsLayers, read_json};
use crate::plan::LaunchPlan;

const MANAGED_SETTINGS_PATH: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode/managed-settings.json"
} else if cfg!(windows) {
    r"C:\Program Files\ClaudeCode\managed-settings.json"
} else {
    "/etc/claude-code/managed-settings.json"
};

pub struct Settings {
    /// The files and `--settings`.
    file_layers: SettingsLayers,
    environment_layers: SettingsLayers,
    /// The administrator's settings, which have the highest precedence.
    managed_layers: SettingsLayers,
    /// The value of the user's `--settings`.
    settings_option: Option<String>,
}

pub fn get_user_directory() -> PathBuf {
    get_client_directory("CLAUDE_CONFIG_DIR", ".claude")
}

impl Settings {
    pub fn from_args(args: &[OsString]) -> Self {
        let sources = arguments::find_last_option(args, &["--setting-sources"]).map(|option| option.value);
        let paths = [
            ("user", get_user_directory().join("settings.json")),
            ("project", ".claude/settings.json".into()),
            ("local", ".claude/settings.local.json".into()),
        ];
        let [mut file_layers, mut environment_layers, mut managed_layers] = <[SettingsLayers; 3]>::default();
        for (_, path) in paths.iter().filter(|(name, _)| sources.as_ref().is_none_or(|list| list.contains(name))) {
            file_layers.push_layer(path.display(), read_json(path));
        }
        let settings_option = arguments::find_last_option(args, &["--settings"]).map(|option| option.value);
        file_layers.push_layer("--settings", settings_option.as_deref().and_then(load_json_object));
        managed_layers.push_layer(MANAGED_SETTINGS_PATH, read_json(MANAGED_SETTINGS_PATH.as_ref()));
        let to_json_entry =
            |(name, value): (OsString, OsString)| Some((name.into_string().ok()?, value.to_str()?.into()));
        let variables: Map<_, _> = env::vars_os().filter_map(to_json_entry).collect();
        environment_layers.push_layer("the environment", Some(json!({ "env": variables })));
        Self { file_layers, environment_layers, managed_layers, settings_option }
    }

    fn find_defining_layers(&self, key: &str) -> &SettingsLayers {
        [&self.managed_layers, &self.file_layers]
            .into_iter()
            .find(|layers| layers.get_value(key).is_some())
            .unwrap_or(&self.environment_layers)
    }

    /// Returns the value that the variable `name` would have in the client without the launcher.
    pub fn get_variable(&self, name: &str) -> Option<&str> {
        let key = format!("env.{name}");
        match self.find_defining_layers(&key).get_value(&key)? {
            Value::String(text) => Some(&**text).filter(|text| !text.is_empty()),
            value => (*value == 1 || *value == true).then_some("1"),
        }
    }

    pub fn describe_location(&self, name: &str) -> String {
        let key = format!("env.{name}");
        self.find_defining_layers(&key).describe_location(&key)
    }

    pub fn get_model(&self) -> Option<&str> {
        self.get_variable("ANTHROPIC_MODEL").or(self.file_layers.get_string("model"))
    }

    /// Copies the variables of `plan` to `--settings`, which takes precedence over the user's and the project's files.
    pub fn enforce_plan_variables(&self, plan: &mut LaunchPlan) -> Result<(), Error> {
        let find_conflict = |layers: &SettingsLayers| {
            let mut keys = plan.iter_variables().map(|(name, _)| format!("env.{name}"));
            keys.find(|key| layers.get_value(key).is_some()).map(|key| layers.describe_location(&key))
        };
        if let Some(setting) = find_conflict(&self.managed_layers) {
            return Err(Error::GatewayBypass { setting, remedy: "only an administrator can change that" });
        }
        let mut settings = match (&self.settings_option, find_conflict(&self.file_layers)) {
            (None, _) => json!({}),
            (Some(_), None) => return Ok(()),
            (Some(settings_option), Some(setting)) => {
                load_relocatable_settings(settings_option).ok_or(Error::GatewayBypass {
                    setting,
                    remedy: "move it to the environment, since your --settings cannot be merged with the launcher's",
                })?
            }
        };
        let mut variables = settings["env"].as_object().cloned().unwrap_or_default();
        variables.extend(plan.iter_variables().map(|(name, value)| (name.to_owned(), value.into())));
        settings["env"] = variables.into();
        let path = plan.add_file("settings.json", settings.to_string());
        set_option(plan, "--settings", path);
        Ok(())
    }
}

/// Loads the user's `--settings` unless moving them to another file changes their meaning. A rule such as `Edit(/src)`
/// and the sandbox paths are relative to the settings file.
fn load_relocatable_settings(settings_option: &str) -> Option<Value> {
    let has_anchored_rule = |settings: &Value| settings["permissions"].to_string().replace("(//", "").contains("(/");
    let has_sandbox_paths =
        |settings: &Value| Path::new(settings_option).is_file() && settings["sandbox"].get("filesystem").is_some();
    load_json_object(settings_option).filter(|settings| !has_anchored_rule(settings) && !has_sandbox_paths(settings))
}
