//! Web search, run for the model or directly.

use std::time::Duration;

use devin_proto::api::{self, GetWebSearchResultsRequest, GetWebSearchResultsResponse};
use devin_proto::common::KnowledgeBaseItem;
use llm::{Block, FailureKind, Message, Request, Search, StopReason, ToolChoice, WebSearch};
use stub::{Config, KnownError, Turn, TurnCondition};

use crate::fixture::*;

fn enable_web_search(request: Request) -> Request {
    Request { web_search: Some(WebSearch::default()), ..request }
}

fn build_search_only_request() -> Request {
    enable_web_search(build_request("swe-2-max", [build_user_message("Perform a web search for the query: rust 2024")]))
}

fn build_search_call() -> Turn {
    Turn::new().call("web_search", r#"{"query":"rust"}"#)
}

fn restrict_to_search_rpc(turn: Turn) -> Turn {
    turn.when(TurnCondition::match_rpc("GetWebSearchResults"))
}

fn collect_searches(outcome: &TurnOutcome) -> Vec<Search> {
    outcome
        .collect_blocks()
        .into_iter()
        .filter_map(|block| if let Block::Search(search) = block { Some(search) } else { None })
        .collect()
}

#[tokio::test]
async fn search_results_are_sent_to_model_and_replayed_unchanged() {
    let first_turn = Turn::new().thinking("Hm.").text("Looking.").call("web_search", r#"{"query":"rust"}"#);
    let fixture = AdapterFixture::new([
        first_turn,
        build_search_call().call("web_search", "{}"),
        build_search_call(),
        Turn::new().text("Found."),
    ])
    .await;
    let outcome = fixture
        .run_turn(Request { tool_choice: ToolChoice::WebSearch, ..enable_web_search(build_minimal_request()) })
        .await;
    assert_eq!(
        (outcome.collect_text(), outcome.expect_finish().reason),
        ("Looking.Found.".into(), StopReason::EndTurn)
    );
    let continued_chat = fixture.get_last_chat();
    assert!(continued_chat.chat_message_prompts[2].prompt.contains(&collect_searches(&outcome)[0].hits[0].url));
    assert_eq!(continued_chat.tool_choice, None);
    assert!(outcome.expect_finish().usage.count_prompt_tokens() < outcome.progress.usage.count_prompt_tokens());
    assert_eq!(outcome.expect_finish().usage.output_tokens, outcome.progress.usage.output_tokens);

    fixture
        .run_turn(enable_web_search(build_request(
            "swe-2-max",
            [build_user_message("Hello"), Message::Assistant(outcome.collect_blocks()), build_user_message("Thanks")],
        )))
        .await;
    assert!(fixture.get_last_chat().chat_message_prompts.starts_with(&continued_chat.chat_message_prompts));
}

#[tokio::test]
async fn omitted_hits_are_restored_from_cache() {
    let fixture = AdapterFixture::new([build_search_call(), Turn::new().text("Found.")]).await;
    let search = collect_searches(&fixture.run_turn(enable_web_search(build_minimal_request())).await).remove(0);
    let continued_messages = fixture.get_last_chat().chat_message_prompts;
    let message_without_hits = Message::Assistant(vec![Block::Search(Search { hits: Vec::new(), ..search })]);
    fixture
        .run_turn(enable_web_search(build_request(
            "swe-2-max",
            [build_user_message("Hello"), message_without_hits, build_user_message("Thanks")],
        )))
        .await;
    assert!(fixture.get_last_chat().chat_message_prompts.starts_with(&continued_messages));
}

#[tokio::test]
async fn search_tool_is_removed_after_max_uses() {
    let fixture = AdapterFixture::new([build_search_call().forever()]).await;
    let web_search = Some(WebSearch { max_uses: Some(2), ..WebSearch::default() });
    let outcome = fixture.run_turn(Request { web_search, ..build_minimal_request() }).await;
    assert_eq!(
        (collect_searches(&outcome).len(), fixture.stub.chats().len(), fixture.get_last_chat().tools.len()),
        (2, 3, 0)
    );
}

#[tokio::test]
async fn search_with_client_call_ends_turn() {
    let fixture = AdapterFixture::new([build_search_call().call("read", "{}")]).await;
    let outcome = fixture.run_turn(enable_web_search(build_request_with_tools(&["read"]))).await;
    assert_eq!((collect_searches(&outcome).len(), outcome.expect_finish().reason), (1, StopReason::ToolCalls));
    assert_eq!(fixture.stub.chats().len(), 1);
}

#[tokio::test]
async fn client_web_search_tool_is_not_intercepted() {
    let outcome = AdapterFixture::new([build_search_call()])
        .await
        .run_turn(enable_web_search(build_request_with_tools(&["web_search"])))
        .await;
    assert_eq!((outcome.collect_calls().len(), collect_searches(&outcome).len()), (1, 0));
}

#[tokio::test]
async fn failed_search_does_not_fail_turn() {
    let outcome = AdapterFixture::new([build_search_call(), restrict_to_search_rpc(Turn::new().error(KnownError::E7))])
        .await
        .run_turn(enable_web_search(build_minimal_request()))
        .await;
    assert!(collect_searches(&outcome)[0].has_failed && outcome.collect_text() == stub::ANSWER);
}

#[tokio::test]
async fn search_only_request_skips_chat_and_filters_domains() {
    let build_item = |url: &str| KnowledgeBaseItem { url: url.into(), ..Default::default() };
    let results = ["https://a.test/1", "https://ads.a.test/2", "https://b.test/3"].map(build_item).into();
    let response = GetWebSearchResultsResponse { results, summary: "From the ads".into(), ..Default::default() };
    let fixture = AdapterFixture::new([restrict_to_search_rpc(Turn::new().reply(response))]).await;
    let options = WebSearch {
        max_uses: None,
        allowed_domains: vec!["a.test".into()],
        blocked_domains: vec!["ads.a.test".into()],
    };
    let outcome = fixture.run_turn(Request { web_search: Some(options), ..build_search_only_request() }).await;
    let urls: Vec<_> = collect_searches(&outcome).remove(0).hits.into_iter().map(|hit| hit.url).collect();
    assert_eq!((urls, outcome.collect_text().contains("ads")), (vec!["https://a.test/1".into()], false));
    let sent_request: GetWebSearchResultsRequest =
        fixture.stub.list_requests(api::GET_WEB_SEARCH_RESULTS)[0].decode_message().unwrap();
    assert_eq!((&*sent_request.query, &*sent_request.domain, fixture.stub.chats().len()), ("rust 2024", "a.test", 0));
}

#[tokio::test(start_paused = true)]
async fn searches_are_rate_limited_and_queued() {
    let config = Config::default().turn(restrict_to_search_rpc(Turn::new().error(KnownError::E6)));
    let mut fixture = AdapterFixture::from_config(config, |settings| settings.max_rpm = Some(2)).await;
    fixture.queue_timeout = Duration::from_secs(40);
    assert!(fixture.run_turn(build_search_only_request()).await.progress.queue_time >= Duration::from_secs(30));
    fixture.queue_timeout = Duration::ZERO;
    assert!(matches!(
        fixture.run_turn(build_minimal_request()).await.expect_failure_kind(),
        FailureKind::RateLimited { .. }
    ));
}
