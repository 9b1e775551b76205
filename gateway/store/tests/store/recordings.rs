use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, Method};
use llm::{Event, Media, MediaKind, MediaSource, Message, Part, Request};
use recording::Recording;
use serde_json::{Value, json};
use store::{RequestId, RequestRecording, RequestRow, Retention};

use crate::{StoreFixture, build_failed_row, build_failure, build_row, get_unix_time};

impl StoreFixture {
    fn write_recording(&self, row: RequestRow, write_stages: impl FnOnce(&RequestRecording)) -> RequestId {
        let (id, recording) = (row.id, self.store.start_recording(row.id, account::build_scrubber()));
        write_stages(&recording);
        recording.finish_recording(&row);
        drop(recording);
        self.store.record_request(row);
        self.store.flush();
        id
    }

    fn read_notes(&self, id: RequestId) -> Vec<(String, Vec<u8>)> {
        let recording = Recording::open(self.store.get_recording_path(id)).expect("a recording");
        recording.annotations.into_iter().map(|note| (note.name, note.data)).collect()
    }

    fn list_recorded_ids(&self) -> Vec<RequestId> {
        self.store.flush();
        self.store.list_recordings().expect("a list").iter().map(|recording| recording.id).collect()
    }
}

fn parse_note(note: &(String, Vec<u8>)) -> Value {
    serde_json::from_slice(&note.1).expect("a note in JSON")
}

#[test]
fn recording_stores_stages_without_credentials() {
    let fixture = StoreFixture::new();
    let headers = [("x-api-key", "in-a-header"), ("cookie", "in-a-header"), ("user-agent", "curl")];
    let headers: HeaderMap =
        headers.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).into_iter().collect();
    let text = "devin-session-token$hunter2";
    let id = fixture.write_recording(build_failed_row(text), |recording| {
        recording.record_client_request(
            &Method::POST,
            "/v1/messages",
            &headers,
            json!({ "system": text }).to_string().into(),
        );
        recording.record_neutral_request(&Request { system: text.into(), ..Request::default() });
        recording.record_event(&Event::Text(text.into()));
        // Long enough to span several notes, with each append ending inside the credential.
        for _ in 0..1000 {
            recording.record_response_bytes(b"2\ndevin-session-");
            recording.record_response_bytes(b"token$hunter");
        }
        recording.record_failure(&build_failure("first"));
        recording.record_failure(&build_failure("second"));
    });
    let mut notes = fixture.read_notes(id);
    notes.sort();
    let [request, neutral_request, events, response, error, metadata] = &notes[..] else { panic!("{notes:?}") };
    let body = json!({ "system": "[redacted]" });
    assert_eq!(
        parse_note(request),
        json!({ "method": "POST", "path": "/v1/messages", "headers": { "user-agent": "curl" }, "body": body })
    );
    assert_eq!(parse_note(neutral_request)["system"], "[redacted]");
    assert_eq!(parse_note(events), json!({ "text": "[redacted]" }));
    assert_eq!(response.1, format!("2{}", "\n[redacted]".repeat(1000)).as_bytes());
    assert_eq!((&parse_note(error)["message"], &parse_note(metadata)["outcome"]), (&json!("first"), &json!("failed")));
    assert!(!fixture.contains_text("hunter") && !fixture.contains_text("in-a-header"));
}

#[test]
fn recording_stores_undecodable_body() {
    let fixture = StoreFixture::new();
    fixture.write_recording(build_failed_row("no JSON"), |recording| {
        recording.record_client_request(&Method::POST, "/", &HeaderMap::new(), "{oops".into())
    });
    assert!(fixture.contains_text("{oops"));
}

#[test]
fn duplicate_attachment_is_stored_once() {
    let fixture = StoreFixture::new();
    let (content, mime_type) = ([7; 60], "image/png".to_owned());
    let base64 = BASE64_STANDARD.encode(content);
    let quoted_text = format!("say \"{base64}");
    let body = json!([base64, format!("data:image/png;base64,{base64}"), quoted_text]);
    let image = Media { kind: MediaKind::Image, source: MediaSource::Inline { mime_type, base64 }, filename: None };
    let id = fixture.write_recording(build_row(), |recording| {
        recording.record_client_request(&Method::POST, "/", &HeaderMap::new(), body.to_string().into());
        recording.record_neutral_request(&Request {
            messages: vec![Message::User(vec![Part::Media(image); 2])],
            ..Request::default()
        });
    });
    let [(note_name, stored_content), request, neutral_request, _metadata] = &fixture.read_notes(id)[..] else {
        panic!()
    };
    let placeholder = json!({ "file": note_name, "size": 60, "sha256": note_name.strip_prefix("attachments/") });
    assert_eq!(stored_content, &content);
    assert_eq!(parse_note(request)["body"], json!([placeholder, placeholder, quoted_text]));
    assert_eq!(
        parse_note(neutral_request)["messages"][0]["user"][1]["media"]["source"]["inline"]["base64"],
        placeholder
    );
}

#[test]
fn errors_only_deletes_partially_written_successful_recordings() {
    let fixture = StoreFixture::new();
    fixture.store.set_retention(Retention { errors_only: true, ..Retention::default() });
    fixture.write_recording(build_row(), |_| {});
    fixture.write_recording(build_row(), |recording| recording.record_response_bytes(&[b'\n'; 1 << 20]));
    let failed_id = fixture.write_recording(build_failed_row("upstream error"), |_| {});
    assert_eq!(fixture.list_recorded_ids(), [failed_id]);
}

#[test]
fn size_limit_retains_failed_recordings() {
    let fixture = StoreFixture::new();
    fixture.store.set_retention(Retention { max_total_mb: 1, ..Retention::default() });
    let rows = [build_failed_row("upstream error"), build_row(), build_row(), build_row()];
    let ids =
        rows.map(|row| fixture.write_recording(row, |recording| recording.record_response_bytes(&[b'\n'; 400_000])));
    assert_eq!(fixture.list_recorded_ids(), [ids[0], ids[3]]);
}

#[test]
fn retention_deletes_only_expired_recordings_after_configuration() {
    let fixture = StoreFixture::new();
    let expired_id = fixture.write_recording(
        RequestRow { id: RequestId::from_unix_ms((get_unix_time() - 2 * 86_400) * 1000), ..build_row() },
        |_| {},
    );
    let unrelated_files = ["mine.rec".into(), format!("{expired_id}.txt"), format!("{expired_id}.rec.bak")];
    let unrelated_files = unrelated_files.map(|name| fixture.directory.path().join("logs").join(name));
    unrelated_files.iter().for_each(|path| fs::write(path, "").unwrap());
    let fixture = fixture.reopen_store();
    assert_eq!(fixture.list_recorded_ids(), [expired_id]);
    fixture.store.set_retention(Retention::default());
    assert_eq!(fixture.list_recorded_ids(), []);
    assert!(unrelated_files.iter().all(|path| path.exists()));
}

#[test]
fn unwritable_directory_loses_only_recording() {
    let fixture = StoreFixture::new();
    let logs_directory = fixture.directory.path().join("logs");
    fs::write(&logs_directory, "in the way").unwrap();
    let unrecorded_id = fixture.write_recording(build_row(), |recording| recording.record_response_bytes(b"hello"));
    assert!(fixture.store.find_request(unrecorded_id).unwrap().is_some());
    fs::remove_file(logs_directory).unwrap();
    let recorded_id = fixture.write_recording(build_row(), |_| {});
    assert_eq!(fixture.list_recorded_ids(), [recorded_id]);
}
