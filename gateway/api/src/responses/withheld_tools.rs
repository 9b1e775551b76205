//! A Codex role inherits all of its parent's tools, so the launcher's roles list the tools to hide from the model.

use llm::{Message, Request};
use memchr::memmem;

use crate::openai::ToolDeclarations;

const OPENING_TAG: &str = "\n<withheld-tools>";
const CLOSING_TAG: &str = "</withheld-tools>";
const MAX_PATTERN_COUNT: usize = 16;

/// Moves the tools and namespaces that a developer message lists from `declarations` to the excluded tools of
/// `request`; a name may end in `*`. Returns whether any tool was moved.
pub(super) fn exclude_tools(declarations: &mut ToolDeclarations, request: &mut Request) -> bool {
    let system_messages = request.messages.iter().filter_map(|message| match message {
        Message::System(text) => Some(text),
        _ => None,
    });
    let lists = [&request.system].into_iter().chain(system_messages).flat_map(|text| find_tool_lists(text));
    let patterns: Vec<_> = lists.flat_map(str::split_whitespace).take(MAX_PATTERN_COUNT).collect();
    let is_listed = |name: &String| {
        patterns
            .iter()
            .any(|pattern| pattern.strip_suffix('*').map_or(name == pattern, |prefix| name.starts_with(prefix)))
    };
    let withheld_tools = declarations
        .tools
        .extract_if(.., |(tool, _)| is_listed(&tool.name.name) || tool.name.namespace.as_ref().is_some_and(is_listed));
    request.excluded_tools = withheld_tools.map(|(tool, _)| tool.name).collect();
    !request.excluded_tools.is_empty()
}

/// A list must occupy a full line, since Codex quotes third-party text, such as skill descriptions, in these messages.
fn find_tool_lists(text: &str) -> impl Iterator<Item = &str> {
    let first_line_match = text.strip_prefix(OPENING_TAG.trim_start());
    let later_matches =
        memmem::find_iter(text.as_bytes(), OPENING_TAG).map(|offset| &text[offset + OPENING_TAG.len()..]);
    first_line_match
        .into_iter()
        .chain(later_matches)
        .filter_map(|suffix| suffix.lines().next()?.strip_suffix(CLOSING_TAG))
}
