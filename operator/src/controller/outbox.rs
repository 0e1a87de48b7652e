//! Where the controllers put their work. It gives each job its key in the queue, and sends no Event more often than needed.

use super::{
    jobs::{BriefPost, BriefWrite, EventWrite, GateWrite, Job, RecordWrite, StatusWrite, WarmupRead, event_name},
    pods::{InjectedPod, Stop},
};
use crate::{
    api::Outcome,
    queue::{Attempt, Key, Kind, Queue},
};
use k8s_openapi::api::core::v1::{ObjectReference, PodCondition};
use kube::ResourceExt;
use lull_admission::workload::WorkloadId;
use lull_crds::StopRecord;
use lull_events::{Notice, Reason};
use std::{
    collections::{HashMap, HashSet},
    net::SocketAddr,
    time::Duration,
};
use tokio::time::Instant;

/// A lasting warning is sent again this often. The API server turns it away until the last Event has expired,
/// which takes an hour by default.
const REPEAT_PAUSE: Duration = Duration::from_secs(10 * 60);

#[derive(Default)]
pub struct Outbox {
    queue: Queue<Job>,
    /// When each Event of `tell` was last submitted, by its name.
    told: HashMap<String, Instant>,
    /// The jobs that the queue has given up or had no room for.
    dropped: Vec<Job>,
}

impl Outbox {
    /// `None` cancels any write of the pod's gate.
    pub fn set_gate(&mut self, pod: &InjectedPod, condition: Option<PodCondition>) {
        let key = Key { kind: Kind::Gate, namespace: pod.namespace().unwrap_or_default(), name: pod.name_any() };
        match condition {
            Some(condition) => self.submit(key, Job::Gate(Box::new(GateWrite::new(pod, condition)))),
            None => drop(self.queue.cancel(&key)),
        }
    }

    /// `pod_is_live` takes a namespace and a name.
    pub fn retain_gates(&mut self, pod_is_live: impl Fn(&str, &str) -> bool) {
        self.queue.retain(Kind::Gate, |key| pod_is_live(&key.namespace, &key.name));
    }

    pub fn gates_waiting_for(&self, time: Duration) -> usize {
        Instant::now().checked_sub(time).map_or(0, |since| self.queue.count_waiting_since(Kind::Gate, since))
    }

    /// Sends an Event, unless it was sent a short while ago. So a controller may call this whenever it sees a cause that
    /// lasts, and must look again from time to time.
    pub fn tell(&mut self, regarding: ObjectReference, notice: Notice) {
        let event = EventWrite::new(regarding, notice);
        if !self.told.contains_key(&event.name) {
            self.told.insert(event.name.clone(), Instant::now());
            self.submit_event(event);
        }
    }

    /// Whether `tell` would pass over this Event.
    pub fn has_told(&self, uid: &str, reason: Reason) -> bool {
        self.told.contains_key(&event_name(uid, reason))
    }

    pub fn forget_old_events(&mut self) {
        self.told.retain(|_, sent| sent.elapsed() < REPEAT_PAUSE);
    }

    pub fn tell_stop(&mut self, pod: ObjectReference, stop: Stop) {
        self.submit_event(EventWrite::of_stop(pod, stop));
    }

    /// These take the place of every status that has yet to be written.
    pub fn set_statuses(&mut self, statuses: Vec<StatusWrite>) {
        let key = |status: &StatusWrite| Key {
            kind: Kind::Status,
            namespace: status.home.clone(),
            name: status.name.clone(),
        };
        self.replace_all(
            Kind::Status,
            statuses.into_iter().map(|status| (key(&status), Job::Status(status))).collect(),
        );
    }

    /// These take the place of every brief that has yet to be written.
    pub fn set_briefs(&mut self, writes: Vec<BriefWrite>) {
        let key = |write: &BriefWrite| Key {
            kind: Kind::Brief,
            namespace: write.namespace.clone(),
            name: write.name.clone(),
        };
        self.replace_all(Kind::Brief, writes.into_iter().map(|write| (key(&write), Job::Brief(write))).collect());
    }

    pub fn send_brief(&mut self, namespace: &str, post: BriefPost) {
        let key = Key { kind: Kind::LastBrief, namespace: namespace.into(), name: post.brief.pod.clone() };
        self.submit(key, Job::LastBrief(post));
    }

    pub fn record_stop(&mut self, workload: &WorkloadId, stop: StopRecord) {
        let key = Key { kind: Kind::Record, namespace: workload.namespace.clone(), name: workload.record_name() };
        self.submit(key, Job::Record(RecordWrite::new(workload.clone(), stop)));
    }

    pub fn read_warmup(&mut self, pod: ObjectReference, agent: SocketAddr) {
        let [namespace, name] = [&pod.namespace, &pod.name].map(|field| field.clone().unwrap_or_default());
        let read = WarmupRead { pod, agent, result: None };
        self.submit(Key { kind: Kind::Warmup, namespace, name }, Job::Warmup(Box::new(read)));
    }

    pub fn start_next(&mut self) -> Option<Attempt<Job>> {
        self.queue.start_next(Instant::now())
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.queue.next_due()
    }

    pub fn finish(&mut self, attempt: Attempt<Job>, outcome: &Outcome) {
        let failure = match outcome {
            Outcome::Failed(failure) => Some(failure),
            Outcome::Done | Outcome::Conflict | Outcome::Gone => None,
        };
        self.dropped.extend(self.queue.finish(attempt, failure, Instant::now()));
    }

    /// An Event among these may be told again at once.
    pub fn take_dropped(&mut self) -> Vec<Job> {
        for job in &self.dropped {
            if let Job::Event(event) = job {
                self.told.remove(&event.name);
            }
        }
        std::mem::take(&mut self.dropped)
    }

    fn replace_all(&mut self, kind: Kind, jobs: Vec<(Key, Job)>) {
        let wanted: HashSet<&Key> = jobs.iter().map(|(key, _)| key).collect();
        self.queue.retain(kind, |key| wanted.contains(key));
        for (key, job) in jobs {
            self.submit(key, job);
        }
    }

    fn submit_event(&mut self, event: EventWrite) {
        let key = Key { kind: Kind::Event, namespace: event.namespace().into(), name: event.name.clone() };
        self.submit(key, Job::Event(Box::new(event)));
    }

    fn submit(&mut self, key: Key, job: Job) {
        self.dropped.extend(self.queue.submit(key, job, Instant::now()));
    }
}
