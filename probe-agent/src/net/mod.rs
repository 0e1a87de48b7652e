//! The agent's own connections and listening sockets.

mod dial;
mod http;
mod limit;
mod listen;
mod lookup;
mod own_sockets;
mod socket_errors;
mod tls;

pub use dial::{Dialer, Refused};
pub use http::{Client, Request};
pub use limit::{TimedOut, within};
pub use listen::listen;
pub use own_sockets::{Call, Claim, OwnSockets};
pub use socket_errors::{ErrorCounts, SocketErrors};
pub use tls::{Pem, Trust};
