//! `probe rerun`: resends a recorded request, with new credentials in place of the scrubbed ones.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use devin_proto::api;
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, MethodDescriptor, Value};
use recording::{RecordedCall, Recording};
use rpc::Codec;

use crate::call::{self, ServiceArgs};
use crate::chat_output::ChatOutputArgs;
use crate::upstream::UpstreamClient;
use crate::{method, request};

const ASSIGNMENT_JWT_FIELD: &str = "model_assignment_jwt";

#[derive(clap::Args)]
pub struct RerunArgs {
    /// A .rec file written by probe or the gateway
    recording: PathBuf,
    /// The zero-based index of the call [default: the last chat call, else the last call]
    #[arg(long = "call", value_name = "N")]
    call_index: Option<usize>,
    #[command(flatten)]
    output: ChatOutputArgs,
    #[command(flatten)]
    service: ServiceArgs,
}

pub async fn run_command(args: RerunArgs, upstream: &UpstreamClient) -> Result<()> {
    let recording_path = args.recording.display();
    let calls = Recording::open(&args.recording).with_context(|| format!("cannot read {recording_path}"))?.calls;
    let last_chat_index = calls.iter().rposition(|call| call.request.path == api::GET_CHAT_MESSAGE);
    let call_index = args.call_index.or(last_chat_index).unwrap_or(calls.len().saturating_sub(1));
    let recorded_call = calls.get(call_index).with_context(|| {
        format!("call index {call_index} is out of range: {recording_path} contains {} calls", calls.len())
    })?;
    let pool = args.service.load_schema(upstream)?;
    let (method, mut request) = decode_request(&pool, recorded_call)?;
    if recorded_call.request.path != api::GET_CHAT_MESSAGE {
        return call::send_call(upstream, &method, args.service.prepare_call(upstream, &method, request).await?).await;
    }
    request.try_set_field_by_name("execution_id", Value::String(request::generate_id()))?;
    if request.has_field_by_name(ASSIGNMENT_JWT_FIELD) {
        let jwt = repeat_assignment(&args.service, upstream, &calls[..call_index]).await?;
        request.try_set_field_by_name(ASSIGNMENT_JWT_FIELD, Value::String(jwt))?;
    }
    args.output.stream_chat(upstream, args.service.prepare_call(upstream, &method, request).await?).await
}

/// Decodes into a dynamic message, which preserves fields that the schema lacks.
fn decode_request(pool: &DescriptorPool, recorded_call: &RecordedCall) -> Result<(MethodDescriptor, DynamicMessage)> {
    let method = method::find_method(pool, &recorded_call.request.path)?;
    let message = &recorded_call.request.message[..];
    let request = match recorded_call.request.codec {
        Codec::Proto => {
            DynamicMessage::decode(method.input(), message).context("the recorded request does not match the schema")?
        }
        Codec::Json => method::parse_json_request(&method, message)?,
    };
    Ok((method, request))
}

async fn repeat_assignment(
    service: &ServiceArgs,
    upstream: &UpstreamClient,
    earlier_calls: &[RecordedCall],
) -> Result<String> {
    let Some(recorded_call) = earlier_calls.iter().rfind(|call| call.request.path == api::ASSIGN_MODEL) else {
        bail!("cannot replace the scrubbed {ASSIGNMENT_JWT_FIELD}: the recording has no earlier AssignModel call");
    };
    let (method, request) = decode_request(devin_proto::get_descriptor_pool(), recorded_call)?;
    let response = upstream.send_unary(service.prepare_call(upstream, &method, request).await?).await?;
    Ok(api::AssignModelResponse::decode(response)?.assignment.unwrap_or_default().assignment_jwt)
}
