//! Plays a deletion through the agent's own lifecycle, with the callers that were seen going on as a scene has them.

use super::forecast::Scene;
use lull_agent_core::{
    Time,
    lifecycle::{Effect, Event, Lifecycle},
    traffic::{Arrivals, Awaited, RequestKind, SILENCE_IN_MEAN_GAPS, Snapshot, TrafficDetails, Watch, Work},
};
use lull_plan::{
    Brief, CallerClass, ClientConnection, Container, HoldReason, Irreplaceable, ObservedCaller, Plan, PortTraffic,
    Ports, Silence, ThinEvidence,
};
use std::{collections::VecDeque, sync::Arc, time::Duration};

const TICK: Duration = Duration::from_millis(100);

struct Rehearsal<'a> {
    scene: &'a Scene<'a>,
    plan: Arc<Plan>,
    lifecycle: Lifecycle,
    /// Counted from the deletion.
    now: Time,
    /// When the lifecycle began to ask for the work in flight, while it does.
    drain_began: Option<Time>,
    is_released: bool,
}

/// How long after the deletion the app gets SIGTERM. Steps and hooks are taken to end at once.
pub fn time_to_sigterm(plan: &Plan, scene: &Scene) -> Duration {
    let plan = Arc::new(already_started(plan));
    let lifecycle = Lifecycle::start(plan.clone(), None).0;
    let mut rehearsal =
        Rehearsal { scene, plan: plan.clone(), lifecycle, now: Time::ZERO, drain_began: None, is_released: false };
    let brief = Brief { history: scene.lessons.clone(), irreplaceable: scene.irreplaceable, ..Brief::default() };
    rehearsal.tell([Event::Briefed(brief), Event::Listening(None), Event::Tick]);
    rehearsal.tell(plan.containers.iter().filter(|it| !it.sidecar).map(|it| Event::Hook(it.name.clone())));
    rehearsal.tell([Event::PodEnding]);
    while !rehearsal.is_released && rehearsal.now < plan.shutdown.longest() {
        rehearsal.now += TICK;
        rehearsal.tell(rehearsal.traffic());
    }
    rehearsal.now
}

/// The plan without all that a start waits for, as the pod is Ready when it is deleted.
fn already_started(plan: &Plan) -> Plan {
    let unprobed = |container: &Container| Container {
        awaits_brief: false,
        exec_readiness: None,
        has_startup_probe: false,
        ..container.clone()
    };
    let containers = plan.containers.iter().map(unprobed).collect();
    Plan { containers, ports: Ports::default(), startup: Default::default(), registry: None, ..plan.clone() }
        .without_copies_of_probes()
}

impl Rehearsal<'_> {
    fn tell(&mut self, events: impl IntoIterator<Item = Event>) {
        let mut events = VecDeque::from_iter(events);
        while let Some(event) = events.pop_front() {
            for effect in self.lifecycle.step(event, self.now) {
                match effect {
                    Effect::Release(container) => self.is_released |= container == self.plan.app,
                    Effect::Watch(watch) => self.drain_began = (watch == Watch::Work).then_some(self.now),
                    Effect::Run(Some((ticket, _))) => events.push_back(Event::JobEnded { ticket, problem: None }),
                    Effect::RunOwnHook(container) => {
                        events.push_back(Event::OwnHookEnded { container, succeeded: true })
                    }
                    _ => {}
                }
            }
        }
    }

    /// What the lull rule would say just now.
    fn traffic(&self) -> [Event; 2] {
        let seen = self.scene.seen;
        let callers = seen.callers.iter().filter(|caller| caller.awaited);
        let is_left_to_app =
            |it: &Awaited| self.plan.shutdown.app_drains && it.traffic.reason == HoldReason::OldConnections;
        let (passed_over, callers): (Vec<_>, Vec<_>) = callers.map(|it| self.silence_of(it)).partition(is_left_to_app);
        let slowest = callers.iter().max_by_key(|it| it.needed.saturating_sub(it.seen));
        let arrivals = slowest
            .map_or(Arrivals::None, |it| Arrivals::Silent(Silence { caller: None, seen: it.seen, needed: it.needed }));
        let last_request = callers.iter().map(|it| it.last_call).max();
        let awaited: Vec<Awaited> = callers.into_iter().filter(|it| it.seen < it.needed).collect();
        let details = TrafficDetails {
            thin_evidence: (seen.thin_evidence || !passed_over.is_empty()).then_some(ThinEvidence::NoTraffic),
            doubt: awaited.iter().map(|it| it.traffic.reason).min().filter(|reason| !reason.is_sure()),
            awaited,
            last_request,
            ..TrafficDetails::default()
        };
        let work = self.drain_began.map(|began| self.work(began));
        [Event::TrafficDetails(details), Event::Traffic(Snapshot { arrivals, work })]
    }

    fn silence_of(&self, &ObservedCaller { caller, per_second, .. }: &ObservedCaller) -> Awaited {
        let slowest = self.scene.seen.silence_needed.max(TICK);
        let gap = per_second.and_then(|rate| Duration::try_from_secs_f64(rate.recip()).ok());
        let mean_gap = gap.unwrap_or(slowest).min(slowest);
        let (reason, goes_on) = match caller.class {
            CallerClass::Monitor => (HoldReason::RegularCallers, true),
            _ if self.scene.pinned.contains(&caller.port) => (HoldReason::OldConnections, true),
            _ => (HoldReason::NewConnections, self.scene.irreplaceable == Some(Irreplaceable::ForAllServices)),
        };
        // An observation has only the longest silence, which is a health check's where one is awaited.
        let has_checks = self.scene.seen.callers.iter().any(|it| it.awaited && it.caller.class == CallerClass::Monitor);
        let needed = if has_checks && !goes_on { mean_gap.mul_f64(SILENCE_IN_MEAN_GAPS).min(slowest) } else { slowest };
        let last_call = if goes_on { self.now } else { self.now.min(self.scene.last_arrival()) };
        let traffic = PortTraffic { port: caller.port, reason };
        Awaited {
            traffic,
            last_call,
            seen: self.now - last_call,
            needed,
            mean_gap,
            pause: mean_gap,
            goes_on: Some(goes_on),
        }
    }

    /// The longest request of each port begins as the last caller leaves, or as the drain does if some never leave.
    fn work(&self, drain_began: Time) -> Work {
        let mut work = Work::default();
        for request in &self.scene.seen.longest {
            let goes_on = self.scene.pinned.contains(&request.port);
            let began = if goes_on { drain_began } else { drain_began.min(self.scene.last_arrival()) };
            let kind = if request.took <= self.plan.shutdown.limits.timeout {
                RequestKind::Short
            } else {
                RequestKind::Ordinary
            };
            if self.now < began + request.took {
                work.add(ClientConnection { peer: ([0; 4], 0).into(), port: request.port }, kind);
            }
        }
        work
    }
}
