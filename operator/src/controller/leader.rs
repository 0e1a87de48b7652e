//! The leader's one loop, which owns the state of every controller.

use super::{
    briefs::Briefs,
    jobs::{Job, Worker},
    outbox::Outbox,
    pods::{DrainLedger, InjectedPod, News, Source, Stop, Subject, Warmups, gate, left_out},
    proxy::ProxyWarnings,
    survey::Survey,
    watches::{self, Change},
};
use crate::{
    api::{Outcome, mirror::object_in},
    catalog::Catalog,
    metrics::METRICS,
    queue::Attempt,
};
use futures::{StreamExt, stream::FuturesUnordered};
use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time},
    jiff::Timestamp,
};
use kube::{Client, Resource, runtime::watcher::Event};
use lull_events::warmup;
use lull_resolve::Chart;
use std::time::Duration;
use tokio::time::{Instant, sleep_until};

/// What depends on many objects is worked out at most this often, however fast they change.
const TICK: Duration = Duration::from_secs(1);
/// A gate that has waited this long is stuck.
const GATE_PATIENCE: Duration = Duration::from_secs(10);

/// A watch that keeps failing does so more often than this.
const WATCH_RETRY_LIMIT: Duration = Duration::from_secs(15);
/// How long a replica that has just started holds stops back, to learn their workloads first.
const LISTING_PATIENCE: Duration = Duration::from_secs(30);

/// Runs every controller, and never returns.
pub async fn run(client: &Client, catalog: &Catalog, chart: &Chart) {
    let worker = Worker::new(client, catalog);
    let mut leader = Leader::new(catalog, chart);
    let mut changes = watches::changes(client, catalog);
    let mut attempts = FuturesUnordered::new();
    let mut next_tick = Instant::now() + TICK;
    loop {
        while let Some(attempt) = leader.outbox.start_next() {
            attempts.push(worker.run(attempt));
        }
        let wake_at = leader.outbox.next_due().map_or(next_tick, |due| due.min(next_tick));
        tokio::select! {
            Some(change) = changes.next() => leader.observe(change),
            Some((attempt, outcome)) = attempts.next() => leader.finish(attempt, &outcome),
            () = sleep_until(wake_at) => {}
        }
        if Instant::now() >= next_tick {
            leader.tick();
            next_tick = Instant::now() + TICK;
        }
        for dropped in leader.outbox.take_dropped() {
            leader.note_dropped(dropped);
        }
    }
}

struct Leader<'a> {
    catalog: &'a Catalog,
    outbox: Outbox,
    briefs: Briefs<'a>,
    ledger: DrainLedger,
    warmups: Warmups,
    survey: Survey<'a>,
    proxy_warnings: ProxyWarnings,
    began: Instant,
    pod_watch_failed_at: Option<Instant>,
    /// Stops that wait for the first listing of the workloads, each with its pod.
    untold_stops: Vec<(ObjectMeta, News)>,
}

impl<'a> Leader<'a> {
    fn new(catalog: &'a Catalog, chart: &'a Chart) -> Self {
        Self {
            catalog,
            outbox: Outbox::default(),
            briefs: Briefs::new(catalog, &chart.settings),
            ledger: DrainLedger::default(),
            warmups: Warmups::default(),
            survey: Survey::new(catalog, chart),
            proxy_warnings: ProxyWarnings::default(),
            began: Instant::now(),
            pod_watch_failed_at: None,
            untold_stops: Vec::new(),
        }
    }

    fn observe(&mut self, change: Change) {
        match change {
            Change::Injected(change) => self.observe_injected(&change),
            Change::InjectedWatchFailed => self.pod_watch_failed_at = Some(Instant::now()),
            Change::Uninjected(change) => {
                self.survey.observe_uninjected(&change);
                if let Some(pod) = object_in(&change)
                    && let Some(notice) = left_out::notice(&pod.metadata, Timestamp::now())
                {
                    self.outbox.tell(pod.object_ref(&()), notice);
                }
            }
            Change::Service(change) => self.briefs.observe_service(&change),
            Change::EndpointSlice(change) => self.briefs.observe_slice(&change),
            Change::Claim(change) => self.briefs.observe_claim(&change),
            Change::NetworkPolicy(change) => self.proxy_warnings.observe_network_policy(&change),
            Change::MinorVersion(version) => self.survey.observe_minor_version(version),
        }
    }

    /// This reads only the pod, so its gate and its Events don't depend on its policy still being there.
    fn observe_injected(&mut self, change: &Event<InjectedPod>) {
        let now = Timestamp::now();
        self.briefs.observe_pod(change, &mut self.outbox);
        self.survey.observe_injected(change);
        self.proxy_warnings.observe_pod(change);
        let news = self.ledger.observe(change, |pod| self.briefs.has_ready_sibling(pod), now);
        if matches!(change, Event::InitDone) {
            // A pod that went while the watch was broken has had no change of its own.
            self.outbox.retain_gates(|namespace, name| self.survey.has_injected(namespace, name));
        }
        let Some(pod) = object_in(change) else { return };

        let has_gone = matches!(change, Event::Delete(_));
        self.outbox.set_gate(pod, if has_gone { None } else { gate::change(pod, Time(now)) });
        if let Some(agent) = self.warmups.agent_to_ask(pod, now) {
            self.outbox.read_warmup(pod.object_ref(&()), agent);
        }
        if let Some(notice) = left_out::notice(&pod.metadata, now) {
            self.outbox.tell(pod.object_ref(&()), notice);
        }
        self.untold_stops.extend(news.into_iter().map(|item| (pod.metadata.clone(), item)));
        self.tell_stops_once_workloads_are_known();
    }

    fn tell_stops_once_workloads_are_known(&mut self) {
        if !self.untold_stops.is_empty()
            && (self.catalog.has_listed_workloads() || self.began.elapsed() >= LISTING_PATIENCE)
        {
            for (pod, news) in std::mem::take(&mut self.untold_stops) {
                self.tell_stop(pod, news);
            }
        }
    }

    /// A leader that saw the stop happen records it at once, so that no status and no record waits for an Event. One that
    /// found it in a listing first tries the Event once, to learn whether an earlier leader has dealt with it.
    fn tell_stop(&mut self, metadata: ObjectMeta, news: News) {
        let mut stop = Stop::new(&metadata, self.catalog.workload_of(&metadata), news);
        if stop.news.source == Source::Watch {
            self.record_stop(&mut stop);
        }
        self.outbox.tell_stop(InjectedPod { metadata, ..InjectedPod::default() }.object_ref(&()), stop);
    }

    fn record_stop(&mut self, stop: &mut Stop) {
        if std::mem::replace(&mut stop.is_recorded, true) {
            return;
        }
        if let Some(record) = stop.record(Timestamp::now()) {
            self.survey.note_drain(stop);
            self.outbox.record_stop(&stop.workload, record);
        }
    }

    fn finish(&mut self, mut attempt: Attempt<Job>, outcome: &Outcome) {
        match (&mut attempt.job, outcome) {
            (Job::Event(event), _) => {
                if let Some(stop) = &mut event.stop
                    && *outcome != Outcome::Conflict
                {
                    self.record_stop(stop);
                }
                if let Some(stop) = event.stop.take_if(|stop| stop.news.is_ours_to_count(outcome)) {
                    self.count_stop(&stop);
                }
            }
            (Job::Gate(gate), Outcome::Failed(failure)) if attempt.since.elapsed() >= GATE_PATIENCE => {
                self.outbox.tell(gate.pod.clone(), gate::stuck_notice(failure));
            }
            (Job::Warmup(read), _) => {
                if let Some(result) = &read.result {
                    self.outbox.tell(read.pod.clone(), warmup::notice(result));
                }
            }
            (Job::Gate(_) | Job::Brief(_) | Job::LastBrief(_) | Job::Status(_) | Job::Record(_), _) => {}
        }
        self.outbox.finish(attempt, outcome);
    }

    /// A stop that this leader saw happen is counted even if its Event is never tried.
    fn note_dropped(&mut self, job: Job) {
        if let Job::Event(event) = job
            && let Some(stop) = event.stop
            && stop.news.source == Source::Watch
        {
            self.count_stop(&stop);
        }
    }

    fn count_stop(&self, stop: &Stop) {
        let reason = stop.news.notice.reason;
        match &stop.news.subject {
            Subject::Drain { report, .. } => {
                METRICS.count_drain(reason, report);
                METRICS.workloads.count_drain(&stop.workload, reason, report);
            }
            Subject::Kill => {
                METRICS.kills.inc();
                METRICS.workloads.count_kill(&stop.workload);
            }
        }
    }

    fn tick(&mut self) {
        self.outbox.forget_old_events();
        self.tell_stops_once_workloads_are_known();
        self.briefs.tick(&mut self.outbox);
        self.survey.tick(&mut self.outbox);
        self.proxy_warnings.tick(self.catalog, &mut self.outbox);
        METRICS.stuck_gates.set(self.stuck_gates().try_into().unwrap_or(i64::MAX));
    }

    /// A leader that can't watch pods sets no gate, though it knows of none that waits.
    fn stuck_gates(&self) -> usize {
        let is_failing = self.pod_watch_failed_at.is_some_and(|failed| failed.elapsed() < WATCH_RETRY_LIMIT);
        let is_overdue = !self.survey.has_listed_injected() && self.began.elapsed() >= GATE_PATIENCE;
        self.outbox.gates_waiting_for(GATE_PATIENCE).max(usize::from(is_failing || is_overdue))
    }
}
