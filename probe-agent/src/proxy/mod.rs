//! The opt-in proxy. Each client's connection has one of its own to the app, so nothing is pooled
//! or retried. It runs on its own thread, where a listing of sockets can't delay it.
//!
//! The proxy passes bytes on as they are, and only follows where messages begin and end. Where it loses track, the
//! connection becomes a tunnel.
//!
//! `handle` starts that thread. A connection goes from `accept` to `serve`, which has `opening` find its
//! protocol and then hands it to `http1`, `http2` or `tunnel`. Each of those moves bytes through a `link` of two
//! `lane`s, within the `budget`. The agent's loop reads the `ledger`, and the `streams` that `flow` has found.

mod accept;
mod answer;
mod arrival;
mod budget;
mod closable;
mod connection;
mod counts;
mod cue;
mod failure;
mod flow;
mod handle;
mod http1;
mod http2;
mod lane;
mod ledger;
mod limits;
mod link;
mod opening;
mod origin;
mod pipes;
mod port;
mod serve;
mod sockets;
mod streams;
mod tail;
mod tunnel;
mod wire;

pub use counts::Counts;
pub use handle::Proxy;
pub use streams::{SharedStream, StreamEnd};
