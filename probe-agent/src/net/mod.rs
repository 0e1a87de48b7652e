//! The agent's outgoing connections.

mod dial;
mod http;
mod tls;

pub use dial::{Dialer, OwnSockets, Refused};
pub use http::{Client, Request};
pub use tls::{Pem, Trust};
