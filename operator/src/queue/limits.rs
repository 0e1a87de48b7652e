//! The kinds of work, and the bounds on how much is held, how much is under way and how often it is tried.

use crate::api::{self, Failure};
use backon::BackoffBuilder;
use std::time::Duration;

/// The most jobs of each kind that may be dropped.
pub const MOST_HELD: usize = 4096;
/// Such a job is given up at its first failure after this long.
pub const GIVE_UP_AFTER: Duration = Duration::from_secs(10 * 60);
/// A lane starts no retry for this long after one has failed, so a long backlog is no heavier on the API server.
pub const RETRY_REST: Duration = Duration::from_millis(500);

const MOST_RUNNING_IN_A_LANE: usize = 8;
/// Once this many tries of a kind are under way, each lane has only one.
const SHARED_ROOM: usize = 32;
/// Each try takes a connection. Only a hang in about a hundred namespaces at once can fill this.
const MOST_RUNNING: usize = 128;

/// Jitter can double each of these.
const LONGEST_PAUSE: Duration = Duration::from_secs(20);
const LONGEST_PAUSE_OF_A_GATE: Duration = Duration::from_secs(5);
/// After this many failures every pause has reached its limit.
const FAILURES_TO_LONGEST_PAUSE: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Gate,
    /// The writing of a brief into a running pod's annotation.
    Brief,
    /// The sending of a brief to the agent of a pod that has been deleted.
    LastBrief,
    Event,
    Status,
    Record,
    /// The reading of a warm-up's result from a pod's agent.
    Warmup,
}

impl Kind {
    /// A pod whose gate stays shut never turns Ready, and one with a stale brief stops badly. So these are kept for as
    /// long as their pod needs them. There are no more of them than pods.
    pub(super) fn is_droppable(self) -> bool {
        match self {
            Self::Gate | Self::Brief => false,
            Self::LastBrief | Self::Event | Self::Status | Self::Record | Self::Warmup => true,
        }
    }

    /// How long a new job waits for others to join it. The pods of a rollout share one write of their record.
    pub(super) fn gathering_time(self) -> Duration {
        match self {
            Self::Record => Duration::from_secs(1),
            Self::Gate | Self::Brief | Self::LastBrief | Self::Event | Self::Status | Self::Warmup => Duration::ZERO,
        }
    }
}

/// The arguments count the tries under way.
pub fn has_room(in_the_lane: usize, in_all_namespaces: usize) -> bool {
    match in_the_lane {
        0 => in_all_namespaces < MOST_RUNNING,
        1..MOST_RUNNING_IN_A_LANE => in_all_namespaces < SHARED_ROOM,
        MOST_RUNNING_IN_A_LANE.. => false,
    }
}

pub fn pause_before_retry(kind: Kind, failure: &Failure, earlier_failures: u32) -> Duration {
    // Pods wait for their gates, so those must follow soon once an outage is over.
    let longest = if kind == Kind::Gate && !failure.is_refusal { LONGEST_PAUSE_OF_A_GATE } else { LONGEST_PAUSE };
    let mut pauses = api::backoff().with_max_delay(longest).build();
    pauses.nth(earlier_failures.min(FAILURES_TO_LONGEST_PAUSE) as usize).unwrap_or(longest)
}
