//! Ids derived from content, so that equal requests have equal encodings.

use uuid::{Builder, Uuid};
use xxhash_rust::xxh3::xxh3_128_with_seed;

/// A running hash of all chained input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Digest(u128);

impl Digest {
    #[must_use]
    pub fn chain_bytes(self, bytes: impl AsRef<[u8]>) -> Self {
        Self(xxh3_128_with_seed(bytes.as_ref(), self.to_u64()) ^ self.0.rotate_left(1))
    }

    pub fn to_u64(self) -> u64 {
        self.0 as u64
    }

    /// Formats the digest as a version 4 UUID, the form that other clients send.
    pub fn to_uuid(self) -> String {
        format_uuid(Builder::from_random_bytes(self.0.to_le_bytes()).into_uuid())
    }
}

pub fn generate_uuid() -> String {
    Digest(fastrand::u128(..)).to_uuid()
}

fn format_uuid(uuid: Uuid) -> String {
    uuid.hyphenated().encode_lower(&mut Uuid::encode_buffer()).to_owned()
}

/// True if every provider accepts `text` as a tool name or a call id.
pub fn is_valid_identifier(text: &str) -> bool {
    (1..=64).contains(&text.len()) && text.chars().all(is_identifier_char)
}

fn is_identifier_char(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_' || character == '-'
}

/// Returns the first `max_length` characters of `text`, with `_` for each character that is invalid in an identifier.
pub fn sanitize_prefix(text: &str, max_length: usize) -> String {
    text.chars().take(max_length).map(|character| if is_identifier_char(character) { character } else { '_' }).collect()
}

/// Returns a valid call id with a prefix of `id`, unique per `position_digest`. Its length is at most 40, OpenAI's
/// limit, in case the history is later sent there.
pub fn derive_call_id(id: &str, position_digest: Digest) -> String {
    format!("{}_{:016x}", sanitize_prefix(if id.is_empty() { "call" } else { id }, 23), position_digest.to_u64())
}
