/// An invalid client setting. The message omits the value, because a URL may contain a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SetupError {
    #[error("the base URL must look like https://HOST[:PORT][/PATH]: {0}")]
    BaseUrl(String),
    #[error("the proxy must be an http://, https://, socks5:// or socks5h:// URL with a host")]
    Proxy,
}
