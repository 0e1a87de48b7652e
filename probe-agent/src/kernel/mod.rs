//! What Linux tells an unprivileged process of the sockets in its network namespace, and of its CPU.

pub mod cgroup;
pub mod diag;
pub mod ownership;
pub mod port_filter;
pub mod proc;
mod record;
pub mod udp;

pub use record::{Connection, ListeningSocket};
