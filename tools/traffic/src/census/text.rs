//! Formats the report for a terminal. Drift comes last, next to the totals.

use std::fmt::{self, Display, Formatter};

use super::report::{CensusReport, Drift, MemberCount};
use cli::format_count;

const MAX_PRINTED_RECORDING_COUNT: usize = 3;

impl Display for CensusReport {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for method in &self.methods {
            writeln!(
                f,
                "rpc {}: {}, {}",
                method.name,
                format_count(method.call_count, "call"),
                format_count(method.frame_count, "frame")
            )?;
        }
        for message in &self.messages {
            writeln!(f, "\nmessage {}: {}", message.name, message.count)?;
            write_members(f, &message.fields)?;
            if !message.absent_fields.is_empty() {
                writeln!(f, "  never seen: {}", message.absent_fields.join(", "))?;
            }
        }
        for enum_count in &self.enums {
            writeln!(f, "\nenum {}", enum_count.name)?;
            write_members(f, &enum_count.values)?;
        }
        self.drift.iter().try_for_each(|drift| write!(f, "\n{drift}"))?;
        self.write_totals(f)
    }
}

impl CensusReport {
    fn write_totals(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (calls, frames) = (format_count(self.call_count, "call"), format_count(self.frame_count, "frame"));
        let endings =
            self.call_counts_by_ending.iter().map(|(ending, count)| format!("{count} {}", ending.get_description()));
        if self.call_count > 0 {
            write!(f, "\nCall endings: {}", endings.collect::<Vec<_>>().join(", "))?;
        }
        write!(f, "\n{}, {calls}, {frames}: ", format_count(self.recording_count, "recording"))?;
        match self.drift.len() {
            0 if self.frame_count == 0 => writeln!(f, "no response to check for drift")?,
            0 => writeln!(f, "no drift")?,
            entry_count => writeln!(f, "drift in {}", format_count(entry_count, "place"))?,
        }
        let warnings = [
            (self.unlisted_drift_count, "further occurrence", "of drift not listed"),
            (self.truncated_recording_count, "recording", "truncated, and counted up to the last complete record"),
        ];
        let mut warnings = warnings.into_iter().filter(|&(number, ..)| number > 0);
        warnings.try_for_each(|(number, noun, description)| writeln!(f, "{} {description}", format_count(number, noun)))
    }
}

impl Display for Drift {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (times, recordings) = (format_count(self.count, "time"), format_count(self.recording_count, "recording"));
        writeln!(f, "drift {}: {}, {times} in {recordings}", self.symbol, self.description)?;
        self.recordings.iter().take(MAX_PRINTED_RECORDING_COUNT).try_for_each(|name| writeln!(f, "  in {name}"))?;
        if let omitted_count @ 1.. = self.recording_count.saturating_sub(MAX_PRINTED_RECORDING_COUNT as u64) {
            writeln!(f, "  and {omitted_count} more")?;
        }
        self.overlay.iter().try_for_each(|overlay| writeln!(f, "  overlay for {}: {}", overlay.file, overlay.line))
    }
}

fn write_members(f: &mut Formatter<'_>, members: &[MemberCount]) -> fmt::Result {
    members.iter().try_for_each(|MemberCount { name, number, count }| writeln!(f, "  {count:>10}  {name} = {number}"))
}
