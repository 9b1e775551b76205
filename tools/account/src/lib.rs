//! The parts of Devin's contract that the gateway and `probe` share.
//!
//! - An [`Account`] resolves a [`Login`] to the current [`Credential`], which signs calls to one base URL.
//! - [`build_scrubber`] removes credentials and personal data from recordings.
//! - [`classify_error`] determines the cause of a failed call, including rate limits and their reset delay.
//! - [`QuotaStatus`] decodes the plan and the remaining quota.

mod account;
mod credential;
mod error;
mod error_class;
mod file;
mod known_error;
mod quota;
mod reset_delay;
mod scrub;
mod token_format;
mod token_source;

pub use account::{Account, DEFAULT_BASE_URL, Login};
pub use credential::{ClientIdentity, Credential};
pub use error::Error;
pub use error_class::{ClassifiedStatus, ErrorClass, LimitKind, classify_error, classify_status};
pub use known_error::KnownError;
pub use quota::{QuotaStatus, QuotaWindow, SpendStatus, WindowStatus};
pub use reset_delay::MAX_RESET_DELAY;
pub use scrub::{build_schema_scrubber, build_scrubber};
pub use token_format::register_token_prefixes;
pub use token_source::TokenSource;
