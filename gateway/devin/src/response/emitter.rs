//! Maps the model's output to the client's request: the client's tool names, raw freeform input, structured
//! output as text, the single-call limit and stop sequences.

use std::collections::VecDeque;
use std::sync::Arc;

use llm::{Event, Search, ToolName};
use serde::de::IgnoredAny;

use super::arguments::{find_argument, find_string_argument};
use super::error::DecodeError;
use super::freeform::FreeformDecoder;
use super::stop_sequences::StopSequenceMatcher;
use crate::ids::{self, Digest};
use crate::tool_mapping::{DecodeOptions, ToolRole, WRAPPER_ARGUMENT, is_json_object};

pub struct EventEmitter {
    pub events: VecDeque<Event>,
    /// Searches that the model requested and that have not run yet.
    pub searches: Vec<Search>,
    /// The stop sequence that ended the answer.
    pub matched_stop_sequence: Option<String>,
    /// A tool call was emitted.
    pub has_client_call: bool,
    /// Structured output was emitted.
    pub has_structured_answer: bool,
    pub decode_options: Arc<DecodeOptions>,
    stop_matcher: StopSequenceMatcher,
    /// Unique per prompt and call.
    position_digest: Digest,
    open_call: OpenCall,
    /// Plain text, withheld because the client expects JSON.
    withheld_text: String,
}

/// How the open call's arguments are handled.
enum OpenCall {
    Function,
    Freeform(FreeformDecoder),
    Search { id: String },
    Answer { is_wrapped: bool },
    Ignored,
}

impl EventEmitter {
    pub fn new(decode_options: Arc<DecodeOptions>, prompt_digest: Digest) -> Self {
        Self {
            events: VecDeque::new(),
            searches: Vec::new(),
            matched_stop_sequence: None,
            has_client_call: false,
            has_structured_answer: false,
            stop_matcher: StopSequenceMatcher::new(&decode_options.stop_sequences),
            decode_options,
            position_digest: prompt_digest,
            open_call: OpenCall::Ignored,
            withheld_text: String::new(),
        }
    }

    pub fn push_event(&mut self, event: Event) {
        match event {
            Event::Text(text) if self.decode_options.is_structured => self.withheld_text.push_str(&text),
            Event::Text(text) => self.push_text(text),
            // A signature belongs to earlier thinking, so it does not end the text.
            Event::Signature(_) => self.emit_event(event),
            _ => {
                self.flush_text();
                self.emit_event(event);
            }
        }
    }

    pub fn start_call(&mut self, id: &str, name: &str) {
        // Upstream ids repeat across turns (`read_file_0`), and clients drop calls with duplicate ids.
        self.position_digest = self.position_digest.chain_bytes(id);
        let id = ids::derive_call_id(id, self.position_digest);
        let role = self
            .decode_options
            .roles
            .get(name)
            .cloned()
            .unwrap_or_else(|| ToolRole::Function(ToolName::from_name(name)));
        self.open_call = match role {
            ToolRole::Search => OpenCall::Search { id },
            ToolRole::Answer { .. } if self.has_structured_answer => OpenCall::Ignored,
            ToolRole::Answer { is_wrapped } => {
                self.has_structured_answer = true;
                OpenCall::Answer { is_wrapped }
            }
            // The upstream ignores `disable_parallel_tool_calls` (R35).
            _ if self.has_client_call && self.decode_options.is_single_call => OpenCall::Ignored,
            ToolRole::Function(name) => self.start_client_call(id, name, false),
            ToolRole::Freeform(name) => self.start_client_call(id, name, true),
        };
    }

    fn start_client_call(&mut self, id: String, name: ToolName, is_freeform: bool) -> OpenCall {
        self.has_client_call = true;
        self.push_event(Event::CallStart { id, name, is_freeform });
        if is_freeform { OpenCall::Freeform(FreeformDecoder::default()) } else { OpenCall::Function }
    }

    pub fn push_call_input(&mut self, fragment: &str) {
        match &mut self.open_call {
            _ if fragment.is_empty() => {}
            OpenCall::Function => self.emit_input(fragment.into()),
            OpenCall::Freeform(freeform_decoder) => {
                let text = freeform_decoder.push_fragment(fragment);
                self.emit_input(text);
            }
            OpenCall::Answer { is_wrapped: false } => self.push_text(fragment.into()),
            _ => {}
        }
    }

    pub fn end_call(&mut self, arguments: &str) -> Result<(), DecodeError> {
        match &self.open_call {
            OpenCall::Function | OpenCall::Answer { is_wrapped: false } => {
                if arguments.trim().is_empty() {
                    self.push_call_input("{}");
                } else if !is_json_object(arguments) {
                    return Err(DecodeError::InvalidArguments);
                }
            }
            OpenCall::Freeform(freeform_decoder) => self.emit_input(freeform_decoder.decode_remainder(arguments)?),
            OpenCall::Answer { is_wrapped: true } => {
                self.push_text(
                    find_argument(arguments, WRAPPER_ARGUMENT).ok_or(DecodeError::InvalidArguments)?.get().into(),
                );
            }
            OpenCall::Search { id } => {
                let query = find_string_argument(arguments, "query").unwrap_or_default();
                self.searches.push(Search { id: id.clone(), query, ..Search::default() });
            }
            OpenCall::Ignored => {}
        }
        self.open_call = OpenCall::Ignored;
        Ok(())
    }

    pub fn finish_output(&mut self, is_truncated: bool) -> Result<(), DecodeError> {
        if self.decode_options.is_structured
            && !self.has_structured_answer
            && !self.has_client_call
            && self.searches.is_empty()
        {
            // A model without forced calls may have written the JSON as text.
            let withheld_text = std::mem::take(&mut self.withheld_text);
            let json = withheld_text.trim().trim_start_matches("```json").trim_matches('`').trim();
            if !is_truncated && serde_json::from_str::<IgnoredAny>(json).is_err() {
                return Err(DecodeError::NotStructured);
            }
            self.push_text(json.into());
        }
        self.flush_text();
        Ok(())
    }

    fn push_text(&mut self, text: String) {
        if self.matched_stop_sequence.is_none() {
            let (text, matched_stop_sequence) = self.stop_matcher.push_text(text);
            self.emit_text(text);
            self.matched_stop_sequence = matched_stop_sequence;
        }
    }

    fn flush_text(&mut self) {
        let buffered_text = self.stop_matcher.flush_buffer();
        self.emit_text(buffered_text);
    }

    fn emit_text(&mut self, text: String) {
        if !text.is_empty() {
            self.emit_event(Event::Text(text));
        }
    }

    fn emit_input(&mut self, input: String) {
        if !input.is_empty() {
            self.emit_event(Event::CallInput(input));
        }
    }

    fn emit_event(&mut self, event: Event) {
        if self.matched_stop_sequence.is_none() {
            self.events.push_back(event);
        }
    }
}
