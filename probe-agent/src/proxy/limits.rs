//! The limits that several parts of the proxy share.

use std::time::Duration;

/// The most bytes in the head of a request or a response. hyper also refuses more than 100 fields.
pub const LARGEST_HEAD: usize = 64 * 1024;
/// This is longer than any balancer keeps an idle connection, so that it is never the proxy that closes first.
pub const LONGEST_IDLE: Duration = Duration::from_secs(2 * 60 * 60);
