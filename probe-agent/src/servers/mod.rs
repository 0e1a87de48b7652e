//! The two sockets that the agent listens on. Each turns what it hears into messages for the loop.

mod brief;
pub mod hooks;
pub mod port;
