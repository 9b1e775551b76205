//! Numbered text deltas, which a client can verify.

use std::time::Duration;

/// The parameters of the `stream` scenario.
#[derive(Clone, Copy, Debug)]
pub struct DeltaOptions {
    pub delta_count: u32,
    pub delta_bytes: usize,
    /// The delay between consecutive deltas.
    pub interval: Duration,
    /// The delay before the HTTP head and the first frame.
    pub ttfb: Duration,
}

impl Default for DeltaOptions {
    fn default() -> Self {
        Self { delta_count: 200, delta_bytes: 32, interval: Duration::ZERO, ttfb: Duration::ZERO }
    }
}

impl DeltaOptions {
    /// Builds the delta at `index`: the index, zero-padded or truncated to its last digits, and a newline.
    pub fn build_delta(&self, mut index: u32) -> String {
        let mut delta = vec![b'0'; self.delta_bytes];
        let mut digits = delta.iter_mut().rev();
        if let Some(last_byte) = digits.next() {
            *last_byte = b'\n';
        }
        while index > 0
            && let Some(digit) = digits.next()
        {
            *digit += (index % 10) as u8;
            index /= 10;
        }
        String::from_utf8(delta).unwrap_or_default()
    }

    /// Returns all deltas, concatenated.
    pub fn build_text(&self) -> String {
        (0..self.delta_count).map(|index| self.build_delta(index)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delta_contains_index_padded_to_delta_bytes() {
        let build_delta =
            |bytes, index| DeltaOptions { delta_bytes: bytes, ..DeltaOptions::default() }.build_delta(index);
        assert_eq!(
            [build_delta(6, 0), build_delta(6, 407), build_delta(3, 1234), build_delta(1, 5)],
            ["00000\n", "00407\n", "34\n", "\n"]
        );
    }
}
