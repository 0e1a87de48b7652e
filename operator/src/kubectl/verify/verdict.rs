//! What a verification found: the requests, and a timeline for each pod.

use super::rollout::{Life, Rollout};
use crate::{
    Finding,
    workload::{items, text, title},
};
use lull_operator::drain_event;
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
    /// Of those, the ones with a 4xx status.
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
        let seconds = |at: Instant| ((at - rollout.began).as_secs_f64() * 10.0).round() / 10.0;
        let mut lives: Vec<&Life> = rollout.old.values().collect();
        lives.sort_by_key(|life| life.deleted);
        let pods = lives.into_iter().map(|Life { last, deleted, gone }| {
            let agent =
                items(&last["status"]["initContainerStatuses"]).iter().find(|status| status["name"] == AGENT_CONTAINER);
            let report = agent.and_then(|agent| Report::decode(text(&agent["state"]["terminated"]["message"])).ok());
            let without = if agent.is_some() { "It left no report." } else { "It was not protected by Lull." };
            let note = report.as_ref().map_or(without.into(), |report| drain_event::notice(report).note);
            Timeline {
                name: text(&last["metadata"]["name"]).into(),
                deleted_at: deleted.map(seconds),
                gone_at: gone.map(seconds),
                report,
                note,
            }
        });
        let Tally { succeeded, rejected, failed, failures, .. } = tally;
        let failed_at = failed_at.iter().map(|&(at, count)| (seconds(at), count)).collect();
        Self {
            workload: title(&rollout.workload),
            url,
            succeeded,
            rejected,
            failed,
            failures,
            failed_at,
            pods: pods.collect(),
        }
    }
}

impl Finding for Verdict {
    fn is_good(&self) -> bool {
        self.failed == 0
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let time = |at: Option<f64>| at.map_or("-".into(), |at| format!("{at:.1}s"));
        let rows = self.pods.iter().map(|pod| {
            let held = pod.report.as_ref().map_or(0.0, |report| report.held().as_secs_f64());
            let sigterm = pod.deleted_at.filter(|_| pod.report.is_some()).map(|at| at + held);
            [pod.name.clone(), time(pod.deleted_at), time(sigterm), time(pod.gone_at), pod.note.clone()]
        });
        writeln!(
            f,
            "\n{}\n",
            crate::table([["POD", "DELETED", "SIGTERM", "GONE", ""].map(String::from)].into_iter().chain(rows))
        )?;
        writeln!(f, "{} of {} requests failed.", self.failed, self.failed + self.succeeded)?;
        if self.rejected > 0 {
            writeln!(
                f,
                "  {} were answered with a 4xx status, and so may have done no real work: check --path and -H.",
                self.rejected
            )?;
        }
        self.failures.iter().try_for_each(|(failure, count)| writeln!(f, "  {count}: {failure}"))?;
        let moments: Vec<String> = self.failed_at.iter().map(|(at, count)| format!("{count} by {at:.0}s")).collect();
        if moments.is_empty() { Ok(()) } else { writeln!(f, "  When: {}", moments.join(", ")) }
    }
}
