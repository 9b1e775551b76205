//! `devin-2api token`: named keys for clients.

use std::path::Path;

use clap::Subcommand;
use cli::Outcome;
use launch::GatewayInstance;
use serde_json::json;
use store::{Store, TokenLimits, TokenStatus};

use super::options::{GlobalOptions, OutputFormat};
use crate::model_allowlist;
use crate::upstream::Upstream;

#[derive(clap::Args)]
pub struct TokenArgs {
    #[command(subcommand)]
    action: Option<TokenAction>,
    #[command(flatten)]
    format: OutputFormat,
}

#[derive(Subcommand)]
enum TokenAction {
    /// Create a key and print it once. From then on every caller needs a key
    Create {
        /// The token's name in lists and in the panel
        name: String,
        /// The models that it may use: names, aliases or globs [default: all]
        #[arg(long, value_name = "GLOB", value_delimiter = ',')]
        models: Vec<String>,
        /// The maximum number of concurrent requests
        #[arg(long, value_name = "N")]
        max_concurrency: Option<u32>,
        /// The maximum number of prompt and output tokens per UTC day
        #[arg(long, value_name = "N")]
        tokens_per_day: Option<u64>,
    },
    /// Show each token's limits and today's use (the default)
    List,
    /// Revoke a key
    Revoke {
        /// A name from `devin-2api token list`
        name: String,
    },
    /// Let programs on this machine call without a key again, after every token is revoked
    AllowAnonymous,
}

pub async fn run_token_command(
    options: &GlobalOptions,
    TokenArgs { action, format }: TokenArgs,
) -> anyhow::Result<Outcome> {
    let state_dir = options.resolve_state_directory()?;
    let store = Store::open(&state_dir)?;
    match action.unwrap_or(TokenAction::List) {
        TokenAction::Create { name, models, max_concurrency, tokens_per_day } => {
            if !models.is_empty() {
                validate_model_patterns(options, &state_dir, &store, &models).await?;
            }
            let key = store.create_token(&name, TokenLimits { models, max_concurrency, tokens_per_day })?;
            notify_gateways(&state_dir).await;
            eprintln!("Only a hash is stored, so copy this key now:");
            format.print_report(&json!({ "name": name, "key": key }), || key.clone())?;
        }
        TokenAction::List => {
            let tokens = store.list_tokens();
            format.print_report(&tokens, || format_table(&tokens))?;
        }
        TokenAction::Revoke { name } => {
            store.revoke_token(&name)?;
            notify_gateways(&state_dir).await;
            if !store.has_tokens() {
                eprintln!(
                    "That was the last token. Clients need a key until you run `devin-2api token allow-anonymous`."
                );
            }
            format.print_report(&json!({ "revoked": name }), || format!("revoked {name}"))?;
        }
        TokenAction::AllowAnonymous => {
            store.allow_anonymous_access()?;
            notify_gateways(&state_dir).await;
            let message = "a gateway on loopback without auth.api_key now accepts clients without a key";
            format.print_report(&json!({ "anonymous_access": true }), || message.to_owned())?;
        }
    }
    Ok(Outcome::Success)
}

/// Validates `patterns` against the configuration of the running gateway, unless the options name another file.
async fn validate_model_patterns(
    options: &GlobalOptions,
    state_dir: &Path,
    store: &Store,
    patterns: &[String],
) -> anyhow::Result<()> {
    let (mut source, _stub) = options.build_config_source().await?;
    if !options.has_explicit_config() {
        let mut instances = GatewayInstance::list_running(state_dir).into_iter();
        source.file = instances.find_map(|instance| instance.config_file).or(source.file);
    }
    let config = source.load_config()?;
    let admin = Upstream::new(&config, store)?.to_admin();
    admin.set_model_overrides(store.load_model_overrides()?);
    if let Some(warning) = model_allowlist::validate_patterns(patterns, &*admin, &config.routes).await? {
        eprintln!("{}", cli::escape_control_characters(&warning));
    }
    Ok(())
}

/// Makes each running gateway reload its tokens by requesting them. An unreachable one reloads within a second.
async fn notify_gateways(state_dir: &Path) {
    for instance in GatewayInstance::list_running(state_dir) {
        if let Ok(secret) = store::load_or_create_panel_secret(state_dir) {
            let _ = instance.get_json("/admin/tokens", &secret).await;
        }
    }
}

fn format_table(tokens: &[TokenStatus]) -> String {
    if tokens.is_empty() {
        return "no tokens; `devin-2api token create NAME` creates one".to_owned();
    }
    let width = tokens.iter().map(|token| token.name.chars().count()).max().unwrap_or(0).max(4);
    let format_line = |[name, key, concurrency, used_today, daily_limit, models]: [&str; 6]| {
        format!("{name:width$}  {key:7}  {concurrency:>7}  {used_today:>12}  {daily_limit:>12}  {models}\n")
    };
    let format_limit = |limit: Option<u64>| limit.map_or("-".to_owned(), |limit| limit.to_string());
    let format_row = |TokenStatus { name, key_suffix, limits, used_today, .. }: &TokenStatus| {
        let models = if limits.models.is_empty() { "*".to_owned() } else { limits.models.join(",") };
        let concurrency = format_limit(limits.max_concurrency.map(u64::from));
        format_line([
            name,
            &format!("...{key_suffix}"),
            &concurrency,
            &used_today.to_string(),
            &format_limit(limits.tokens_per_day),
            &models,
        ])
    };
    format_line(["NAME", "KEY", "AT ONCE", "USED TODAY", "PER DAY", "MODELS"])
        + &tokens.iter().map(format_row).collect::<String>()
}
