//! The sentences that tell of a finished drain. Advice is given only where following it would help.

use lull_plan::{Caller, CallerClass, Dropped, Harm, HoldReason, Report, Silence, ThinEvidence, WaitEnd};
use std::time::Duration;

/// A caller heard from this recently was still sending.
const STILL_SENDING: Duration = Duration::from_secs(1);
/// In a shorter wait, the floor alone may be why none of it was in vain.
const PAST_ANY_FLOOR: Duration = Duration::from_secs(6);

const SHORTENED_ADVICE: &str = "the agent's own preStop hook had not run, so the stop had shorter limits, in case it was a restart; \
                                look for a node that is short of CPU";
const KEPT_CONNECTIONS_ADVICE: &str = "List the port under spec.proxy, or have the app close them on SIGTERM and set shutdown.appDrains. \
                                       With appDrains, a pooled balancer that lags needs shutdown.minWait set to its lag.";
const NO_SUCCESSOR: &str = "The pod has no successor until it has gone, so its callers have nowhere to move, and a longer stop \
                            would only lengthen the outage.";

/// The most important sentences come first, since an Event's text is cut at its end.
pub fn account(report: &Report) -> String {
    let summary = format!(
        "Held SIGTERM for {}: {} waiting for traffic to stop, {} for work in flight.",
        seconds(report.held()),
        seconds(report.waiting),
        seconds(report.draining),
    );
    [vec![summary, why_the_wait_ended(report)], problems(report), dropped(report), assumptions(report)]
        .concat()
        .join(" ")
}

pub fn may_have_lost_something(report: &Report) -> bool {
    still_sending(report) || !problems(report).is_empty()
}

fn still_sending(report: &Report) -> bool {
    let was_heard_just_now = report.silence.as_ref().is_some_and(|silence| silence.seen < STILL_SENDING);
    // A silence that stalls have shortened, or that is a sparse caller's, doesn't show when the last request came.
    let none_was_in_vain = report.in_vain < STILL_SENDING;
    matches!(report.wait_ended, Some(WaitEnd::MaxWait | WaitEnd::Deadline))
        && match report.held_by.map(|caller| caller.class) {
            Some(CallerClass::Monitor) => false,
            Some(_) => none_was_in_vain && (was_heard_just_now || report.waiting > PAST_ANY_FLOOR),
            None => report.backlog.is_some() || (none_was_in_vain && was_heard_just_now),
        }
}

fn why_the_wait_ended(report: &Report) -> String {
    let full_wait = |cause: &str| format!("{cause}, so it waited the full maxWait.");
    match report.wait_ended {
        Some(WaitEnd::NeverServed) => "The pod was never ready.".into(),
        Some(WaitEnd::NoTraffic) if report.passed_over.is_empty() && report.handed_over.is_empty() => {
            format!("The pod had no traffic{}.", what_set_its_length(report))
        }
        Some(WaitEnd::NoTraffic) => format!("No caller needed the wait{}.", what_set_its_length(report)),
        Some(WaitEnd::Lull) => format!("Traffic stopped{}.", what_set_its_length(report)),
        Some(WaitEnd::FixedDelay) => "The wait is a fixed delay.".into(),
        Some(WaitEnd::MaxWait) if still_sending(report) => why_traffic_went_on(report),
        Some(WaitEnd::MaxWait) => why_the_full_wait_was_in_vain(report),
        Some(WaitEnd::AgentRestarted) => full_wait("The agent had restarted too recently to know the traffic"),
        Some(WaitEnd::NoSockDiag) => full_wait("The agent can't use sock_diag here"),
        Some(WaitEnd::TooManyConnections) => full_wait("The pod had more connections than the agent follows"),
        Some(WaitEnd::Deadline) if still_sending(report) => {
            format!("{} was still arriving when the deletion's short grace period ended the wait.", traffic(report))
        }
        Some(WaitEnd::Deadline) => "The deletion's short grace period ended the wait.".into(),
        Some(WaitEnd::AppEnded) => "The container's own preStop hook ended the app.".into(),
        Some(WaitEnd::Dropped) => format!("{} might have gone on.", traffic(report)),
        Some(WaitEnd::Skipped | WaitEnd::Other) | None => "The wait ended.".into(),
    }
}

/// A clause for a wait that ended before its limit.
fn what_set_its_length(report: &Report) -> String {
    let floor = |cause: &str| format!("; the wait had its longer floor because {cause}");
    match (report.thin_evidence, report.held_by, report.backlog) {
        (Some(ThinEvidence::NoTraffic), ..) => floor("no client was calling"),
        (Some(ThinEvidence::LittleHistory), ..) => floor("clients had only just begun to call"),
        (Some(ThinEvidence::CallerPassedOver), ..) => floor("some callers were not waited for"),
        (Some(ThinEvidence::ShortOfCpu), ..) => floor("the node was short of CPU"),
        (_, Some(caller), _) => format!("; the last to be waited for was {caller}"),
        (_, _, Some(port)) => format!("; the last to be waited for were clients in the queue of port {port}"),
        (Some(ThinEvidence::Other) | None, None, None) => String::new(),
    }
}

fn why_traffic_went_on(report: &Report) -> String {
    let traffic = traffic(report);
    if report.shortened {
        return format!("{traffic} was still arriving at the end of the wait: {SHORTENED_ADVICE}.");
    }
    if report.no_successor {
        return format!("{traffic} was still arriving at maxWait. {NO_SUCCESSOR}");
    }
    if let Some(port) = report.backlog {
        return format!(
            "Clients were still queuing to connect to port {port} at maxWait: the app accepts too slowly, or its listen backlog is too small."
        );
    }
    match report.held_by {
        Some(caller) if caller.class == CallerClass::Pinned => format!(
            "{traffic} was still arriving at maxWait, all of it on old connections, which a Service never moves. {KEPT_CONNECTIONS_ADVICE}"
        ),
        Some(caller) if caller.sends_datagrams() => format!(
            "{traffic} was still arriving at maxWait. If its senders leave later, raise shutdown.maxWait. If they never do, \
             list the port in ignorePorts."
        ),
        Some(caller) if caller.address.is_loopback() => format!(
            "{traffic} was still arriving at maxWait, from a process in the pod. If that is a mesh or a tunnel that lags, raise \
             shutdown.maxWait. If it is not traffic, list the port in ignorePorts."
        ),
        Some(_) => format!(
            "{traffic} was still arriving at maxWait. If a balancer lags by more, raise shutdown.maxWait. If it is not traffic, \
             list the address in ignoreCallers."
        ),
        None => format!(
            "{traffic} was still arriving at maxWait: raise shutdown.maxWait, or list the port in ignorePorts if it is not traffic."
        ),
    }
}

fn why_the_full_wait_was_in_vain(report: &Report) -> String {
    let traffic = traffic(report);
    let counted = report.silence.as_ref().map_or(Duration::ZERO, |silence| silence.seen);
    let seen = seconds(counted);
    let too_sparse =
        format!("{traffic} is too sparse for {seen} of silence to prove its end, so the wait ran to maxWait.");
    let in_vain = seconds(report.in_vain);
    match report.held_by {
        Some(caller @ Caller { class: CallerClass::Monitor, .. }) => format!(
            "The wait ran to maxWait for {caller}, which calls like clockwork but may be the pod's one real caller. If it only \
             checks health, {in_vain} of the wait were not needed: list its address in ignoreCallers."
        ),
        _ if counted + STILL_SENDING < report.in_vain => format!(
            "The wait ran to maxWait although no request came in its last {in_vain}. Only {seen} of that counted as silence, \
             because the agent stalled or missed events: look for a node that is short of CPU."
        ),
        Some(caller) if report.in_vain >= STILL_SENDING && !caller.sends_datagrams() => format!(
            "{too_sparse} No request came in its last {in_vain}, which were not needed. If no balancer lags that long, lower \
             shutdown.maxWait; if that caller is not traffic, list its address in ignoreCallers."
        ),
        Some(_) | None => too_sparse,
    }
}

/// A report of release 0.1.0 has only the caller's address, if that.
fn traffic(report: &Report) -> String {
    match (report.held_by, &report.silence) {
        (Some(caller), _) => format!("Traffic from {caller}"),
        (None, Some(Silence { caller: Some(address), .. })) => format!("Traffic from {address}"),
        (None, _) => "Traffic".into(),
    }
}

/// A sentence for each thing that a finished drain may have lost, with what to change.
fn problems(report: &Report) -> Vec<String> {
    let mut problems = Vec::new();
    let left_work = |dropped: &Dropped| dropped.reason == HoldReason::LongWork && dropped.because != Harm::OwnHook;
    if !report.cut_off.is_empty() && report.dropped.iter().any(left_work) {
        problems.push(format!("Work was still in flight at SIGTERM, on {}.", report.cut_off));
    } else if !report.cut_off.is_empty() {
        let advice = if report.shortened {
            SHORTENED_ADVICE
        } else if report.short_grace {
            "the deletion's grace period left no more time"
        } else if report.no_successor {
            "a longer shutdown.timeout would lengthen the outage of this pod, which has no successor, and helps only if that work ends"
        } else {
            "raise shutdown.timeout"
        };
        problems.push(format!("Work was still in flight at the timeout, on {}: {advice}.", report.cut_off));
    }
    if !report.stayed_busy.is_empty() {
        let is_pinned = report.held_by.is_some_and(|caller| caller.class == CallerClass::Pinned);
        let is_advised = is_pinned && still_sending(report) && !report.shortened;
        let mut sentence = format!("Connections stayed busy: {}.", report.stayed_busy);
        if !is_advised && !report.no_successor {
            sentence = format!("{sentence} {KEPT_CONNECTIONS_ADVICE}");
        }
        problems.push(sentence);
    }
    if !report.failed_hooks.is_empty() {
        problems.push(format!("The container's own preStop hook failed or ran out of time: {}.", report.failed_hooks));
    }
    if !report.failed_steps.is_empty() {
        problems.push(format!("Steps failed: {}.", report.failed_steps));
    }
    problems
}

/// A sentence for each harm, with the reasons that it kept from holding the pod.
fn dropped(report: &Report) -> Vec<String> {
    Dropped::describe(report.dropped.iter().copied()).into_iter().map(|words| format!("Did {words}.")).collect()
}

/// A sentence for each thing that the drain did not wait for, on the strength of an inference or a setting.
fn assumptions(report: &Report) -> Vec<String> {
    let samples = [
        ("Not waited for", &report.passed_over),
        ("Subscriptions were left for the shutdown to end", &report.handed_over),
        ("Open connections were quiet, and so were taken for idle", &report.taken_for_idle),
    ];
    samples.iter().filter(|(_, sample)| !sample.is_empty()).map(|(what, sample)| format!("{what}: {sample}.")).collect()
}

fn seconds(duration: Duration) -> String {
    format!("{:.1}s", duration.as_secs_f64())
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    fn report(mut fields: Value) -> Report {
        json_patch::merge(&mut fields, &json!({"version": 1, "finished": true}));
        Report::decode(&fields.to_string()).unwrap()
    }

    fn at_max_wait(class: &str, seen_ms: u64, mut more: Value) -> Report {
        let caller = json!({"class": class, "address": "10.0.0.7", "port": 8080});
        let silence = json!({"seenMs": seen_ms, "neededMs": 60_000});
        json_patch::merge(&mut more, &json!({"waitEnded": "MaxWait", "heldBy": caller, "silence": silence}));
        report(more)
    }

    fn assert_says(report: &Report, is_warning: bool, present: &[&str], absent: &[&str]) {
        let text = account(report);
        assert_eq!(may_have_lost_something(report), is_warning, "{text}");
        assert!(present.iter().all(|words| text.matches(words).count() == 1), "{text}");
        assert!(!absent.iter().any(|words| text.contains(words)), "{text}");
    }

    #[test]
    fn a_pinned_client_gets_the_settings_that_help_and_their_catch_once() {
        let pinned = at_max_wait("Pinned", 5, json!({"stayedBusy": {"count": 1, "first": ["a"]}}));
        let advice =
            ["pinned client 10.0.0.7 on port 8080", "spec.proxy", "set shutdown.appDrains", "shutdown.minWait"];
        assert_says(&pinned, true, &advice, &["raise"]);
    }

    #[test]
    fn a_pod_with_no_successor_is_never_told_to_wait_longer() {
        let sample = json!({"count": 1, "first": ["a"]});
        for class in ["Pinned", "Client"] {
            let redis = at_max_wait(class, 5, json!({"noSuccessor": true, "cutOff": sample, "stayedBusy": sample}));
            assert_says(&redis, true, &["nowhere to move"], &["raise", "appDrains"]);
        }
    }

    #[test]
    fn a_needless_full_wait_says_so_and_is_no_warning() {
        let in_vain = json!({"inVainMs": 25_000});
        let monitor = ["monitor 10.0.0.7 on port 8080", "25.0s of the wait were not needed", "ignoreCallers"];
        assert_says(&at_max_wait("Monitor", 5, in_vain.clone()), false, &monitor, &["raise"]);
        let sparse = ["client 10.0.0.7 on port 8080", "last 25.0s, which were not needed"];
        assert_says(&at_max_wait("Client", 25_000, in_vain), false, &sparse, &["raise"]);
    }

    #[test]
    fn a_sparse_callers_silence_does_not_hide_a_client_that_sent_until_the_end() {
        assert_says(
            &at_max_wait("Client", 20_000, json!({"waitingMs": 30_000})),
            true,
            &["still arriving", "raise shutdown.maxWait"],
            &[],
        );
    }

    #[test]
    fn a_pod_whose_callers_were_all_passed_over_is_not_said_to_have_had_none() {
        let pinned = report(json!({"waitEnded": "NoTraffic", "passedOver": {"count": 1, "first": ["a pool"]}}));
        assert_says(&pinned, false, &["No caller needed the wait"], &["no traffic"]);
    }

    #[test]
    fn a_silence_that_stalls_have_eaten_is_not_taken_for_traffic() {
        let starved = at_max_wait("Client", 400, json!({"waitingMs": 30_000, "inVainMs": 25_000}));
        assert_says(&starved, false, &["short of CPU"], &["still arriving", "too sparse"]);
    }

    #[test]
    fn dropped_reasons_are_named_with_why_and_no_longer_limit_is_advised() {
        let dropped = |reason: &str| json!({"reason": reason, "because": "Irreplaceable"});
        let primary =
            report(json!({"waitEnded": "Dropped", "dropped": [dropped("OldConnections"), dropped("LongWork")]}));
        let words =
            "Did not wait for busy keep-alive connections or long-running requests, because one of its Services";
        assert_says(&primary, false, &[words], &["raise"]);

        let cut_off = json!({"shortGrace": true, "cutOff": {"count": 1, "first": ["a"]}});
        let mut evicted = at_max_wait("Client", 5, cut_off);
        evicted.wait_ended = Some(WaitEnd::Deadline);
        assert_says(&evicted, true, &["still arriving", "left no more time"], &["raise"]);
    }

    #[test]
    fn a_full_queue_is_named_by_its_port() {
        let queuing = report(json!({"waitEnded": "MaxWait", "backlog": 8080}));
        assert_says(&queuing, true, &["queuing to connect to port 8080"], &["raise"]);
    }

    #[test]
    fn what_was_only_assumed_is_named() {
        let sample = |name: &str| json!({"count": 1, "first": [name]});
        let drained = report(json!({
            "waitEnded": "Lull",
            "thinEvidence": "CallerPassedOver",
            "passedOver": sample("a monitor"),
            "handedOver": sample("a stream"),
            "takenForIdle": sample("a pool"),
        }));
        let words = ["longer floor", "Not waited for: a monitor.", "to end: a stream.", "taken for idle: a pool."];
        assert_says(&drained, false, &words, &[]);
    }
}
