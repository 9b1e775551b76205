use std::path::PathBuf;

use rpc::BaseUrl;

use crate::TokenSource;

/// An error in obtaining a credential. No message quotes a token or the content of a file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("no Devin credential was found: run `devin auth login`, or set DEVIN_TOKEN")]
    NotLoggedIn,
    #[error("cannot use {}: {reason}", path.display())]
    InvalidFile { path: PathBuf, reason: String },
    #[error("the token from {0} is empty, or contains whitespace or a character outside printable ASCII")]
    InvalidToken(TokenSource),
    #[error(
        "the login in {} is for {login_base_url} and is not sent to {requested_base_url}: to use that upstream, \
         set a token explicitly, such as in DEVIN_TOKEN",
        path.display()
    )]
    ForeignUpstream { path: PathBuf, login_base_url: Box<BaseUrl>, requested_base_url: Box<BaseUrl> },
    #[error("{name}: {reason}")]
    InvalidVariable { name: &'static str, reason: String },
    #[error("cannot exchange the API key for a session token: {0}")]
    KeyExchange(rpc::Error),
    #[error("the response to the API key exchange contains no valid session token")]
    NoSessionToken,
}
