//! The client APIs.

use strum::IntoStaticStr;

/// The client API that a request uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum ApiKind {
    Messages,
    Chat,
    Responses,
}

impl ApiKind {
    pub const ALL: [Self; 3] = [Self::Messages, Self::Chat, Self::Responses];

    /// The value of `surface` in request rows and metrics.
    pub fn name(self) -> &'static str {
        self.into()
    }
}
