//! Decodes the `system` and `messages` fields of a Messages request.

use std::borrow::Cow;

use llm::{
    Block, DroppedParameters, MediaKind, Message, Part, Search, SearchHit, Thinking, ToolCall, ToolName, ToolResult,
    append_paragraph, envelope,
};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::json::{BoundedList, StringOrList, WithUnknownFields};
use crate::request::{RecordUnknownFields, ToolSet, build_placeholder_part, media};
use crate::request_error::{RequestError, decode_entries, reject_if, require_field};

/// The prefix of a Claude Code line that varies between requests and would cause prompt cache misses.
const BILLING_LINE_PREFIX: &str = "x-anthropic-billing-header:";

pub(super) type WireContent<'a> = StringOrList<WithUnknownFields<'a, WireBlock<'a>>>;

#[derive(Deserialize)]
pub(super) struct WireMessage<'a> {
    #[serde(borrow)]
    role: Cow<'a, str>,
    #[serde(default, borrow)]
    content: WireContent<'a>,
}

/// The union of the fields of all block types.
#[derive(Default, Deserialize)]
pub(super) struct WireBlock<'a> {
    #[serde(rename = "type", borrow)]
    kind: Cow<'a, str>,
    text: Option<String>,
    thinking: Option<String>,
    signature: Option<String>,
    data: Option<String>,
    id: Option<String>,
    name: Option<String>,
    #[serde(borrow)]
    input: Option<&'a RawValue>,
    tool_use_id: Option<String>,
    #[serde(default, borrow)]
    content: WireContent<'a>,
    is_error: Option<bool>,
    tool_name: Option<String>,
    #[serde(default, borrow)]
    source: StringOrList<WireSource<'a>>,
    title: Option<String>,
    context: Option<String>,
    #[serde(borrow)]
    citations: Option<&'a RawValue>,
    url: Option<String>,
    encrypted_content: Option<String>,
    stdout: Option<String>,
    stderr: Option<String>,
}

#[derive(Deserialize)]
#[serde(expecting = "a source")]
struct WireSource<'a> {
    #[serde(rename = "type")]
    kind: String,
    media_type: Option<String>,
    data: Option<String>,
    url: Option<String>,
    #[serde(default, borrow)]
    content: WireContent<'a>,
}

fn normalize_blocks(content: WireContent) -> Vec<WithUnknownFields<WireBlock>> {
    content.into_vec(|text| WireBlock { kind: "text".into(), text: Some(text), ..WireBlock::default() }.into())
}

pub(super) struct HistoryDecoder<'r> {
    messages: Vec<Message>,
    /// A deferred tool is loaded when the history references it.
    tool_set: &'r mut ToolSet,
    dropped_parameters: &'r mut DroppedParameters,
}

impl<'r> HistoryDecoder<'r> {
    pub fn new(tool_set: &'r mut ToolSet, dropped_parameters: &'r mut DroppedParameters) -> Self {
        Self { messages: Vec::new(), tool_set, dropped_parameters }
    }

    pub fn decode_messages(
        mut self,
        messages: BoundedList<WithUnknownFields<WireMessage>>,
    ) -> Result<Vec<Message>, RequestError> {
        self.messages.reserve(messages.0.len());
        decode_entries("messages", messages, |message| {
            let message = self.dropped_parameters.record_unknown_fields("messages[].", message);
            match &*message.role {
                "user" => self.decode_user_message(message.content)?,
                "assistant" => self.decode_assistant_message(message.content)?,
                "system" | "developer" => {
                    let text = self.decode_instructions("content", message.content)?;
                    self.messages.push(Message::System(text));
                }
                unknown_role => return Err(RequestError::new_unsupported("role", unknown_role)),
            }
            Ok(())
        })?;
        Ok(self.messages)
    }

    fn decode_blocks(
        &mut self,
        field: &str,
        content: WireContent,
        mut decode_block: impl FnMut(&mut Self, WireBlock) -> Result<(), RequestError>,
    ) -> Result<(), RequestError> {
        decode_entries(field, normalize_blocks(content), |block| {
            let block = self.dropped_parameters.record_unknown_fields("content[].", block);
            decode_block(self, block)
        })
    }

    pub fn decode_instructions(&mut self, field: &str, content: WireContent) -> Result<String, RequestError> {
        let mut instructions = String::new();
        self.decode_blocks(field, content, |_, block| {
            if block.kind != "text" {
                return Err(RequestError::new_unsupported("type", &block.kind));
            }
            let mut text = require_field(block.text, "text")?;
            if text.starts_with(BILLING_LINE_PREFIX) {
                text = text
                    .split_once('\n')
                    .map_or("", |(_, remaining_text)| remaining_text.trim_start_matches(['\r', '\n']))
                    .to_owned();
            }
            append_paragraph(&mut instructions, text);
            Ok(())
        })?;
        Ok(instructions)
    }

    fn decode_user_message(&mut self, content: WireContent) -> Result<(), RequestError> {
        let initial_message_count = self.messages.len();
        let mut parts = Vec::new();
        self.decode_blocks("content", content, |decoder, block| {
            if block.kind != "tool_result" {
                return decoder.decode_part(block, &mut parts);
            }
            if !parts.is_empty() {
                decoder.messages.push(Message::User(std::mem::take(&mut parts)));
            }
            decoder.decode_tool_result(block)
        })?;
        if !parts.is_empty() || self.messages.len() == initial_message_count {
            self.messages.push(Message::User(parts));
        }
        Ok(())
    }

    fn decode_tool_result(&mut self, result: WireBlock) -> Result<(), RequestError> {
        let call_id = require_field(result.tool_use_id, "tool_use_id")?;
        let mut content = Vec::with_capacity(1);
        self.decode_blocks("content", result.content, |decoder, block| {
            if let Err(error) = decoder.decode_part(block, &mut content) {
                content.push(build_placeholder_part(error, decoder.dropped_parameters)?);
            }
            Ok(())
        })?;
        let is_error = result.is_error == Some(true);
        self.messages.push(Message::ToolResult(ToolResult { call_id, content, is_error }));
        Ok(())
    }

    fn decode_parts(&mut self, content: WireContent, parts: &mut Vec<Part>) -> Result<(), RequestError> {
        self.decode_blocks("content", content, |decoder, block| decoder.decode_part(block, parts))
    }

    fn decode_part(&mut self, block: WireBlock, parts: &mut Vec<Part>) -> Result<(), RequestError> {
        let requests_citations =
            |raw_value: &RawValue| raw_value.get().starts_with('{') && raw_value.get().contains("true");
        reject_if(block.citations.is_some_and(requests_citations), "citations", "the upstream reports no citations")?;
        match &*block.kind {
            "text" => parts.push(Part::Text(require_field(block.text, "text")?)),
            "image" => self.decode_media(MediaKind::Image, block, parts)?,
            "document" => self.decode_media(MediaKind::Document, block, parts)?,
            "video" => self.decode_media(MediaKind::Video, block, parts)?,
            "search_result" => {
                let source = if let StringOrList::Text(source) = &block.source { source } else { "" };
                parts.push(Part::Text(format!("{} ({source})", block.title.unwrap_or_default())));
                self.decode_parts(block.content, parts)?;
            }
            "tool_reference" => {
                let name = ToolName::from_name(require_field(block.tool_name, "tool_name")?);
                self.tool_set.load_tool(&name);
                parts.push(Part::Text(format!("The tool {} is now available.", name.name)));
            }
            "container_upload" => return Err(media::build_stored_file_error("file_id")),
            unknown_type => return Err(RequestError::new_unsupported("type", unknown_type)),
        }
        Ok(())
    }

    fn decode_media(&mut self, kind: MediaKind, block: WireBlock, parts: &mut Vec<Part>) -> Result<(), RequestError> {
        let source = require_field(block.source.into_objects().pop(), "source")?;
        parts.extend(block.context.map(Part::Text));
        self.decode_source(kind, source, block.title, parts).map_err(|error| error.with_parent("source"))
    }

    fn decode_source(
        &mut self,
        kind: MediaKind,
        source: WireSource,
        title: Option<String>,
        parts: &mut Vec<Part>,
    ) -> Result<(), RequestError> {
        match &*source.kind {
            "base64" => {
                let mime_type = require_field(source.media_type, "media_type")?;
                parts.push(media::from_data(require_field(source.data, "data")?, Some(&mime_type), title)?);
            }
            "url" => parts.push(media::from_url(kind, require_field(source.url, "url")?, title)?),
            "text" => parts.extend(title.into_iter().chain([require_field(source.data, "data")?]).map(Part::Text)),
            "content" => {
                parts.extend(title.map(Part::Text));
                self.decode_parts(source.content, parts)?;
            }
            "file" => return Err(media::build_stored_file_error("file_id")),
            unknown_type => return Err(RequestError::new_unsupported("type", unknown_type)),
        }
        Ok(())
    }

    fn decode_assistant_message(&mut self, content: WireContent) -> Result<(), RequestError> {
        let mut blocks = Vec::new();
        self.decode_blocks("content", content, |decoder, block| {
            match &*block.kind {
                "web_search_tool_result" => attach_search_hits(block, &mut blocks),
                _ => blocks.extend(
                    decoder.decode_assistant_block(block)?.filter(|block| *block != Block::Text(String::new())),
                ),
            }
            Ok(())
        })?;
        self.messages.push(Message::Assistant(blocks));
        Ok(())
    }

    fn decode_assistant_block(&mut self, block: WireBlock) -> Result<Option<Block>, RequestError> {
        let input = block.input.map_or("{}", RawValue::get);
        Ok(Some(match &*block.kind {
            "text" => Block::Text(require_field(block.text, "text")?),
            "thinking" => Block::Thinking(Thinking {
                text: block.thinking.unwrap_or_default(),
                signature: envelope::decode_signature(block.signature),
                is_redacted: false,
            }),
            "redacted_thinking" => Block::Thinking(Thinking {
                text: String::new(),
                signature: envelope::decode_signature(block.data),
                is_redacted: true,
            }),
            "tool_use" => {
                let name = ToolName::from_name(require_field(block.name, "name")?);
                self.tool_set.load_tool(&name);
                Block::ToolCall(ToolCall {
                    id: require_field(block.id, "id")?,
                    name,
                    input: input.to_owned(),
                    is_freeform: false,
                })
            }
            "server_tool_use" if block.name.as_deref() == Some("web_search") => {
                #[derive(Default, Deserialize)]
                struct SearchInput {
                    query: String,
                }
                let SearchInput { query } = serde_json::from_str(input).unwrap_or_default();
                Block::Search(Search { id: require_field(block.id, "id")?, query, ..Search::default() })
            }
            // Calls and results of another provider's server tools are preserved as text.
            "server_tool_use" | "mcp_tool_use" => {
                Block::Text(format!("[{} {input}]\n", block.name.unwrap_or_default()))
            }
            kind @ ("image" | "document" | "video") => return Err(RequestError::new_unsupported("type", kind)),
            // These blocks describe how another provider served the turn, and are not part of the conversation.
            kind @ ("fallback" | "mcp_tool_listing") => {
                self.dropped_parameters.insert(&format!("messages[].content.{kind}"));
                return Ok(None);
            }
            kind => {
                let mut summary_text = format!("[{kind}]");
                append_readable_text(block, &mut summary_text);
                Block::Text(summary_text + "\n")
            }
        }))
    }
}

/// Adds the hits of `result` to its search in `blocks`. Only the last 64 blocks are checked, which covers the
/// parallel searches of one turn.
fn attach_search_hits(result: WireBlock, blocks: &mut [Block]) {
    let search = blocks.iter_mut().rev().take(64).find_map(|block| match block {
        Block::Search(search) if Some(&search.id) == result.tool_use_id.as_ref() => Some(search),
        _ => None,
    });
    let Some(search) = search else { return };
    for WithUnknownFields(hit, _) in normalize_blocks(result.content) {
        match hit.url {
            Some(url) => {
                let summary =
                    hit.encrypted_content.as_deref().and_then(envelope::decode_text).unwrap_or_default().to_owned();
                search.hits.push(SearchHit { url, title: hit.title.unwrap_or_default(), summary });
            }
            None => search.has_failed = true,
        }
    }
}

fn append_readable_text(block: WireBlock, summary_text: &mut String) {
    let source = block.source.into_objects().pop().filter(|source| source.kind == "text");
    let texts = [block.url, block.title, block.text, block.stdout, block.stderr, source.and_then(|source| source.data)];
    for text in texts.into_iter().flatten() {
        append_paragraph(summary_text, text);
    }
    for WithUnknownFields(nested_block, _) in normalize_blocks(block.content) {
        append_readable_text(nested_block, summary_text);
    }
}
