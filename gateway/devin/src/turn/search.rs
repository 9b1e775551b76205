//! Runs web searches through the upstream's search RPC.

use account::{ErrorClass, LimitKind};
use devin_proto::api::{self, GetWebSearchResultsRequest, GetWebSearchResultsResponse};
use devin_proto::common::KnowledgeBaseItem;
use llm::{Event, Failure, FailureKind, Finish, Search, SearchHit, TurnPhase};

use super::context::TurnContext;
use super::retry_policy::RetryPolicy;
use crate::domain_filter::DomainFilter;
use crate::ids::{self, Digest};
use crate::prompt::WebSearchState;
use crate::search_results::{format_results, save_hits};

const MAX_HIT_COUNT: usize = 5;
/// The upstream accepts one domain per call. With more domains, one unrestricted search is filtered instead.
const MAX_DOMAIN_CALL_COUNT: usize = 3;
/// The number of hits to request if some may be filtered out.
const UNFILTERED_HIT_COUNT: usize = 20;
/// Limits the page text that is used for a hit without a summary.
const MAX_EXCERPT_CHARS: usize = 1000;

struct SearchResults {
    hits: Vec<SearchHit>,
    /// The upstream's written answer. Empty if it may use hits that were filtered out.
    summary: String,
}

/// Returns the complete answer to a request that is only a search.
pub async fn answer_search_only_request(
    web_search: &WebSearchState,
    query: String,
    prompt_digest: Digest,
    context: &mut TurnContext,
) -> Result<[Event; 3], Failure> {
    let SearchResults { hits, summary } = collect_results(&web_search.domain_filter, &query, context).await?;
    let search =
        Search { id: ids::derive_call_id(&web_search.tool_name, prompt_digest), query, hits, has_failed: false };
    let text = if summary.is_empty() { format_results(&search) } else { summary };
    Ok([Event::Search(search), Event::Text(text), Event::Finish(Finish::default())])
}

/// Runs a `search` that the model requested. A failure is reported to the model, unless it is a policy refusal.
pub async fn run_search(
    web_search: &mut WebSearchState,
    mut search: Search,
    context: &mut TurnContext,
) -> Result<Search, Failure> {
    if !web_search.try_count_search() || search.query.trim().is_empty() {
        return Ok(Search { has_failed: true, ..search });
    }
    match collect_results(&web_search.domain_filter, &search.query, context).await {
        Ok(results) => {
            search.hits = results.hits;
            save_hits(&search, &context.state.search_cache);
        }
        Err(failure) if failure.kind == FailureKind::ContentPolicy => return Err(failure),
        Err(failure) => {
            context.reporter.log_message(format!("a search failed: {failure}"));
            search.has_failed = true;
        }
    }
    Ok(search)
}

async fn collect_results(
    filter: &DomainFilter,
    query: &str,
    context: &mut TurnContext,
) -> Result<SearchResults, Failure> {
    let allowed_hosts = filter.list_allowed_hosts();
    let allowed_count = allowed_hosts.len();
    let is_per_domain = (1..=MAX_DOMAIN_CALL_COUNT).contains(&allowed_count);
    let domains = if is_per_domain { allowed_hosts } else { vec![""] };
    let may_exclude_hits = filter.has_blocked_domains() || allowed_count > MAX_DOMAIN_CALL_COUNT;
    let hit_limit = if may_exclude_hits { UNFILTERED_HIT_COUNT } else { MAX_HIT_COUNT };

    let mut hits = Vec::new();
    let mut summaries = Vec::new();
    for domain in domains {
        let mut response = fetch_results(query, domain, hit_limit, context).await?;
        let unfiltered_count = response.results.len();
        response.results.retain(|item| filter.is_allowed(&item.url));
        if response.results.len() == unfiltered_count {
            summaries.push(response.summary);
        }
        hits.extend(response.results.into_iter().take(MAX_HIT_COUNT).map(build_hit));
    }
    Ok(SearchResults { hits, summary: summaries.join("\n\n").trim().into() })
}

fn build_hit(item: KnowledgeBaseItem) -> SearchHit {
    #[allow(deprecated, reason = "`text` is the only content of a hit without a summary")]
    let summary =
        if item.summary.is_empty() { item.text.chars().take(MAX_EXCERPT_CHARS).collect() } else { item.summary };
    SearchHit { url: item.url, title: item.title, summary }
}

/// Searches count against an account's rate limits, as chats do.
async fn fetch_results(
    query: &str,
    domain: &str,
    hit_limit: usize,
    context: &mut TurnContext,
) -> Result<GetWebSearchResultsResponse, Failure> {
    let build_request = |metadata| GetWebSearchResultsRequest {
        metadata: Some(metadata),
        query: query.into(),
        limit: hit_limit as u32,
        domain: domain.into(),
        ..GetWebSearchResultsRequest::default()
    };
    let mut retry_policy = RetryPolicy::default();
    loop {
        let account = context.begin_attempt(TurnPhase::Searching).await?;
        let recorder = context.reporter.recorder.clone();
        let mut call_error = match account.client.call_unary(api::GET_WEB_SEARCH_RESULTS, build_request, recorder).await
        {
            Ok(response) => return Ok(response),
            Err(call_error) => call_error,
        };
        // A model-scoped cooldown would not delay the next search, and may not apply to the turn's model.
        if matches!(call_error.class, ErrorClass::RateLimited(limit_kind, _) if limit_kind != LimitKind::Messages) {
            return Err(call_error.failure);
        }
        context.record_rate_limit(&account, &mut call_error).await;
        context.wait_before_retry(&mut retry_policy, &account, call_error).await?;
    }
}
