//! The prompt's side of web search. The upstream's models cannot search: they call a tool that the gateway runs.

use devin_proto::chat::ChatToolChoice;
use llm::{Block, DroppedParameters, Failure, Message, Part, Request, WebSearch};

use super::encoded::EncodedPrompt;
use super::fallbacks::Fallback;
use super::invalid_request::build_invalid_request_failure;
use crate::domain_filter::{DomainFilter, InvalidDomain};

const DEFAULT_SEARCH_COUNT: u32 = 5;
pub const MAX_SEARCH_COUNT: u32 = 20;

/// The prefix of Claude Code's search-only requests.
const SEARCH_ONLY_PREFIX: &str = "Perform a web search for the query:";

/// Returns the query if `request` is only a search and needs no model.
pub fn extract_search_only_query(request: &Request) -> Option<String> {
    let mut messages = request.messages.iter().filter(|message| !matches!(message, Message::System(_)));
    let (Some(Message::User(parts)), None) = (messages.next(), messages.next()) else { return None };
    let Some(Part::Text(text)) = parts.last() else { return None };
    let is_search_only = request.web_search.is_some() && request.tools.is_empty() && request.output_format.is_none();
    let query = text.strip_prefix(SEARCH_ONLY_PREFIX)?.trim();
    (is_search_only && !query.is_empty()).then(|| query.into())
}

/// The web search state of one turn.
pub struct WebSearchState {
    pub domain_filter: DomainFilter,
    pub tool_name: String,
    /// The tool choice after a search, which has satisfied any forced call.
    follow_up_tool_choice: Option<ChatToolChoice>,
    remaining_search_count: u32,
    is_tool_removed: bool,
}

impl WebSearchState {
    pub fn new(
        options: WebSearch,
        tool_name: String,
        follow_up_tool_choice: Option<ChatToolChoice>,
    ) -> Result<Self, Failure> {
        let domain_filter = DomainFilter::new(&options)
            .map_err(|error: InvalidDomain| build_invalid_request_failure(error.parameter, error.to_string()))?;
        let remaining_search_count = options.max_uses.unwrap_or(DEFAULT_SEARCH_COUNT).min(MAX_SEARCH_COUNT);
        Ok(Self { domain_filter, tool_name, follow_up_tool_choice, remaining_search_count, is_tool_removed: false })
    }

    /// True once `max_uses` is reached and the search tool was removed from the prompt.
    pub fn is_tool_removed(&self) -> bool {
        self.is_tool_removed
    }

    /// Counts one search against `max_uses`. Returns false if the limit was already reached.
    pub fn try_count_search(&mut self) -> bool {
        let is_within_limit = self.remaining_search_count > 0;
        self.remaining_search_count = self.remaining_search_count.saturating_sub(1);
        is_within_limit
    }

    /// Returns `prompt` followed by `round_blocks`: the model's output and the results of its searches.
    pub fn build_next_prompt(
        &mut self,
        prompt: &EncodedPrompt,
        round_blocks: Vec<Block>,
        fallbacks: &[Fallback],
    ) -> EncodedPrompt {
        self.is_tool_removed = self.remaining_search_count == 0;
        prompt.apply_edit(|chat| {
            chat.chat_message_prompts.extend(prompt.build_continuation(round_blocks, &self.tool_name));
            if self.is_tool_removed {
                chat.tools.retain(|tool| tool.name != self.tool_name);
            }
            // `tool_choice` stays unset for a model without forced calls.
            if chat.tool_choice.is_some() {
                chat.tool_choice.clone_from(&self.follow_up_tool_choice);
            }
            for fallback in fallbacks {
                fallback.apply_to_request(chat, &mut DroppedParameters::default());
            }
        })
    }
}
