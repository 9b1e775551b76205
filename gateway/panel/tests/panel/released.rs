//! Opens recording format 1 as release 0.1.0 wrote it; see `tests/released/README.md`.

use std::{fs, path::Path};

use serde_json::{Value, json};

use crate::PanelFixture;

const CHAT_ID: &str = "20270108-113242-907-44ee4";
const IMAGE_ID: &str = "20270108-113242-917-66f41";
const FAILED_ID: &str = "20270108-113242-919-7c3a6";
const CANCELLED_ID: &str = "20270108-113242-920-72d15";
const RATE_LIMITED_ID: &str = "20270108-113243-923-11f91";

/// The fixture sets no retention, so the recordings are never deleted for their age.
fn build_panel_with_released_recordings() -> PanelFixture {
    let panel = PanelFixture::new(None);
    let source_directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/released/state/logs");
    for id in [CHAT_ID, IMAGE_ID, FAILED_ID, CANCELLED_ID, RATE_LIMITED_ID] {
        let path = panel.store.get_recording_path(id.parse().expect("a request id"));
        fs::create_dir_all(path.parent().expect("a directory")).expect("a writable directory");
        fs::copy(source_directory.join(format!("{id}.rec")), path).expect("a released recording");
    }
    panel
}

async fn get_stages(panel: &PanelFixture, id: &str) -> Value {
    let response = panel.send_get_request(&format!("/admin/requests/{id}/stages")).await;
    assert_eq!(response.status, 200, "{id}: {}", response.json);
    response.json
}

fn find_note<'a>(stages: &'a Value, name_prefix: &str) -> &'a Value {
    let notes = stages["notes"].as_array().expect("a list of notes");
    let has_prefix = |note: &&Value| note["name"].as_str().is_some_and(|name| name.starts_with(name_prefix));
    notes.iter().find(has_prefix).expect("a note with the prefix")
}

#[tokio::test]
async fn released_recordings_decode_completely() {
    let panel = build_panel_with_released_recordings();
    for (id, frame_count, call_end, outcome, expected_text) in [
        (CHAT_ID, 48, "clean", "ok", "Hello, wörld."),
        (IMAGE_ID, 46, "clean", "ok", ""),
        (FAILED_ID, 42, "error", "failed", "Partial"),
        (CANCELLED_ID, 42, "cancelled", "cancelled", "One moment."),
        (RATE_LIMITED_ID, 0, "error", "failed", ""),
    ] {
        let stages = get_stages(&panel, id).await;
        let [call] = &stages["calls"].as_array().unwrap()[..] else { panic!("{id}: expected one call") };
        let frames = call["frames"].as_array().unwrap();
        let text: String = frames.iter().filter_map(|frame| frame["message"]["delta_text"].as_str()).collect();
        assert_eq!(stages["cut"], false, "{id}");
        assert_eq!(call["method"], "/exa.api_server_pb.ApiServerService/GetChatMessage");
        assert_eq!(call["request"]["metadata"]["api_key"], "[redacted]");
        assert_eq!((frames.len(), &*text, &call["end"]["how"]), (frame_count, expected_text, &json!(call_end)), "{id}");
        assert_eq!(find_note(&stages, "meta.json")["json"]["outcome"], outcome, "{id}");
    }
}

#[tokio::test]
async fn released_recordings_keep_notes_attachments_and_errors() {
    let panel = build_panel_with_released_recordings();
    let chat_stages = get_stages(&panel, CHAT_ID).await;
    assert_eq!(find_note(&chat_stages, "01-")["json"]["body"]["messages"][0]["content"], "greet");
    assert_eq!(find_note(&chat_stages, "02-")["json"]["model"], "swe-2");
    assert_eq!(find_note(&chat_stages, "05-")["lines"][0], json!({ "thinking": "A greeting." }));
    assert_eq!(find_note(&chat_stages, "06-")["json"]["choices"][0]["message"]["content"], "Hello, wörld.");

    let image_stages = get_stages(&panel, IMAGE_ID).await;
    assert!(find_note(&image_stages, "attachments/")["base64"].as_str().unwrap().starts_with("iVBORw0KGgo"));

    let failed_stages = get_stages(&panel, FAILED_ID).await;
    assert_eq!(failed_stages["calls"][0]["end"]["body"]["error"]["code"], "internal");
    assert_eq!(find_note(&failed_stages, "error.json")["json"]["stage"], "provider_stream");
}

#[tokio::test]
async fn census_counts_all_released_frames() {
    let drift = build_panel_with_released_recordings().send_get_request("/admin/drift").await.json;
    assert_eq!(drift["unreadable"], json!([]));
    assert_eq!([&drift["census"]["recordings"], &drift["census"]["calls"], &drift["census"]["frames"]], [5, 5, 178]);
}
