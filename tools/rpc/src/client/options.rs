/// The HTTP version that the client uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum HttpVersion {
    /// Pooled HTTP/1.1, where a slow stream cannot block another.
    #[default]
    V1,
    /// HTTP/2 if TLS negotiates it, else HTTP/1.1.
    Negotiate,
    /// HTTP/2 only, also without TLS.
    V2,
}

/// Does not implement `Debug`, because `proxy` may contain a password.
#[derive(Clone, Default)]
pub struct ClientOptions {
    /// An `http`, `https`, `socks5` or `socks5h` URL for every call. Without one the environment's proxy is used,
    /// except for loopback.
    pub proxy: Option<String>,
    pub http_version: HttpVersion,
}
