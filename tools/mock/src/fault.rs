//! Fault injection.

use bytes::Bytes;
use rpc::envelope;

use crate::plan::{Abort, BodyAction, HTML_BODY};

/// An injected failure of the framing or the connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Fault {
    /// The body ends inside an envelope.
    #[strum(serialize = "cut")]
    Truncated,
    /// The body ends without an end envelope.
    Eof,
    /// A successful end envelope, without the service's final messages before it.
    BareEnd,
    /// An envelope that declares a length of 4 GiB.
    BadLength,
    /// An envelope with a flag that the protocol does not define.
    BadFlags,
    /// The connection closes in the middle of the HTTP message.
    Close,
    /// The socket is reset.
    Reset,
    /// Status 502 with an HTML page, as from a proxy. Only pauses execute before it.
    Html,
    /// No further bytes, until the client disconnects.
    Stall,
    /// An empty message every second, until the client disconnects.
    Heartbeat,
    /// The response completes, but the body stays open.
    EndHang,
}

impl Fault {
    /// Returns the last action of the body. The service sends the messages that precede it, including heartbeats.
    pub fn to_action(self) -> BodyAction {
        let build_envelope = |flags, length, payload: &[u8]| {
            BodyAction::Raw([&envelope::encode_prefix(flags, length), payload].concat().into())
        };
        match self {
            Self::Truncated => build_envelope(0, 100, b"\x0a\x28part"),
            Self::Eof => BodyAction::Raw(Bytes::new()),
            Self::BareEnd => BodyAction::from_end_status(None),
            Self::BadLength => build_envelope(0, usize::MAX, b"garbage"),
            Self::BadFlags => build_envelope(0x40, 0, b""),
            Self::Close => BodyAction::Abort(Abort::Close),
            Self::Reset => BodyAction::Abort(Abort::Reset),
            Self::Html => BodyAction::Raw(Bytes::from_static(HTML_BODY)),
            Self::Stall | Self::Heartbeat | Self::EndHang => BodyAction::Hang,
        }
    }
}
