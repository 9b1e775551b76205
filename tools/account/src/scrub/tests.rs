use devin_proto::{api, auth, chat, common, seat};
use proptest::prelude::*;
use prost::Message;
use serde_json::json;
use wire::{Field, Value};

use super::*;
use redact::REDACTED;

const TOKEN: &str = "devin-session-token$eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln";

fn scrub_proto(path: &str, direction: Direction, message: &[u8]) -> Vec<u8> {
    build_scrubber().scrub_message(path, direction, Codec::Proto, message).into_owned()
}

fn scrub_json(path: &str, direction: Direction, message: &serde_json::Value) -> serde_json::Value {
    serde_json::from_slice(&build_scrubber().scrub_message(
        path,
        direction,
        Codec::Json,
        message.to_string().as_bytes(),
    ))
    .unwrap()
}

fn encode_field(number: u32, value: Value<'_>) -> Vec<u8> {
    let mut buffer = Vec::new();
    Field { number, value }.write_to(&mut buffer);
    buffer
}

fn encode_bytes_field(number: u32, payload: impl AsRef<[u8]>) -> Vec<u8> {
    encode_field(number, Value::Bytes(payload.as_ref()))
}

fn encode_chat_request(secret: &str, embedded_secret: &str) -> Vec<u8> {
    let metadata =
        common::Metadata { api_key: secret.into(), user_jwt: secret.into(), ide_name: "us".into(), ..<_>::default() };
    let prompt = chat::ChatMessagePrompt { prompt: format!("my key is {embedded_secret}"), ..<_>::default() };
    let request = api::GetChatMessageRequest {
        metadata: Some(metadata),
        chat_message_prompts: vec![<_>::default(), prompt],
        model_assignment_jwt: Some(secret.into()),
        ..<_>::default()
    };
    // `2` is the tag that follows the text, and could be mistaken for the token's next character.
    let unknown_message = [encode_bytes_field(1, embedded_secret), encode_bytes_field(6, "next")].concat();
    [
        request.encode_to_vec(),
        encode_bytes_field(900, embedded_secret),
        encode_bytes_field(901, unknown_message),
        encode_field(902, Value::Fixed32(7)),
    ]
    .concat()
}

#[test]
fn scrubber_removes_only_credentials_from_request() {
    let scrubbed_message =
        scrub_proto(api::GET_CHAT_MESSAGE, Direction::Request, &encode_chat_request("shapeless", TOKEN));
    assert_eq!(scrubbed_message, encode_chat_request(REDACTED, REDACTED));
    assert_eq!(scrub_proto(api::GET_CHAT_MESSAGE, Direction::Request, &scrubbed_message), scrubbed_message);
}

#[test]
fn scrubber_borrows_frame_without_secrets() {
    let frame = [encode_bytes_field(3, "cog_wheel"), encode_bytes_field(900, "new")].concat();
    assert!(matches!(
        build_scrubber().scrub_message(api::GET_CHAT_MESSAGE, Direction::Response, Codec::Proto, &frame),
        Cow::Borrowed(_)
    ));
}

#[test]
fn scrubber_removes_tokens_from_responses() {
    let encode_assignment =
        |jwt| encode_bytes_field(1, [encode_bytes_field(1, jwt), encode_bytes_field(2, "swe-2")].concat());
    assert_eq!(
        scrub_proto(api::ASSIGN_MODEL, Direction::Response, &encode_assignment("opaque")),
        encode_assignment(REDACTED)
    );
    assert_eq!(
        scrub_proto(seat::GET_SELF_DEVIN_SESSION_TOKEN, Direction::Response, &encode_bytes_field(1, "opaque")),
        encode_bytes_field(1, REDACTED)
    );
    let encode_jwt_response = |jwt, url| [encode_bytes_field(1, jwt), encode_bytes_field(2, url)].concat();
    assert_eq!(
        scrub_proto(auth::GET_USER_JWT, Direction::Response, &encode_jwt_response("opaque", "https://corp")),
        encode_jwt_response(REDACTED, "")
    );
}

#[test]
fn private_response_retains_only_plan_and_numbers() {
    let build_response = |private_text: &str| {
        let plan = [
            encode_bytes_field(2, "Max"),
            encode_bytes_field(24, encode_bytes_field(900, private_text)),
            encode_bytes_field(901, private_text),
        ]
        .concat();
        let plan_status = [encode_bytes_field(1, &plan), encode_field(14, Value::Varint(87))].concat();
        let mistyped_flag = encode_bytes_field(1, private_text);
        let group = if private_text.is_empty() { Vec::new() } else { encode_bytes_field(1, private_text) };
        let unknown_fields = [encode_field(900, Value::Group(&group)), encode_field(901, Value::Varint(5))].concat();
        [
            encode_bytes_field(
                1,
                [
                    mistyped_flag,
                    encode_bytes_field(3, private_text),
                    encode_bytes_field(7, private_text),
                    encode_bytes_field(13, plan_status),
                    unknown_fields,
                ]
                .concat(),
            ),
            encode_bytes_field(2, plan),
        ]
    };
    assert_eq!(
        scrub_proto(seat::GET_USER_STATUS, Direction::Response, &build_response("ada@example.com").concat()),
        build_response("").concat()
    );
}

#[test]
fn scrubber_handles_unknown_methods() {
    assert_eq!(
        scrub_proto("/exa.new_pb.S/M", Direction::Request, &encode_bytes_field(1, encode_bytes_field(3, TOKEN))),
        encode_bytes_field(1, encode_bytes_field(3, REDACTED))
    );
    assert_eq!(
        scrub_proto(
            "/exa.auth_pb.AuthService/New",
            Direction::Response,
            &encode_bytes_field(1, encode_bytes_field(3, "ada"))
        ),
        encode_bytes_field(1, "")
    );
}

#[test]
fn scrubber_zeroes_malformed_suffix() {
    let truncated_message =
        [&encode_bytes_field(2, "kept")[..], &encode_bytes_field(1, encode_bytes_field(3, "shapeless"))[..10]].concat();
    assert_eq!(
        scrub_proto(api::GET_CHAT_MESSAGE, Direction::Request, &truncated_message),
        [encode_bytes_field(2, "kept"), vec![0; 10]].concat()
    );
}

#[test]
fn scrubber_applies_same_rules_to_json() {
    let build_request = |secret, text| json!({"metadata": {"apiKey": secret, "user_jwt": secret, "locale": "en"}, "prompt": text, "new": [{"accessToken": secret}]});
    assert_eq!(
        scrub_json(api::GET_CHAT_MESSAGE, Direction::Request, &build_request("shapeless", TOKEN)),
        build_request(REDACTED, REDACTED)
    );

    let build_response = |private_text: &str| {
        let plan_status = json!({"planStart": "2027-01-01T00:00:00Z", "dailyQuotaResetAtUnix": "1800000000"});
        json!({
            "userStatus": {"email": private_text, "teamsTier": "TEAMS_TIER_PRO", "planStatus": plan_status, "new": {"a": [private_text, 1]}},
            "planInfo": {"planName": "Max", "defaultTeamConfig": {"new": private_text}},
        })
    };
    assert_eq!(
        scrub_json(seat::GET_USER_STATUS, Direction::Response, &build_response("ada@example.com")),
        build_response("")
    );
    assert_eq!(
        build_scrubber().scrub_message(seat::GET_USER_STATUS, Direction::Response, Codec::Json, br#"{"email":"ada"#),
        &b""[..]
    );
}

#[test]
fn scrubber_redacts_map_value_with_credential_key() {
    let encode_frame = |cookie| {
        let headers = [
            encode_bytes_field(8, [encode_bytes_field(1, "Set-Cookie"), encode_bytes_field(2, cookie)].concat()),
            encode_bytes_field(8, [encode_bytes_field(1, "via"), encode_bytes_field(2, "a")].concat()),
        ];
        encode_bytes_field(7, headers.concat())
    };
    assert_eq!(scrub_proto(api::GET_CHAT_MESSAGE, Direction::Response, &encode_frame("id=7")), encode_frame(REDACTED));
    let build_json_frame = |cookie| json!({"usage": {"responseHeader": {"Set-Cookie": cookie, "via": "a"}}});
    assert_eq!(
        scrub_json(api::GET_CHAT_MESSAGE, Direction::Response, &build_json_frame("id=7")),
        build_json_frame(REDACTED)
    );
}

#[test]
fn scrubber_zeroes_compressed_message() {
    let compressed_message = rpc::gzip::compress_bytes(&encode_bytes_field(1, TOKEN));
    assert_eq!(scrub_proto("/a.B/C", Direction::Response, &compressed_message), vec![0; compressed_message.len()]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn scrubber_removes_token_from_nested_or_malformed_message(field_numbers in prop::collection::vec(1..30u32, 0..120), padding: Vec<u8>, is_request: bool) {
        let message = field_numbers.iter().fold([&padding[..padding.len() % 4], TOKEN.as_bytes()].concat(), |inner, &field_number| encode_bytes_field(field_number, inner));
        let scrubbed_message = scrub_proto(api::GET_CHAT_MESSAGE, if is_request { Direction::Request } else { Direction::Response }, &message);
        prop_assert!(!String::from_utf8_lossy(&scrubbed_message).contains("eyJzdWIi"));
    }
}
