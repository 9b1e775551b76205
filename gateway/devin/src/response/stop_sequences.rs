//! Stop sequences, which the upstream ignores (R46).

/// Finds the first completed sequence in linear time, independently of how the text is split.
#[derive(Default)]
pub struct StopSequenceMatcher {
    patterns: Vec<Pattern>,
    /// The suffix of the text that is a prefix of some sequence.
    buffered_text: String,
}

/// A Knuth-Morris-Pratt matcher.
struct Pattern {
    text: String,
    /// For each prefix, the length of its longest proper prefix that is also its suffix.
    borders: Vec<usize>,
    matched_length: usize,
}

impl Pattern {
    fn new(text: &str) -> Self {
        let mut pattern = Self { text: text.into(), borders: vec![0], matched_length: 0 };
        for &byte in &text.as_bytes()[1..] {
            pattern.push_byte(byte);
            pattern.borders.push(pattern.matched_length);
        }
        Self { matched_length: 0, ..pattern }
    }

    /// Returns true if the text ends in the pattern after `byte`.
    fn push_byte(&mut self, byte: u8) -> bool {
        let bytes = self.text.as_bytes();
        while self.matched_length > 0 && bytes[self.matched_length] != byte {
            self.matched_length = self.borders[self.matched_length - 1];
        }
        self.matched_length += usize::from(bytes[self.matched_length] == byte);
        self.matched_length == bytes.len()
    }
}

impl StopSequenceMatcher {
    pub fn new(sequences: &[String]) -> Self {
        let mut patterns: Vec<_> =
            sequences.iter().filter(|text| !text.is_empty()).map(|text| Pattern::new(text)).collect();
        // If two sequences end at the same offset, the longer one started first.
        patterns.sort_by_key(|pattern| std::cmp::Reverse(pattern.text.len()));
        Self { patterns, buffered_text: String::new() }
    }

    /// Returns the text that can be emitted, and the sequence that matched, if any.
    pub fn push_text(&mut self, text: String) -> (String, Option<String>) {
        if self.patterns.is_empty() {
            return (text, None);
        }
        let start_offset = self.buffered_text.len();
        self.buffered_text.push_str(&text);
        for (offset, byte) in text.bytes().enumerate() {
            if let Some(index) = self.patterns.iter_mut().position(|pattern| pattern.push_byte(byte)) {
                let sequence = self.patterns[index].text.clone();
                self.buffered_text.truncate(start_offset + offset + 1 - sequence.len());
                return (self.flush_buffer(), Some(sequence));
            }
        }
        let partial_match_length = self.patterns.iter().map(|pattern| pattern.matched_length).max().unwrap_or(0);
        let tail = self.buffered_text.split_off(self.buffered_text.len() - partial_match_length);
        (std::mem::replace(&mut self.buffered_text, tail), None)
    }

    /// Returns the buffered text and resets all partial matches.
    pub fn flush_buffer(&mut self) -> String {
        self.patterns.iter_mut().for_each(|pattern| pattern.matched_length = 0);
        std::mem::take(&mut self.buffered_text)
    }
}
