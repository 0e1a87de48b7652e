//! What Linux tells an unprivileged process of the sockets in its network namespace.

pub mod diag;
pub mod ownership;
pub mod port_filter;
pub mod proc;
mod record;
pub mod tcp_table;
pub mod udp;
pub mod unix;

pub use record::{Connection, ListeningSocket};
