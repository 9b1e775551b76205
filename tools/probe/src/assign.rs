//! `probe assign`: prints the model that each router assigns.

use anyhow::{Context, Result};
use serde_json::json;

use crate::output::{self, sanitize_line};
use crate::request;
use crate::upstream::UpstreamClient;

#[derive(clap::Args)]
pub struct AssignArgs {
    /// Routers, such as adaptive
    #[arg(required = true, value_name = "ROUTER")]
    routers: Vec<String>,
    /// The user message to route
    #[arg(long, default_value = "Hello")]
    prompt: String,
}

pub async fn run_command(args: AssignArgs, upstream: &UpstreamClient) -> Result<()> {
    let mut assignments = Vec::new();
    for router in args.routers {
        let mut chat_request = request::build_chat_request(&router, vec![request::build_user_message(&args.prompt)]);
        let assignment = upstream.assign_model(&mut chat_request).await.with_context(|| router.clone())?;
        if !upstream.options.is_json {
            output::print_line(&sanitize_line(&format!("{router} -> {}", assignment.model_uid)))?;
        }
        assignments
            .push(json!({"router": router, "model": assignment.model_uid, "harnesses": assignment.harness_uids}));
    }
    if upstream.options.is_json {
        output::print_json(&assignments)?;
    }
    Ok(())
}
