//! Renders a recording as readable JSON. Unlike ProtoJSON, it includes unknown fields, explicitly encoded defaults
//! and values of the wrong type.

mod message;
mod value;

use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use prost_reflect::{DescriptorPool, MessageDescriptor};
use recording::{Annotation, CallEnd, CallOutcome, Codec, RecordedCall, Recording, Timestamped};
use serde::{Serialize, Serializer};

pub use self::message::MessageRenderer;
use self::value::{Content, JsonLines, JsonOrContent, JsonText};
use crate::encoding;
use crate::ending::Ending;

/// Messages are rendered as they are serialized, since their JSON takes many times their size.
pub fn render_recording<'a>(recording: &'a Recording, pool: &DescriptorPool) -> impl Serialize + use<'a> {
    let renderer = Rc::default();
    RecordingView {
        start_time: jiff::Timestamp::try_from(recording.start_time).ok().map(|time| time.to_string()),
        is_truncated: recording.is_truncated,
        calls: recording.calls.iter().map(|recorded_call| render_call(recorded_call, pool, &renderer)).collect(),
        notes: recording.annotations.iter().map(render_annotation).collect(),
    }
}

#[derive(Serialize)]
struct RecordingView<'a> {
    #[serde(rename = "started")]
    start_time: Option<String>,
    #[serde(rename = "cut")]
    is_truncated: bool,
    calls: Vec<CallView<'a>>,
    notes: Vec<AnnotationView<'a>>,
}

#[derive(Serialize)]
struct CallView<'a> {
    method: &'a str,
    #[serde(rename = "at_ms")]
    elapsed_ms: f64,
    #[serde(rename = "streaming")]
    is_streaming: bool,
    codec: Codec,
    headers: Vec<String>,
    request: PayloadView<'a>,
    head: Option<HeadView>,
    frames: Vec<FrameView<'a>>,
    end: Option<EndView<'a>>,
}

#[derive(Serialize)]
struct HeadView {
    #[serde(rename = "at_ms")]
    elapsed_ms: f64,
    status: u16,
    headers: Vec<String>,
}

#[derive(Serialize)]
struct FrameView<'a> {
    #[serde(rename = "at_ms")]
    elapsed_ms: f64,
    message: PayloadView<'a>,
}

struct PayloadView<'a> {
    renderer: Rc<MessageRenderer>,
    codec: Codec,
    descriptor: Option<MessageDescriptor>,
    bytes: &'a [u8],
}

impl Serialize for PayloadView<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.codec {
            Codec::Proto => self.renderer.render_message(self.descriptor.as_ref(), self.bytes).serialize(serializer),
            Codec::Json => JsonOrContent(self.bytes).serialize(serializer),
        }
    }
}

#[derive(Serialize)]
struct EndView<'a> {
    #[serde(rename = "at_ms")]
    elapsed_ms: f64,
    #[serde(rename = "how")]
    ending: Ending,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    leftover_bytes: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    body: Option<JsonOrContent<'a>>,
}

#[derive(Serialize)]
struct AnnotationView<'a> {
    name: &'a str,
    #[serde(rename = "at_ms")]
    elapsed_ms: f64,
    #[serde(flatten)]
    content: Content<'a>,
}

fn render_call<'a>(call: &'a RecordedCall, pool: &DescriptorPool, renderer: &Rc<MessageRenderer>) -> CallView<'a> {
    let RecordedCall { request, .. } = call;
    let (input, output) =
        encoding::find_method(pool, &request.path).map(|method| (method.input(), method.output())).unzip();
    let render_payload = |descriptor: &Option<MessageDescriptor>, bytes: &'a [u8]| PayloadView {
        renderer: renderer.clone(),
        codec: request.codec,
        descriptor: descriptor.clone(),
        bytes,
    };
    let render_frames = |descriptor, frames: &'a [Timestamped<Bytes>]| {
        let render_frame = |frame: &'a Timestamped<Bytes>| FrameView {
            elapsed_ms: to_milliseconds(frame.elapsed),
            message: render_payload(descriptor, &frame.value),
        };
        frames.iter().map(render_frame).collect()
    };
    CallView {
        method: &request.path,
        elapsed_ms: to_milliseconds(call.elapsed),
        is_streaming: request.is_streaming,
        codec: request.codec,
        headers: render_headers(&request.headers),
        request: render_payload(&input, &request.message),
        head: call.head.as_ref().map(|Timestamped { elapsed, value }| HeadView {
            elapsed_ms: to_milliseconds(*elapsed),
            status: value.status,
            headers: render_headers(&value.headers),
        }),
        frames: render_frames(&output, &call.frames),
        end: call.end.as_ref().map(render_end),
    }
}

fn render_end(Timestamped { elapsed, value: end }: &Timestamped<CallEnd>) -> EndView<'_> {
    let ending = Ending::from_outcome(&end.outcome);
    let bytes = Some(&end.bytes[..]).filter(|bytes| !bytes.is_empty());
    EndView {
        elapsed_ms: to_milliseconds(*elapsed),
        ending,
        error: if let CallOutcome::Failed(error) = &end.outcome { Some(error.to_string()) } else { None },
        leftover_bytes: bytes.filter(|_| ending == Ending::TransportError).map(<[u8]>::len),
        body: bytes.filter(|_| ending != Ending::TransportError).map(JsonOrContent),
    }
}

/// Renders `annotation` as one JSON value, as JSON Lines, or as text or base64.
fn render_annotation(annotation: &Annotation) -> AnnotationView<'_> {
    let Annotation { elapsed, name, data } = annotation;
    let json = JsonText::parse(data).filter(|_| !name.ends_with(".jsonl")).map(Content::Json);
    let content = json.or_else(|| JsonLines::parse(data).map(Content::Lines));
    AnnotationView {
        name,
        elapsed_ms: to_milliseconds(*elapsed),
        content: content.unwrap_or_else(|| Content::from_text_or_binary(data)),
    }
}

fn render_headers(headers: &[(String, String)]) -> Vec<String> {
    headers.iter().map(|(name, value)| format!("{name}: {value}")).collect()
}

fn to_milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}
