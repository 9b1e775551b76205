//! The gateway's log on stderr. Events quote upstream messages, so every line is redacted here.

use std::io::{self, Write};

const MAX_LINE_BYTES: usize = 2000;

pub fn init_logging() {
    tracing_subscriber::fmt().with_writer(|| RedactingStderr).with_target(false).log_internal_errors(false).init();
}

struct RedactingStderr;

impl Write for RedactingStderr {
    /// The subscriber passes one complete event per call.
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        io::stderr().write_all(sanitize_line(event, MAX_LINE_BYTES).as_bytes())?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Converts `text` to one redacted line, truncated to `max_bytes`, with control characters escaped.
pub fn sanitize_line(text: &[u8], max_bytes: usize) -> String {
    let mut text = String::from_utf8_lossy(text.trim_ascii_end()).into_owned();
    store::sanitize_text(&mut text, max_bytes);
    cli::escape_control_characters(&text).replace('\n', "\\n") + "\n"
}
