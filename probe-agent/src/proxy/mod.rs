//! The opt-in proxy. Each client's connection has one of its own to the app, so nothing is pooled
//! or retried. It runs on its own thread, where a listing of sockets can't delay it.
//!
//! `handle` starts that thread. A connection goes from `accept` to `serve`, which has `opening` find its
//! protocol and then hands it to `http1`, `http2` or `tunnel`. The agent's loop reads the `ledger`, and the
//! `streams` that `flow` has found.

mod accept;
mod body;
mod connection;
mod counts;
mod failure;
mod flow;
mod handle;
mod http1;
mod http2;
mod ledger;
mod limits;
mod message;
mod opening;
mod port;
mod serve;
mod sniff;
mod sockets;
mod streams;
mod tally;
mod tunnel;
mod turns;
mod websocket;
mod wire;

pub use counts::Counts;
pub use handle::Proxy;
pub use streams::{SharedStream, StreamEnd};
