use std::borrow::Cow;
use std::fmt;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use bytes::Bytes;
use http::HeaderMap;
use parking_lot::Mutex;
use serde::Serialize;

use crate::format::{MAGIC, RecordHeader, VERSION, kind};
use crate::{CallError, Codec};
use crate::{CallOutcome, Direction, RecordedRequest, ResponseHead, Scrub, create_file, filtering};

/// An envelope's flag byte and length.
const PREFIX_BYTES: usize = 5;
const BUFFER_BYTES: usize = 32 << 10;

/// A record written this long after the last flush triggers a flush, which bounds what a crash loses of a slow stream.
const FLUSH_INTERVAL_MICROS: u64 = 1_000_000;

/// Writes one recording. Clones write to the same one, and the last to be dropped flushes it.
///
/// Recording never fails a call: a write error stops all further writes, and [`flush`](Self::flush) returns it.
#[derive(Clone)]
pub struct Recorder(Arc<RecorderState>);

struct RecorderState {
    start_time: Instant,
    scrubber: Arc<dyn Scrub>,
    writer: Mutex<RecordWriter>,
}

struct RecordWriter {
    sink: io::Result<BufWriter<Box<dyn Write + Send>>>,
    call_count: u32,
    flushed_at_micros: u64,
}

impl Recorder {
    /// `sink` need not be buffered.
    pub fn new(sink: impl Write + Send + 'static, scrubber: Arc<dyn Scrub>) -> Self {
        let sink = BufWriter::with_capacity(BUFFER_BYTES, Box::new(sink) as _);
        let mut writer = RecordWriter { sink: Ok(sink), call_count: 0, flushed_at_micros: 0 };
        let unix_micros = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64;
        writer.try_write(|sink| {
            sink.write_all(&[&MAGIC[..], &VERSION.to_be_bytes(), &unix_micros.to_be_bytes()].concat())
        });
        Self(Arc::new(RecorderState { start_time: Instant::now(), scrubber, writer: Mutex::new(writer) }))
    }

    /// Records to a [new private file](create_file).
    pub fn create_file(path: &Path, scrubber: Arc<dyn Scrub>) -> io::Result<Self> {
        Ok(Self::new(create_file(path)?, scrubber))
    }

    /// Appends `data` to the annotation `name`. Each `data` is scrubbed separately, so never split a secret.
    pub fn append_annotation(&self, name: &str, data: &[u8]) {
        self.write_record(kind::ANNOTATION, 0, name.as_bytes(), &[self.0.scrubber.scrub_text(data)]);
    }

    /// Records a request and returns the recorder for its response.
    pub fn record_request(
        &self,
        path: Cow<'static, str>,
        codec: Codec,
        headers: &HeaderMap,
        message: &[Bytes],
        is_streaming: bool,
    ) -> CallRecorder {
        let headers = filtering::filter_headers(&*self.0.scrubber, headers);
        let label = encode_label(&RecordedRequest {
            path: path.to_string(),
            is_streaming,
            codec,
            headers,
            message: <_>::default(),
        });
        let segments: Vec<_> = message
            .iter()
            .map(|segment| self.0.scrubber.scrub_message(&path, Direction::Request, codec, segment))
            .collect();

        let mut writer = self.0.writer.lock();
        let call_index = writer.call_count;
        writer.call_count += 1;
        writer.write_record(kind::REQUEST, call_index, self.0.start_time, &label, &segments);
        // If the call hangs and the process is killed, no later record triggers a flush.
        writer.try_write(Write::flush);
        CallRecorder { recorder: self.clone(), call_index, path, codec, is_ended: false }
    }

    /// Flushes the buffer, and returns the first write error since the recording began.
    pub fn flush(&self) -> io::Result<()> {
        let mut writer = self.0.writer.lock();
        writer.try_write(Write::flush);
        writer.sink.as_ref().map(drop).map_err(|error| io::Error::new(error.kind(), error.to_string()))
    }

    fn write_record(&self, kind: u8, call_index: u32, label: &[u8], data: &[Cow<'_, [u8]>]) {
        self.0.writer.lock().write_record(kind, call_index, self.0.start_time, label, data);
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder").finish_non_exhaustive()
    }
}

impl RecordWriter {
    fn write_record(&mut self, kind: u8, call_index: u32, start_time: Instant, label: &[u8], data: &[Cow<'_, [u8]>]) {
        let elapsed_micros = start_time.elapsed().as_micros() as u64;
        let data_bytes = data.iter().map(|segment| segment.len()).sum();
        let header = RecordHeader { kind, call_index, elapsed_micros, label_bytes: label.len(), data_bytes };
        self.try_write(|sink| {
            if !header.is_within_limits() {
                sink.flush()?;
                return Err(io::Error::other("a record is too large for a recording"));
            }
            sink.write_all(&header.to_bytes())?;
            sink.write_all(label)?;
            data.iter().try_for_each(|segment| sink.write_all(segment))
        });
        if elapsed_micros.saturating_sub(self.flushed_at_micros) >= FLUSH_INTERVAL_MICROS {
            self.flushed_at_micros = elapsed_micros;
            self.try_write(Write::flush);
        }
    }

    fn try_write(&mut self, operation: impl FnOnce(&mut BufWriter<Box<dyn Write + Send>>) -> io::Result<()>) {
        if let Ok(Err(error)) = self.sink.as_mut().map(operation) {
            self.sink = Err(error);
        }
    }
}

impl Drop for RecordWriter {
    /// Dropping a `BufWriter` writes its buffer to the sink, but does not flush the sink.
    fn drop(&mut self) {
        self.try_write(Write::flush);
    }
}

/// Records the response to one call. Dropping it before [`Self::record_end`] records the call as cancelled.
pub struct CallRecorder {
    recorder: Recorder,
    call_index: u32,
    path: Cow<'static, str>,
    codec: Codec,
    is_ended: bool,
}

impl CallRecorder {
    pub fn record_head(&self, status: u16, headers: &HeaderMap) {
        let label = encode_label(&ResponseHead {
            status,
            headers: filtering::filter_headers(&*self.recorder.0.scrubber, headers),
        });
        self.recorder.write_record(kind::HEAD, self.call_index, &label, &[]);
    }

    pub fn record_frame(&self, message: &[u8]) {
        let message = self.recorder.0.scrubber.scrub_message(&self.path, Direction::Response, self.codec, message);
        self.recorder.write_record(kind::FRAME, self.call_index, &[], &[message]);
    }

    /// `bytes` are those of [`CallEnd`](crate::CallEnd), before scrubbing.
    pub fn record_end(mut self, mut outcome: CallOutcome, bytes: &[u8]) {
        if let CallOutcome::Failed(CallError::Server(status)) = &mut outcome {
            status.message = filtering::scrub_to_string(&*self.recorder.0.scrubber, status.message.as_bytes());
            // The details are recorded only in `bytes`, where they are scrubbed.
            status.details.clear();
        }
        let bytes = if let CallOutcome::Failed(CallError::Transport(_)) = outcome {
            let mut unparsed_bytes = bytes.to_vec();
            unparsed_bytes.iter_mut().skip(PREFIX_BYTES).for_each(|byte| *byte = 0);
            unparsed_bytes.into()
        } else {
            filtering::scrub_end_json(&*self.recorder.0.scrubber, bytes)
        };
        self.write_end(&outcome, bytes);
    }

    fn write_end(&mut self, outcome: &CallOutcome, bytes: Cow<'_, [u8]>) {
        self.is_ended = true;
        self.recorder.write_record(kind::END, self.call_index, &encode_label(outcome), &[bytes]);
    }
}

impl Drop for CallRecorder {
    fn drop(&mut self) {
        if !self.is_ended {
            self.write_end(&CallOutcome::Cancelled, Cow::default());
        }
    }
}

fn encode_label(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("labels are plain data")
}
