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
}

impl Readiness {
    pub fn new(plan: &Plan) -> Self {
        let containers = plan
            .containers
            .iter()
            .map(|container| (container.name.clone(), Health::new(container, container.name == plan.app)));
        Self { containers: containers.collect(), listening: Some(BTreeSet::new()) }
    }

    /// Returns the containers that have begun a new start.
    pub fn listening(&mut self, plan: &Plan, listeners: Option<&[Listener]>, now: Time) -> Vec<String> {
        self.listening = listeners.map(|listeners| listeners.iter().map(|listener| listener.port).collect());
        let mut restarted = Vec::new();
        for (name, health) in &mut self.containers {
            let gone = listeners.is_some_and(|listeners| health.listening(plan, listeners));
            if gone || health.retiring_until.is_some_and(|until| now >= until) {
                health.start_again(now);
                restarted.push(name.clone());
            }
        }
        restarted
    }

    pub fn blockers(&self, plan: &Plan, now: Time) -> Vec<String> {
        let problems = self
            .containers
            .iter()
            .filter_map(|(name, health)| Some(format!("container {name}: {}", health.problem()?)));
        let mut blockers: Vec<String> = problems.collect();
        if let Some(listening) = &self.listening {
            blockers.extend(
                plan.ports.required.difference(listening).map(|port| format!("port {port}: nothing listens on it")),
            );
            let patient = self.containers.get(&plan.app).is_some_and(|app| now < app.since + EXPECTED_PORT_LIMIT);
            if patient && plan.ports.expected.is_disjoint(listening) {
                blockers
                    .extend(plan.ports.expected.iter().map(|port| format!("port {port}: nothing listens on it yet")));
            }
        }
        blockers
    }
}
