//! `probe chat`: sends one turn and prints the answer or each frame.

use std::path::{Path, PathBuf};

use account::KnownError;
use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use devin_proto::api::{self, GetChatMessageRequest};
use devin_proto::chat::{ChatMessagePrompt, ChatToolDefinition};
use devin_proto::common::{DocumentData, ImageData, VideoData};
use rpc::Code;

use crate::arguments::read_text_argument;
use crate::call_error::CallError;
use crate::chat_output::ChatOutputArgs;
use crate::output;
use crate::request::{self, DEFAULT_MODEL};
use crate::upstream::UpstreamClient;

#[derive(clap::Args)]
pub struct ChatArgs {
    /// The user's message; - reads standard input, and @FILE a file
    #[arg(default_value = "Say hello in one sentence.")]
    prompt: String,
    /// A uid from `probe models`
    #[arg(long, short, default_value = DEFAULT_MODEL)]
    model: String,
    /// Treat the model as a router, and call AssignModel first
    #[arg(long)]
    assign: bool,
    /// The system prompt, or @FILE
    #[arg(long, value_name = "TEXT")]
    system: Option<String>,
    /// Declare a tool, with a JSON Schema or @FILE; repeatable
    #[arg(long = "tool", value_name = "NAME[=SCHEMA]")]
    tools: Vec<String>,
    /// auto, none, required or a tool's name
    #[arg(long, value_name = "CHOICE")]
    tool_choice: Option<String>,
    /// Attach an image, a document or a video, detected by file extension; repeatable
    #[arg(long = "attach", visible_alias = "image", value_name = "FILE")]
    attachments: Vec<PathBuf>,
    /// The maximum number of tokens to generate, including thinking [default: 128000]
    #[arg(long, value_name = "N")]
    max_tokens: Option<u64>,
    /// The sampling temperature, sent unchanged even if 0 [default: 1]
    #[arg(long)]
    temperature: Option<f64>,
    /// The cumulative probability for nucleus sampling [default: 0.95]
    #[arg(long)]
    top_p: Option<f64>,
    /// The number of most probable tokens to sample from [default: 40]
    #[arg(long)]
    top_k: Option<u64>,
    /// The cascade and trajectory id; turns with the same id share the prompt cache [default: a random id]
    #[arg(long, value_name = "ID")]
    conversation: Option<String>,
    #[command(flatten)]
    output: ChatOutputArgs,
}

pub async fn run_command(args: ChatArgs, upstream: &UpstreamClient) -> Result<()> {
    let mut request = args.build_request()?;
    request.metadata = upstream.build_metadata().await?;
    if args.assign {
        upstream.assign_model(&mut request).await.context("AssignModel failed")?;
    }
    let result = args.output.stream_chat(upstream, upstream.build_call(api::GET_CHAT_MESSAGE, &request).await?).await;
    if let Some(hint) = result.as_ref().err().and_then(anyhow::Error::downcast_ref).and_then(find_model_hint) {
        output::print_diagnostic(&format!("[{hint}]\n"));
    }
    result
}

/// Returns a hint for `error`, because Devin's errors for an invalid model do not mention the model (R5, R51).
fn find_model_hint(error: &CallError) -> Option<&'static str> {
    match error.get_server_status()?.code {
        Code::PermissionDenied if error.is_one_of(&[KnownError::InternalError]) => {
            Some("an unknown --model causes this error; `probe models` lists the valid uids")
        }
        Code::Unavailable if error.is_one_of(&[KnownError::ProviderError]) => {
            Some("either the provider has an outage, or --model is a router and needs --assign")
        }
        _ => None,
    }
}

impl ChatArgs {
    fn build_request(&self) -> Result<GetChatMessageRequest> {
        let mut message = request::build_user_message(&read_text_argument(&self.prompt)?);
        self.attachments.iter().try_for_each(|path| attach_file(&mut message, path))?;
        let mut request = request::build_chat_request(&self.model, vec![message]);
        if let Some(system) = &self.system {
            request.prompt = read_text_argument(system)?;
        }
        request.tools = self.tools.iter().map(|tool| parse_tool_argument(tool)).collect::<Result<_>>()?;
        request.tool_choice = self.tool_choice.as_deref().and_then(request::build_tool_choice);
        if let Some(id) = &self.conversation {
            request.cascade_id = id.clone();
            request.trajectory_reference.get_or_insert_default().trajectory_id = id.clone();
        }
        let sampling = request::get_sampling_mut(&mut request);
        sampling.max_tokens = self.max_tokens.unwrap_or(sampling.max_tokens);
        sampling.temperature = self.temperature.unwrap_or(sampling.temperature);
        sampling.top_p = self.top_p.unwrap_or(sampling.top_p);
        sampling.top_k = self.top_k.unwrap_or(sampling.top_k);
        Ok(request)
    }
}

fn parse_tool_argument(tool: &str) -> Result<ChatToolDefinition> {
    let (name, schema) = tool.split_once('=').unwrap_or((tool, r#"{"type":"object"}"#));
    Ok(request::build_tool(name, &format!("The {name} tool."), &read_text_argument(schema)?))
}

fn attach_file(message: &mut ChatMessagePrompt, path: &Path) -> Result<()> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let base64_data = BASE64_STANDARD.encode(bytes);
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase().replace("jpg", "jpeg");
    match extension.as_str() {
        "png" | "jpeg" | "gif" | "webp" => {
            message.images.push(ImageData {
                base64_data,
                mime_type: format!("image/{extension}"),
                ..Default::default()
            });
        }
        "mp4" | "webm" => {
            message.videos.push(VideoData {
                base64_data,
                mime_type: format!("video/{extension}"),
                ..Default::default()
            });
        }
        "pdf" => {
            let filename = path.file_name().unwrap_or_default().to_string_lossy().into();
            let mime_type = "application/pdf".into();
            message.documents.push(DocumentData { base64_data, mime_type, filename, ..Default::default() });
        }
        _ => bail!("cannot attach {}: the extension must be png, jpg, gif, webp, pdf, mp4 or webm", path.display()),
    }
    Ok(())
}
