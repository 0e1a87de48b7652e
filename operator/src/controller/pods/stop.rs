//! A pod's stop, as the leader tells, records and counts it.

use crate::api::Outcome;
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::ObjectMeta, jiff::Timestamp};
use lull_admission::{proxied::ProxiedPorts, standing::Marks, workload::WorkloadId};
use lull_crds::StopRecord;
use lull_events::{Notice, Reason};
use lull_plan::Report;

/// The schema's limits.
const LONGEST_DETAIL: usize = 1024;
const MOST_NAMES: usize = 8;

/// Something to tell of a pod, unless another leader has.
pub struct News {
    pub subject: Subject,
    pub notice: Notice,
    pub source: Source,
}

pub enum Subject {
    Drain {
        report: Box<Report>,
        /// The kubelet killed the app's container.
        app_was_killed: bool,
        /// No other pod of its workload was Ready when it was deleted.
        was_last_pod: bool,
    },
    /// A container was killed after the drain.
    Kill,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// This leader saw the report arrive.
    Watch,
    /// The report was there already.
    Listing,
}

/// News, with all that is needed of its pod once that has gone.
pub struct Stop {
    pub news: News,
    pub pod: String,
    uid: String,
    pub workload: WorkloadId,
    /// The name of the policy that the pod was injected from.
    pub policy: Option<String>,
    /// The port names that its proxy had taken.
    proxied_names: Vec<String>,
    /// It has been handed to its policy's status and to its workload's record.
    pub is_recorded: bool,
}

impl News {
    /// Whether this leader counts the news in its metrics, given what became of a try of its Event.
    /// Only one leader can create that Event, so nothing is counted twice.
    pub fn is_ours_to_count(&self, event: &Outcome) -> bool {
        match event {
            Outcome::Done => true,
            Outcome::Conflict => false,
            // With no Event to go by, the leader that saw it happen counts it.
            Outcome::Gone | Outcome::Failed(_) => self.source == Source::Watch,
        }
    }
}

impl Stop {
    pub fn new(pod: &ObjectMeta, workload: WorkloadId, news: News) -> Self {
        let policy = Marks::of(pod).injected_from().map(str::to_owned);
        let [name, uid] = [&pod.name, &pod.uid].map(|field| field.clone().unwrap_or_default());
        let proxied = pod.annotations.as_ref().map(|all| ProxiedPorts::of_pod(all, &[])).unwrap_or_default();
        let proxied_names = proxied.by_name.into_iter().map(|port| port.name).take(MOST_NAMES).collect();
        Self { news, pod: name, uid, workload, policy, proxied_names, is_recorded: false }
    }

    /// `None` for news that only adds to a stop's own.
    pub fn record(&self, now: Timestamp) -> Option<StopRecord> {
        let Subject::Drain { report, app_was_killed, was_last_pod } = &self.news.subject else { return None };
        let notice = &self.news.notice;
        let record = StopRecord {
            pod: self.pod.clone(),
            uid: self.uid.clone(),
            time: now.strftime("%FT%TZ").to_string(),
            outcome: notice.reason.name().into(),
            message: notice.note.clone(),
            detail: lull_events::detail(report).chars().take(LONGEST_DETAIL).collect(),
            // A grace period that someone cut short shows nothing of the app.
            killed: *app_was_killed && !report.short_grace,
            last_pod: *was_last_pod,
            policy: self.policy.clone(),
            proxied_names: self.proxied_names.clone(),
            ..lull_history::record_of(report)
        };
        // The agent saw the end of an app that ran out of memory or was never held, but no stop's.
        let is_interrupted = notice.reason == Reason::DrainInterrupted;
        Some(if is_interrupted { StopRecord { verdict: None, ..record } } else { record })
    }
}
