use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use serde::de::DeserializeOwned;

use crate::format::{MAGIC, RecordHeader, VERSION, kind};
use crate::{CallEnd, Entry, Error, Record, RecordedRequest};

const BUFFER_BYTES: usize = 64 << 10;

/// Reads the records of one recording incrementally. Iteration ends after the first error.
///
/// A truncated file is not an error: it yields its complete records, and then [`Self::is_truncated`] is true.
/// Every `call_index` was introduced by an earlier [`Entry::Request`].
pub struct RecordReader<R> {
    input: BufReader<R>,
    start_time: SystemTime,
    offset: u64,
    call_count: usize,
    state: ReaderState,
}

#[derive(PartialEq)]
enum ReaderState {
    Reading,
    Truncated,
    Failed,
}

impl RecordReader<File> {
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::new(File::open(path)?)
    }
}

impl<R: Read> RecordReader<R> {
    /// `input` need not be buffered.
    pub fn new(input: R) -> Result<Self, Error> {
        let input = BufReader::with_capacity(BUFFER_BYTES, input);
        let mut reader =
            Self { input, start_time: SystemTime::UNIX_EPOCH, offset: 0, call_count: 0, state: ReaderState::Reading };
        let header = reader.read_file_header();
        reader.handle_truncation(header)?;
        Ok(reader)
    }

    /// When the recording began, or the Unix epoch if the file header is truncated.
    pub fn start_time(&self) -> SystemTime {
        self.start_time
    }

    /// Whether the file ended inside a record. Valid after iteration ends.
    pub fn is_truncated(&self) -> bool {
        self.state == ReaderState::Truncated
    }

    fn read_file_header(&mut self) -> Result<(), Error> {
        for &expected_byte in MAGIC {
            if self.read_array()? != [expected_byte] {
                return Err(Error::NotARecording);
            }
        }
        match u16::from_be_bytes(self.read_array()?) {
            VERSION => {}
            version => return Err(Error::Version(version)),
        }
        let since_epoch = Duration::from_micros(u64::from_be_bytes(self.read_array()?));
        self.start_time = SystemTime::UNIX_EPOCH.checked_add(since_epoch).ok_or(Error::NotARecording)?;
        Ok(())
    }

    fn read_record(&mut self) -> Result<Option<Record>, Error> {
        if self.input.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let offset = self.offset;
        let build_corrupt_error = |reason| Error::Corrupt { offset, reason };
        let header = RecordHeader::from_bytes(&self.read_array()?);
        // After a power failure, a file system may leave zeros in place of the last writes.
        if header.kind == 0 && self.input.by_ref().bytes().all(|byte| matches!(byte, Ok(0))) {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        if !header.is_within_limits() {
            return Err(build_corrupt_error("its label or data length exceeds the limit"));
        }
        let (label, data) = (self.read_bytes(header.label_bytes)?, self.read_bytes(header.data_bytes)?);
        let entry = self.parse_entry(&header, label, data.into()).map_err(build_corrupt_error)?;
        Ok(Some(Record { elapsed: Duration::from_micros(header.elapsed_micros), entry }))
    }

    fn parse_entry(&mut self, header: &RecordHeader, label: Vec<u8>, data: Bytes) -> Result<Entry, &'static str> {
        let call_index = header.call_index as usize;
        let is_known_call = call_index < self.call_count;
        Ok(match header.kind {
            kind::REQUEST if call_index == self.call_count => {
                self.call_count += 1;
                Entry::Request { call_index, request: RecordedRequest { message: data, ..parse_label(&label)? } }
            }
            kind::HEAD if is_known_call => Entry::Head { call_index, head: parse_label(&label)? },
            kind::FRAME if is_known_call => Entry::Frame { call_index, message: data },
            kind::END if is_known_call => {
                Entry::End { call_index, end: CallEnd { outcome: parse_label(&label)?, bytes: data } }
            }
            kind::ANNOTATION => Entry::Annotation {
                name: String::from_utf8(label).map_err(|_| "its annotation name is not UTF-8")?,
                data,
            },
            kind::REQUEST | kind::HEAD | kind::FRAME | kind::END => return Err("its call index is out of order"),
            _ => return Err("its kind is unknown"),
        })
    }

    fn read_array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.fill_buffer(&mut bytes).map(|()| bytes)
    }

    /// Zeroed pages are committed only when written, so a corrupt `length` uses no memory.
    fn read_bytes(&mut self, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.fill_buffer(&mut bytes).map(|()| bytes)
    }

    fn fill_buffer(&mut self, bytes: &mut [u8]) -> io::Result<()> {
        self.offset += bytes.len() as u64;
        self.input.read_exact(bytes)
    }

    fn handle_truncation<T: Default>(&mut self, result: Result<T, Error>) -> Result<T, Error> {
        match result {
            Err(Error::Io(error)) if error.kind() == io::ErrorKind::UnexpectedEof => {
                self.state = ReaderState::Truncated;
                Ok(T::default())
            }
            Err(error) => {
                self.state = ReaderState::Failed;
                Err(error)
            }
            Ok(value) => Ok(value),
        }
    }
}

impl<R: Read> Iterator for RecordReader<R> {
    type Item = Result<Record, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.state != ReaderState::Reading {
            return None;
        }
        let record = self.read_record();
        self.handle_truncation(record).transpose()
    }
}

fn parse_label<T: DeserializeOwned>(label: &[u8]) -> Result<T, &'static str> {
    serde_json::from_slice(label).map_err(|_| "its label is not valid JSON for its kind")
}
