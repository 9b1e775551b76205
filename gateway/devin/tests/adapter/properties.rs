//! Property tests over generated histories and responses.

use std::sync::atomic::{AtomicUsize, Ordering};

use llm::{
    Adapter, Block, MediaKind, Message, OutputFormat, Part, Request, Search, Signature, StopReason, Thinking, Tool,
    ToolCall, ToolChoice, ToolInput, ToolName, WebSearch,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{RngSeed, TestRunner};
use serde_json::json;
use stub::{Config, Turn};

use crate::fixture::*;

fn check_property<S: Strategy>(
    case_count: u32,
    config: Config,
    strategy: S,
    test: impl AsyncFn(&AdapterFixture, S::Value),
) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let fixture = runtime.block_on(AdapterFixture::from_config(config.journal_capacity(2), |_| {}));
    let config = ProptestConfig {
        cases: case_count,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..Default::default()
    };
    let run_case = |value| {
        runtime.block_on(test(&fixture, value));
        Ok(())
    };
    TestRunner::new(config).run(&strategy, run_case).unwrap();
}

fn select_string(options: &'static [&str]) -> impl Strategy<Value = String> {
    select(options).prop_map(String::from)
}

fn generate_text() -> impl Strategy<Value = String> {
    select_string(&["", " \n", "plain", "é😀\0"])
}

fn generate_call_id() -> impl Strategy<Value = String> {
    select_string(&["", "a", "b", "c", "no good!"])
}

fn generate_tool_name() -> impl Strategy<Value = ToolName> {
    let names = select_string(&["", "read", "a.b", "a_b", "工具", "web_search", "final_answer"]);
    (proptest::option::of(select_string(&["ns", "a:"])), names)
        .prop_map(|(namespace, name)| ToolName { namespace, name })
}

fn generate_parts() -> impl Strategy<Value = Vec<Part>> {
    let media = vec![
        build_image(),
        build_pdf(),
        build_inline_media("image/png", PNG_1X1),
        build_inline_media("image/png", "JVBERi0xLjQK"),
        build_inline_media("video/mp4", "AAAAIGZ0eXA="),
        build_url_media(MediaKind::Image),
        build_url_media(MediaKind::Document),
        build_url_media(MediaKind::Video),
    ];
    vec(prop_oneof![2 => generate_text().prop_map(Part::Text), 1 => select(media)], 0..3)
}

fn generate_block() -> impl Strategy<Value = Block> {
    let signature = proptest::option::of(select_string(&["", "foreign", "d2a1.", "d2a1.!.x"]).prop_map(Signature));
    let input = select_string(&["", "{}", "{\"a\":1}", "{\"cut", "[1]", "null"]);
    prop_oneof![
        2 => generate_text().prop_map(Block::Text),
        2 => (generate_text(), signature, any::<bool>())
            .prop_map(|(text, signature, is_redacted)| Block::Thinking(Thinking { text, signature, is_redacted })),
        4 => (generate_call_id(), generate_tool_name(), input, any::<bool>())
            .prop_map(|(id, name, input, is_freeform)| Block::ToolCall(ToolCall { id, name, input, is_freeform })),
        1 => (generate_call_id(), generate_text())
            .prop_map(|(id, query)| Block::Search(Search { id, query, ..Search::default() })),
    ]
}

fn generate_history() -> impl Strategy<Value = Vec<Message>> {
    let message = prop_oneof![
        1 => generate_text().prop_map(Message::System),
        2 => generate_parts().prop_map(Message::User),
        3 => vec(generate_block(), 0..4).prop_map(Message::Assistant),
        3 => (generate_call_id(), generate_parts()).prop_map(|(id, content)| build_tool_result(&id, content)),
    ];
    vec(message, 0..12)
}

fn generate_schema() -> impl Strategy<Value = String> {
    select_string(&[
        "",
        "true",
        r#"{"type":"array"}"#,
        r#"{"path":{"type":["string","null"]}}"#,
        r#"{"type":["object","null"],"properties":{"a":{"anyOf":[{"type":["string","number"]}]}}}"#,
        r##"{"type":"object","properties":{"self":{"$ref":"#"},"lost":{"$ref":"#/nowhere"}}}"##,
        r##"{"anyOf":[{"$ref":"#/definitions/a"}],"definitions":{"a":{"items":{"$ref":"#/definitions/a"}}}}"##,
    ])
}

prop_compose! {
    fn generate_request()(
        messages in generate_history(),
        system in generate_text(),
        mut tools in vec((generate_tool_name(), proptest::option::of(generate_schema())), 0..4),
        tool_choice in select(vec![ToolChoice::Auto, ToolChoice::None, ToolChoice::Required]),
        format in proptest::option::weighted(0.2, generate_schema()),
        has_web_search in any::<bool>(),
    ) -> Request {
        let mut names = std::collections::HashSet::new();
        tools.retain(|(name, _)| names.insert(name.clone()));
        let declare_tool = |(name, schema): (_, Option<_>)| {
            Tool { input: schema.map_or(ToolInput::Freeform { grammar: None }, ToolInput::Schema), ..build_tool(name) }
        };
        Request {
            messages,
            system,
            tools: tools.into_iter().map(declare_tool).collect(),
            tool_choice,
            output_format: format.map(|schema| OutputFormat { schema: Some(schema), ..OutputFormat::default() }),
            web_search: has_web_search.then(WebSearch::default),
            ..Request::default()
        }
    }
}

#[test]
fn any_history_passes_strict_stub_for_every_family() {
    // No request can supply the signature of a tool call that Gemini did not make (R60).
    let config = Config::default().without_rule(60).turn(Turn::new().heartbeats(1).text("{}").forever());
    check_property(150, config, generate_request(), async |fixture, request| {
        for model in FAMILY_MODELS.iter().chain(&["kimi-k3", "adaptive"]) {
            let mut request = Request { model: Some((*model).into()), ..request.clone() };
            let run_request = async |request| match fixture.adapter.prepare_turn(request) {
                Ok(prepared_turn) => Some(TurnOutcome::from_turn(prepared_turn.start_turn(<_>::default())).await),
                Err(_) => None,
            };
            let is_sent = |outcome: &TurnOutcome| {
                outcome.failure.as_ref().is_none_or(|failure| failure.stage != llm::FailureStage::RequestBuild)
            };
            let outcome = match run_request(request.clone()).await.filter(is_sent) {
                Some(outcome) => outcome,
                None => {
                    // The model does not support a new attachment; a later message unblocks it.
                    request.messages.push(build_user_message("Never mind"));
                    run_request(request).await.unwrap()
                }
            };
            assert_eq!(outcome.failure, None, "{model}: {:?}", fixture.stub.refusals());
            let has_dropped_earlier_media = outcome.progress.dropped_parameters.contains(&"earlier_media".into());
            assert!(outcome.progress.attempt_count == 1 || has_dropped_earlier_media, "{:?}", fixture.stub.refusals());
        }
    });
}

#[test]
fn each_prompt_extends_previous_prompt_and_hits_cache() {
    let conversation_counter = AtomicUsize::new(0);
    let strategy = (generate_request(), select(&FAMILY_MODELS[..]), vec(generate_parts(), 3));
    check_property(60, Config::default().without_rule(41), strategy, async |fixture, (request, model, results)| {
        let conversation_id = Some(conversation_counter.fetch_add(1, Ordering::Relaxed).to_string());
        let mut request = Request { model: Some(model.into()), conversation_id, output_format: None, ..request };
        request.messages.extend([build_assistant_message("Yes."), build_user_message("Go on")]);
        let mut previous_turn = None;
        for content in results {
            fixture.stub.push_turn(Turn::new().heartbeats(1).thinking("Hm.").call_with_id("a", "other", "{}"));
            let outcome = fixture.run_turn(request.clone()).await;
            let (usage, sent_messages) = (outcome.expect_finish().usage, fixture.get_last_chat().chat_message_prompts);
            if let Some((previous_messages, prompt_tokens)) =
                previous_turn.replace((sent_messages.clone(), usage.count_prompt_tokens()))
            {
                assert!(
                    sent_messages.starts_with(&previous_messages) && usage.cache_read_tokens + 1 >= prompt_tokens,
                    "{usage:?}"
                );
            }
            request.messages.extend([
                Message::Assistant(outcome.collect_blocks()),
                build_tool_result(&outcome.collect_calls()[0].id, content),
            ]);
        }
    });
}

/// Splits `text` into chunks of `sizes` characters, followed by the remainder.
fn split_into_chunks(text: &str, sizes: &[usize]) -> Vec<String> {
    let mut chars = text.chars();
    let mut chunks: Vec<String> = sizes.iter().map(|&size| chars.by_ref().take(size).collect()).collect();
    chunks.push(chars.collect());
    chunks
}

#[test]
fn answer_is_independent_of_frame_boundaries() {
    let build_arguments = |call_index: usize| json!({"n": call_index, "code": "fn é() { \"}\" }"}).to_string();
    let strategy = (vec(0..4usize, 0..8), vec(0..3usize, 0..20), any::<bool>());
    check_property(60, Config::default(), strategy, async |fixture, (sizes, order, is_trickled)| {
        let mut turn = split_into_chunks("Né 😀 ok", &sizes).into_iter().fold(Turn::new().heartbeats(1), Turn::text);
        let mut calls =
            [0, 1, 2].map(|call_index| split_into_chunks(&build_arguments(call_index), &sizes).into_iter().enumerate());
        let remaining_indices = (0..3).flat_map(|call_index| [call_index; 9]);
        for call_index in order.into_iter().chain(remaining_indices) {
            let Some((index, chunk)) = calls[call_index].next() else { continue };
            turn = if index == 0 { turn.open_call(call_index.to_string(), "read") } else { turn };
            turn = turn.arguments_for(call_index.to_string(), chunk);
        }
        fixture.stub.push_turn(if is_trickled { turn.trickle() } else { turn });
        let outcome = fixture.run_turn(build_request_with_tools(&["read"])).await;
        let mut inputs: Vec<_> = outcome.collect_calls().into_iter().map(|call| call.input).collect();
        inputs.sort();
        assert_eq!((outcome.collect_text(), inputs), ("Né 😀 ok".into(), (0..3).map(build_arguments).collect()));
    });
}

#[test]
fn freeform_input_is_independent_of_escape_boundaries() {
    let arguments = r#" { "input" : "\ud83d\ude00é\\\"\u00e9\n\\", "other": "x" }"#;
    check_property(60, Config::default(), vec(0..5usize, 0..40), async |fixture, sizes| {
        let call = Turn::new().heartbeats(1).open_call("1", "patch");
        fixture.stub.push_turn(split_into_chunks(arguments, &sizes).into_iter().fold(call, Turn::arguments));
        assert_eq!(fixture.run_turn(build_freeform_request()).await.collect_calls()[0].input, "😀é\\\"é\n\\");
    });
}

#[test]
fn f27_stop_sequences_match_substring_search_for_any_chunking() {
    let strategy = ("[aé]{1,16}", vec("[aé]{2,5}", 1..3), vec(0..4usize, 0..8));
    check_property(200, Config::default(), strategy, async |fixture, (text, stop_sequences, sizes)| {
        fixture
            .stub
            .push_turn(split_into_chunks(&text, &sizes).into_iter().fold(Turn::new().heartbeats(1), Turn::text));
        let matches =
            stop_sequences.iter().filter_map(|stop| text.find(stop).map(|offset| (offset + stop.len(), offset, stop)));
        let expected = match matches.min() {
            Some((_, offset, stop)) => (text[..offset].to_owned(), StopReason::StopSequence(stop.clone())),
            None => (text.clone(), StopReason::EndTurn),
        };
        let outcome = fixture.run_turn(Request { stop_sequences, ..build_minimal_request() }).await;
        assert_eq!((outcome.collect_text(), outcome.expect_finish().reason), expected);
    });
}
