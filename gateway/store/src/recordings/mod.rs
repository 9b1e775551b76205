//! Request recordings: one file per request under `logs/`, named after the request id.
//!
//! A [`RequestRecording`] redacts and buffers bytes on the request's thread. A `RecordingSink` sends them in chunks
//! to the `RecordingWriter` thread, which writes the files and applies [`Retention`].

mod attachments;
mod chunk;
mod files;
mod request_recording;
mod request_snapshot;
mod retention;
mod service;
mod sink;
mod writer;

pub use files::StoredRecording;
pub use request_recording::RequestRecording;
pub use retention::Retention;
pub(crate) use service::RecordingService;
