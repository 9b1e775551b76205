//! Serializes the response object and its output items, for stream events and non-streaming bodies.

use std::collections::HashMap;

use llm::{Answer, Block, StopReason, ToolCall, ToolChoice, Usage, envelope};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use crate::citation;
use crate::decoded_request::ResponsesOptions;
use crate::json::{EMPTY_ARRAY, Fields, IteratorArray, NULL, Object, object, parse_raw_object};
use crate::metadata::ResponseMetadata;
use crate::openai::{BuiltInTool, COMPUTER_CALL_TYPE, TOOL_SEARCH_NAME};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ResponseStatus {
    InProgress,
    Completed,
    Incomplete,
    Failed,
}

/// Returns `incomplete_details.reason`, or `None` unless the stop reason of `answer` indicates truncation.
fn get_incomplete_reason(answer: &Answer) -> Option<&'static str> {
    match answer.finish.as_ref()?.reason {
        StopReason::Length => Some("max_output_tokens"),
        StopReason::ContentFilter => Some("content_filter"),
        StopReason::EndTurn | StopReason::ToolCalls | StopReason::StopSequence(_) => None,
    }
}

/// Returns the status of an ended `answer`, which is also the status of its last item.
pub(super) fn get_final_status(answer: &Answer) -> ResponseStatus {
    if answer.finish.is_none() || get_incomplete_reason(answer).is_some() {
        ResponseStatus::Incomplete
    } else {
        ResponseStatus::Completed
    }
}

pub(crate) fn format_response_id(metadata: &ResponseMetadata) -> String {
    format!("resp_{}", metadata.request_id)
}

/// A borrowed view of a partial or complete response.
#[derive(Clone, Copy)]
pub(super) struct ResponseView<'a> {
    pub metadata: &'a ResponseMetadata,
    pub options: &'a ResponsesOptions,
    pub answer: &'a Answer,
}

impl<'a> ResponseView<'a> {
    /// Builds the response object without `error`. An in-progress response lists no items, so keepalives stay small.
    pub fn build_response(self, status: ResponseStatus) -> Object<impl Fields> {
        let ResponsesOptions { sampling, .. } = self.options;
        let final_status = get_final_status(self.answer);
        let item_count = match status {
            ResponseStatus::InProgress => 0,
            _ if self.options.is_compaction => usize::from(status == ResponseStatus::Completed),
            _ => self.answer.blocks.len(),
        };
        let items = (0..item_count).map(move |index| {
            self.build_item(index, if index + 1 == item_count { final_status } else { ResponseStatus::Completed })
        });
        object! {
            "id": format_response_id(self.metadata),
            "object": "response",
            "created_at": self.metadata.created_at,
            "status": status,
            "incomplete_details": get_incomplete_reason(self.answer).map(|reason| object! { "reason": reason }),
            "model": &self.metadata.model,
            "output": IteratorArray(items),
            "usage": self.answer.finish.as_ref().map(|finish| build_usage(finish.usage)),
            "previous_response_id": &self.options.previous_response_id,
            "tools": EMPTY_ARRAY,
            "tool_choice": ToolChoiceView(&self.options.tool_choice),
            "parallel_tool_calls": self.options.parallel_tool_calls,
            "max_output_tokens": sampling.max_tokens,
            "temperature": sampling.temperature,
            "top_p": sampling.top_p,
            "store": false,
        }
    }

    pub fn build_final_response(self) -> impl Serialize {
        self.build_response(get_final_status(self.answer)).with("error", NULL)
    }

    /// Builds the output item at `index`. An in-progress item has no content, unless it calls a built-in tool.
    pub fn build_item(self, index: usize, status: ResponseStatus) -> OutputItem<'a> {
        OutputItem { view: self, index, status }
    }

    pub fn format_item_id(self, index: usize) -> String {
        let prefix = match self.answer.blocks.get(index).filter(|_| !self.options.is_compaction) {
            Some(Block::Search(search)) => return search.id.clone(),
            Some(Block::Thinking(_)) => "rs",
            Some(Block::Text(_)) => "msg",
            Some(Block::ToolCall(call)) if call.is_freeform => "ctc",
            Some(Block::ToolCall(call)) if self.is_tool_search(call) => "tsc",
            Some(Block::ToolCall(call)) => self.find_built_in_tool(call).map_or("fc", |tool| tool.item_id_prefix),
            None => "cmp",
        };
        format!("{prefix}_{}_{index}", self.metadata.request_id)
    }

    pub fn is_tool_search(self, call: &ToolCall) -> bool {
        self.options.has_tool_search && call.name.namespace.is_none() && call.name.name == TOOL_SEARCH_NAME
    }

    pub fn find_built_in_tool(self, call: &ToolCall) -> Option<&'static BuiltInTool> {
        self.options.built_in_tools.iter().copied().find(|tool| tool.has_name(&call.name))
    }

    /// Builds the text part of the message at `index`, with citations of the hits of earlier searches.
    pub fn build_text_part(self, index: usize, text: &'a str) -> impl Serialize {
        let annotations = citation::iterate_hits(&self.answer.blocks[..index]).filter_map(move |hit| {
            Some(
                object! { "type": "url_citation" }
                    .with_fields(citation::build_fields(hit, citation::find_url_span(hit, text)?)),
            )
        });
        let annotations = IteratorArray(annotations);
        object! { "type": "output_text", "text": text, "annotations": annotations, "logprobs": EMPTY_ARRAY }
    }
}

pub(super) fn build_summary_part(text: &str) -> impl Serialize {
    object! { "type": "summary_text", "text": text }
}

pub(super) struct OutputItem<'a> {
    view: ResponseView<'a>,
    index: usize,
    status: ResponseStatus,
}

impl Serialize for OutputItem<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { view, index, status } = *self;
        let is_done = status != ResponseStatus::InProgress;
        let build_item_header = |item_type| object! { "id": view.format_item_id(index), "type": item_type };
        if view.options.is_compaction {
            let texts = view
                .answer
                .blocks
                .iter()
                .filter_map(|block| if let Block::Text(text) = block { Some(&**text) } else { None });
            let summary = envelope::encode_text(&texts.collect::<String>());
            return build_item_header("compaction").with("encrypted_content", summary).serialize(serializer);
        }
        match &view.answer.blocks[index] {
            Block::Thinking(thinking) => {
                let summary = (is_done && !thinking.text.is_empty()).then(|| build_summary_part(&thinking.text));
                let fields =
                    object! { "summary": summary.as_slice(), "encrypted_content": envelope::encode_thinking(thinking) };
                build_item_header("reasoning").with_fields(fields).serialize(serializer)
            }
            Block::Text(text) => {
                let part = is_done.then(|| view.build_text_part(index, text));
                let fields = object! { "status": status, "role": "assistant", "content": part.as_slice() };
                build_item_header("message").with_fields(fields).serialize(serializer)
            }
            Block::ToolCall(call) => {
                let input = if is_done { call.input.as_str() } else { "" };
                let common_fields = object! { "status": status, "call_id": &call.id };
                if view.is_tool_search(call) {
                    let arguments = parse_raw_object(input).or_else(|| parse_raw_object("{}"));
                    let fields = object! { "execution": "client", "arguments": arguments };
                    return build_item_header("tool_search_call")
                        .with_fields(common_fields)
                        .with_fields(fields)
                        .serialize(serializer);
                }
                if let Some(tool) = view.find_built_in_tool(call) {
                    let arguments = parse_raw_object(&call.input);
                    let arguments = arguments.as_ref().and_then(|arguments| serde_json::from_str(arguments.get()).ok());
                    let arguments: HashMap<String, &RawValue> = arguments.unwrap_or_default();
                    return build_item_header(tool.call_type)
                        .with_fields(common_fields)
                        .with(tool.input_field, arguments.get(tool.input_field))
                        .with_optional(
                            "pending_safety_checks",
                            (tool.call_type == COMPUTER_CALL_TYPE).then_some(EMPTY_ARRAY),
                        )
                        .serialize(serializer);
                }
                let (item_type, key) =
                    if call.is_freeform { ("custom_tool_call", "input") } else { ("function_call", "arguments") };
                let name = object! { "name": &call.name.name }.with_optional("namespace", call.name.namespace.as_ref());
                build_item_header(item_type)
                    .with_fields(common_fields)
                    .with_fields(name)
                    .with(key, input)
                    .serialize(serializer)
            }
            Block::Search(search) => {
                let hits = if is_done { search.hits.as_slice() } else { &[] }.iter();
                let sources = hits.clone().map(|hit| object! { "type": "url", "url": &hit.url });
                let results = hits.map(|hit| {
                    object! { "type": "text_result", "url": &hit.url, "title": &hit.title, "snippet": &hit.summary }
                });
                let query = &search.query;
                let action =
                    object! { "type": "search", "query": query, "queries": [query], "sources": IteratorArray(sources) };
                let search_status = if search.has_failed { ResponseStatus::Failed } else { ResponseStatus::Completed };
                let status = if is_done { search_status } else { status };
                let fields = object! { "status": status, "action": action, "results": IteratorArray(results) };
                build_item_header("web_search_call").with_fields(fields).serialize(serializer)
            }
        }
    }
}

struct ToolChoiceView<'a>(&'a ToolChoice);

impl Serialize for ToolChoiceView<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            ToolChoice::Auto => "auto".serialize(serializer),
            ToolChoice::None => "none".serialize(serializer),
            ToolChoice::Required => "required".serialize(serializer),
            ToolChoice::Named(tool) => object! { "type": "function", "name": &tool.name }.serialize(serializer),
            ToolChoice::WebSearch => object! { "type": "web_search_preview" }.serialize(serializer),
        }
    }
}

/// The upstream does not report reasoning tokens separately from output tokens.
fn build_usage(usage: Usage) -> impl Serialize {
    object! {
        "input_tokens": usage.count_prompt_tokens(),
        "input_tokens_details": object! {
            "cached_tokens": usage.cache_read_tokens,
            "cache_write_tokens": usage.cache_write_tokens,
        },
        "output_tokens": usage.output_tokens,
        "output_tokens_details": object! { "reasoning_tokens": 0 },
        "total_tokens": usage.count_total_tokens(),
    }
}
