//! Decides which drains are news. A pod can keep its report for days, as a Job's pod does, and every
//! listing shows that report again, to this leader and to the next.

use super::{
    deletion::DeletedAt,
    injected_pod::InjectedPod,
    stop::{News, Source, Subject},
};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::{ResourceExt, runtime::watcher::Event};
use lull_admission::names::OBSERVED;
use lull_events::{Reason, drain};
use lull_plan::Report;
use std::{collections::HashMap, time::Duration};

/// A report in a listing is passed over once it is this old. Until then its Event, which lives for an hour by
/// default, shows whether an earlier leader told of it.
const OLDEST_NEWS: SignedDuration = SignedDuration::from_mins(30);
/// The agent hears of a deletion within this time, and counts from then.
const LATEST_HOOK: Duration = Duration::from_secs(5);

/// What is known of a pod that has been deleted or has left a report.
#[derive(Default)]
struct Record {
    deletion: Option<DeletedAt>,
    had_ready_sibling: bool,
    /// The reasons that have been dealt with.
    handled: Vec<Reason>,
}

/// The keys are the pods' UIDs.
type Records = HashMap<String, Record>;

#[derive(Default)]
pub struct DrainLedger {
    records: Records,
    /// During a listing, the pods that it has not shown yet. Those that it never shows have gone.
    unlisted: Records,
}

impl DrainLedger {
    /// `has_ready_sibling` is asked once for a pod, when its stop first shows.
    pub fn observe(
        &mut self,
        event: &Event<InjectedPod>,
        has_ready_sibling: impl Fn(&InjectedPod) -> bool,
        now: Timestamp,
    ) -> Vec<News> {
        match event {
            Event::Init => {
                self.unlisted.extend(self.records.drain());
                Vec::new()
            }
            Event::InitApply(pod) => {
                if let Some((uid, record)) = self.unlisted.remove_entry(&uid(pod)) {
                    self.records.insert(uid, record);
                }
                let news = self.take_news(pod, Source::Listing, |_| false);
                let is_old = pod.end_time().is_some_and(|end| now.duration_since(end) > OLDEST_NEWS);
                if is_old { Vec::new() } else { news }
            }
            Event::InitDone => {
                self.unlisted.clear();
                Vec::new()
            }
            Event::Apply(pod) => self.take_news(pod, Source::Watch, has_ready_sibling),
            Event::Delete(pod) => {
                let news = self.take_news(pod, Source::Watch, has_ready_sibling);
                self.records.remove(&uid(pod));
                news
            }
        }
    }

    /// Returns what has not been dealt with for this pod, and marks it as dealt with.
    fn take_news(
        &mut self,
        pod: &InjectedPod,
        source: Source,
        has_ready_sibling: impl Fn(&InjectedPod) -> bool,
    ) -> Vec<News> {
        let report = pod.report();
        let deletion = DeletedAt::of(&pod.metadata);
        if report.is_none() && deletion.is_none() {
            return Vec::new();
        }
        let record = self
            .records
            .entry(uid(pod))
            .or_insert_with(|| Record { had_ready_sibling: has_ready_sibling(pod), ..Record::default() });
        record.deletion = record.deletion.or(deletion);

        let mut stopped = record.deletion.map(|deletion| pod.stopped_containers(deletion)).unwrap_or_default();
        if pod.annotations().contains_key(OBSERVED) {
            // Such a pod has no drain that could be interrupted, and a Job that completes has had no stop.
            let has_completed = record.deletion.is_none() && pod.status.phase != "Failed";
            if has_completed || report.as_ref().is_none_or(|report| !report.finished) {
                return Vec::new();
            }
            stopped.clear();
        }
        let Some(notice) = drain::of_ended_pod(report.as_ref(), &stopped) else { return Vec::new() };
        // A stop that left no report counts as one that never finished.
        let report = report.unwrap_or_default();
        let kill = drain::killed(&report, &pod.status.container_statuses);
        let app_was_killed = pod.app().is_some_and(drain::was_killed) && sat_out_its_grace(pod, &report);
        let subject =
            Subject::Drain { report: Box::new(report), app_was_killed, was_last_pod: !record.had_ready_sibling };
        let mut news = vec![News { subject, notice, source }];
        if let Some(notice) = kill {
            news.push(News { subject: Subject::Kill, notice, source });
        }

        news.retain(|item| !record.handled.contains(&item.notice.reason));
        record.handled.extend(news.iter().map(|item| item.notice.reason));
        news
    }
}

/// A program that kills itself on SIGTERM has the same exit code as one that the kubelet has killed.
fn sat_out_its_grace(pod: &InjectedPod, report: &Report) -> bool {
    let grace = pod.spec.termination_grace_period_seconds.and_then(|seconds| u64::try_from(seconds).ok());
    let lasted = report.held().saturating_add(report.verdict.unwrap_or_default().exit);
    lasted.saturating_add(LATEST_HOOK) >= Duration::from_secs(grace.unwrap_or_default())
}

fn uid(pod: &InjectedPod) -> String {
    pod.uid().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn drained(uid: &str) -> InjectedPod {
        let exit = json!({"exitCode": 0, "message": r#"{"version": 1, "finished": true}"#});
        let status = json!({"initContainerStatuses": [{"name": "lull-agent", "state": {"terminated": exit}}]});
        serde_json::from_value(json!({"metadata": {"uid": uid}, "status": status})).unwrap()
    }

    #[test]
    fn a_deleted_pod_with_no_report_is_told_of_once_its_agent_has_ended() {
        let ended = json!({"terminated": {"exitCode": 0, "finishedAt": "2030-01-01T00:00:10Z"}});
        let running = json!({"running": {}});
        for (restart_policy, agent, expected) in [
            ("Always", &running, None),
            ("Always", &ended, Some(Reason::DrainInterrupted)),
            // This is a Job's pod, deleted in the second that it completed.
            ("Never", &ended, None),
        ] {
            let pod = json!({
                "metadata": {"uid": "u", "deletionTimestamp": "2030-01-01T00:00:40Z", "deletionGracePeriodSeconds": 30},
                "spec": {"restartPolicy": restart_policy},
                "status": {
                    "containerStatuses": [{"name": "app", "state": ended}],
                    "initContainerStatuses": [{"name": "lull-agent", "state": agent}],
                },
            });
            let change = Event::Apply(serde_json::from_value(pod).unwrap());
            let news = DrainLedger::default().observe(&change, |_| true, Timestamp::UNIX_EPOCH);
            assert_eq!(news.first().map(|news| news.notice.reason), expected, "{restart_policy} {agent}");
        }
    }

    #[test]
    fn an_observed_pod_is_told_of_only_for_a_stop_that_its_agent_saw_end() {
        let judged = r#"{"version": 2, "finished": true, "observed": true, "verdict": {"cut": 1}}"#;
        let unjudged = r#"{"version": 2, "finished": true, "observed": true}"#;
        let unfinished = r#"{"version": 2, "observed": true}"#;
        for (message, deletion, phase, expected) in [
            (judged, Some("2030-01-01T00:00:40Z"), "Running", Some(Reason::DrainCutShort)),
            (judged, None, "Failed", Some(Reason::DrainCutShort)),
            (judged, None, "Succeeded", None),
            (unjudged, Some("2030-01-01T00:00:40Z"), "Running", Some(Reason::DrainCutShort)),
            (unfinished, Some("2030-01-01T00:00:40Z"), "Running", None),
            ("", Some("2030-01-01T00:00:40Z"), "Running", None),
        ] {
            let ended =
                json!({"terminated": {"exitCode": 0, "message": message, "finishedAt": "2030-01-01T00:00:10Z"}});
            let pod = json!({
                "metadata": {
                    "uid": "u", "annotations": {OBSERVED: "true"}, "deletionTimestamp": deletion, "deletionGracePeriodSeconds": 30,
                },
                "status": {
                    "phase": phase,
                    "containerStatuses": [{"name": "app", "state": ended}],
                    "initContainerStatuses": [{"name": "lull-agent", "state": ended}],
                },
            });
            let change = Event::Apply(serde_json::from_value(pod).unwrap());
            let news = DrainLedger::default().observe(&change, |_| true, Timestamp::UNIX_EPOCH);
            assert_eq!(news.first().map(|news| news.notice.reason), expected, "{message} {phase}");
        }
    }

    #[test]
    fn an_interrupted_stop_is_not_told_as_drained_when_the_kubelet_moves_the_deletions_time() {
        let killed = json!({"exitCode": 137, "reason": "OOMKilled", "finishedAt": "2030-01-01T00:00:12Z"});
        let pod = |deadline: &str, grace: u32| {
            let mut pod = drained("u");
            pod.metadata.deletion_timestamp = serde_json::from_value(json!(deadline)).unwrap();
            pod.metadata.deletion_grace_period_seconds = Some(grace.into());
            let app = json!([{"name": "app", "state": {"terminated": killed}}]);
            pod.status.container_statuses = serde_json::from_value(app).unwrap();
            pod
        };
        let mut ledger = DrainLedger::default();
        let changes = [
            Event::Apply(pod("2030-01-01T00:00:40Z", 30)),
            Event::Apply(pod("2030-01-01T00:00:14Z", 0)),
            Event::Delete(pod("2030-01-01T00:00:14Z", 0)),
        ];
        let news = changes.iter().flat_map(|change| ledger.observe(change, |_| true, Timestamp::UNIX_EPOCH));
        assert_eq!(news.map(|news| news.notice.reason).collect::<Vec<_>>(), [Reason::DrainInterrupted]);
    }

    #[test]
    fn an_app_that_ends_with_sigkill_long_before_its_grace_period_does_was_not_killed_by_the_kubelet() {
        let mut pod = drained("u");
        pod.spec.termination_grace_period_seconds = Some(127);
        let exit_after = |seconds| {
            let verdict = lull_plan::Verdict { exit: Duration::from_secs(seconds), ..Default::default() };
            Report { waiting: Duration::from_secs(2), verdict: Some(verdict), ..Report::default() }
        };
        assert_eq!([1, 124].map(|seconds| sat_out_its_grace(&pod, &exit_after(seconds))), [false, true]);
    }

    #[test]
    fn a_container_that_crashes_again_as_its_pod_is_deleted_is_no_interrupted_stop() {
        for (exit_code, expected_news) in [(1, 0), (143, 1)] {
            let end = json!({"terminated": {"exitCode": exit_code, "finishedAt": "2030-01-01T00:00:10Z"}});
            let pod = json!({
                "metadata": {"uid": "u", "deletionTimestamp": "2030-01-01T00:00:40Z", "deletionGracePeriodSeconds": 30},
                "status": {"containerStatuses": [{"name": "app", "state": end, "lastState": end}]},
            });
            let change = Event::Apply(serde_json::from_value(pod).unwrap());
            assert_eq!(DrainLedger::default().observe(&change, |_| true, Timestamp::UNIX_EPOCH).len(), expected_news);
        }
    }

    #[test]
    fn a_pod_is_remembered_through_listings_and_forgotten_once_it_has_gone() {
        let mut ledger = DrainLedger::default();
        for (step, (event, expected_news)) in [
            (Event::Apply(drained("stays")), 1),
            (Event::Apply(drained("vanishes")), 1),
            (Event::Apply(drained("deleted")), 1),
            (Event::Delete(drained("deleted")), 0),
            // The first listing breaks off.
            (Event::Init, 0),
            (Event::Init, 0),
            (Event::InitApply(drained("stays")), 0),
            (Event::InitDone, 0),
            (Event::Apply(drained("stays")), 0),
            (Event::Delete(drained("brief")), 1),
        ]
        .into_iter()
        .enumerate()
        {
            assert_eq!(ledger.observe(&event, |_| true, Timestamp::UNIX_EPOCH).len(), expected_news, "step {step}");
        }
        assert_eq!(ledger.records.keys().chain(ledger.unlisted.keys()).collect::<Vec<_>>(), ["stays"]);
    }
}
