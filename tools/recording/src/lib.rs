//! The recording format: one file with a request's calls, frame by frame with their timing, and named annotations.
//!
//! A [`Recorder`] appends records, passing all content through a [`Scrub`] first. A [`RecordReader`] reads them one at
//! a time, and [`Recording`] groups them by call.

mod call_error;
mod code;
mod codec;
mod files;
mod filtering;
mod format;
mod loading;
mod read_error;
mod reader;
mod record;
mod recorder;
mod scrub;
mod status;

pub use call_error::{CallError, TransportError};
pub use code::Code;
pub use codec::Codec;
pub use files::{EXTENSION, create_file, list_files};
pub use format::{MAX_UNPARSED_BYTES, VERSION};
pub use loading::{Annotation, RecordedCall, Recording, Timestamped};
pub use read_error::Error;
pub use reader::RecordReader;
pub use record::{CallEnd, CallOutcome, Entry, Record, RecordedRequest, ResponseHead};
pub use recorder::{CallRecorder, Recorder};
pub use scrub::{Direction, NoOpScrubber, Scrub};
pub use status::{Status, StatusDetail};
