//! The one change that would keep a workload's next stop from losing what this one did.

use crate::account::{counted, traffic, was_still_called};
use lull_plan::{CallerClass, HoldReason, Report, Verdict, WaitEnd};

const SHUT_DOWN_GRACEFULLY: &str = "make the app finish its requests on SIGTERM";
const PATIENT_AGAIN: &str = "Lull went by earlier stops, and the next one will wait in full.";

pub fn cure(report: &Report) -> String {
    let came_too_soon = report.verdict.map_or(was_still_called(report) && !is_pinned(report), |it| it.came_too_soon());
    if report.no_successor {
        let why =
            report.dropped.first().map_or("the pod had no stand-in".into(), |dropped| dropped.because.to_string());
        format!("Waiting could not help, because {why}. Run another replica.")
    } else if report.short_grace {
        "The pod was deleted with too short a grace period: allow it its own.".into()
    } else if report.shortened {
        "The kubelet ran Lull's hook too late for a full drain: the node may be short of CPU.".into()
    } else if report.wait_ended == Some(WaitEnd::Skipped) {
        "A second signal ended the wait.".into()
    } else if let Some(verdict) = report.verdict.filter(Verdict::exit_was_clean) {
        cure_for_cut_streams(report, verdict.cut_streams)
    } else if came_too_soon {
        cure_for_late_callers(report)
    } else {
        cure_for_open_requests(report)
    }
}

fn cure_for_cut_streams(report: &Report, count: u32) -> String {
    let cure = if report.shortcuts.iter().any(|it| it.reason == HoldReason::LongWork) {
        PATIENT_AGAIN
    } else {
        "If they end by themselves, raise shutdown.timeout."
    };
    format!("The proxy cut {} short. {cure}", counted(count, "event stream"))
}

fn cure_for_late_callers(report: &Report) -> String {
    if !report.shortcuts.is_empty() {
        return PATIENT_AGAIN.into();
    }
    if let Some(port) = report.backlog {
        return format!("Clients were still queuing to connect to port {port}: make the app accept them faster.");
    }
    if report.wait_ended != Some(WaitEnd::MaxWait) {
        return "Clients came after the app had closed its port: set shutdown.minWait to your load balancer's delay."
            .into();
    }
    format!("{} was still arriving: raise shutdown.maxWait past your load balancer's delay.", traffic(report))
}

fn cure_for_open_requests(report: &Report) -> String {
    let has = |reason| report.shortcuts.iter().chain(&report.waited_in_vain_for).find(|it| it.reason == reason);
    // The proxy can't end a connection that it can't read.
    let is_hidden = report.verdict.is_some_and(|verdict| verdict.cut == 0);
    if report.shortcuts.iter().any(|it| matches!(it.reason, HoldReason::LongWork | HoldReason::NewConnections)) {
        PATIENT_AGAIN.into()
    } else if let Some(pool) = has(HoldReason::OldConnections).filter(|_| !is_hidden) {
        format!("Clients kept their connections open until the app cut them: list port {} under spec.proxy.", pool.port)
    } else if is_pinned(report) || has(HoldReason::OldConnections).is_some() || !report.stayed_busy.is_empty() {
        format!("Clients kept their connections open until the app cut them: {SHUT_DOWN_GRACEFULLY}.")
    } else if !report.cut_off.is_empty() && report.dropped.is_empty() {
        "Requests were still open at the limit: raise shutdown.timeout.".into()
    } else {
        format!("The app cut connections that looked idle: {SHUT_DOWN_GRACEFULLY}.")
    }
}

fn is_pinned(report: &Report) -> bool {
    report.held_by.is_some_and(|caller| caller.class == CallerClass::Pinned)
}
