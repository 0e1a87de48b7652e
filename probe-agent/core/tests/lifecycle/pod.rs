//! The test's stand-in for the agent's loop.

use crate::inputs::{connection, hook, listening};
use lull_agent_core::{
    lifecycle::{Effect, Event, Job, Lifecycle, ProbeError, Saved, Ticket},
    traffic::{Arrivals, Snapshot, Watch, Work},
};
use lull_plan::{Plan, Report};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

pub const TICK: Duration = Duration::from_millis(100);

/// Plays the agent's loop, and keeps what the lifecycle asked of it.
pub struct Pod {
    pub lifecycle: Lifecycle,
    pub now: Duration,
    pub watch: Watch,
    pub watches_exit: bool,
    /// When each container was last released.
    pub released: BTreeMap<String, Duration>,
    /// When each container's own hook had its cue.
    pub cued: BTreeMap<String, Duration>,
    pub saved: Option<Saved>,
    pub reports: Vec<Report>,
    pub job: Option<(Ticket, Job)>,
    /// The containers whose readiness probe runs.
    pub probing: BTreeSet<String>,
    pub weight: Option<u8>,
    /// Every job begun and every change of listing, in order.
    asked: Vec<String>,
}

impl Pod {
    pub fn starting(plan: Plan, saved: Option<Saved>) -> Self {
        let (lifecycle, effects) = Lifecycle::start(Arc::new(plan), saved);
        let mut pod = Self {
            lifecycle,
            now: Duration::ZERO,
            watch: Watch::Off,
            watches_exit: false,
            released: BTreeMap::new(),
            cued: BTreeMap::new(),
            saved: None,
            reports: Vec::new(),
            job: None,
            probing: BTreeSet::new(),
            weight: None,
            asked: Vec::new(),
        };
        pod.carry_out(effects);
        pod
    }

    pub fn serving(plan: Plan) -> Self {
        let mut pod = Self::starting(plan, None);
        pod.finish_start(1).take_asked();
        assert!(pod.is_ready() && pod.watch == Watch::Learn);
        pod
    }

    pub fn send(&mut self, event: Event) -> &mut Self {
        let effects = self.lifecycle.step(event, self.now);
        self.carry_out(effects);
        self
    }

    fn carry_out(&mut self, effects: Vec<Effect>) {
        for effect in effects {
            match effect {
                Effect::Release(container) => _ = self.released.insert(container, self.now),
                Effect::RunOwnHook(container) => _ = self.cued.insert(container, self.now),
                Effect::Watch(watch) => self.watch = watch,
                Effect::Save(saved) => self.saved = Some(saved),
                Effect::Report(report) => self.reports.push(report),
                Effect::Run(job) => {
                    if let Some((_, job)) = job {
                        self.asked.push(format!("{job:?}"));
                    }
                    self.job = job;
                }
                Effect::SetListed(listed) => self.asked.push(if listed { "In" } else { "Out" }.into()),
                Effect::SetWeight(percent) => self.weight = Some(percent),
                Effect::DismissStepRunner => self.asked.push("Dismiss".into()),
                Effect::Probe { container, .. } => _ = self.probing.insert(container),
                Effect::WatchExit(is_wanted) => self.watches_exit = is_wanted,
                Effect::StopProbing => self.probing.clear(),
            }
        }
    }

    /// Gives a result of the app's readiness probe, which must be running.
    pub fn probe(&mut self, passes: bool) -> &mut Self {
        assert!(self.probing.contains("app"), "the lifecycle has not asked for the app to be probed");
        let result = if passes { Ok(()) } else { Err(ProbeError::Failed("no".into())) };
        self.send(Event::Probed { container: "app".into(), began: self.now, result })
    }

    /// The app's port closes, and its next process has this listener.
    pub fn crash(&mut self, listener: u64) -> &mut Self {
        self.send(Event::Listening(Some(Vec::new()))).send(listening(listener))
    }

    pub fn delete(&mut self) -> &mut Self {
        self.send(hook("helper")).send(hook("app")).send(Event::PodEnding)
    }

    pub fn pass(&mut self, time: Duration, arrivals: &Arrivals, in_flight: bool) -> &mut Self {
        let work = Work { in_flight: in_flight.then_some(connection(8080)).into_iter().collect(), ..Work::default() };
        self.pass_with(time, arrivals, &work)
    }

    pub fn pass_with(&mut self, time: Duration, arrivals: &Arrivals, work: &Work) -> &mut Self {
        let until = self.now + time;
        while self.now < until {
            self.now += TICK;
            self.send(Event::Traffic(Snapshot {
                arrivals: arrivals.clone(),
                work: (self.watch == Watch::Work).then(|| work.clone()),
            }));
        }
        self
    }

    pub fn is_ready(&self) -> bool {
        self.lifecycle.blockers(self.now).is_empty()
    }

    pub fn end_job(&mut self, problem: Option<&str>) -> &mut Self {
        self.send(Event::JobEnded { ticket: self.job.unwrap().0, problem: problem.map(Into::into) })
    }

    pub fn confirm(&mut self, listed: bool) -> &mut Self {
        self.send(Event::Registry { listed, result: Ok(()) })
    }

    /// Does all that a start asks for.
    pub fn finish_start(&mut self, listener: u64) -> &mut Self {
        self.send(listening(listener)).probe(true);
        while self.job.is_some() {
            self.end_job(None);
        }
        self.confirm(true)
    }

    pub fn take_asked(&mut self) -> String {
        std::mem::take(&mut self.asked).join(" ")
    }

    pub fn released_at(&self, container: &str) -> Option<u64> {
        self.released.get(container).map(Duration::as_secs)
    }

    pub fn kubelet_hears_ready(&self) -> bool {
        [None, Some("app")].into_iter().all(|container| self.lifecycle.is_ready_for_kubelet(container, self.now))
    }

    pub fn report(&self) -> &Report {
        self.reports.last().unwrap()
    }
}
