//! A JavaScript client produces a lone surrogate when it truncates a string inside an emoji. The client resends it
//! with every later turn, so it is replaced with U+FFFD instead of causing an error.

use std::borrow::Cow;

use memchr::memmem;

const REPLACEMENT_ESCAPE: &str = r"\ufffd";

/// Replaces each lone surrogate escape in `json` with [`REPLACEMENT_ESCAPE`].
pub(super) fn replace_lone_surrogates(json: &str) -> Cow<'_, str> {
    let bytes = json.as_bytes();
    let mut repaired_json = Cow::Borrowed(json);
    let mut pair_end = 0;
    for offset in memmem::find_iter(bytes, br"\u") {
        let Some(surrogate_kind) = parse_surrogate(bytes, offset) else { continue };
        let backslash_count = bytes[..offset].iter().rev().take_while(|&&byte| byte == b'\\').count();
        let end = offset + REPLACEMENT_ESCAPE.len();
        if offset < pair_end || backslash_count % 2 == 1 {
            continue;
        }
        if surrogate_kind == SurrogateKind::High && parse_surrogate(bytes, end) == Some(SurrogateKind::Low) {
            pair_end = end + REPLACEMENT_ESCAPE.len();
        } else {
            repaired_json.to_mut().replace_range(offset..end, REPLACEMENT_ESCAPE);
        }
    }
    repaired_json
}

/// Replaces lone surrogate escapes in `json` that was embedded in a string, such as a call's arguments.
pub(crate) fn replace_nested_lone_surrogates(json: String) -> String {
    match replace_lone_surrogates(&json) {
        Cow::Borrowed(_) => json,
        Cow::Owned(repaired_json) => repaired_json,
    }
}

#[derive(PartialEq)]
enum SurrogateKind {
    High,
    Low,
}

fn parse_surrogate(json: &[u8], offset: usize) -> Option<SurrogateKind> {
    match json.get(offset..)? {
        [b'\\', b'u', b'd' | b'D', second_digit, third_digit, fourth_digit, ..]
            if third_digit.is_ascii_hexdigit() && fourth_digit.is_ascii_hexdigit() =>
        {
            match second_digit.to_ascii_lowercase() {
                b'8' | b'9' | b'a' | b'b' => Some(SurrogateKind::High),
                b'c'..=b'f' => Some(SurrogateKind::Low),
                _ => None,
            }
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::replace_lone_surrogates;

    #[test]
    fn replacement_changes_only_lone_surrogates() {
        for (json, expected) in [
            (r"\ud83d", r"\ufffd"),
            (r"\uDE00\uD83D", r"\ufffd\ufffd"),
            (r"\ud83d\ud83d\ude00\ude00", r"\ufffd\ud83d\ude00\ufffd"),
            (r"\\ud83d", r"\\ud83d"),
            (r"\\\ud83d", r"\\\ufffd"),
            (r"\\ud83d\ude00", r"\\ud83d\ufffd"),
            (r"\ud7ff \ud8é \ud8", r"\ud7ff \ud8é \ud8"),
        ] {
            assert_eq!(replace_lone_surrogates(json), expected);
        }
    }
}
