//! `probe call`: calls any method of any schema, using dynamic messages.

use std::path::PathBuf;

use anyhow::{Context, Result};
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, MethodDescriptor};
use rpc::Call;

use crate::arguments::{parse_headers, read_text_argument};
use crate::method::{
    METADATA_MESSAGE, decode_response, find_method, format_method_path, is_devin_method, parse_json_request,
};
use crate::output;
use crate::upstream::UpstreamClient;

#[derive(clap::Args)]
pub struct CallArgs {
    /// Method, Service/Method or package.Service/Method
    method: String,
    /// The request as JSON; - reads standard input, and @FILE a file
    #[arg(default_value = "{}", value_name = "JSON")]
    request: String,
    #[command(flatten)]
    service: ServiceArgs,
}

/// The schema and headers for a service, which need not be Devin.
#[derive(clap::Args)]
pub struct ServiceArgs {
    /// A descriptor set, .proto source, or any input or output of protoextract [default: Devin's pinned schema]
    #[arg(long, value_name = "PATH")]
    schema: Option<PathBuf>,
    /// A request header, as 'Name: value'; repeatable
    #[arg(long = "header", short = 'H', value_name = "HEADER")]
    headers: Vec<String>,
}

pub async fn run_command(args: CallArgs, upstream: &UpstreamClient) -> Result<()> {
    let method = find_method(&args.service.load_schema(upstream)?, &args.method)?;
    let request = parse_json_request(&method, read_text_argument(&args.request)?.as_bytes())?;
    send_call(upstream, &method, args.service.prepare_call(upstream, &method, request).await?).await
}

impl ServiceArgs {
    /// Loads the schema, and configures `upstream` to scrub recordings with it.
    pub fn load_schema(&self, upstream: &UpstreamClient) -> Result<DescriptorPool> {
        let Some(path) = &self.schema else { return Ok(devin_proto::get_descriptor_pool().clone()) };
        extract::load_pool(path).inspect(|pool| upstream.set_scrub_schema(pool))
    }

    /// Builds the call, signed if `method` is Devin's. For any other service the credential is not loaded.
    pub async fn prepare_call(
        &self,
        upstream: &UpstreamClient,
        method: &MethodDescriptor,
        mut request: DynamicMessage,
    ) -> Result<Call> {
        let mut call = if is_devin_method(method) {
            sign_request(&mut request, upstream).await?;
            upstream.build_call(&format_method_path(method), &request).await?
        } else {
            let base_url = upstream.options.base_url.clone();
            let base_url = base_url
                .with_context(|| format!("{} is not a Devin method, so --base-url is required", method.full_name()))?;
            Call::new(base_url, format_method_path(method), request.encode_to_vec())
        };
        call.headers.extend(parse_headers(&self.headers)?);
        Ok(call)
    }
}

/// Merges the token and the client identity into the metadata of `request`.
async fn sign_request(request: &mut DynamicMessage, upstream: &UpstreamClient) -> Result<()> {
    let descriptor = prost_reflect::ReflectMessage::descriptor(request);
    let field = descriptor
        .fields()
        .find(|field| field.kind().as_message().is_some_and(|message| message.full_name() == METADATA_MESSAGE));
    if let Some(metadata) = field.and_then(|field| request.get_field_mut(&field).as_message_mut()) {
        metadata.merge(&upstream.build_metadata().await?.unwrap_or_default().encode_to_vec()[..])?;
        if metadata.get_field_by_name("user_jwt").is_some_and(|jwt| jwt.as_str() == Some(redact::REDACTED)) {
            metadata.clear_field_by_name("user_jwt");
        }
    }
    Ok(())
}

/// Sends `call` and prints the response as JSON. A stream prints one line per message.
pub async fn send_call(upstream: &UpstreamClient, method: &MethodDescriptor, call: Call) -> Result<()> {
    if method.is_server_streaming() || method.is_client_streaming() {
        upstream.send_streaming(call, |message| Ok(output::print_json_line(&decode_response(method, &message)?)?)).await
    } else {
        Ok(output::print_json(&decode_response(method, &upstream.send_unary(call).await?)?)?)
    }
}
