//! A pod's stop, as the leader tells, records and counts it.

use crate::api::Outcome;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use lull_admission::{standing::Marks, workload::WorkloadId};
use lull_events::Notice;
use lull_plan::Report;

/// Something to tell of a pod, unless another leader has.
pub struct News {
    pub subject: Subject,
    pub notice: Notice,
    pub source: Source,
}

pub enum Subject {
    Drain(Box<Report>),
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
    pub workload: WorkloadId,
    /// The name of the policy that the pod was injected from.
    pub policy: Option<String>,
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
        Self { news, pod: pod.name.clone().unwrap_or_default(), workload, policy, is_recorded: false }
    }
}
