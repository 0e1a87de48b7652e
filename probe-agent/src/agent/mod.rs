//! The one loop that owns the lifecycle, and the parts that only it uses.

mod event_loop;
mod journal;
mod kubelet;
mod tasks;
mod waiters;

pub use event_loop::{Agent, Home};
