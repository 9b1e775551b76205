//! Maps the client's `tool_choice` to the upstream's.

use devin_proto::chat::ChatToolChoice;
use devin_proto::chat::chat_tool_choice::Choice;
use llm::{Failure, ToolChoice};

use super::invalid_request::build_invalid_request_failure;
use super::tools::ToolRegistry;

pub fn build_option_choice(name: &str) -> Option<ChatToolChoice> {
    Some(ChatToolChoice { choice: Some(Choice::OptionName(name.into())) })
}

/// With structured output the model must always make a call: to a client tool or to `answer_tool`.
pub fn map_tool_choice(
    choice: &ToolChoice,
    tools: &ToolRegistry,
    search_tool: Option<&str>,
    answer_tool: Option<&str>,
) -> Result<Option<ChatToolChoice>, Failure> {
    let build_named_choice = |name: &str| Some(ChatToolChoice { choice: Some(Choice::ToolName(name.into())) });
    let build_undeclared_failure = |name: &str| {
        build_invalid_request_failure("tool_choice", format!("tool_choice names {name}, which is not in tools"))
    };
    Ok(match (choice, answer_tool) {
        (ToolChoice::Named(name), _) => {
            build_named_choice(tools.find_declared_name(name).ok_or_else(|| build_undeclared_failure(&name.name))?)
        }
        (ToolChoice::WebSearch, _) => {
            build_named_choice(search_tool.ok_or_else(|| build_undeclared_failure("web search"))?)
        }
        _ if tools.definitions.is_empty() => None,
        (_, Some(answer_tool)) if *choice == ToolChoice::None || tools.definitions.len() == 1 => {
            build_named_choice(answer_tool)
        }
        (ToolChoice::Required, _) | (_, Some(_)) => build_option_choice("required"),
        (ToolChoice::None, None) => build_option_choice("none"),
        (ToolChoice::Auto, None) => None,
    })
}
