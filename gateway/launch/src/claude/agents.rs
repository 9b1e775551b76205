//! The subagents, and the plugin that `--orchestrate` adds.

use std::collections::HashSet;
use std::env;

use serde_json::{Map, Value, json};

use super::options::{load_json_object, set_option};
use super::settings;
use crate::client::Launch;
use crate::environment::list_project_directories;
use crate::error::Error;
use crate::hooks::{self, Hook};
use crate::plan::{LaunchPlan, quote_shell_word, require_utf8_path};
use crate::roles::{self, ROLES};
use crate::{arguments, layers};

const MCP_TOOLS: [&str; 4] = ["mcp__*", "ListMcpResourcesTool", "ReadMcpResourceTool", "ReadMcpResourceDirTool"];
const FINAL_REVIEWER_DESCRIPTION: &str =
    "Looks for faults in a subagent's diff before it is accepted. Read-only; runs on your model.";

/// Defines the subagents in `--agents`, because a plugin's agents need the plugin name as a prefix. A user-defined
/// agent takes precedence over one with the same name.
pub fn add_agents(launch: &Launch, plan: &mut LaunchPlan) -> Result<(), Error> {
    let build_agent = |description: &str, prompt: String, model: &str, can_edit: bool| {
        // A nested subagent would not inherit these tool restrictions.
        let mut disallowed_tools = vec!["Agent"];
        disallowed_tools.extend(hooks::EDIT_TOOLS.iter().filter(|_| !can_edit));
        disallowed_tools.extend(MCP_TOOLS.iter().filter(|_| !launch.options.subagent_mcp));
        json!({ "description": description, "model": model, "disallowedTools": disallowed_tools, "prompt": prompt })
    };
    let mut agents = Map::new();
    for role in &ROLES {
        agents.insert(
            role.name.into(),
            build_agent(role.description, role.build_prompt(), &role.tier.to_model_id(), role.can_edit),
        );
    }
    if launch.options.orchestrate {
        agents.insert(
            "final-reviewer".into(),
            build_agent(FINAL_REVIEWER_DESCRIPTION, roles::build_prompt(roles::REVIEWER_PROMPT), "inherit", false),
        );
        let plugin_directory = plan.add_directory(build_plugin_files(launch)?);
        plan.args.splice(..0, ["--plugin-dir".into(), plugin_directory.into()]);
    }
    let user_agent_names = list_user_agent_names();
    agents.retain(|name, _| !user_agent_names.contains(name));
    if let Some(agents_option) = arguments::find_last_option(&launch.args, &["--agents"]) {
        let Some(Value::Object(user_agents)) = load_json_object(&agents_option.value) else {
            return Err(Error::InvalidAgents);
        };
        agents.extend(user_agents);
    }
    set_option(plan, "--agents", Value::from(agents).to_string());
    Ok(())
}

fn list_user_agent_names() -> HashSet<String> {
    let directories = list_project_directories(".")
        .into_iter()
        .map(|directory| directory.join(".claude"))
        .chain([settings::get_user_directory()]);
    directories
        .flat_map(|directory| layers::read_agent_files(&directory))
        .filter_map(|text| parse_agent_name(&text))
        .collect()
}

fn parse_agent_name(definition: &str) -> Option<String> {
    let mut front_matter = definition.trim_start().lines().skip(1).take_while(|line| line.trim_end() != "---");
    let name = front_matter.find_map(|line| line.strip_prefix("name:"))?;
    Some(name.trim().trim_matches(['"', '\'']).to_owned())
}

fn build_plugin_files(launch: &Launch) -> Result<Vec<(String, String)>, Error> {
    let program = env::current_exe().map_err(|cause| Error::Io { action: "find", path: "devin-2api".into(), cause })?;
    let command_prefix = format!(
        "{} --state-dir {}",
        quote_shell_word(require_utf8_path(&program)?),
        quote_shell_word(require_utf8_path(&launch.state_dir)?)
    );
    let build_hook_entry =
        |hook: Hook| json!([{ "type": "command", "command": format!("{command_prefix} hook {hook}") }]);
    let hooks = json!({ "hooks": {
        "PreToolUse": [{ "matcher": hooks::EDIT_TOOLS.join("|"), "hooks": build_hook_entry(Hook::OwnedPaths) }],
        "PostToolBatch": [{ "hooks": build_hook_entry(Hook::RepeatedEdit) }],
    }});
    let manifest = json!({ "name": "devin-2api", "description": "Delegating to SWE-2" });
    Ok(vec![
        (".claude-plugin/plugin.json".into(), manifest.to_string()),
        ("hooks/hooks.json".into(), hooks.to_string()),
        ("skills/delegate/SKILL.md".into(), roles::DELEGATION_SKILL.into()),
    ])
}
