//! The pod's lifecycle, as `step(event, now) → effects`.
//!
//! ```text
//! Checking → Serving → Leaving → Waiting ⇄ Draining → Released
//!     ▲         │                                        │
//!     └─ crash ─┴──────── the app's container restarts ──┘
//! ```
//!
//! A stop can begin in any phase. `stop` says when each of its phases is over, and `readiness`
//! what keeps the pod out of service.

mod health;
mod readiness;
mod stop;

use crate::{
    Time,
    traffic::{Listener, Outlook, Watch},
};
use lull_plan::{Container, Plan, Report};
use readiness::Readiness;
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};
use stop::Stop;

/// How long a helper container's hook waits for a sign that more than the helper is stopping.
const HELPER_WINDOW: Duration = Duration::from_secs(5);
/// How long an app is taken to need for its exit when no listener shows it.
const UNSEEN_EXIT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Phase {
    Checking,
    Serving,
    Leaving,
    Waiting,
    Draining,
    Released,
}

#[derive(Clone, Debug)]
pub enum Event {
    /// What listens in the pod, or `None` if that can't be seen.
    Listening(Option<Vec<Listener>>),
    Probed {
        container: String,
        began: Time,
        result: Result<(), String>,
    },
    /// The kubelet asks whether this container is ready.
    Asked(String),
    /// A regular container's preStop hook has begun, and waits for `Effect::Release`.
    Hook(String),
    /// A container's own hook, of the kind that runs before the drain, has ended.
    OwnHookEnded {
        container: String,
        succeeded: bool,
    },
    /// The agent's own preStop hook has run.
    PodEnding,
    Traffic(Outlook),
    Tick,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// Begin this container's readiness probe afresh.
    Probe {
        container: String,
        delayed: bool,
    },
    StopProbing,
    Watch(Watch),
    Release(String),
    Save(Saved),
    Report(Report),
}

/// What an agent that restarts needs from the one before it. The kubelet never restarts a sidecar
/// in a pod that is ending, so no stop is among it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Saved {
    pub served: bool,
    pub serving: bool,
    pub app_listeners: BTreeSet<u64>,
}

#[derive(Clone, Debug)]
pub struct Lifecycle {
    plan: Arc<Plan>,
    readiness: Readiness,
    /// This start of the app has passed Checking.
    serving: bool,
    served: bool,
    stop: Option<Stop>,
    /// Hooks that wait, each with the time that it came.
    held: BTreeMap<String, Time>,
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
        let Saved { served, serving, app_listeners } = saved.unwrap_or_default();
        let mut readiness = Readiness::new(&plan);
        if serving {
            readiness.containers.values_mut().for_each(health::Health::resume);
        }
        if let Some(app) = readiness.containers.get_mut(&plan.app) {
            app.listeners = app_listeners;
        }
        let probes = readiness
            .containers
            .keys()
            .map(|name| Effect::Probe { container: name.clone(), delayed: !serving })
            .collect();
        let lifecycle = Self {
            plan,
            readiness,
            serving,
            served,
            stop: None,
            held: BTreeMap::new(),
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
        let mut outlook = None;
        match event {
            Event::Hook(container) => self.hold(container, now),
            Event::PodEnding => self.begin_stop(now).pod_ending = true,
            Event::OwnHookEnded { container, succeeded } => drop(self.own_hooks.insert(container, succeeded)),
            Event::Traffic(fresh) => outlook = Some(fresh),
            Event::Listening(listeners) => self.listening(listeners.as_deref(), now),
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
            Event::Probed { .. } | Event::Tick => {}
        }
        self.advance_stop(outlook, now);
        self.report();
        self.release_hooks(now);
        self.restart_app(now);
        if self.stop.is_none() && self.blockers(now).is_empty() {
            (self.serving, self.served) = (true, true);
        }
        self.publish();
        std::mem::take(&mut self.effects)
    }

    pub fn phase(&self) -> Phase {
        match &self.stop {
            Some(stop) => stop.phase,
            None if self.serving => Phase::Serving,
            None => Phase::Checking,
        }
    }

    pub fn has_served(&self) -> bool {
        self.served
    }

    pub fn blockers(&self, now: Time) -> Vec<String> {
        self.readiness.blockers(&self.plan, now)
    }

    /// For balancers and people: false from the first instant of a stop.
    pub fn is_ready(&self, now: Time) -> bool {
        self.phase() == Phase::Serving && self.blockers(now).is_empty()
    }

    /// The kubelet's answer for one container, or for the agent. A deleted pod is already out of
    /// its endpoints, and kube-proxy falls back to it only while this holds.
    pub fn is_ready_for_kubelet(&self, container: Option<&str>, now: Time) -> bool {
        match &self.stop {
            Some(stop) => {
                self.plan.shutdown.keep_serving
                    && stop.was_ready
                    && stop.phase <= Phase::Waiting
                    && stop.may_be_deletion(now)
            }
            None => !self.readiness.blocks(&self.plan, container, now),
        }
    }

    fn listening(&mut self, listeners: Option<&[Listener]>, now: Time) {
        for container in self.readiness.listening(&self.plan, listeners, now) {
            self.serving &= container != self.plan.app;
            match &mut self.stop {
                Some(stop) => stop.was_ready &= container != self.plan.app,
                None => self.effects.push(Effect::Probe { container, delayed: true }),
            }
        }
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
        }
        let stop = Stop::new(self.plan.shutdown, self.served, self.is_ready(now), now);
        self.stop.get_or_insert(stop)
    }

    fn advance_stop(&mut self, mut outlook: Option<Outlook>, now: Time) {
        let Some(stop) = &mut self.stop else { return };
        stop.has_held |= !self.held.is_empty();
        let leading = self.plan.containers.iter().filter(|container| {
            self.plan.shutdown.own_hooks_first
                && container.runs_own_hook()
                && (stop.pod_ending || container.name == self.plan.app)
        });
        let own_hooks: Vec<_> =
            leading.map(|container| (&container.name, self.own_hooks.get(&container.name))).collect();
        let steps_done = own_hooks.iter().all(|(_, ended)| ended.is_some());

        while let Some(phase) = stop.next(steps_done, outlook.as_ref(), now) {
            if stop.phase == Phase::Leaving {
                stop.report.failed_hooks =
                    own_hooks.iter().filter(|(_, ended)| *ended != Some(&true)).map(|(name, _)| name).collect();
            }
            stop.enter(phase, now);
            stop.app_released |= phase == Phase::Draining && self.plan.shutdown.app_drains && stop.pod_ending;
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
        let report = Report {
            restart: !stop.pod_ending,
            finished: stop.phase == Phase::Released || stop.app_released,
            ..stop.report.clone()
        };
        if self.reported.replace(stop.phase) != Some(stop.phase) {
            self.effects.push(Effect::Report(report));
        }
    }

    fn release_hooks(&mut self, now: Time) {
        let free = self.held.extract_if(.., |container, came| match &self.stop {
            Some(stop) if *container == self.plan.app => stop.phase == Phase::Released || stop.app_released,
            Some(stop) => stop.phase == Phase::Released && stop.pod_ending,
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
        if self.stop.take_if(|stop| stop.phase == Phase::Released && !stop.pod_ending).is_none() {
            return;
        }
        let shutdown = self.plan.shutdown;
        // Its old process could still pass a probe. One that died during the stop is past that.
        if let Some(app) = self.readiness.containers.get_mut(&self.plan.app) {
            let exit = if app.listeners.is_empty() {
                UNSEEN_EXIT
            } else {
                shutdown.exit_timeout + shutdown.restart_limits.hold() + UNSEEN_EXIT
            };
            app.retiring_until = Some(now + exit);
        }
        (self.serving, self.reported) = (false, None);
        let helpers = self.readiness.containers.keys().filter(|name| **name != self.plan.app);
        self.effects.extend(helpers.map(|name| Effect::Probe { container: name.clone(), delayed: false }));
    }

    /// Tells the adapters of what follows from the state, when it changes.
    fn publish(&mut self) {
        let announced = self.readiness.containers.values().all(|health| !health.unannounced);
        let watch = match self.phase() {
            Phase::Serving if announced => Watch::Learn,
            Phase::Checking | Phase::Serving | Phase::Released => Watch::Off,
            Phase::Leaving | Phase::Waiting => Watch::Arrivals,
            Phase::Draining => Watch::Work,
        };
        if std::mem::replace(&mut self.watch, watch) != watch {
            self.effects.push(Effect::Watch(watch));
        }
        let app_listeners =
            self.readiness.containers.get(&self.plan.app).map(|app| app.listeners.clone()).unwrap_or_default();
        let saved = Saved { served: self.served, serving: self.phase() == Phase::Serving, app_listeners };
        if self.saved.as_ref() != Some(&saved) {
            self.effects.push(Effect::Save(self.saved.insert(saved).clone()));
        }
    }
}
