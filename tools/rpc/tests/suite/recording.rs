use std::borrow::Cow;
use std::sync::Arc;
use std::{fs, io};

use proptest::prelude::*;
use recording::{CallOutcome, Direction, Error, NoOpScrubber, RecordReader, Recorder, Recording, Scrub};
use rpc::{Call, Code, Codec, Status};

use crate::build_proptest_config;
use crate::server::MemorySink;

const FILE_HEADER_BYTES: usize = 18;

/// Two calls that overlap, and a note in two parts.
fn record_sample_calls(recorder: Recorder) {
    let call = Call::new("http://localhost".parse().unwrap(), "/a.B/C", "secret request");
    recorder.append_annotation("log", b"one secret, ");
    let (first_call, second_call) = (call.record_request(&recorder, true), call.record_request(&recorder, false));
    second_call.record_frame(b"secret reply");
    first_call.record_head(200, &[(http::header::SERVER, "secret".parse().unwrap())].into_iter().collect());
    first_call.record_frame(b"");
    second_call.record_end(CallOutcome::Clean, b"");
    recorder.append_annotation("log", b"two");
    let status = Status::new(Code::Internal, "secret");
    first_call.record_end(CallOutcome::Failed(rpc::Error::Server(status.clone())), &status.to_json());
}

fn build_sample_recording() -> Vec<u8> {
    let memory_sink = MemorySink::default();
    record_sample_calls(memory_sink.create_recorder());
    memory_sink.to_bytes().into()
}

#[test]
fn recording_groups_overlapping_calls_and_annotations() {
    let Recording { calls, annotations: notes, is_truncated: cut, .. } =
        Recording::from_reader(&*build_sample_recording()).unwrap();
    let list_frames =
        |call_index: usize| calls[call_index].frames.iter().map(|frame| frame.value.clone()).collect::<Vec<_>>();
    assert_eq!((list_frames(0), list_frames(1)), (vec!["".into()], vec!["secret reply".into()]));
    assert_eq!((calls[0].request.is_streaming, calls[1].request.is_streaming), (true, false));
    assert!(calls[1].frames[0].elapsed <= calls[0].frames[0].elapsed);
    assert_eq!((notes.len(), &*notes[0].data, cut), (1, &b"one secret, two"[..], false));
}

struct ReplacingScrubber;
impl Scrub for ReplacingScrubber {
    fn scrub_message<'a>(&self, _: &str, _: Direction, _: Codec, message: &'a [u8]) -> Cow<'a, [u8]> {
        self.scrub_text(message)
    }
    fn scrub_text<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        String::from_utf8_lossy(text).replace("secret", "-").into_bytes().into()
    }
}

#[test]
fn recorder_scrubs_every_record() {
    let memory_sink = MemorySink::default();
    record_sample_calls(Recorder::new(memory_sink.clone(), Arc::new(ReplacingScrubber)));
    assert!(!String::from_utf8_lossy(&memory_sink.to_bytes()).contains("secret"));
    assert_eq!(memory_sink.read_recording().calls[1].frames[0].value, "- reply");
}

#[test]
fn recorder_scrubs_trailers_details_and_json_escapes() {
    let record_end_json = |json: &str| {
        let memory_sink = MemorySink::default();
        let call = Call::new("http://localhost".parse().unwrap(), "/a.B/C", "");
        call.record_request(&Recorder::new(memory_sink.clone(), Arc::new(ReplacingScrubber)), true)
            .record_end(CallOutcome::Clean, json.as_bytes());
        String::from_utf8(memory_sink.read_recording().calls.remove(0).end.unwrap().value.bytes.into()).unwrap()
    };
    let json_without_secrets = r#"{ "metadata": {}, "details": [{"value": "YQ=="}] }"#;
    assert_eq!(record_end_json(json_without_secrets), json_without_secrets);
    assert_eq!(record_end_json(r#"{"metadata":{"set-cookie":["a"],"Date":["b"]}}"#), r#"{"metadata":{"Date":["b"]}}"#);
    assert_eq!(record_end_json(r#"{"error":{"message":"s\u0065cret"}}"#), r#"{"error":{"message":"-"}}"#);
    assert_eq!(
        record_end_json(r#"{"error":{"details":[{"value":"c2VjcmV0"}]}}"#),
        r#"{"error":{"details":[{"value":"LQ"}]}}"#
    );
}

#[test]
fn recorder_flushes_request_before_response() {
    let memory_sink = MemorySink::default();
    let _pending_call = Call::new("http://localhost".parse().unwrap(), "/a.B/C", "hello")
        .record_request(&memory_sink.create_recorder(), true);
    assert_eq!(memory_sink.read_recording().calls[0].request.message, "hello");
}

#[test]
fn truncated_file_yields_complete_records() {
    let file = build_sample_recording();
    let all_records: Vec<_> = RecordReader::new(&*file).unwrap().map(Result::unwrap).collect();
    let mut complete_prefix_count = 0;
    for length in 0..file.len() {
        let mut reader = RecordReader::new(&file[..length]).unwrap();
        let records: Vec<_> = reader.by_ref().map(Result::unwrap).collect();
        complete_prefix_count += usize::from(!reader.is_truncated());
        assert_eq!(records, all_records[..complete_prefix_count.saturating_sub(1)]);
    }
    assert_eq!(complete_prefix_count, all_records.len());
}

#[test]
fn reader_treats_trailing_zeros_as_truncation() {
    let recording = Recording::from_reader(&*[build_sample_recording(), vec![0; 4096]].concat()).unwrap();
    assert!(recording.is_truncated && recording.calls.len() == 2);
}

#[test]
fn reader_rejects_invalid_magic_version_and_length() {
    assert!(matches!(Recording::from_reader(&b"{}"[..]), Err(Error::NotARecording)));
    let read_with_byte = |offset: usize, byte| {
        let mut file = build_sample_recording();
        file[offset] = byte;
        Recording::from_reader(&*file).unwrap_err().to_string()
    };
    assert_eq!(read_with_byte(9, 2), "the recording has format version 2, and this program reads version 1");
    assert_eq!(
        read_with_byte(FILE_HEADER_BYTES + 17, 0xff),
        "the record at byte 18 is corrupt: its label or data length exceeds the limit"
    );
    assert_eq!(
        read_with_byte(FILE_HEADER_BYTES, 3),
        "the record at byte 18 is corrupt: its call index is out of order"
    );
}

proptest! {
    #![proptest_config(build_proptest_config())]

    #[test]
    fn corruption_never_adds_calls(index: prop::sample::Index, byte: u8) {
        let mut file = build_sample_recording();
        *index.get_mut(&mut file) = byte;
        prop_assert!(Recording::from_reader(&*file).map_or(0, |recording| recording.calls.len()) <= 2);
    }
}

#[test]
fn flush_reports_earlier_write_error() {
    let recorder = Recorder::new(io::Cursor::new([0; 30]), Arc::new(NoOpScrubber));
    record_sample_calls(recorder.clone());
    assert_eq!(recorder.flush().unwrap_err().kind(), io::ErrorKind::WriteZero);
}

#[test]
fn recorder_creates_private_file_without_overwriting() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("a.rec");
    record_sample_calls(Recorder::create_file(&path, Arc::new(NoOpScrubber)).unwrap());
    assert!(Recorder::create_file(&path, Arc::new(NoOpScrubber)).is_err());
    assert_eq!(Recording::open(&path).unwrap().calls.len(), 2);
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&fs::metadata(&path).unwrap()) & 0o777, 0o600);
}

#[test]
fn list_files_returns_named_files_and_recordings_in_directories() {
    let directory = tempfile::tempdir().unwrap();
    let join_path = |name: &str| directory.path().join(name);
    fs::create_dir(join_path("b")).unwrap();
    ["c.rec", "b/z.REC", "a.rec", "README.md", "named.bin"]
        .iter()
        .for_each(|name| fs::write(join_path(name), "").unwrap());
    let listed_paths = recording::list_files(&[join_path("named.bin"), join_path(""), join_path("c.rec")]).unwrap();
    assert_eq!(listed_paths, ["named.bin", "a.rec", "b/z.REC", "c.rec"].map(join_path));
    assert!(recording::list_files(&[join_path("missing")]).unwrap_err().to_string().contains("missing"));
}
