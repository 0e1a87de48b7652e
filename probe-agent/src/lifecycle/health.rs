//! Whether one container is ready: its probe under its own thresholds, and its listeners, which
//! show a crash that no hook announces.

use crate::{Time, traffic::Listener};
use lull_plan::{Container, Plan, Probe};
use std::collections::BTreeSet;

#[derive(Clone, Debug)]
pub struct Health {
    /// Its ports, or `None` if it declares none and so may have any that no other claims.
    ports: Option<BTreeSet<u16>>,
    /// The listeners of its running process.
    pub listeners: BTreeSet<u64>,
    /// When this start of it began. A probe that began earlier was of another process.
    pub since: Time,
    /// It has been let go, and its old process may live until then.
    pub retiring_until: Option<Time>,
    /// The kubelet has yet to hear from the agent that it is ready, and may still be probing its start.
    pub unannounced: bool,
    /// It was serving before this agent began.
    pub resumed: bool,
    delegated: bool,
    probe: Option<Thresholds>,
}

#[derive(Clone, Debug)]
struct Thresholds {
    successes: u32,
    failures: u32,
    ready: bool,
    /// Results in a row that go against `ready`.
    streak: u32,
    problem: Option<String>,
}

impl Health {
    pub fn new(container: &Container, is_app: bool) -> Self {
        let probed = container.readiness.iter().filter_map(Probe::port);
        let ports: BTreeSet<u16> =
            container.ports.iter().copied().chain(probed).chain(container.liveness.map(|probe| probe.port)).collect();
        Self {
            ports: (!is_app || !ports.is_empty()).then_some(ports),
            listeners: BTreeSet::new(),
            since: Time::ZERO,
            retiring_until: None,
            unannounced: container.delegated,
            resumed: false,
            delegated: container.delegated,
            probe: container.readiness.as_ref().map(|probe| Thresholds {
                successes: probe.success_threshold,
                failures: probe.failure_threshold,
                ready: false,
                streak: 0,
                problem: None,
            }),
        }
    }

    /// It was up before the agent restarted, so it stays up unless its first probe fails.
    pub fn resume(&mut self) {
        self.resumed = true;
        if let Some(probe) = &mut self.probe {
            (probe.ready, probe.streak) = (true, probe.failures.saturating_sub(1));
        }
    }

    pub fn start_again(&mut self, now: Time) {
        (self.since, self.retiring_until, self.unannounced, self.resumed) = (now, None, self.delegated, false);
        if let Some(probe) = &mut self.probe {
            (probe.ready, probe.streak, probe.problem) = (false, 0, None);
        }
    }

    /// Returns whether the process that had listened is gone.
    pub fn listening(&mut self, plan: &Plan, listeners: &[Listener]) -> bool {
        let unclaimed = |port: u16| {
            plan.ports.carries_traffic(port) && plan.containers.iter().all(|other| !other.ports.contains(&port))
        };
        let own = listeners.iter().filter(|listener| {
            self.ports.as_ref().map_or_else(|| unclaimed(listener.port), |ports| ports.contains(&listener.port))
        });
        let before = std::mem::replace(&mut self.listeners, own.map(|listener| listener.id).collect());
        !before.is_empty() && before.is_disjoint(&self.listeners)
    }

    pub fn probed(&mut self, began: Time, result: Result<(), String>) {
        let Some(probe) = self.probe.as_mut().filter(|_| began >= self.since) else { return };
        probe.streak = if result.is_ok() == probe.ready { 0 } else { probe.streak + 1 };
        if probe.streak >= if probe.ready { probe.failures } else { probe.successes } {
            (probe.ready, probe.streak) = (!probe.ready, 0);
        }
        probe.problem = result.err();
    }

    pub fn problem(&self) -> Option<String> {
        if self.retiring_until.is_some() {
            return Some("it is restarting".into());
        }
        let probe = self.probe.as_ref().filter(|probe| !probe.ready)?;
        Some(match &probe.problem {
            Some(problem) => format!("its readiness probe failed: {problem}"),
            None => "its readiness probe has yet to pass".into(),
        })
    }
}
