//! The sentences that tell of a finished stop: what it lost, how its time was spent, and why.

use crate::{LONGEST_DRAIN_NOTE, cure::cure};
use lull_plan::{Caller, CallerClass, Dropped, Report, ThinEvidence, WaitEnd};
use std::time::Duration;

/// A caller heard from this recently was still sending.
const STILL_SENDING: Duration = Duration::from_secs(1);
/// In a shorter wait, the floor alone may be why none of it was in vain.
const PAST_ANY_FLOOR: Duration = Duration::from_secs(6);

/// The text of the stop's Event.
pub fn account(report: &Report) -> String {
    let loss = match report.verdict {
        Some(verdict) => Some(format!("{verdict}.")),
        None => may_have_lost_requests(report).then(|| "May have lost requests.".into()),
    };
    let sentences = if report.observed {
        vec![loss, Some(time_watched(report)), coarse_view(report), failures(report)]
    } else if may_have_lost_requests(report) {
        vec![loss, Some(time_spent(report)), Some(cure(report)), coarse_view(report), failures(report)]
    } else {
        let why = dropped(report).into_iter().next().unwrap_or_else(|| why_the_wait_ended(report));
        let why = Some(failures(report).unwrap_or(why));
        vec![Some(time_spent(report)), loss, closed_streams(report), why, coarse_view(report)]
    };
    shorten(&sentences.into_iter().flatten().collect::<Vec<_>>().join(" "))
}

/// What the Event has no room for.
pub fn detail(report: &Report) -> String {
    if !report.finished || report.observed {
        return String::new();
    }
    let samples = [
        ("Still in flight at SIGTERM", &report.cut_off),
        ("Still busy at SIGTERM", &report.stayed_busy),
        ("Not waited for", &report.passed_over),
        ("Endless streams, not waited for", &report.handed_over),
        ("Quiet, and so taken for idle", &report.taken_for_idle),
    ];
    let samples =
        samples.iter().filter(|(_, sample)| !sample.is_empty()).map(|(what, sample)| format!("{what}: {sample}."));
    let sentences = [why_the_wait_ended(report)]
        .into_iter()
        .chain(failures(report))
        .chain(closed_streams(report))
        .chain(dropped(report))
        .chain(samples);
    let told = account(report);
    sentences.filter(|sentence| !told.contains(sentence)).collect::<Vec<_>>().join(" ")
}

pub fn is_a_warning(report: &Report) -> bool {
    may_have_lost_requests(report) || failures(report).is_some()
}

/// Where the agent could not watch the app's exit, the traffic at SIGTERM has to tell.
fn may_have_lost_requests(report: &Report) -> bool {
    match report.verdict {
        Some(verdict) => !verdict.is_clean(),
        None if report.observed => true,
        None => was_still_called(report) || !report.cut_off.is_empty() || !report.stayed_busy.is_empty(),
    }
}

pub(crate) fn was_still_called(report: &Report) -> bool {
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

fn time_spent(report: &Report) -> String {
    let steps = report.leaving + report.finishing;
    let parts = [(steps, "steps"), (report.waiting, "traffic"), (report.draining, "open requests")];
    let parts: Vec<String> = parts
        .into_iter()
        .filter(|(time, _)| *time >= Duration::from_millis(50))
        .map(|(time, what)| format!("{} for {what}", seconds(time)))
        .collect();
    let split = if parts.len() > 1 { format!(" ({})", parts.join(", ")) } else { String::new() };
    let exit = report.verdict.map(|verdict| format!("; the app took {} to exit", seconds(verdict.exit)));
    format!("Held SIGTERM for {}{split}{}.", seconds(report.held()), exit.unwrap_or_default())
}

/// The agent knows how long a sleep lasts, but not when a hook of another kind ends.
fn time_watched(report: &Report) -> String {
    if report.wait_ended == Some(WaitEnd::Skipped) {
        return format!("{} The hold ended early, as Lull was switched off.", time_spent(report));
    }
    let exit = report.verdict.map(|verdict| {
        let since = if report.held() < STILL_SENDING {
            "it began".into()
        } else {
            format!("a sleep of {}", seconds(report.held()))
        };
        format!(": the app ended {} after {since}", seconds(verdict.exit))
    });
    format!("Lull only observed this stop{}.", exit.unwrap_or_default())
}

fn coarse_view(report: &Report) -> Option<String> {
    report.coarse.then(|| "The node refuses sock_diag, so Lull went by /proc/net.".into())
}

fn why_the_wait_ended(report: &Report) -> String {
    let full_wait = |cause: &str| format!("{cause}, so it waited the full maxWait.");
    let shortcuts: Vec<String> = report.shortcuts.iter().map(ToString::to_string).collect();
    match report.wait_ended {
        _ if !shortcuts.is_empty() => format!("Earlier stops showed no need to wait for {}.", shortcuts.join(" or ")),
        _ if report.thin_evidence == Some(ThinEvidence::EarlierLag) => {
            "It waited for as long as requests have come in earlier stops.".into()
        }
        Some(WaitEnd::NeverServed) => "The pod was never ready.".into(),
        Some(WaitEnd::NoTraffic) if report.passed_over.is_empty() && report.handed_over.is_empty() => {
            "The pod had no traffic.".into()
        }
        Some(WaitEnd::NoTraffic) => "No caller needed the wait.".into(),
        Some(WaitEnd::Lull) => format!("{} stopped.", traffic(report)),
        Some(WaitEnd::FixedDelay) => "The wait is a fixed delay.".into(),
        Some(WaitEnd::MaxWait) if was_still_called(report) => format!("{} went on until maxWait.", traffic(report)),
        Some(WaitEnd::MaxWait) => format!("{} was too infrequent to tell when it had stopped.", traffic(report)),
        Some(WaitEnd::AgentRestarted) => full_wait("The agent had restarted too recently to know the traffic"),
        Some(WaitEnd::NoSockDiag) => full_wait("The agent can't use sock_diag here"),
        Some(WaitEnd::TooManyConnections) => full_wait("The pod had more connections than the agent follows"),
        Some(WaitEnd::UnixSocket) => full_wait("The app serves on a unix socket"),
        Some(WaitEnd::Deadline) => "A short grace period ended the wait.".into(),
        Some(WaitEnd::AppEnded) => "The container's own preStop hook ended the app.".into(),
        Some(WaitEnd::Dropped) => format!("{} might have gone on.", traffic(report)),
        Some(WaitEnd::History | WaitEnd::Skipped | WaitEnd::Other) | None => "The wait ended.".into(),
    }
}

/// The subject of a sentence about what held the wait.
pub(crate) fn traffic(report: &Report) -> String {
    match report.held_by {
        Some(caller) if caller.sends_datagrams() => format!("UDP traffic to port {}", caller.port),
        Some(Caller { address, port, .. }) => format!("Traffic from {address} to port {port}"),
        None => "Traffic".into(),
    }
}

fn failures(report: &Report) -> Option<String> {
    let hooks = &report.failed_hooks;
    let hooks =
        (!hooks.is_empty()).then(|| format!("The container's own preStop hook failed or ran out of time: {hooks}."));
    let steps = (!report.failed_steps.is_empty()).then(|| format!("Steps failed: {}.", report.failed_steps));
    steps.into_iter().chain(hooks).reduce(|steps, hooks| format!("{steps} {hooks}"))
}

fn closed_streams(report: &Report) -> Option<String> {
    let count = report.verdict?.closed_streams;
    (count > 0).then(|| format!("The proxy closed {}.", counted(count, "long-lived connection")))
}

pub(crate) fn counted(count: u32, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A sentence for each harm, with the reasons that it kept from holding the pod.
fn dropped(report: &Report) -> Vec<String> {
    Dropped::describe(report.dropped.iter().copied()).into_iter().map(|words| format!("Did {words}.")).collect()
}

pub(crate) fn shorten(note: &str) -> String {
    if note.chars().count() <= LONGEST_DRAIN_NOTE {
        return note.into();
    }
    note.chars().take(LONGEST_DRAIN_NOTE - 1).chain(['…']).collect()
}

pub(crate) fn seconds(duration: Duration) -> String {
    format!("{:.1}s", duration.as_secs_f64())
}
