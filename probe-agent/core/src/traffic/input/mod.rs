//! What the kernel, the proxy and the lifecycle tell the lull rule, as plain values.

pub mod arrival;
pub mod proxied;
pub mod shape;
pub mod socket;
pub mod watch;
