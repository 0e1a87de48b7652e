//! What keeps the pod's containers and ports from being ready, by name.

use super::{
    errors::ProbeError,
    health::{Health, Judge, Problem, Process},
};
use crate::{Time, traffic::Listener};
use lull_plan::Plan;
use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

/// Pods do declare ports that they never open, and that must not keep them out for good.
const EXPECTED_PORT_LIMIT: Duration = Duration::from_secs(60);
/// An app that has listened on some other port for this long is taken not to open those that it declares.
const OTHER_PORT_LIMIT: Duration = Duration::from_secs(5);
/// A container's restart keeps its port closed for longer than this.
const SHORTEST_RESTART: Duration = Duration::from_millis(500);
/// How long an app is taken to need for its exit when no listener shows it.
const UNSEEN_EXIT: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub struct Readiness {
    app: String,
    containers: BTreeMap<String, Health>,
    /// `None` if the agent can't see listeners.
    open_ports: Option<BTreeSet<u16>>,
    /// A port that carries traffic has listened at some time.
    has_listened: bool,
    /// Since when a port has listened that carries traffic and that no container declares.
    other_port_since: Option<Time>,
    /// One of the ports that the start waits for has listened at some time.
    has_listened_as_expected: bool,
    /// The declared ports that nothing listened on in the workload's earlier pods.
    pub unused_ports: BTreeSet<u16>,
    /// When the listeners were last seen.
    looked_at: Option<Time>,
}

/// A container whose process has gone, as far as its listeners show.
pub struct Gone {
    pub container: String,
    /// The agent had released its hook, so this is surely a restart.
    pub was_released: bool,
}

struct Blocker<'a> {
    container: &'a str,
    text: String,
    judge: Judge,
}

impl Readiness {
    pub fn new(plan: &Plan) -> Self {
        let containers = plan
            .containers
            .iter()
            .map(|container| (container.name.clone(), Health::new(container, container.name == plan.app)))
            .collect();
        Self {
            app: plan.app.clone(),
            containers,
            open_ports: Some(BTreeSet::new()),
            has_listened: false,
            other_port_since: None,
            has_listened_as_expected: false,
            unused_ports: BTreeSet::new(),
            looked_at: None,
        }
    }

    /// Takes over from an earlier agent of the pod.
    pub fn resume(&mut self, was_serving: bool, unready: &BTreeSet<String>, app_listeners: BTreeSet<u64>) {
        if was_serving {
            self.containers.iter_mut().for_each(|(name, health)| health.inherit(!unready.contains(name)));
        }
        if let Some(app) = self.containers.get_mut(&self.app) {
            app.listeners = app_listeners;
        }
    }

    pub fn note_listeners(&mut self, plan: &Plan, listeners: Option<&[Listener]>, now: Time) -> Vec<Gone> {
        self.open_ports = listeners.map(|listeners| listeners.iter().map(|listener| listener.port).collect());
        self.has_listened |= self.open_ports.iter().flatten().any(|&port| plan.ports.carries_traffic(port));
        self.has_listened_as_expected |=
            self.open_ports.as_ref().is_none_or(|open| !open.is_disjoint(&plan.ports.expected));
        let is_other_port = |&port: &u16| plan.ports.carries_traffic(port) && !plan.is_declared(port);
        let other_port_listens = self.open_ports.iter().flatten().any(is_other_port);
        self.other_port_since = other_port_listens.then(|| self.other_port_since.unwrap_or(now));
        // Only a start's steps depend on noticing every restart. A copy of a probe notices one by itself.
        let last_look = self.looked_at.replace(now);
        let may_have_missed_a_gap = last_look.is_none_or(|at| plan.has_start_steps() && now > at + SHORTEST_RESTART);
        let mut gone = Vec::new();
        for (name, health) in &mut self.containers {
            let has_closed =
                listeners.is_some_and(|listeners| health.note_listeners(plan, listeners, may_have_missed_a_gap));
            let is_overdue = matches!(health.process, Process::Retiring { until } if now >= until);
            if has_closed || is_overdue {
                gone.push(Gone { container: name.clone(), was_released: health.is_retiring() });
                health.note_new_process(now);
            }
        }
        gone
    }

    pub fn note_probe(&mut self, container: &str, began: Time, result: Result<(), ProbeError>) {
        if let Some(health) = self.containers.get_mut(container) {
            health.note_probe(began, result);
        }
    }

    pub fn note_startup_probe(&mut self, container: &str, began: Time, result: Result<(), ProbeError>) {
        if let Some(health) = self.containers.get_mut(container) {
            health.note_startup_probe(began, result);
        }
    }

    pub fn note_kubelet_asking(&mut self, container: &str, now: Time) {
        if let Some(health) = self.containers.get_mut(container) {
            health.note_kubelet_asking(now);
        }
    }

    /// `ready` has the containers that the kubelet finds ready, each with its count of restarts.
    pub fn note_verdicts(&mut self, ready: &BTreeMap<String, u32>, now: Time) {
        for (name, health) in &mut self.containers {
            health.note_verdict(ready.get(name).copied(), now);
        }
    }

    pub fn note_new_app(&mut self, now: Time) {
        if let Some(app) = self.containers.get_mut(&self.app) {
            app.note_new_process(now);
        }
    }

    /// Keeps the app unready while its released process lives, since that could still pass a probe.
    pub fn retire_app(&mut self, plan: &Plan, now: Time) {
        let Some(app) = self.containers.get_mut(&self.app) else { return };
        let mut until = now + UNSEEN_EXIT;
        // Its listeners will show its exit, so the limit can be as late as the kubelet's kill.
        if !app.listeners.is_empty() {
            until += plan.shutdown.exit_timeout + plan.shutdown.restart_limits.hold();
        }
        app.process = Process::Retiring { until };
    }

    pub fn containers(&self) -> impl Iterator<Item = &str> {
        self.containers.keys().map(String::as_str)
    }

    pub fn unready(&self, now: Time) -> BTreeSet<String> {
        let unready = self.containers.iter().filter(|(_, health)| health.problem(now).is_some());
        unready.map(|(name, _)| name.clone()).collect()
    }

    /// Whether all that is left to pass are probes that `startup.followProbes: false` would pass over.
    pub fn awaits_only_followed_probes(&self, plan: &Plan, now: Time) -> bool {
        let blockers = self.all_blockers(plan, now);
        let is_followed = |blocker: &Blocker| {
            blocker.judge != Judge::Agent && self.containers.get(blocker.container).is_some_and(Health::passes_its_copy)
        };
        !blockers.is_empty() && blockers.iter().all(is_followed)
    }

    pub fn app_listeners(&self) -> BTreeSet<u64> {
        self.app().map(|app| app.listeners.clone()).unwrap_or_default()
    }

    /// Whether a process of the app that has not been released has a listener that is not among `old`.
    pub fn app_listens_anew(&self, old: &BTreeSet<u64>) -> bool {
        self.app().is_some_and(|app| !app.is_retiring() && !app.listeners.is_subset(old))
    }

    pub fn app_fails_its_probe(&self) -> bool {
        self.app().is_some_and(Health::fails_its_probe)
    }

    /// The declared ports that a start waits for, if this pod has had time to show that it opens none of them.
    pub fn ports_never_opened(&self, plan: &Plan, now: Time) -> BTreeSet<u16> {
        let has_had_time = self.app().is_some_and(|app| now >= app.since + EXPECTED_PORT_LIMIT);
        let was_known = plan.ports.expected.is_subset(&self.unused_ports);
        let is_shown = !self.has_listened_as_expected && (has_had_time || was_known);
        if is_shown { plan.ports.expected.clone() } else { BTreeSet::new() }
    }

    pub fn has_listened(&self) -> bool {
        self.has_listened
    }

    /// Whether nothing listens on this port. False if the agent can't see listeners.
    pub fn is_closed(&self, port: u16) -> bool {
        self.open_ports.as_ref().is_some_and(|open| !open.contains(&port))
    }

    pub fn blockers(&self, plan: &Plan, now: Time) -> Vec<String> {
        self.all_blockers(plan, now).into_iter().map(|blocker| blocker.text).collect()
    }

    /// Whether the kubelet may find every container ready, for all that the agent knows.
    pub fn may_be_ready(&self, plan: &Plan, now: Time) -> bool {
        self.all_blockers(plan, now).iter().all(|blocker| blocker.judge == Judge::Unknown)
    }

    /// Whether the kubelet's probe of this container, or with `None` of the agent, must fail. The agent's own doesn't
    /// fail for a probe that is the kubelet's to judge.
    pub fn blocks(&self, plan: &Plan, container: Option<&str>, now: Time) -> bool {
        self.all_blockers(plan, now).iter().any(|blocker| match container {
            Some(name) => blocker.container == name,
            None => blocker.judge == Judge::Agent,
        })
    }

    fn app(&self) -> Option<&Health> {
        self.containers.get(&self.app)
    }

    fn all_blockers(&self, plan: &Plan, now: Time) -> Vec<Blocker<'_>> {
        let mut blockers = Vec::new();
        for (name, health) in &self.containers {
            if let Some(Problem { text, judge }) = health.problem(now) {
                blockers.push(Blocker { container: name, text: format!("container {name}: {text}"), judge });
            }
        }
        for text in self.port_problems(plan, now) {
            blockers.push(Blocker { container: &self.app, text, judge: Judge::Agent });
        }
        blockers
    }

    fn port_problems(&self, plan: &Plan, now: Time) -> Vec<String> {
        let Some(open) = &self.open_ports else { return Vec::new() };
        let ports = &plan.ports;
        let app_is_young =
            self.app().is_some_and(|app| app.process != Process::Inherited && now < app.since + EXPECTED_PORT_LIMIT);

        let mut awaited: Vec<&u16> = ports.required.difference(open).collect();
        // Any one of the expected ports will do.
        let serves_elsewhere = self.other_port_since.is_some_and(|since| now >= since + OTHER_PORT_LIMIT);
        let never_listens = ports.expected.is_subset(&self.unused_ports);
        if app_is_young && !serves_elsewhere && !never_listens && ports.expected.is_disjoint(open) {
            awaited.extend(ports.expected.difference(&ports.required));
        }
        let describe = |&port: &u16| {
            let is_proxied = plan.proxy.iter().any(|proxied| proxied.app_port == port);
            let place = if is_proxied { " at the address that the proxy calls" } else { "" };
            format!("port {port}: nothing listens on it{place}")
        };
        let mut problems: Vec<String> = awaited.into_iter().map(describe).collect();

        let should_listen = ports.expects_any && (app_is_young || self.has_listened);
        if should_listen && !open.iter().any(|&port| ports.carries_traffic(port)) {
            problems.push("the app listens on no port yet".into());
        }
        problems
    }
}
