//! Has the pod's kernel redirect ports to the proxy, through nftables. It runs once, with `NET_ADMIN`, before the agent.
//!
//! `rules` says what the kernel is to do, `steps` spells that in nftables' terms, and `netlink` delivers it.

mod netlink;
mod rules;
mod steps;

pub use netlink::install;
pub use rules::{POSING_TTL, Redirection};
pub use steps::Family;
