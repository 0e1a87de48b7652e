//! The pod's lifecycle, as `step(event, now) → effects`.
//!
//! ```text
//! Checking → Warming → Registering → Serving → Leaving → Waiting ⇄ Draining → Finishing → Released
//!     ▲                                 │                                                    │
//!     └───────────── a crash ───────────┴──────────── the app's container restarts ──────────┘
//! ```
//!
//! `start` has the phases up to Serving, and `stop` the rest. A stop can begin in any phase.
//! `readiness` says whether the app is healthy.

mod health;
mod messages;
mod readiness;
mod start;
mod stop;

pub use messages::{Effect, Event, Job, Saved, Shedding, Ticket};

use crate::{
    Time,
    traffic::{Listener, Outlook, Watch},
};
use lull_plan::{Container, Plan, Report};
use readiness::Readiness;
use serde::Serialize;
use start::Start;
use std::{collections::BTreeMap, sync::Arc, time::Duration};
use stop::Stop;

/// How long a helper container's hook waits for a sign that more than the helper is stopping.
const HELPER_WINDOW: Duration = Duration::from_secs(5);
/// How long an app is taken to need for its exit when no listener shows it.
const UNSEEN_EXIT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Phase {
    Checking,
    Warming,
    Registering,
    Serving,
    Leaving,
    Waiting,
    Draining,
    Finishing,
    Released,
}

#[derive(Clone, Debug)]
pub struct Lifecycle {
    plan: Arc<Plan>,
    readiness: Readiness,
    start: Start,
    stop: Option<Stop>,
    /// The pod has been ready or registered at some time.
    served: bool,
    out_of_service: bool,
    /// The job that runs, and what it last met.
    job: Option<Job>,
    ticket: Ticket,
    job_problem: Option<String>,
    /// Whether the pod should be in its registry, and how the last try at that went.
    listed: Option<bool>,
    registry: Option<Result<(), String>>,
    /// Hooks that wait, each with the time that it came.
    held: BTreeMap<String, Time>,
    helper_waits: bool,
    /// Containers whose own hook has ended, each with whether it succeeded.
    own_hooks: BTreeMap<String, bool>,
    watch: Watch,
    saved: Option<Saved>,
    /// The phase that the last report was written in.
    reported: Option<Phase>,
    effects: Vec<Effect>,
}

impl Lifecycle {
    /// `saved` is what an earlier agent of this pod left.
    pub fn start(plan: Arc<Plan>, saved: Option<Saved>) -> (Self, Vec<Effect>) {
        let Saved { served, start, app_listeners } = saved.unwrap_or_default();
        let mut readiness = Readiness::new(&plan);
        if start.serving {
            readiness.containers.values_mut().for_each(health::Health::resume);
        }
        if let Some(app) = readiness.containers.get_mut(&plan.app) {
            app.listeners = app_listeners;
        }
        let probes = readiness
            .containers
            .keys()
            .map(|name| Effect::Probe { container: name.clone(), delayed: !start.serving })
            .collect();
        let lifecycle = Self {
            plan,
            readiness,
            start,
            stop: None,
            served,
            out_of_service: false,
            job: None,
            ticket: 0,
            job_problem: None,
            listed: None,
            registry: None,
            held: BTreeMap::new(),
            helper_waits: false,
            own_hooks: BTreeMap::new(),
            watch: Watch::Off,
            saved: None,
            reported: None,
            effects: Vec::new(),
        };
        (lifecycle, probes)
    }

    #[must_use]
    pub fn step(&mut self, event: Event, now: Time) -> Vec<Effect> {
        let outlook = self.take_in(event, now);
        self.update_listing(now);
        self.advance_stop(outlook, now);
        self.report();
        self.release_hooks(now);
        self.restart_app(now);
        self.advance_start(now);
        self.publish();
        std::mem::take(&mut self.effects)
    }

    pub fn phase(&self) -> Phase {
        self.stop.as_ref().map_or_else(|| self.start.phase(&self.plan, self.listed == Some(true)), |stop| stop.phase)
    }

    pub fn has_served(&self) -> bool {
        self.served
    }

    pub fn is_out_of_service(&self) -> bool {
        self.out_of_service || self.stop.is_some()
    }

    /// What keeps the pod from being ready, for balancers and people.
    pub fn blockers(&self, now: Time) -> Vec<String> {
        if self.stop.is_some() {
            return vec!["the app is stopping".into()];
        }
        let unhealthy = self.readiness.blockers(&self.plan, now);
        let step = match self.start.next_job(&self.plan) {
            Some(job) if self.start.working || unhealthy.is_empty() => {
                Some(job.describe(&self.plan, self.job_problem.as_deref()))
            }
            None if self.phase() == Phase::Registering => {
                Some(self.registry_problem().unwrap_or("the registry has yet to answer").into())
            }
            _ => None,
        };
        let annotated = self.out_of_service.then(|| "the annotation lull.dev/out-of-service is set".into());
        unhealthy.into_iter().chain(step).chain(annotated).collect()
    }

    pub fn shedding(&self) -> Shedding {
        // The app's exit would have closed its clients' connections, had they been its own.
        let app_has_gone = self.served && !self.start.serving
            || self.plan.proxy.iter().any(|port| self.readiness.is_closed(port.app_port));
        match &self.stop {
            Some(stop) if stop.phase >= Phase::Draining => Shedding::Firmly { streams: stop.time_to_close_streams() },
            _ if app_has_gone => Shedding::Firmly { streams: None },
            _ if self.is_out_of_service() => Shedding::Politely,
            _ => Shedding::Off,
        }
    }

    /// What is wrong, but keeps no traffic away.
    pub fn warnings(&self) -> Vec<String> {
        // Before then, an app that has yet to start is reason enough.
        let registry = self.registry_problem().filter(|_| self.start.serving);
        self.start.warning.iter().cloned().chain(registry.map(str::to_owned)).collect()
    }

    /// The kubelet's answer for one container, or for the agent. A deleted pod is already out of
    /// its endpoints, and kube-proxy falls back to it only while this holds.
    pub fn is_ready_for_kubelet(&self, container: Option<&str>, now: Time) -> bool {
        let held_back = self.out_of_service || self.plan.has_start_steps() && !self.start.serving;
        match &self.stop {
            Some(stop) => {
                self.plan.shutdown.keep_serving
                    && stop.was_ready
                    && !stop.app_died
                    && stop.takes_traffic()
                    && stop.may_be_deletion(now)
            }
            None if container.is_none() && held_back => false,
            None => !self.readiness.blocks(&self.plan, container, now),
        }
    }

    fn take_in(&mut self, event: Event, now: Time) -> Option<Outlook> {
        match event {
            Event::Traffic(outlook) => return Some(outlook),
            Event::Hook(container) => self.hold(container, now),
            Event::PodEnding => self.begin_stop(now).pod_ending = true,
            Event::Hurry => self.begin_stop(now).hurried = true,
            Event::OwnHookEnded { container, succeeded } => self.own_hooks.extend([(container, succeeded)]),
            Event::Listening(listeners) => self.listening(listeners.as_deref(), now),
            Event::OutOfService(out) => self.out_of_service = out,
            Event::Helper { new_start } => self.helper(new_start, now),
            // From the first instant of a stop, the probes' verdict stands as it was.
            Event::Probed { container, began, result } if self.stop.is_none() => {
                if let Some(health) = self.readiness.containers.get_mut(&container) {
                    health.probed(began, result);
                }
            }
            Event::Asked(container) => {
                let ready = self.is_ready_for_kubelet(Some(&container), now);
                if let Some(health) = self.readiness.containers.get_mut(&container) {
                    health.unannounced &= !ready;
                }
            }
            Event::JobStuck { ticket, problem } if ticket == self.ticket => self.job_problem = Some(problem),
            Event::JobEnded { ticket, problem } if ticket == self.ticket => match (self.job, &mut self.stop) {
                (Some(job), Some(stop)) => stop.end_job(job, problem.as_deref()),
                (Some(job), None) => {
                    self.start.end_job(problem.map(|problem| job.describe(&self.plan, Some(&problem))))
                }
                (None, _) => {}
            },
            Event::Registry { listed, result } if Some(listed) == self.listed => self.registry = Some(result),
            // Results that have come too late.
            Event::Probed { .. }
            | Event::JobStuck { .. }
            | Event::JobEnded { .. }
            | Event::Registry { .. }
            | Event::Tick => {}
        }
        None
    }

    fn registry_problem(&self) -> Option<&str> {
        self.registry.as_ref()?.as_ref().err().map(String::as_str)
    }

    fn listening(&mut self, listeners: Option<&[Listener]>, now: Time) {
        for (container, foretold) in self.readiness.listening(&self.plan, listeners, now) {
            // Where there is a postStart hook, that tells of a new start, and surely.
            if container == self.plan.app && !self.plan.startup.runs_in_container() {
                self.start = Start::default();
            }
            match &mut self.stop {
                Some(stop) => stop.app_died |= container == self.plan.app,
                // It may only have opened its port anew. After a crash the kubelet keeps the delay.
                None => self.effects.push(Effect::Probe { container, delayed: foretold }),
            }
        }
    }

    fn helper(&mut self, new_start: bool, now: Time) {
        self.helper_waits = true;
        if let Some(app) = self.readiness.containers.get_mut(&self.plan.app).filter(|_| new_start) {
            app.start_again(now);
            self.stop.iter_mut().for_each(|stop| stop.app_died = true);
            self.start = Start::default();
            self.effects
                .extend(self.stop.is_none().then(|| Effect::Probe { container: self.plan.app.clone(), delayed: true }));
            // Whatever runs was for the process before.
            self.set_job(None);
        }
        self.start.announced = true;
    }

    fn hold(&mut self, container: String, now: Time) {
        if container == self.plan.app {
            self.begin_stop(now);
        }
        self.held.entry(container).or_insert(now);
    }

    fn begin_stop(&mut self, now: Time) -> &mut Stop {
        if self.stop.is_none() {
            // They would pass for traffic.
            self.effects.push(Effect::StopProbing);
            self.set_job(None);
        }
        let stop = Stop::new(self.plan.clone(), self.served, self.blockers(now).is_empty(), now);
        self.stop.get_or_insert(stop)
    }

    /// The registry follows the pod's readiness, once the start's jobs are done.
    fn update_listing(&mut self, now: Time) {
        if self.plan.registry.is_none() {
            return;
        }
        let listed = !self.is_out_of_service()
            && self.start.next_job(&self.plan).is_none()
            && self.readiness.blockers(&self.plan, now).is_empty();
        if self.listed.replace(listed) != Some(listed) {
            self.registry = None;
            self.served |= listed;
            self.effects.push(Effect::List(listed));
        }
    }

    fn advance_start(&mut self, now: Time) {
        if self.stop.is_none() {
            let registered = self.plan.registry.is_none() || self.listed == Some(true) && self.registry == Some(Ok(()));
            self.start.advance(
                &self.plan,
                self.readiness.blockers(&self.plan, now).is_empty(),
                registered && !self.out_of_service,
            );
            self.served |= self.start.serving;
        }
    }

    fn advance_stop(&mut self, mut outlook: Option<Outlook>, now: Time) {
        let registry_problem = self.registry_problem().map(str::to_owned);
        let Some(stop) = &mut self.stop else { return };
        stop.has_held |= !self.held.is_empty();
        stop.deregister(self.registry == Some(Ok(())), registry_problem.as_deref(), now);
        let leading = self.plan.containers.iter().filter(|container| {
            self.plan.shutdown.own_hooks_first
                && container.runs_own_hook()
                && (stop.pod_ending || container.name == self.plan.app)
        });
        let own_hooks: Vec<_> =
            leading.map(|container| (&container.name, self.own_hooks.get(&container.name))).collect();
        let own_hooks_done = own_hooks.iter().all(|(_, ended)| ended.is_some());

        while let Some(phase) = stop.next(own_hooks_done, outlook.as_ref(), now) {
            if stop.phase == Phase::Leaving {
                stop.report.failed_hooks =
                    own_hooks.iter().filter(|(_, ended)| *ended != Some(&true)).map(|(name, _)| name).collect();
            }
            stop.enter(phase, self.job_problem.as_deref().filter(|_| stop.job() == self.job), now);
            // The new phase asks something else of the traffic.
            outlook = None;
        }
    }

    /// Before any release: SIGTERM may end the agent soon after.
    fn report(&mut self) {
        let Some(stop) =
            self.stop.as_ref().filter(|stop| stop.has_held && (stop.pod_ending || stop.phase == Phase::Released))
        else {
            return;
        };
        let report =
            Report { restart: !stop.pod_ending, finished: stop.phase == Phase::Released, ..stop.report.clone() };
        if self.reported.replace(stop.phase) != Some(stop.phase) {
            self.effects.push(Effect::Report(report));
        }
    }

    fn release_hooks(&mut self, now: Time) {
        let free = self.held.extract_if(.., |container, came| match &self.stop {
            Some(stop) if *container == self.plan.app => stop.phase == Phase::Released,
            Some(stop) => stop.over && stop.pod_ending,
            None => {
                let runs_first = self.plan.shutdown.own_hooks_first
                    && self.plan.container(container).is_some_and(Container::runs_own_hook);
                let running = runs_first
                    && !self.own_hooks.contains_key(container)
                    && now < *came + self.plan.shutdown.limits.leave;
                now >= *came + HELPER_WINDOW && !running
            }
        });
        for (container, _) in free.collect::<Vec<_>>() {
            self.own_hooks.remove(&container);
            self.effects.push(Effect::Release(container));
        }
    }

    fn restart_app(&mut self, now: Time) {
        let Some(stop) = self.stop.take_if(|stop| stop.phase == Phase::Released && !stop.pod_ending) else { return };
        let shutdown = self.plan.shutdown;
        // Its old process could still pass a probe. One that died during the stop is past that.
        if let Some(app) = self.readiness.containers.get_mut(&self.plan.app).filter(|_| !stop.app_died) {
            let longest = shutdown.exit_timeout + shutdown.restart_limits.hold();
            app.retiring_until =
                Some(now + UNSEEN_EXIT + if app.listeners.is_empty() { Duration::ZERO } else { longest });
        }
        (self.start, self.reported) =
            (Start { announced: stop.app_died && self.helper_waits, ..Start::default() }, None);
        let probed = self.readiness.containers.keys().filter(|name| stop.app_died || **name != self.plan.app);
        self.effects.extend(probed.map(|name| Effect::Probe { container: name.clone(), delayed: false }));
    }

    fn set_job(&mut self, job: Option<Job>) {
        if std::mem::replace(&mut self.job, job) != job {
            (self.ticket, self.job_problem) = (self.ticket + 1, None);
            self.effects.push(Effect::Run(job.map(|job| (self.ticket, job))));
        }
    }

    /// Tells the adapters of what follows from the state, when it changes.
    fn publish(&mut self) {
        let start_job = self.start.next_job(&self.plan).filter(|_| self.stop.is_none());
        self.set_job(self.stop.as_ref().map_or(start_job.filter(|_| self.start.working), Stop::job));
        // One that has come during a restart's stop belongs to the next start.
        let is_early = self.stop.as_ref().is_some_and(|stop| stop.app_died && !stop.pod_ending);
        if start_job.is_none() && !is_early && std::mem::take(&mut self.helper_waits) {
            self.effects.push(Effect::Dismiss);
        }

        let announced = self.readiness.containers.values().all(|health| !health.unannounced);
        let watch = match &self.stop {
            Some(stop) if stop.over => Watch::Off,
            Some(stop) if stop.phase >= Phase::Draining => Watch::Work,
            Some(_) => Watch::Arrivals,
            None if self.start.serving && announced => Watch::Learn,
            None => Watch::Off,
        };
        if std::mem::replace(&mut self.watch, watch) != watch {
            self.effects.push(Effect::Watch(watch));
        }

        let app_listeners =
            self.readiness.containers.get(&self.plan.app).map(|app| app.listeners.clone()).unwrap_or_default();
        let saved = Saved { served: self.served, start: self.start.clone(), app_listeners };
        if self.saved.as_ref() != Some(&saved) {
            self.effects.push(Effect::Save(self.saved.insert(saved).clone()));
        }
    }
}
