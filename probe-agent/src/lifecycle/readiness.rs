//! What keeps the pod from being ready, by name.

use super::health::Health;
use crate::{Time, traffic::Listener};
use lull_plan::Plan;
use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

/// Pods do declare ports that they never open, and that must not keep them out for good.
const EXPECTED_PORT_LIMIT: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub struct Readiness {
    pub containers: BTreeMap<String, Health>,
    /// `None` if the agent can't see listeners.
    listening: Option<BTreeSet<u16>>,
    has_listened: bool,
}

impl Readiness {
    pub fn new(plan: &Plan) -> Self {
        let containers = plan
            .containers
            .iter()
            .map(|container| (container.name.clone(), Health::new(container, container.name == plan.app)));
        Self { containers: containers.collect(), listening: Some(BTreeSet::new()), has_listened: false }
    }

    /// Returns the containers that have begun a new start, each with whether a hook had foretold it.
    pub fn listening(&mut self, plan: &Plan, listeners: Option<&[Listener]>, now: Time) -> Vec<(String, bool)> {
        self.listening = listeners.map(|listeners| listeners.iter().map(|listener| listener.port).collect());
        self.has_listened |= self.listening.iter().flatten().any(|&port| plan.ports.carries_traffic(port));
        let mut restarted = Vec::new();
        for (name, health) in &mut self.containers {
            let gone = listeners.is_some_and(|listeners| health.listening(plan, listeners));
            if gone || health.retiring_until.is_some_and(|until| now >= until) {
                restarted.push((name.clone(), health.retiring_until.is_some()));
                health.start_again(now);
            }
        }
        restarted
    }

    pub fn is_closed(&self, port: u16) -> bool {
        self.listening.as_ref().is_some_and(|listening| !listening.contains(&port))
    }

    pub fn blockers(&self, plan: &Plan, now: Time) -> Vec<String> {
        self.blocked(plan, now).into_iter().map(|(_, blocker)| blocker).collect()
    }

    /// Whether the kubelet's probe of this container, or else of the agent, must fail. What a
    /// container answers for is kept from the agent and so from the gate: the kubelet reads a gate
    /// a sync late, which cost each start and each recovery up to 2 s.
    pub fn blocks(&self, plan: &Plan, container: Option<&str>, now: Time) -> bool {
        let answers_for = |name| plan.container(name).is_some_and(|planned| planned.delegated).then_some(name);
        self.blocked(plan, now).into_iter().any(|(name, _)| answers_for(name) == container)
    }

    fn blocked<'a>(&'a self, plan: &'a Plan, now: Time) -> Vec<(&'a str, String)> {
        let problems = self
            .containers
            .iter()
            .filter_map(|(name, health)| Some((name.as_str(), format!("container {name}: {}", health.problem()?))));
        let mut blocked: Vec<_> = problems.collect();
        if let Some(listening) = &self.listening {
            let patient =
                self.containers.get(&plan.app).is_some_and(|app| !app.resumed && now < app.since + EXPECTED_PORT_LIMIT);
            let expected = plan
                .ports
                .expected
                .difference(&plan.ports.required)
                .filter(|_| patient && plan.ports.expected.is_disjoint(listening));
            let ports = plan.ports.required.difference(listening).chain(expected);
            blocked.extend(ports.map(|port| (plan.app.as_str(), format!("port {port}: nothing listens on it"))));
            let is_deaf = plan.ports.expects_any
                && (patient || self.has_listened)
                && !listening.iter().any(|&port| plan.ports.carries_traffic(port));
            blocked.extend(is_deaf.then(|| (plan.app.as_str(), "the app listens on no port yet".into())));
        }
        blocked
    }
}
