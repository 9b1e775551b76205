//! The output of the decoders: a neutral request, and the options that the encoder needs for its response.

use llm::{Request, Sampling, ToolChoice};

use crate::client::Client;
use crate::openai::BuiltInTool;

/// A request in the neutral model, with the response format that the client requested.
#[derive(Debug)]
pub struct DecodedRequest {
    pub request: Request,
    pub is_streaming: bool,
    pub response_options: ResponseOptions,
}

/// The request parameters that determine the response format.
#[derive(Clone, Debug)]
pub struct ResponseOptions {
    pub(crate) client: Client,
    pub(crate) options: ApiOptions,
}

#[derive(Clone, Debug)]
pub(crate) enum ApiOptions {
    Messages(MessagesOptions),
    Chat(ChatOptions),
    Responses(Box<ResponsesOptions>),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct MessagesOptions {
    pub hide_thinking: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ChatOptions {
    pub include_usage: bool,
    /// The request declared `functions`, so its single call is written to `function_call`.
    pub uses_legacy_functions: bool,
    /// Web search is enabled, so the response may contain citations.
    pub include_citations: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct ResponsesOptions {
    pub transport: Transport,
    /// The output is a single compaction item that contains the model's text.
    pub is_compaction: bool,
    /// Calls to the client's tool search are written as `tool_search_call` items.
    pub has_tool_search: bool,
    /// Calls to these tools are written as their own item types.
    pub built_in_tools: Vec<&'static BuiltInTool>,
    /// This and the following fields are only echoed in the response.
    pub previous_response_id: Option<String>,
    pub tool_choice: ToolChoice,
    pub parallel_tool_calls: bool,
    pub sampling: Sampling,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Transport {
    Http,
    /// Every event echoes the request's `stream_id`.
    WebSocket {
        stream_id: Option<String>,
    },
}
