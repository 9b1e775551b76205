//! `probe status`: prints a model's capacity and rate limit, and the notices about models.

use anyhow::Result;
use devin_proto::api;
use devin_proto::common::{ModelStatus, ModelStatusInfo};
use serde_json::json;

use crate::output;
use crate::request::DEFAULT_MODEL;
use crate::upstream::UpstreamClient;

#[derive(clap::Args)]
pub struct StatusArgs {
    /// The uid of the model to check
    #[arg(long, short, default_value = DEFAULT_MODEL)]
    model: String,
}

pub async fn run_command(args: StatusArgs, upstream: &UpstreamClient) -> Result<()> {
    let (credential, metadata) = (upstream.get_credential().await?, upstream.build_metadata().await?);
    let request = api::CheckChatCapacityRequest {
        metadata: metadata.clone(),
        model_uid: args.model.clone(),
        ..Default::default()
    };
    let capacity: api::CheckChatCapacityResponse = upstream.call_unary(api::CHECK_CHAT_CAPACITY, &request).await?;
    let request = api::CheckUserMessageRateLimitRequest {
        metadata: metadata.clone(),
        model_uid: args.model,
        ..Default::default()
    };
    let rate_limit: api::CheckUserMessageRateLimitResponse =
        upstream.call_unary(api::CHECK_USER_MESSAGE_RATE_LIMIT, &request).await?;
    let request = api::GetModelStatusesRequest { metadata };
    let notices = upstream
        .call_unary::<api::GetModelStatusesResponse>(api::GET_MODEL_STATUSES, &request)
        .await?
        .model_status_infos;

    let format_level = |notice: &ModelStatusInfo| {
        output::format_enum_value(notice.status, "MODEL_STATUS_", ModelStatus::as_str_name).to_lowercase()
    };
    let token_source =
        if upstream.options.token.is_some() { "--token".into() } else { credential.source().to_string() };
    if upstream.options.is_json {
        let notices = notices
            .iter()
            .map(|notice| json!({"model": notice.model_uid, "level": format_level(notice), "message": notice.message}));
        return Ok(output::print_json(&json!({
            "upstream": credential.base_url().as_str(),
            "credential_from": token_source,
            "capacity": {"available": capacity.has_capacity, "message": capacity.message, "active_sessions": capacity.active_sessions},
            "rate_limit": {
                "available": rate_limit.has_capacity,
                "message": rate_limit.message,
                "messages_remaining": rate_limit.messages_remaining,
                "max_messages": rate_limit.max_messages,
                "resets_in_seconds": rate_limit.resets_in_seconds,
            },
            "notices": notices.collect::<Vec<_>>(),
        }))?);
    }
    let format_availability =
        |is_available, message: &str| format!("{} {message}", if is_available { "available" } else { "exhausted" });
    let counters = match rate_limit.max_messages {
        ..=0 => String::new(),
        max_messages => format!(
            " ({} of {max_messages} left, reset in {} s)",
            rate_limit.messages_remaining, rate_limit.resets_in_seconds
        ),
    };
    let rows = [
        ["upstream".into(), credential.base_url().to_string()],
        ["credential".into(), format!("from {token_source}")],
        ["capacity".into(), format_availability(capacity.has_capacity, &capacity.message)],
        ["messages".into(), format_availability(rate_limit.has_capacity, &rate_limit.message) + &counters],
    ];
    let notices =
        notices.iter().map(|notice| [format_level(notice), format!("{}: {}", notice.model_uid, notice.message)]);
    Ok(output::print_table(rows.into_iter().chain(notices))?)
}
