//! Tells the containers that a deletion has stopped from those that had ended by themselves.

use k8s_openapi::{
    api::core::v1::{ContainerStateTerminated, ContainerStatus},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};

/// How a container has ended, if it has.
pub fn end_of(container: &ContainerStatus) -> Option<&ContainerStateTerminated> {
    container.state.as_ref()?.terminated.as_ref()
}

/// `may_complete` is false for a pod whose containers are always restarted.
pub fn stopped_containers<'a>(
    pod: &ObjectMeta,
    may_complete: bool,
    containers: &'a [ContainerStatus],
) -> Vec<&'a ContainerStatus> {
    let Some(deadline) = &pod.deletion_timestamp else { return Vec::new() };
    // A second deletion moves the timestamp along with the grace period, so this stays the first one's time.
    let deleted = deadline.0.as_second().saturating_sub(pod.deletion_grace_period_seconds.unwrap_or(0));
    // Times are in whole seconds, and a Job's pod may be deleted in the second that it completes.
    let earliest = if may_complete { deleted.saturating_add(1) } else { deleted };
    let was_stopped = |container: &&ContainerStatus| {
        let finished = end_of(container).and_then(|end| end.finished_at.as_ref());
        finished.is_some_and(|finished| finished.0.as_second() >= earliest)
    };
    containers.iter().filter(was_stopped).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{from_value, json};

    #[test]
    fn only_a_container_that_ended_after_the_deletion_was_stopped_by_it() {
        let at = |second: u32| format!("2030-01-01T00:00:{second:02}Z");
        let deleted_at_10 = json!({"deletionTimestamp": at(40), "deletionGracePeriodSeconds": 30});
        for (pod, may_complete, finished, was_stopped) in [
            (json!({}), false, 20, false),
            (deleted_at_10.clone(), false, 9, false),
            (deleted_at_10.clone(), false, 10, true),
            (deleted_at_10.clone(), true, 10, false),
            (deleted_at_10, true, 11, true),
        ] {
            let status = json!({"name": "app", "state": {"terminated": {"exitCode": 0, "finishedAt": at(finished)}}});
            let containers = [from_value(status).unwrap()];
            let stopped = stopped_containers(&from_value(pod).unwrap(), may_complete, &containers);
            assert_eq!(!stopped.is_empty(), was_stopped, "finished at {finished}");
        }
    }
}
