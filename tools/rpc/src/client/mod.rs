//! Unary and server-streaming calls. The client sets no timeout: the caller cancels a call by dropping it.

mod chunks;
mod classify;
mod options;
mod pool;
mod request;
mod response;
mod stream;

use std::sync::Arc;

use bytes::Bytes;
pub use chunks::CoalescingBody;
pub use classify::ClassifyError;
pub use options::{ClientOptions, HttpVersion};
use pool::ConnectionPools;
use response::ActiveCall;
pub use response::MAX_RESPONSE_BYTES;
pub use stream::MessageStream;

use crate::{BaseUrl, Call, Error, SetupError, TransportError};

/// Cheap to create and to clone; clones share their connections. Redirects are never followed.
#[derive(Clone)]
pub struct Client {
    pools: Arc<ConnectionPools>,
}

impl Client {
    pub fn new(options: ClientOptions) -> Result<Self, SetupError> {
        Ok(Self { pools: Arc::new(ConnectionPools::new(options)?) })
    }

    /// Returns the HTTP client for `base_url`, for other requests that need the same proxy and redirect policy.
    pub fn get_http_client(&self, base_url: &BaseUrl) -> Result<&reqwest::Client, TransportError> {
        self.pools.get_client(base_url)
    }

    /// Sends one request message and returns the response message.
    pub async fn call_unary(&self, call: Call) -> Result<Bytes, Error> {
        let mut active_call = ActiveCall::new(&call, false);
        let body = active_call.send_request(&self.pools, call).await?;
        active_call.read_message(body).await
    }

    /// Sends one request message when first polled, and yields the response messages. Dropping the stream cancels it.
    pub fn call_streaming(&self, call: Call) -> MessageStream {
        MessageStream::new(self.pools.clone(), call)
    }
}
