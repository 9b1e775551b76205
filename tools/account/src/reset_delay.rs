//! Parses the delay until a rate limit resets. Devin reports it only in the text of the error message.

use std::time::Duration;

/// The upper bound of a parsed delay: one day more than the longest quota window.
pub const MAX_RESET_DELAY: Duration = Duration::from_hours(8 * 24);

/// Parses forms such as `reset in 5 seconds`, `reset in 1 hour 2 minutes (at 06:01 utc)` and `resets in: 3h0m0s`.
pub(crate) fn parse_reset_delay(lowercase_message: &str) -> Option<Duration> {
    let (_, mut remaining_text) =
        ["reset in", "resets in", "again in"].iter().find_map(|prefix| lowercase_message.split_once(prefix))?;
    let mut total_seconds = 0.0;
    let mut last_unit_seconds = None;
    while let Some((count, unit_seconds)) = take_quantity(&mut remaining_text) {
        total_seconds += count * unit_seconds;
        last_unit_seconds = Some(unit_seconds);
    }
    // Devin rounds down to whole minutes.
    let rounding_seconds = if last_unit_seconds? >= 60.0 { 59.0 } else { 0.0 };
    Some(Duration::from_secs_f64((total_seconds + rounding_seconds).min(MAX_RESET_DELAY.as_secs_f64())))
}

/// Consumes a number and a unit from the start of `text`. Returns the number and the unit's length in seconds.
fn take_quantity(text: &mut &str) -> Option<(f64, f64)> {
    *text = text.trim_start_matches([' ', ':', ',']).trim_start_matches("and ");
    let count = take_prefix(text, |character| character.is_ascii_digit() || character == '.').parse().ok()?;
    *text = text.trim_start();
    let unit_seconds = match take_prefix(text, |character| character.is_ascii_alphabetic()) {
        "ms" => 0.001,
        "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
        "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
        "h" | "hr" | "hrs" | "hour" | "hours" => 3600.0,
        "d" | "day" | "days" => 86_400.0,
        _ => return None,
    };
    *text = text.trim_start_matches("(s)");
    Some((count, unit_seconds))
}

fn take_prefix<'a>(text: &mut &'a str, predicate: impl Fn(char) -> bool) -> &'a str {
    let prefix_length = text.find(|character| !predicate(character)).unwrap_or(text.len());
    let (prefix, suffix) = text.split_at(prefix_length);
    *text = suffix;
    prefix
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parser_accepts_all_observed_formats() {
        for (message, expected_seconds) in [
            ("Please try again later. Your limit will reset in 17 seconds.", Some(17)),
            ("Your limit will reset in 1 second. (trace ID: 12)", Some(1)),
            ("reset in 0 seconds", Some(0)),
            ("reset in 1 minute.", Some(119)),
            ("reset in 12 minute(s)", Some(779)),
            ("reset in 1 hour 2 minutes (at 06:01 UTC)", Some(3779)),
            ("Resets in: 3h0m0s", Some(10_800)),
            ("Resets in 4h 30m", Some(16_259)),
            ("resets in 1 day, 2 hours and 3 seconds", Some(93_603)),
            ("reset in 99999999999999999999999 hours", Some(691_200)),
            ("reset in a while", None),
            ("Please try again later.", None),
        ] {
            let delay = parse_reset_delay(&message.to_ascii_lowercase());
            assert_eq!(delay, expected_seconds.map(Duration::from_secs), "{message}");
        }
    }
}
