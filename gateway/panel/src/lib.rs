//! The gateway's web panel at `/web` and its JSON API under `/admin`.
//!
//! The pages are static files without data. They fetch everything from `/admin`, which requires a login. History comes
//! from the [`store::Store`] and current state from the [`PanelHost`].

mod admin;
mod assets;
mod authenticator;
mod cross_site;
mod error;
mod host;
mod limits;
mod login;
mod router;
mod state;

pub use host::{ActiveRequestStatus, GatewayStatus, PanelHost};
pub use login::build_login_link;
pub use router::build_router;
