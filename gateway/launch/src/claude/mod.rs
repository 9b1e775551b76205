//! Claude Code takes its endpoint from the environment, its subagents from `--agents` and the rest from a plugin.

mod agents;
mod options;
mod settings;

use settings::Settings;

use crate::arguments;
use crate::client::Launch;
use crate::endpoint::{GatewayEndpoint, IDLE_TIMEOUT_MS, KEY_HEADER};
use crate::environment::get_environment_variable;
use crate::error::Error;
use crate::plan::LaunchPlan;
use crate::roles::{MODEL_FAMILY, Tier};

/// Each of these variables makes Claude Code ignore `ANTHROPIC_BASE_URL`.
const CLOUD_PROVIDER_VARIABLES: [&str; 6] = [
    "CLAUDE_CODE_USE_ANTHROPIC_AWS",
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_MANTLE",
    "CLAUDE_CODE_USE_VERTEX",
];
/// The variables that resolve Claude Code's model aliases, which its built-in subagents and auxiliary requests use.
const MODEL_ALIAS_VARIABLES: [(&str, Tier); 4] = [
    ("ANTHROPIC_DEFAULT_FABLE_MODEL", Tier::Max),
    ("ANTHROPIC_DEFAULT_OPUS_MODEL", Tier::Max),
    ("ANTHROPIC_DEFAULT_SONNET_MODEL", Tier::High),
    ("ANTHROPIC_DEFAULT_HAIKU_MODEL", Tier::Medium),
];
/// Claude Code derives these from the aliases unless the user has set them.
const MODEL_OVERRIDE_VARIABLES: [(&str, Tier); 2] =
    [("ANTHROPIC_SMALL_FAST_MODEL", Tier::Medium), ("CLAUDE_CODE_SUBAGENT_MODEL", Tier::High)];

pub fn configure_client(launch: &Launch, gateway: &GatewayEndpoint, plan: &mut LaunchPlan) -> Result<(), Error> {
    plan.args.clone_from(&launch.args);
    let settings = Settings::from_args(&launch.args);
    let model_option = arguments::find_last_option(&launch.args, &["--model"]).map(|option| option.value);
    let mut model = model_option.as_deref().or(settings.get_model());
    set_endpoint(gateway, launch, &settings, plan)?;
    if launch.options.devin_only {
        replace_login(gateway, &settings, plan);
        model = Some(replace_models(gateway, &settings, model, plan));
    }
    settings.enforce_plan_variables(plan)?;
    set_limits(gateway, model, plan);
    agents::add_agents(launch, plan)
}

fn set_endpoint(
    gateway: &GatewayEndpoint,
    launch: &Launch,
    settings: &Settings,
    plan: &mut LaunchPlan,
) -> Result<(), Error> {
    let is_enabled = |value: &str| ["1", "true", "yes", "on"].contains(&&*value.trim().to_ascii_lowercase());
    for cloud_variable in
        CLOUD_PROVIDER_VARIABLES.into_iter().filter(|name| settings.get_variable(name).is_some_and(is_enabled))
    {
        if !launch.options.devin_only {
            return Err(Error::GatewayBypass {
                setting: settings.describe_location(cloud_variable),
                remedy: "unset it, or use --devin-only",
            });
        }
        plan.set_variable(cloud_variable, 0);
    }
    if let Some(url) = settings.get_variable("ANTHROPIC_BASE_URL") {
        launch.check_provider(gateway, settings.describe_location("ANTHROPIC_BASE_URL"), url, "api.anthropic.com")?;
    }
    plan.set_variable("ANTHROPIC_BASE_URL", gateway.build_root_url());

    let is_key_header =
        |line: &str| line.split(':').next().is_some_and(|name| name.trim().eq_ignore_ascii_case(KEY_HEADER));
    let lines = settings.get_variable("ANTHROPIC_CUSTOM_HEADERS").unwrap_or_default().lines();
    let user_headers: String = lines.filter(|line| !is_key_header(line)).flat_map(|line| [line, "\n"]).collect();
    let display_value = format!("{}{KEY_HEADER}: <key>", if user_headers.is_empty() { "" } else { "<yours>\n" });
    plan.set_secret_variable(
        "ANTHROPIC_CUSTOM_HEADERS",
        format!("{user_headers}{KEY_HEADER}: {}", gateway.key),
        display_value,
    );
    Ok(())
}

/// A bearer token needs no login and, unlike an API key, no approval that would be saved in the client's files.
fn replace_login(gateway: &GatewayEndpoint, settings: &Settings, plan: &mut LaunchPlan) {
    plan.set_secret_variable("ANTHROPIC_AUTH_TOKEN", gateway.key.clone(), "<key>");
    if settings.get_variable("ANTHROPIC_API_KEY").is_some() {
        plan.set_variable("ANTHROPIC_API_KEY", "");
    }
}

/// Replaces each Claude model that the gateway does not serve, and returns the main model.
fn replace_models<'a>(
    gateway: &GatewayEndpoint,
    settings: &Settings,
    main_model: Option<&'a str>,
    plan: &mut LaunchPlan,
) -> &'a str {
    let is_missing = |name: &str| name.contains("claude") && gateway.find_model(name).is_none();
    let aliases = MODEL_ALIAS_VARIABLES.iter().filter(|(name, _)| settings.get_variable(name).is_none_or(is_missing));
    let overrides =
        MODEL_OVERRIDE_VARIABLES.iter().filter(|(name, _)| settings.get_variable(name).is_some_and(is_missing));
    for (name, tier) in aliases.chain(overrides) {
        plan.set_variable(name, tier.to_model_id());
    }
    // Otherwise the default model, `opus[1m]`, assumes a million-token context for the model that replaces Opus.
    plan.set_variable("CLAUDE_CODE_DISABLE_1M_CONTEXT", 1);
    main_model.filter(|name| !is_missing(name)).unwrap_or_else(|| {
        plan.set_variable("ANTHROPIC_MODEL", MODEL_FAMILY);
        MODEL_FAMILY
    })
}

/// Sets each limit unless the user's environment does. The user's settings files override them in the client.
fn set_limits(gateway: &GatewayEndpoint, main_model: Option<&str>, plan: &mut LaunchPlan) {
    // Claude Code applies one context window to all unknown models. Claude models are unaffected.
    let find_context_window = |name: &str| gateway.find_model(name)?["context_window"].as_u64();
    let find_smallest_tier_window =
        || Tier::ALL.iter().filter_map(|tier| find_context_window(&tier.to_model_id())).min();
    let limits = [
        (
            "CLAUDE_CODE_MAX_CONTEXT_TOKENS",
            main_model
                .filter(|name| !name.contains("claude"))
                .and_then(find_context_window)
                .or_else(find_smallest_tier_window),
        ),
        ("CLAUDE_CODE_DISABLE_UNKNOWN_MODEL_WINDOW_ENFORCEMENT", Some(1)),
        ("CLAUDE_STREAM_IDLE_TIMEOUT_MS", Some(IDLE_TIMEOUT_MS.into())),
        ("CLAUDE_CODE_RETRY_WATCHDOG", Some(1)),
    ];
    for (name, value) in limits {
        if let Some(value) = value
            && get_environment_variable(name).is_none()
        {
            plan.set_variable(name, value);
        }
    }
}
