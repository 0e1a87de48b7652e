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
        Self { app: plan.app.clone(), containers, open_ports: Some(BTreeSet::new()), has_listened: false }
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
        let mut gone = Vec::new();
        for (name, health) in &mut self.containers {
            let has_closed = listeners.is_some_and(|listeners| health.note_listeners(plan, listeners));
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

    pub fn note_kubelet_asking(&mut self, container: &str, now: Time) {
        if let Some(health) = self.containers.get_mut(container) {
            health.note_kubelet_asking(now);
        }
    }

    /// The kubelet has been told that this container is ready.
    pub fn note_kubelet_heard(&mut self, container: &str) {
        if let Some(health) = self.containers.get_mut(container) {
            health.note_kubelet_heard();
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

    pub fn unready(&self) -> BTreeSet<String> {
        self.containers.iter().filter(|(_, health)| health.problem().is_some()).map(|(name, _)| name.clone()).collect()
    }

    /// Whether a probe that only the kubelet runs is all that is left to pass.
    pub fn awaits_only_the_kubelets_probes(&self, plan: &Plan, now: Time) -> bool {
        let blockers = self.all_blockers(plan, now);
        !blockers.is_empty() && blockers.iter().all(|blocker| blocker.judge != Judge::Agent)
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

    /// Whether the kubelet has heard that each container that it asks about is ready.
    pub fn kubelet_has_heard(&self) -> bool {
        !self.containers.values().any(Health::awaits_kubelet)
    }

    /// Whether nothing listens on this port. False if the agent can't see listeners.
    pub fn is_closed(&self, port: u16) -> bool {
        self.open_ports.as_ref().is_some_and(|open| !open.contains(&port))
    }

    pub fn blockers(&self, plan: &Plan, now: Time) -> Vec<String> {
        self.all_blockers(plan, now).into_iter().map(|blocker| blocker.text).collect()
    }

    pub fn awaits_only_exec_probes(&self, plan: &Plan, now: Time) -> bool {
        self.all_blockers(plan, now).iter().all(|blocker| blocker.judge == Judge::ExecProbe)
    }

    /// Whether the kubelet's probe of this container, or with `None` of the agent, must fail.
    ///
    /// A blocker fails its own container's probe if the agent answers that one, and else the agent's.
    /// The agent's probe sets the readiness gate, which the kubelet reads only at its next sync, so
    /// failing both would delay each start and each recovery by up to 2 s. For that reason too, a
    /// probe that the kubelet runs itself fails neither.
    pub fn blocks(&self, plan: &Plan, container: Option<&str>, now: Time) -> bool {
        self.all_blockers(plan, now).iter().filter(|blocker| blocker.judge == Judge::Agent).any(|blocker| {
            let is_delegated = plan.container(blocker.container).is_some_and(|planned| planned.delegated);
            if is_delegated { container == Some(blocker.container) } else { container.is_none() }
        })
    }

    fn app(&self) -> Option<&Health> {
        self.containers.get(&self.app)
    }

    fn all_blockers(&self, plan: &Plan, now: Time) -> Vec<Blocker<'_>> {
        let mut blockers = Vec::new();
        for (name, health) in &self.containers {
            if let Some(Problem { text, judge }) = health.problem() {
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
        if app_is_young && ports.expected.is_disjoint(open) {
            awaited.extend(ports.expected.difference(&ports.required));
        }
        let mut problems: Vec<String> =
            awaited.into_iter().map(|port| format!("port {port}: nothing listens on it")).collect();

        let should_listen = ports.expects_any && (app_is_young || self.has_listened);
        if should_listen && !open.iter().any(|&port| ports.carries_traffic(port)) {
            problems.push("the app listens on no port yet".into());
        }
        problems
    }
}
