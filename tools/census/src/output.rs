//! Prints JSON and remarks that are safe for a terminal.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use cli::{escape_control_characters, escape_json_control_characters};
use serde::Serialize;

const BUFFER_BYTES: usize = 64 << 10;

/// Prints `text` on standard error, and ignores a failure to do so.
pub fn print_remark(text: impl Display) {
    let _ = writeln!(io::stderr(), "protocensus: {}", escape_control_characters(&text.to_string()));
}

pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    let mut writer = EscapingJsonWriter(BufWriter::with_capacity(BUFFER_BYTES, io::stdout().lock()));
    serde_json::to_writer_pretty(&mut writer, value)?;
    writeln!(writer).and_then(|()| writer.flush())
}

/// Escapes DEL and C1 controls. Relies on serde_json, which never splits a UTF-8 character across writes.
struct EscapingJsonWriter<W>(W);

impl<W: Write> Write for EscapingJsonWriter<W> {
    fn write(&mut self, json: &[u8]) -> io::Result<usize> {
        if json.iter().all(|&byte| byte < 0x7f) {
            self.0.write_all(json)?;
        } else {
            self.0.write_all(escape_json_control_characters(&String::from_utf8_lossy(json)).as_bytes())?;
        }
        Ok(json.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
