//! Tells the containers that a deletion has stopped from those that had ended by themselves.

use k8s_openapi::{api::core::v1::ContainerStatus, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use lull_events::drain::end_of;
use std::ops::Range;

/// The exit codes by which a program says that it has failed. Those above stand for signals.
const FAILURES: Range<i32> = 1..128;

/// When a pod was deleted, in seconds since the epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeletedAt(i64);

impl DeletedAt {
    /// The kubelet's own last deletion of a pod moves this, so the caller must keep the first that it sees.
    pub fn of(pod: &ObjectMeta) -> Option<Self> {
        let deadline = pod.deletion_timestamp.as_ref()?.0.as_second();
        Some(Self(deadline.saturating_sub(pod.deletion_grace_period_seconds.unwrap_or(0))))
    }

    /// `may_complete` is false for a pod whose containers are always restarted.
    pub fn stopped(self, container: &ContainerStatus, may_complete: bool) -> bool {
        // Times are in whole seconds, and a Job's pod may be deleted in the second that it completes.
        let earliest = if may_complete { self.0.saturating_add(1) } else { self.0 };
        let finished = end_of(container).and_then(|end| end.finished_at.as_ref());
        finished.is_some_and(|finished| finished.0.as_second() >= earliest) && !is_in_a_crash_loop(container)
    }
}

/// Whether the container has failed in the same way as the time before.
fn is_in_a_crash_loop(container: &ContainerStatus) -> bool {
    let Some(end) = end_of(container) else { return false };
    let end_before = container.last_state.as_ref().and_then(|state| state.terminated.as_ref());
    FAILURES.contains(&end.exit_code) && end_before.is_some_and(|before| before.exit_code == end.exit_code)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{from_value, json};

    #[test]
    fn only_a_container_that_ended_after_the_deletion_was_stopped_by_it() {
        let at = |second: u32| format!("2030-01-01T00:00:{second:02}Z");
        let deleted_at_10 = json!({"deletionTimestamp": at(40), "deletionGracePeriodSeconds": 30});
        let deletion = DeletedAt::of(&from_value(deleted_at_10).unwrap()).unwrap();
        for (may_complete, finished, was_stopped) in
            [(false, 9, false), (false, 10, true), (true, 10, false), (true, 11, true)]
        {
            let status = json!({"name": "app", "state": {"terminated": {"exitCode": 0, "finishedAt": at(finished)}}});
            let container = from_value(status).unwrap();
            assert_eq!(deletion.stopped(&container, may_complete), was_stopped, "finished at {finished}");
        }
    }
}
