//! Whether one container is ready: its startup probe, its readiness probe under its own thresholds,
//! and its listeners, which show a crash that no hook announces.

use super::errors::ProbeError;
use crate::{Time, traffic::Listener};
use lull_plan::{Container, Plan, Probe};
use std::{collections::BTreeSet, time::Duration};

/// The kubelet stops probing a container within this time of its exit.
const KUBELET_SEES_EXIT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug)]
pub struct Health {
    /// `None` for an app that declares no port, and so may have any that no other container claims.
    ports: Option<BTreeSet<u16>>,
    /// The IDs of the listeners of the container's process.
    pub listeners: BTreeSet<u64>,
    pub process: Process,
    /// When the process was first known of. A probe that began earlier was of another process.
    pub since: Time,
    /// The kubelet asks the agent about this container.
    delegated: bool,
    /// The kubelet has heard from the agent that this process is ready.
    heard_ready: bool,
    has_startup_probe: bool,
    /// The kubelet has asked about this process, so it has passed any startup probe.
    was_asked_about: bool,
    /// An earlier process had listeners. Until this one has too, the kubelet may still be asking about that one.
    awaits_listeners: bool,
    probe_state: Option<ProbeState>,
}

/// Why a container is not ready.
pub struct Problem {
    pub text: String,
    pub judge: Judge,
}

/// Who keeps the pod out of its Services for a problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Judge {
    Agent,
    /// The kubelet, which runs the startup probe.
    StartupProbe,
    /// The kubelet, which runs the `exec` readiness probe.
    ExecProbe,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Process {
    /// The process started while this agent ran.
    New,
    /// The process was serving before this agent began.
    Inherited,
    /// The container's hook has been released. The process is taken to have gone when its listeners have, or at
    /// `until`.
    Retiring { until: Time },
}

/// What a readiness probe's results add up to under its thresholds.
#[derive(Clone, Debug)]
struct ProbeState {
    judge: Judge,
    success_threshold: u32,
    failure_threshold: u32,
    ready: bool,
    /// How many results in a row have gone against `ready`.
    streak: u32,
    /// Why the last probe failed, if it did.
    problem: Option<ProbeError>,
}

impl Health {
    pub fn new(container: &Container, is_app: bool) -> Self {
        let probed =
            [container.readiness.as_ref().and_then(Probe::port), container.liveness.map(|liveness| liveness.port)];
        let ports: BTreeSet<u16> = container.ports.iter().copied().chain(probed.into_iter().flatten()).collect();
        Self {
            ports: if is_app && ports.is_empty() { None } else { Some(ports) },
            listeners: BTreeSet::new(),
            process: Process::New,
            since: Time::ZERO,
            delegated: container.delegated,
            heard_ready: false,
            has_startup_probe: container.has_startup_probe,
            was_asked_about: false,
            awaits_listeners: false,
            probe_state: ProbeState::of(container),
        }
    }

    /// The container was up before the agent restarted. If it was ready, it stays so unless its first probe fails.
    pub fn inherit(&mut self, was_ready: bool) {
        self.process = Process::Inherited;
        if !was_ready {
            return;
        }
        self.was_asked_about = true;
        if let Some(probe_state) = &mut self.probe_state {
            probe_state.ready = true;
            probe_state.streak = probe_state.failure_threshold.saturating_sub(1);
        }
    }

    /// Forgets all that was known of the container's last process.
    pub fn note_new_process(&mut self, now: Time) {
        self.process = Process::New;
        self.since = now;
        self.heard_ready = false;
        self.was_asked_about = false;
        if let Some(probe_state) = &mut self.probe_state {
            probe_state.ready = false;
            probe_state.streak = 0;
            probe_state.problem = None;
        }
    }

    /// Returns whether every listener that the container had is gone.
    pub fn note_listeners(&mut self, plan: &Plan, listeners: &[Listener]) -> bool {
        let own = listeners.iter().filter(|listener| self.owns(plan, listener.port));
        let current: BTreeSet<u64> = own.map(|listener| listener.id).collect();
        let all_gone = !self.listeners.is_empty() && self.listeners.is_disjoint(&current);
        self.awaits_listeners = current.is_empty() && (all_gone || self.awaits_listeners);
        self.listeners = current;
        all_gone
    }

    fn owns(&self, plan: &Plan, port: u16) -> bool {
        match &self.ports {
            Some(ports) => ports.contains(&port),
            None => {
                plan.ports.carries_traffic(port) && plan.containers.iter().all(|other| !other.ports.contains(&port))
            }
        }
    }

    pub fn note_probe(&mut self, began: Time, result: Result<(), ProbeError>) {
        if let Some(probe_state) = &mut self.probe_state
            && began >= self.since
        {
            probe_state.add(result);
        }
    }

    pub fn note_kubelet_asking(&mut self, now: Time) {
        self.was_asked_about |= !self.awaits_listeners || now >= self.since + KUBELET_SEES_EXIT;
    }

    pub fn note_kubelet_heard(&mut self) {
        self.heard_ready = true;
    }

    /// Whether the kubelet may still be running the container's startup probe.
    pub fn awaits_kubelet(&self) -> bool {
        self.delegated && !self.heard_ready
    }

    /// Whether the container is unready because the agent's probes have failed, and not for want of one.
    pub fn fails_its_probe(&self) -> bool {
        matches!(self.probe_state, Some(ProbeState { judge: Judge::Agent, ready: false, problem: Some(_), .. }))
    }

    pub fn is_retiring(&self) -> bool {
        matches!(self.process, Process::Retiring { .. })
    }

    pub fn problem(&self) -> Option<Problem> {
        let (text, judge) = match &self.probe_state {
            _ if self.is_retiring() => ("it is restarting".into(), Judge::Agent),
            Some(ProbeState { ready: false, problem: Some(problem), judge, .. }) => {
                (format!("its readiness probe failed: {problem}"), *judge)
            }
            Some(ProbeState { ready: false, problem: None, judge, .. }) => {
                ("its readiness probe has yet to pass".into(), *judge)
            }
            _ if self.has_startup_probe && !self.was_asked_about => {
                ("its startup probe has yet to pass".into(), Judge::StartupProbe)
            }
            None | Some(ProbeState { ready: true, .. }) => return None,
        };
        Some(Problem { text, judge })
    }
}

impl ProbeState {
    /// `None` if the agent knows of no readiness probe of the container.
    fn of(container: &Container) -> Option<Self> {
        let (judge, success_threshold, failure_threshold) = match (&container.readiness, container.exec_readiness) {
            (Some(probe), _) => (Judge::Agent, probe.success_threshold, probe.failure_threshold),
            (None, Some(probe)) => (Judge::ExecProbe, probe.success_threshold, probe.failure_threshold),
            (None, None) => return None,
        };
        Some(Self { judge, success_threshold, failure_threshold, ready: false, streak: 0, problem: None })
    }

    fn add(&mut self, result: Result<(), ProbeError>) {
        let threshold = if self.ready { self.failure_threshold } else { self.success_threshold };
        self.streak = if result.is_ok() == self.ready { 0 } else { self.streak + 1 };
        if self.streak >= threshold {
            self.ready = !self.ready;
            self.streak = 0;
        }
        self.problem = result.err();
    }
}
