//! The `d2a1.` format: the contents of fields that clients treat as opaque and send back unchanged.
//!
//! | Field | Contents |
//! |---|---|
//! | `d2a1.` | Thinking without a signature |
//! | `d2a1.<header>.<signature>` | A provider's signature; see [`SignatureEnvelope`] |
//! | `d2a1.redacted:<signature field>` | Redacted thinking, in an API that has no separate type for it |
//! | `d2a1.text:<text>` | Text that the model needs in later turns, such as a search hit's summary |
//!
//! The prefix distinguishes these values from another provider's. The bare prefix also stops clients from discarding
//! an unsigned block or replaying it as text; it is never sent upstream.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;

use crate::request::{Signature, Thinking};

pub const PREFIX: &str = "d2a1.";
const REDACTED_TAG: &str = "redacted:";
const TEXT_TAG: &str = "text:";

/// True if this gateway issued `field`.
pub fn is_envelope(field: &str) -> bool {
    field.starts_with(PREFIX)
}

pub fn encode_signature(signature: Option<&Signature>) -> &str {
    signature.map_or(PREFIX, |signature| &signature.0)
}

pub fn decode_signature(field: Option<String>) -> Option<Signature> {
    field.filter(|field| !field.is_empty() && field != PREFIX).map(Signature)
}

/// Encodes the signature and the redaction flag of `thinking`, without its text.
pub fn encode_thinking(thinking: &Thinking) -> String {
    let signature = encode_signature(thinking.signature.as_ref());
    if thinking.is_redacted { add_tag(REDACTED_TAG, signature) } else { signature.to_owned() }
}

pub fn decode_thinking(text: String, field: Option<String>) -> Thinking {
    match field.as_deref().and_then(|field| strip_tag(REDACTED_TAG, field)) {
        Some(signature) => Thinking { text, signature: Some(Signature(signature.to_owned())), is_redacted: true },
        None => Thinking { text, signature: decode_signature(field), is_redacted: false },
    }
}

pub fn encode_text(text: &str) -> String {
    add_tag(TEXT_TAG, text)
}

pub fn decode_text(field: &str) -> Option<&str> {
    strip_tag(TEXT_TAG, field)
}

fn add_tag(tag: &str, content: &str) -> String {
    [PREFIX, tag, content].concat()
}

fn strip_tag<'a>(tag: &str, field: &'a str) -> Option<&'a str> {
    field.strip_prefix(PREFIX)?.strip_prefix(tag)
}

/// A provider's signature with the metadata for replaying it.
///
/// The APIs carry one string, but an upstream needs the signature's type, output id and model, and rejects a signature
/// of another provider. The header is therefore the base64url encoding of those values, one per line.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SignatureEnvelope {
    pub provider: String,
    pub signature_type: String,
    pub output_id: String,
    /// The model that signed. Empty if the header has only three lines.
    pub model_uid: String,
    pub value: String,
}

impl SignatureEnvelope {
    pub fn to_signature(&self) -> Signature {
        let header =
            BASE64.encode([&*self.provider, &self.signature_type, &self.output_id, &self.model_uid].join("\n"));
        Signature([PREFIX, &header, ".", &self.value].concat())
    }

    /// Returns `None` if this gateway did not issue `signature`.
    pub fn from_encoded(mut signature: String) -> Option<Self> {
        let (header, value) = signature.strip_prefix(PREFIX)?.split_once('.')?;
        let header = String::from_utf8(BASE64.decode(header).ok()?).ok()?;
        let mut fields = header.splitn(4, '\n').map(str::to_owned);
        signature.drain(..signature.len() - value.len());
        let (provider, signature_type, output_id) = (fields.next()?, fields.next()?, fields.next()?);
        Some(Self {
            provider,
            signature_type,
            output_id,
            model_uid: fields.next().unwrap_or_default(),
            value: signature,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Clients store these values in their sessions, so the encoding must not change.
    #[test]
    fn signature_envelope_has_stable_encoding() {
        let encoded = "d2a1.YQpiCmMKZA.sig.1";
        let envelope = SignatureEnvelope {
            provider: "a".into(),
            signature_type: "b".into(),
            output_id: "c".into(),
            model_uid: "d".into(),
            value: "sig.1".into(),
        };
        assert_eq!(envelope.to_signature().0, encoded);
        assert_eq!(SignatureEnvelope::from_encoded(encoded.into()), Some(envelope.clone()));
        let three_line_envelope = SignatureEnvelope { model_uid: String::new(), ..envelope };
        assert_eq!(SignatureEnvelope::from_encoded("d2a1.YQpiCmM.sig.1".into()), Some(three_line_envelope));
        assert_eq!(SignatureEnvelope::from_encoded("EqQB".into()), None);
    }
}
