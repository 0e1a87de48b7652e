//! The agent's own connections.

mod dial;
mod http;
mod listen;
mod tls;

pub use dial::{Claim, Dialer, OwnSockets, Refused};
pub use http::{Client, Request};
pub use listen::listen;
pub use tls::{Pem, Trust};
