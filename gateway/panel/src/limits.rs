//! Limits on `/admin` request bodies. They are needed because the login endpoint accepts unauthenticated requests.

use std::time::Duration;

pub const MAX_BODY_BYTES: usize = 64 << 10;
pub const BODY_TIMEOUT: Duration = Duration::from_secs(10);
