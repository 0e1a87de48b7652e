//! What a verification found: the requests, and a timeline for each pod.

use super::rollout::{OldPod, Rollout};
use crate::{
    output::{Finding, table},
    workload::{items, text, title},
};
use lull_events::drain;
use lull_plan::{Report, Tally, names::AGENT_CONTAINER};
use serde::Serialize;
use std::{collections::BTreeMap, fmt};
use tokio::time::Instant;

/// Times are in seconds from the start of the rollout.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Verdict {
    workload: String,
    url: String,
    succeeded: u64,
    /// How many of the requests that succeeded had a 4xx status.
    rejected: u64,
    failed: u64,
    failures: BTreeMap<String, u64>,
    /// Each second in which requests failed, with their count.
    failed_at: Vec<(f64, u64)>,
    pods: Vec<Timeline>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Timeline {
    name: String,
    deleted_at: Option<f64>,
    gone_at: Option<f64>,
    report: Option<Report>,
    note: String,
}

impl Verdict {
    pub fn new(rollout: &Rollout, url: String, tally: Tally, failed_at: &[(Instant, u64)]) -> Self {
        let mut old: Vec<&OldPod> = rollout.old.values().collect();
        old.sort_by_key(|pod| pod.deleted_at);
        Self {
            workload: title(&rollout.workload),
            url,
            succeeded: tally.succeeded,
            rejected: tally.rejected,
            failed: tally.failed,
            failures: tally.failures,
            failed_at: failed_at.iter().map(|&(at, count)| (seconds_since(rollout.began, at), count)).collect(),
            pods: old.into_iter().map(|pod| Timeline::new(pod, rollout.began)).collect(),
        }
    }
}

impl Timeline {
    fn new(pod: &OldPod, began: Instant) -> Self {
        let statuses = items(&pod.last_seen["status"]["initContainerStatuses"]);
        let agent = statuses.iter().find(|status| status["name"] == AGENT_CONTAINER);
        let report = agent.and_then(|agent| Report::decode(text(&agent["state"]["terminated"]["message"])).ok());
        let note = match &report {
            Some(report) => drain::notice(report).note,
            None if agent.is_some() => "It left no report.".into(),
            None => "It was not protected by Lull.".into(),
        };
        Self {
            name: text(&pod.last_seen["metadata"]["name"]).into(),
            deleted_at: pod.deleted_at.map(|at| seconds_since(began, at)),
            gone_at: pod.gone_at.map(|at| seconds_since(began, at)),
            report,
            note,
        }
    }

    fn sigterm_at(&self) -> Option<f64> {
        Some(self.deleted_at? + self.report.as_ref()?.held().as_secs_f64())
    }

    fn cells(&self) -> [String; 5] {
        let time = |at: Option<f64>| at.map_or("-".into(), |at| format!("{at:.1}s"));
        [self.name.clone(), time(self.deleted_at), time(self.sigterm_at()), time(self.gone_at), self.note.clone()]
    }
}

/// Rounds to a tenth of a second.
fn seconds_since(began: Instant, at: Instant) -> f64 {
    ((at - began).as_secs_f64() * 10.0).round() / 10.0
}

impl Finding for Verdict {
    fn is_good(&self) -> bool {
        self.failed == 0
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let head = ["POD", "DELETED", "SIGTERM", "GONE", ""].map(String::from);
        writeln!(f, "\n{}\n", table([head].into_iter().chain(self.pods.iter().map(Timeline::cells))))?;
        writeln!(f, "{} of {} requests failed.", self.failed, self.failed + self.succeeded)?;
        if self.rejected > 0 {
            writeln!(
                f,
                "  {} were answered with a 4xx status or its like in gRPC, and so may have done no real work: check --path and -H.",
                self.rejected
            )?;
        }
        for (failure, count) in &self.failures {
            writeln!(f, "  {count}: {failure}")?;
        }
        let moments: Vec<String> = self.failed_at.iter().map(|(at, count)| format!("{count} by {at:.0}s")).collect();
        if moments.is_empty() { Ok(()) } else { writeln!(f, "  When: {}", moments.join(", ")) }
    }
}
