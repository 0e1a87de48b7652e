//! Words a drain report as an Event.

pub use super::events::Notice;
use k8s_openapi::api::core::v1::ContainerStatus;
use lull_plan::{Report, Silence, WaitEnd};
use std::time::Duration;

const DRAINED: &str = "Drained";
const CUT_SHORT: &str = "DrainCutShort";
const KILLED: &str = "KilledAfterDrain";
const INTERRUPTED: &str = "DrainInterrupted";

pub const OUTCOMES: [&str; 3] = [DRAINED, CUT_SHORT, INTERRUPTED];

/// A caller heard from this recently was still sending.
const STILL_SENDING: Duration = Duration::from_secs(1);

pub fn notice(report: &Report) -> Notice {
    if !report.finished {
        let note = "The agent ended before the drain did. Unless the grace period had run out, the hook held SIGTERM back for maxWait.";
        return Notice { warning: true, reason: INTERRUPTED, note: note.into() };
    }
    let mut sentences = vec![format!(
        "Held SIGTERM for {}: {} waiting for traffic to stop, {} for work in flight. {}",
        seconds(report.held()),
        seconds(report.waiting),
        seconds(report.draining),
        why_the_wait_ended(report),
    )];
    if !report.cut_off.is_empty() {
        sentences
            .push(format!("Work was still in flight at the timeout, on {}: raise shutdown.timeout.", report.cut_off));
    }
    if !report.stayed_busy.is_empty() {
        sentences.push(format!(
            "Connections stayed busy: {}. List the port under spec.proxy, or have the app close them on SIGTERM and set shutdown.appDrains.",
            report.stayed_busy
        ));
    }
    if !report.failed_hooks.is_empty() {
        sentences.push(format!("The container's own preStop hook failed or ran out of time: {}.", report.failed_hooks));
    }
    if !report.failed_steps.is_empty() {
        sentences.push(format!("Steps failed: {}.", report.failed_steps));
    }
    let warning = sentences.len() > 1 || still_sending(report);
    Notice { warning, reason: if warning { CUT_SHORT } else { DRAINED }, note: sentences.join(" ") }
}

/// For containers that drained, and then sat out the grace period.
pub fn killed(report: &Report, containers: &[ContainerStatus]) -> Option<Notice> {
    const SIGKILLED: i32 = 137;
    let ends = containers.iter().filter_map(|status| Some((&status.name, status.state.as_ref()?.terminated.as_ref()?)));
    // The kubelet gives the same code to a container that ran out of memory, or that it lost track of.
    let names: lull_plan::Sample = ends
        .filter(|(_, end)| end.exit_code == SIGKILLED && end.reason.as_deref() == Some("Error"))
        .map(|(name, _)| name)
        .collect();
    (report.finished && !names.is_empty()).then(|| Notice {
        warning: true,
        reason: KILLED,
        note: format!(
            "Container {names} was killed after the drain, as it did not exit on SIGTERM. A shell as its entrypoint is the likely cause: \
             exec the app, or add shutdown.beforeExit: [{{signal: {{name: SIGTERM, target: Children}}}}]. If it is only slow, raise shutdown.exitTimeout."
        ),
    })
}

fn still_sending(report: &Report) -> bool {
    report.wait_ended == Some(WaitEnd::MaxWait)
        && report.silence.as_ref().is_some_and(|silence| silence.seen < STILL_SENDING)
}

fn why_the_wait_ended(report: &Report) -> String {
    let Silence { caller, seen, .. } = report.silence.clone().unwrap_or_default();
    let traffic = caller.map_or("Traffic".into(), |caller| format!("Traffic from {caller}"));
    let full_wait = |cause: &str| format!("{cause}, so it waited the full maxWait.");
    match report.wait_ended {
        Some(WaitEnd::NeverServed) => "The pod was never ready.".into(),
        Some(WaitEnd::NoTraffic) => "The pod had no traffic.".into(),
        Some(WaitEnd::Lull) => "Traffic stopped.".into(),
        Some(WaitEnd::FixedDelay) => "The wait is a fixed delay.".into(),
        Some(WaitEnd::MaxWait) if still_sending(report) => {
            format!(
                "{traffic} was still arriving at maxWait: raise shutdown.maxWait, or list the port in ignorePorts if it is not traffic."
            )
        }
        Some(WaitEnd::MaxWait) => format!(
            "{traffic} is too sparse for {} of silence to prove its end, so the wait ran to maxWait.",
            seconds(seen)
        ),
        Some(WaitEnd::AgentRestarted) => full_wait("The agent had restarted too recently to know the traffic"),
        Some(WaitEnd::NoSockDiag) => full_wait("The agent can't use sock_diag here"),
        Some(WaitEnd::TooManyConnections) => full_wait("The pod had more connections than the agent follows"),
        Some(WaitEnd::Skipped | WaitEnd::Other) | None => "The wait ended.".into(),
    }
}

fn seconds(duration: Duration) -> String {
    format!("{:.1}s", duration.as_secs_f64())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_drain_that_may_have_lost_something_is_a_warning() {
        for (fields, reason, words) in [
            (
                r#""finished": true, "waitingMs": 2040, "drainingMs": 500, "waitEnded": "Lull""#,
                DRAINED,
                "Held SIGTERM for 2.5s",
            ),
            (r#""finished": true, "waitEnded": "NoSockDiag""#, DRAINED, "can't use sock_diag"),
            (
                r#""finished": true, "waitEnded": "MaxWait", "silence": {"seenMs": 21000, "neededMs": 40000}"#,
                DRAINED,
                "too sparse for 21.0s",
            ),
            (
                r#""finished": true, "waitEnded": "MaxWait", "silence": {"caller": "10.0.0.7", "seenMs": 5, "neededMs": 1000}"#,
                CUT_SHORT,
                "Traffic from 10.0.0.7 was still arriving",
            ),
            (
                r#""finished": true, "cutOff": {"count": 3, "first": ["a"]}"#,
                CUT_SHORT,
                "on a and 2 more: raise shutdown.timeout",
            ),
            (r#""finished": true, "stayedBusy": {"count": 1, "first": ["a"]}"#, CUT_SHORT, "stayed busy: a."),
            (r#""finished": false"#, INTERRUPTED, "ended before the drain"),
        ] {
            let notice = notice(&Report::decode(&format!(r#"{{"version": 1, {fields}}}"#)).unwrap());
            assert_eq!((notice.reason, notice.warning), (reason, reason != DRAINED));
            assert!(notice.note.contains(words), "{}", notice.note);
        }
    }
}
