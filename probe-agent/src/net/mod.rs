//! The agent's own connections.

mod dial;
mod http;
mod limit;
mod listen;
mod lookup;
mod own_sockets;
mod tls;

pub use dial::{Dialer, Refused};
pub use http::{Client, Request};
pub use limit::{TimedOut, within};
pub use listen::listen;
pub use own_sockets::{Claim, OwnSockets};
pub use tls::{Pem, Trust};
