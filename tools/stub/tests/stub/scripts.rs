//! Scripts, mostly as YAML.

use rpc::{Code, Error, TransportError};
use stub::{ANSWER, Config, Stub, parse_script};

use crate::support::*;

async fn start_scripted_stub(yaml: &str) -> Stub {
    Config::default().turns(parse_script(yaml).unwrap()).start().await.unwrap()
}

#[tokio::test]
async fn steps_execute_in_order_with_family_frames() {
    for (yaml, expected_kinds) in [
        ("- {text: a, thinking: b}", "- text thinking signature MinLogProb counts statistics"),
        ("- {thinking: a, signature: false, text: b}", "- thinking text MinLogProb counts statistics"),
        ("- {thinking: a, text: b, signature: true}", "- thinking text signature MinLogProb counts statistics"),
        ("- {redacted: x, call: {name: a}, stop: Max-Tokens}", "- redacted call MaxTokens counts statistics"),
        (
            "- steps: [thinking: a, text: b, {thinking: c, call: {name: d}}, text: e]",
            "- thinking signature text thinking signature call text FunctionCall counts statistics",
        ),
        ("- frame: {delta_text: a, deltaToolCalls: [name: b]}", "- text+call FunctionCall counts statistics"),
        ("- {text: a, stop: stop_pattern, fault: eof}", "- text StopPattern"),
        ("- error: E9", ""),
        ("- {heartbeats: 2, error: e6b}", "-"),
    ] {
        assert_eq!(
            send_chat(&start_scripted_stub(yaml).await, &build_request(CLAUDE_MODEL, [build_user_message("hi")]))
                .await
                .describe_frames(),
            expected_kinds,
            "{yaml}"
        );
    }
}

#[tokio::test]
async fn calls_preserve_ids_key_order_and_fragments() {
    let stub = start_scripted_stub(
        r#"
- calls:
    - {name: a, id: same, args: {z: 1, a: "ééééééééééééé"}}
    - {name: b, id: same, args: ['{"cut', '":']}
    - {name: c, id: ""}
  usage: {input: 7, cache_read: 9}
"#,
    )
    .await;
    let response = send_chat(&stub, &build_text_request("hi")).await;
    let deltas: Vec<_> = response
        .iter_call_deltas()
        .map(|delta| format!("{}|{}|{}", delta.id, delta.name, delta.arguments_json))
        .collect();
    assert_eq!(
        deltas,
        ["same|a|", r#"||{"z":1,"a":"éééééééééé"#, r#"||ééé"}"#, "same|b|", r#"||{"cut"#, r#"||":"#, "|c|"]
    );
    assert_eq!((response.find_final_usage().input_tokens, response.find_final_usage().cache_read_tokens), (7, 9));
}

#[tokio::test]
async fn requests_consume_only_matching_turns() {
    let stub = start_scripted_stub(
        "
- {when: {first: SUBTASK, model: swe-2-*}, text: sub}
- {when: {tool: read, last: done}, text: second}
- {when: {tools: true}, text: first, repeat: 2}
- {when: {system: title}, text: a title, repeat: forever}
",
    )
    .await;
    let build_agent_request = |messages: Vec<_>| {
        apply_edit(build_request("swe-2-high", messages), |request| request.tools = vec![build_tool("read", "{}")])
    };
    let title_request = apply_edit(build_text_request("hi"), |request| request.prompt = "Write a title".into());
    for (request, text) in [
        (title_request.clone(), "a title"),
        (
            build_agent_request(vec![
                build_user_message("done"),
                build_assistant_message("so"),
                build_user_message("hi"),
            ]),
            "first",
        ),
        (build_agent_request(vec![build_user_message("hi"), build_result_message("orphan")]), ""),
        (build_text_request("unscripted"), ANSWER),
        (build_agent_request(vec![build_user_message("a SUBTASK")]), "sub"),
        (
            build_agent_request(vec![
                build_user_message("hi"),
                build_calls_message(&["a"]),
                build_result_message("a"),
                build_user_message("a reminder"),
            ]),
            "second",
        ),
        (build_agent_request(vec![build_user_message("hi")]), "first"),
        (build_agent_request(vec![build_user_message("hi")]), ANSWER),
        (title_request, "a title"),
    ] {
        assert_eq!(send_chat(&stub, &request).await.join_text(), text);
    }
    assert_eq!(stub.count_remaining_turns(), 0);
}

#[tokio::test]
async fn client_receives_scripted_errors_faults_and_unknown_fields() {
    let stub =
        start_scripted_stub("- error: {code: Aborted, message: no}\n- fault: bad_flags\n- unknown_field: 99").await;
    assert_eq!(send_chat(&stub, &build_text_request("hi")).await.expect_status().code, Code::Aborted);
    assert_eq!(
        send_chat(&stub, &build_text_request("hi")).await.error,
        Some(Error::Transport(TransportError::InvalidFlags(0x40)))
    );
    assert!(send_chat(&stub, &build_text_request("hi")).await.raw_frames[0].ends_with(b"\x98\x06\x01"));
}

#[tokio::test]
async fn stub_accepts_scripted_signature() {
    let stub = start_scripted_stub("- {thinking: a, signature: mine}").await;
    let signature = send_chat(&stub, &build_request(CLAUDE_MODEL, [build_user_message("hi")]))
        .await
        .find_signature_frame()
        .delta_signature
        .clone();
    let history = [
        build_user_message("hi"),
        apply_edit(build_assistant_message(""), |message| message.signature = signature),
        build_user_message("more"),
    ];
    assert_eq!(send_chat(&stub, &build_request(CLAUDE_MODEL, history)).await.error, None);
}

#[tokio::test(start_paused = true)]
async fn pauses_delay_subsequent_frames() {
    let stub =
        start_scripted_stub("- steps: [pause: 1s, heartbeats: 1, text: a, pause: 2m, stop: partial, pause: 5ms]").await;
    let times: Vec<_> =
        collect_timed_chunks(&stub, &build_text_request("hi")).await.into_iter().map(|(millis, _)| millis).collect();
    assert_eq!(times, [1000, 1000, 121_000, 121_005, 121_005, 121_005]);
}

#[tokio::test]
async fn parser_accepts_bom_and_crlf() {
    let stub = start_scripted_stub("\u{feff}# a comment\r\n- text: |\r\n    two\r\n    lines\r\n\r\n").await;
    assert_eq!(send_chat(&stub, &build_text_request("hi")).await.join_text(), "two\nlines\n");
}

#[test]
fn parse_error_names_key_and_line() {
    for (invalid_line, expected) in [
        ("txet: b", "unknown field `txet`"),
        ("text: 42", "[1].text: invalid type: integer `42`, expected a string (put it in quotes)"),
        ("text:", "text: the key has no value"),
        ("pause: 5", "[1].pause: expected a duration"),
        ("error: E15", "[1].error: unknown error \"E15\""),
        ("error: {code: nope, message: m}", "unknown Connect code \"nope\""),
        ("fault: snap", "[1].fault: unknown fault \"snap\", expected one of cut, eof"),
        ("fault: html", "only pauses can come before it"),
        ("stop: now", "[1].stop: unknown stop reason"),
        ("call: {nmae: a}", "unknown field `nmae`"),
        ("when: {tools: maybe}", "[1].when: tools: invalid type"),
        ("when: {rpc: Nothing}", "no rpc \"Nothing\""),
        ("frame: {delta_txet: a}", "[1].frame: unrecognized field name 'delta_txet'"),
        ("steps: [error: E1, text: a]", "[1].steps[1].text: nothing can follow"),
    ] {
        let error = parse_script(&format!("- text: a\n- thinking: a\n  {invalid_line}\n")).unwrap_err().to_string();
        assert!(error.contains(expected) && error.contains("line 3"), "{invalid_line}: {error}");
    }
}

#[test]
fn parser_rejects_file_without_turn_list() {
    for (yaml, expected) in [("", "no turns"), ("# to do", "no turns"), ("text: a", "expected a list of turns")] {
        let error = parse_script(yaml).unwrap_err().to_string();
        assert!(error.contains(expected), "{yaml}: {error}");
    }
}
