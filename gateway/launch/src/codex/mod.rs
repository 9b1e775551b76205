//! Codex takes everything as `-c KEY=VALUE`. The launcher's come first, so the user's own override them.

mod catalog;
mod config;

use config::{CATALOG_KEY, CodexConfig, INSTRUCTIONS_KEY};
use toml::Value;

use crate::client::Launch;
use crate::endpoint::{GatewayEndpoint, IDLE_TIMEOUT_MS, KEY_HEADER};
use crate::error::Error;
use crate::plan::{LaunchPlan, require_utf8_path};
use crate::roles::{self, MODEL_FAMILY, ROLES, Role, Tier};

const PROVIDER_NAME: &str = "devin-2api";
const KEY_VARIABLE: &str = "DEVIN2API_KEY";
const MAX_STREAM_RETRY_COUNT: u32 = 10;
const MCP_TOOLS: &str = "mcp__* list_mcp_* read_mcp_*";
/// The keys that select the models of auxiliary requests. Their defaults are OpenAI models.
const AUXILIARY_MODEL_KEYS: [&str; 2] = ["memories.extract_model", "memories.consolidation_model"];
/// These default to the main model unless the user has set them.
const MODEL_OVERRIDE_KEYS: [&str; 2] = ["review_model", "agents.default_subagent_model"];

pub fn configure_client(launch: &Launch, gateway: &GatewayEndpoint, plan: &mut LaunchPlan) -> Result<(), Error> {
    let config = CodexConfig::from_args(&launch.args);
    let mut user_args = launch.args.clone();
    set_endpoint(gateway, launch, &config, plan)?;
    if launch.options.devin_only {
        replace_models(gateway, &config, plan);
    }
    // On V2 OpenAI's backend encrypts a subagent's task, which Devin then cannot read.
    set_config_value(plan, "features.multi_agent_v2", false);
    match catalog::build_merged_catalog(launch, gateway, &config) {
        Some(catalog) => {
            let path = plan.add_file("models.json", catalog);
            set_config_value(plan, CATALOG_KEY, require_utf8_path(&path)?);
            config::remove_setting(&mut user_args, CATALOG_KEY);
        }
        None => plan.warnings.push("cannot read Codex's own catalog, so subagents on SWE-2 may fail to start".into()),
    }
    add_roles(launch, &config, plan)?;
    if launch.options.orchestrate {
        add_skill(&config, plan);
        config::remove_setting(&mut user_args, INSTRUCTIONS_KEY);
    }
    plan.args.extend(user_args);
    Ok(())
}

fn set_config_value(plan: &mut LaunchPlan, key: &str, value: impl Into<Value>) {
    plan.args.extend(["-c".into(), format!("{key}={}", value.into()).into()]);
}

fn set_endpoint(
    gateway: &GatewayEndpoint,
    launch: &Launch,
    config: &CodexConfig,
    plan: &mut LaunchPlan,
) -> Result<(), Error> {
    let devin_only = launch.options.devin_only;
    let user_provider = config.user_layers.get_string("model_provider").filter(|name| *name != "openai");
    let url_key = user_provider.map_or("openai_base_url".into(), |name| format!("model_providers.{name}.base_url"));
    let url = config.user_layers.get_string(&url_key);
    if url.is_some() || user_provider.is_some() {
        let setting = config.user_layers.describe_location(if url.is_some() { &url_key } else { "model_provider" });
        launch.check_provider(gateway, setting, url.unwrap_or_default(), "api.openai.com")?;
    }
    // A provider that defines a credential is retained, and only its base URL changes.
    let credential_keys = ["env_key", "experimental_bearer_token", "auth", "http_headers", "env_http_headers"];
    let has_credential = |name: &&str| {
        credential_keys
            .iter()
            .any(|key| config.user_layers.get_value(&format!("model_providers.{name}.{key}")).is_some())
    };
    let retained_provider = user_provider
        .filter(has_credential)
        .filter(|_| !devin_only && !url.is_some_and(|url| gateway.matches_url(url)));
    let name = retained_provider.unwrap_or(PROVIDER_NAME);
    let build_provider_key = |field: &str| format!("model_providers.{name}.{field}");

    let conflicting_keys = [
        config
            .command_line_layers
            .get_string("model_provider")
            .is_some_and(|provider| provider != name)
            .then(|| "model_provider".into()),
        config.command_line_layers.get_value(&build_provider_key("base_url")).map(|_| build_provider_key("base_url")),
    ];
    if let Some(conflicting_key) = conflicting_keys.into_iter().flatten().next() {
        let remedy = "remove it, or move it to a profile";
        return Err(Error::GatewayBypass {
            setting: config.command_line_layers.describe_location(&conflicting_key),
            remedy,
        });
    }
    set_config_value(plan, "model_provider", name);
    if retained_provider.is_none() {
        set_config_value(plan, &build_provider_key("name"), PROVIDER_NAME);
        set_config_value(plan, &build_provider_key("requires_openai_auth"), !devin_only);
        set_config_value(plan, &build_provider_key("env_http_headers.OpenAI-Organization"), "OPENAI_ORGANIZATION");
        set_config_value(plan, &build_provider_key("env_http_headers.OpenAI-Project"), "OPENAI_PROJECT");
    }
    set_config_value(plan, &build_provider_key("base_url"), gateway.build_root_url() + "/v1");
    set_config_value(plan, &build_provider_key(&format!("env_http_headers.{KEY_HEADER}")), KEY_VARIABLE);
    plan.set_secret_variable(KEY_VARIABLE, gateway.key.clone(), "<key>");
    // Routes are relayed over HTTP only.
    set_config_value(plan, &build_provider_key("supports_websockets"), devin_only);
    for (field, value) in [("stream_idle_timeout_ms", IDLE_TIMEOUT_MS), ("stream_max_retries", MAX_STREAM_RETRY_COUNT)]
    {
        if config.user_layers.get_value(&build_provider_key(field)).is_none() {
            set_config_value(plan, &build_provider_key(field), value);
        }
    }
    Ok(())
}

fn replace_models(gateway: &GatewayEndpoint, config: &CodexConfig, plan: &mut LaunchPlan) {
    let is_missing = |name: &str| gateway.find_model(name).is_none();
    if config.user_layers.get_string("model").is_none_or(is_missing) {
        set_config_value(plan, "model", MODEL_FAMILY);
    }
    for key in AUXILIARY_MODEL_KEYS.into_iter().filter(|key| config.user_layers.get_string(key).is_none_or(is_missing))
    {
        set_config_value(plan, key, Tier::Medium.to_model_id());
    }
    for key in MODEL_OVERRIDE_KEYS.into_iter().filter(|key| config.user_layers.get_string(key).is_some_and(is_missing))
    {
        set_config_value(plan, key, MODEL_FAMILY);
    }
}

fn add_roles(launch: &Launch, config: &CodexConfig, plan: &mut LaunchPlan) -> Result<(), Error> {
    let build_file_name = |role: &Role| format!("{}.toml", role.name);
    let files = ROLES.iter().map(|role| (build_file_name(role), render_role_file(role, launch.options.subagent_mcp)));
    let directory = plan.add_directory(files.collect());
    for role in ROLES.iter().filter(|role| !config.defines_role(role.name)) {
        set_config_value(plan, &format!("agents.{}.description", role.name), role.description);
        set_config_value(
            plan,
            &format!("agents.{}.config_file", role.name),
            require_utf8_path(&directory.join(build_file_name(role)))?,
        );
    }
    Ok(())
}

/// A role cannot change its parent's tools or sandbox, so it names the tools that the gateway is to withhold.
fn render_role_file(role: &Role, allows_mcp: bool) -> String {
    // A nested subagent would not inherit these tool restrictions.
    let mut withheld_tools = vec!["multi_agent_v1"];
    withheld_tools.extend((!role.can_edit).then_some("apply_patch"));
    withheld_tools.extend((!allows_mcp).then_some(MCP_TOOLS));
    let instructions =
        format!("{}\n<withheld-tools>{}</withheld-tools>\n", role.build_prompt(), withheld_tools.join(" "));
    let fields = [
        ("model", role.tier.to_model_id()),
        // Otherwise the subagent inherits its parent's effort, which the tier does not support.
        ("model_reasoning_effort", role.tier.as_effort().into()),
        (INSTRUCTIONS_KEY, instructions),
    ];
    fields.map(|(key, value)| format!("{key} = {}\n", Value::from(value))).concat()
}

/// Appends the skill to the developer instructions, because Codex loads skills only from its own directories.
fn add_skill(config: &CodexConfig, plan: &mut LaunchPlan) {
    let skill = roles::DELEGATION_SKILL.splitn(3, "---").last().unwrap_or_default().trim();
    set_config_value(
        plan,
        INSTRUCTIONS_KEY,
        config
            .get_instructions()
            .map_or(skill.to_owned(), |user_instructions| format!("{user_instructions}\n\n{skill}")),
    );
}
