//! The limits that several parts of the proxy share.

use std::time::Duration;

/// Longer than any balancer keeps an idle connection, so that it is never the proxy that closes first.
pub const LONGEST_IDLE: Duration = Duration::from_secs(2 * 60 * 60);
/// Whatever waits for room in the budget looks again this often.
pub const WAIT_FOR_ROOM: Duration = Duration::from_millis(100);
/// A connection that keeps its allowance only for what the kernel has yet to send looks again this often.
pub const WAIT_FOR_SENDING: Duration = Duration::from_secs(2);
/// A client has this long from a request's first byte until the end of its head.
pub const HEAD_LIMIT: Duration = Duration::from_secs(30);
/// The app's connection is not kept for a head that takes longer than this, since the app's own limit may be near.
pub const SLOW_HEAD: Duration = Duration::from_secs(1);
