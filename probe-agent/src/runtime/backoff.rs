//! The pauses between tries of something that keeps failing.

use backon::ExponentialBuilder;
use std::time::Duration;

/// Pauses that double from `first` up to `longest`, and never run out.
pub fn doubling(first: Duration, longest: Duration) -> ExponentialBuilder {
    ExponentialBuilder::new().with_min_delay(first).with_max_delay(longest).without_max_times()
}
