//! Decides the Event of a pod that has ended. `account` has the account of a finished drain.

use crate::{Notice, Reason, account};
use k8s_openapi::api::core::v1::{ContainerStateTerminated, ContainerStatus};
use lull_plan::{Report, Sample};

/// The exit code of a process that had SIGKILL.
const SIGKILLED: i32 = 137;

const HOOK_ADVICE: &str = "A FailedPreStopHook Event may give the cause, such as a limit on processes or memory.";

pub fn notice(report: &Report) -> Notice {
    if !report.finished {
        let note = "The agent ended before the drain did. Unless the grace period had run out, the hook held SIGTERM back for maxWait.";
        return interrupted(note.into());
    }
    let warning = account::is_a_warning(report);
    let note = account::account(report);
    Notice { warning, reason: if warning { Reason::DrainCutShort } else { Reason::Drained }, note }
}

/// The Event for a pod that has ended, with or without a report. `stopped` has the regular containers
/// that its deletion stopped. With none of those and no report there was no stop, as at the end of a Job.
pub fn of_ended_pod(report: Option<&Report>, stopped: &[&ContainerStatus]) -> Option<Notice> {
    let was_stopped = |name: &String| stopped.iter().any(|container| container.name == *name);
    let out_of_memory: Sample = stopped
        .iter()
        .filter(|container| end_of(container).is_some_and(|end| end.reason.as_deref() == Some("OOMKilled")))
        .map(|container| &container.name)
        .collect();
    match report {
        _ if !out_of_memory.is_empty() => Some(ran_out_of_memory(&out_of_memory, report)),
        Some(Report { unheld: Some(app), .. }) if was_stopped(app) => Some(interrupted(format!(
            "The preStop hook of container {app} never reached the agent, so its SIGTERM was not held back for the drain. {HOOK_ADVICE}"
        ))),
        Some(report) => Some(notice(report)),
        None if stopped.is_empty() => None,
        None => Some(interrupted(format!(
            "The pod left no drain report. Either the agent was down, and the hook held SIGTERM back for maxWait, \
             or the hook could not run, and SIGTERM came at once. {HOOK_ADVICE}"
        ))),
    }
}

/// For containers that drained, and then were killed by the kubelet or by their hook.
pub fn killed(report: &Report, containers: &[ContainerStatus]) -> Option<Notice> {
    let by_its_hook =
        |container: &ContainerStatus| end_of(container).is_some() && report.killed.first.contains(&container.name);
    let killed = containers.iter().filter(|container| was_killed(container) || by_its_hook(container));
    let names: Sample = killed.map(|container| &container.name).collect();
    let cure = match report.verdict {
        _ if !report.killed.is_empty() => "Its entrypoint is a shell, which passes no signal on: exec the app.",
        Some(verdict) if verdict.stopped_listening() && report.observed => {
            "It had begun to shut down: raise terminationGracePeriodSeconds."
        }
        Some(verdict) if verdict.stopped_listening() => "It had begun to shut down: raise shutdown.exitTimeout.",
        Some(_) | None => "If it is PID 1 and ignored the signal, handle SIGTERM, or set shareProcessNamespace: true.",
    };
    let after = report.verdict.map(|verdict| format!(" {} after SIGTERM", account::seconds(verdict.exit)));
    let note = format!("Container {names} had not exited, and was killed{}. {cure}", after.unwrap_or_default());
    (report.finished && !names.is_empty()).then(|| Notice::warning(Reason::KilledAfterDrain, account::shorten(&note)))
}

/// Whether the kubelet killed the container. It gives the same code to one that ran out of memory, or that it lost track of.
pub fn was_killed(container: &ContainerStatus) -> bool {
    end_of(container).is_some_and(|end| end.exit_code == SIGKILLED && end.reason.as_deref() == Some("Error"))
}

/// How a container has ended, if it has.
pub fn end_of(container: &ContainerStatus) -> Option<&ContainerStateTerminated> {
    container.state.as_ref()?.terminated.as_ref()
}

/// Nothing shows whether the memory ran out before SIGTERM or after it, so the drain's own account is kept.
fn ran_out_of_memory(containers: &Sample, report: Option<&Report>) -> Notice {
    let mut sentences = vec![format!(
        "Container {containers} ran out of memory as the pod stopped, which ended any request that it had. \
         Lull's hook needs about 1 MiB within its limit."
    )];
    if let Some(report) = report.filter(|report| report.finished) {
        sentences.push(notice(report).note);
    }
    interrupted(sentences.join(" "))
}

fn interrupted(note: String) -> Notice {
    Notice::warning(Reason::DrainInterrupted, account::shorten(&note))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stop_that_no_hook_held_is_never_told_as_drained() {
        let drained = Report { finished: true, ..Report::default() };
        let unheld = Report { unheld: Some("app".into()), ..drained.clone() };
        for (report, stopped, expected) in [
            (None, None, None),
            (None, Some(("app", "Completed")), Some((Reason::DrainInterrupted, "left no drain report"))),
            (None, Some(("app", "OOMKilled")), Some((Reason::DrainInterrupted, "app ran out of memory"))),
            (Some(&drained), Some(("app", "OOMKilled")), Some((Reason::DrainInterrupted, "app ran out of memory"))),
            (Some(&drained), Some(("helper", "OOMKilled")), Some((Reason::DrainInterrupted, "Held SIGTERM"))),
            (
                Some(&unheld),
                Some(("app", "Completed")),
                Some((Reason::DrainInterrupted, "app never reached the agent")),
            ),
            // An app that was between crashes had no hook to run.
            (Some(&unheld), Some(("helper", "Completed")), Some((Reason::Drained, "Held SIGTERM"))),
            (Some(&drained), None, Some((Reason::Drained, "Held SIGTERM"))),
        ] {
            let stopped: Option<ContainerStatus> = stopped.map(|(name, reason)| {
                let status =
                    serde_json::json!({"name": name, "state": {"terminated": {"exitCode": 0, "reason": reason}}});
                serde_json::from_value(status).unwrap()
            });
            let notice = of_ended_pod(report, &Vec::from_iter(&stopped));
            assert_eq!(notice.as_ref().map(|notice| notice.reason), expected.map(|(reason, _)| reason));
            if let Some((notice, (_, words))) = notice.zip(expected) {
                assert!(notice.note.contains(words), "{}", notice.note);
            }
        }
    }
}
