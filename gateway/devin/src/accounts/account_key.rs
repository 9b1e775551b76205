//! The identity under which an account's cooldowns are stored.

use secrecy::ExposeSecret;

use crate::ids::Digest;

/// An account's name and token. The token is read on demand, because a login may replace it at any time.
#[derive(Clone, Copy)]
pub struct AccountKey<'a> {
    pub name: &'a str,
    pub credential_provider: &'a account::Account,
}

impl AccountKey<'_> {
    /// Returns a 64-bit digest that distinguishes stored tokens and is too short to reveal one.
    pub fn compute_token_digest(self) -> Option<String> {
        let credential = self.credential_provider.load_credential().ok()?;
        Some(format!("{:016x}", Digest::default().chain_bytes(credential.token().expose_secret()).to_u64()))
    }
}
