//! The model list. One body serves all clients, since each ignores the keys meant for the others.

use llm::{Effort, Model};
use serde::{Deserialize, Serialize};

use crate::json::{EMPTY_ARRAY, IteratorArray, object, to_vec};

/// A catalog's instructions replace Codex's built-in ones, and Codex rejects an entry that has none.
const CODEX_INSTRUCTIONS: &str = include_str!("codex_instructions.md");
/// Codex rejects a larger download. The launcher passes the catalog as a file, which has no limit.
const MAX_CODEX_DOWNLOAD_BYTES: usize = 1 << 20;

/// The query of `GET /v1/models`.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct ModelQuery {
    /// `limit`, `after_id` and `before_id` paginate as in Anthropic's API. Without them, all models are listed.
    pub limit: Option<usize>,
    pub after_id: Option<String>,
    pub before_id: Option<String>,
    /// Sent only by Codex. Its presence adds the Codex catalog, which is many times the size of the list.
    pub client_version: Option<String>,
}

/// If `query.client_version` is a version number, omits the last `models` until Codex accepts the size.
pub fn encode_model_list(mut models: &[Model], query: &ModelQuery) -> Vec<u8> {
    let is_codex_download =
        query.client_version.as_ref().is_some_and(|version| version.starts_with(|first: char| first.is_ascii_digit()));
    loop {
        let body = encode_unbounded_list(models, query);
        if !is_codex_download || body.len() <= MAX_CODEX_DOWNLOAD_BYTES {
            return body;
        }
        models = &models[..models.len() * MAX_CODEX_DOWNLOAD_BYTES / body.len()];
    }
}

fn encode_unbounded_list(models: &[Model], query: &ModelQuery) -> Vec<u8> {
    let (page, has_more) = select_page(models, query);
    let catalog = models.iter().enumerate().map(|(priority, model)| build_codex_entry(model, priority));
    let list = object! {
        "object": "list",
        "data": IteratorArray(page.iter().map(build_model_entry)),
        "has_more": has_more,
        "first_id": page.first().map(|model| &model.id),
        "last_id": page.last().map(|model| &model.id),
    };
    to_vec(list.with_optional("models", query.client_version.as_ref().map(|_| IteratorArray(catalog))))
}

pub fn encode_model(model: &Model) -> Vec<u8> {
    to_vec(build_model_entry(model))
}

/// Returns the page that `query` selects and whether more models remain. An unknown cursor selects an empty page.
fn select_page<'a>(models: &'a [Model], query: &ModelQuery) -> (&'a [Model], bool) {
    let find_index = |id: &String| models.iter().position(|model| model.id == *id);
    let start = query.after_id.as_ref().map_or(0, |id| find_index(id).map_or(models.len(), |index| index + 1));
    let end = query.before_id.as_ref().map_or(models.len(), |id| find_index(id).unwrap_or(0));
    let candidates = models.get(start..end).unwrap_or_default();
    let page_size = query.limit.unwrap_or(usize::MAX).max(1).min(candidates.len());
    let page =
        if query.before_id.is_some() { &candidates[candidates.len() - page_size..] } else { &candidates[..page_size] };
    (page, page_size < candidates.len())
}

fn build_model_entry(model: &Model) -> impl Serialize {
    let capabilities = model.capabilities;
    // The upstream reports no creation date.
    let openai_fields = object! { "id": &model.id, "object": "model", "created": 0, "owned_by": &model.owner };
    let anthropic_fields = object! {
        "type": "model",
        "display_name": get_display_name(model),
        "created_at": "1970-01-01T00:00:00Z",
        "lifecycle": "active",
        "max_input_tokens": model.context_tokens,
        "max_tokens": model.max_output_tokens,
    };
    let gateway_fields = object! {
        "name": get_display_name(model),
        "context_tokens": model.context_tokens,
        "max_output_tokens": model.max_output_tokens,
        "supports_images": capabilities.supports_images,
        "supports_documents": capabilities.supports_documents,
        "supports_video": capabilities.supports_video,
        "supports_tool_calls": capabilities.supports_tool_calls,
        "supports_parallel_tool_calls": capabilities.supports_parallel_tool_calls,
        "supports_thinking": capabilities.supports_thinking,
        "preserve_thinking": capabilities.preserves_thinking,
    };
    let has_efforts = !model.efforts.is_empty();
    (openai_fields.with_fields(anthropic_fields).with_fields(gateway_fields))
        .with_optional("reasoning_efforts", has_efforts.then_some(&model.efforts))
        .with_optional("default_reasoning_effort", model.default_effort)
        .with_optional("alias_of", model.alias_of.as_ref())
}

fn build_codex_entry(model: &Model, priority: usize) -> impl Serialize {
    let build_level =
        |effort: &Effort| object! { "effort": *effort, "description": format!("Reasoning effort {}", effort.as_str()) };
    let modalities: &[&str] = if model.capabilities.supports_images { &["text", "image"] } else { &["text"] };
    object! {
        "slug": &model.id,
        "display_name": get_display_name(model),
        "supported_reasoning_levels": IteratorArray(model.efforts.iter().map(build_level)),
        "shell_type": "unified_exec",
        "visibility": "list",
        "supported_in_api": true,
        "priority": priority,
        "support_verbosity": false,
        "truncation_policy": object! { "mode": "tokens", "limit": 10_000 },
        "experimental_supported_tools": EMPTY_ARRAY,
        "apply_patch_tool_type": "freeform",
        "supports_parallel_tool_calls": model.capabilities.supports_parallel_tool_calls,
        "input_modalities": modalities,
        // With V2, OpenAI's backend encrypts the task that its model sends to a subagent.
        "multi_agent_version": "v1",
        "base_instructions": CODEX_INSTRUCTIONS,
    }
    .with_optional("default_reasoning_level", model.default_effort)
    .with_optional("context_window", model.context_tokens)
}

fn get_display_name(model: &Model) -> &str {
    if model.display_name.is_empty() { &model.id } else { &model.display_name }
}
