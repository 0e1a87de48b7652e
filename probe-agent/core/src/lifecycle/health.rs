//! Whether one container is ready, as far as the agent can tell: by its copies of the probes, by the kubelet's verdict
//! in a brief, and by the listeners, which show a crash that no hook announces.
//!
//! The kubelet decides whether a probe keeps the pod out of its Services, but for the first seconds after a restart.
//! This serves `/readyz`, the start's steps and the registry.

use super::{errors::ProbeError, probe_state::ProbeState};
use crate::{Time, traffic::Listener};
use lull_plan::{Container, Plan, Probe};
use std::{collections::BTreeSet, time::Duration};

/// The kubelet notices a container's exit within this time, and so what it says later is of the next process.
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
    /// Until then the kubelet may still show the verdict of the process that the agent released for a restart.
    stale_verdict_until: Time,
    startup: Option<ProbeState>,
    readiness: Option<ProbeState>,
    /// Only the kubelet runs the readiness probe, through the hook.
    has_exec_probe: bool,
    /// It has a probe of which only the kubelet knows.
    awaits_kubelet: bool,
    verdict: Option<Verdict>,
}

/// What the kubelet has last been heard to find.
#[derive(Clone, Copy, Debug)]
struct Verdict {
    /// The container's count of restarts if it is ready, so that each process has a verdict of its own.
    ready: Option<u32>,
    heard: Time,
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
    /// The kubelet, whose probe fails.
    Kubelet,
    /// Perhaps nobody, as the agent can't tell what the kubelet finds.
    Unknown,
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

impl Health {
    pub fn new(container: &Container, is_app: bool) -> Self {
        let probed = [&container.readiness, &container.startup].into_iter().flatten().filter_map(Probe::port);
        let probed = probed.chain(container.liveness.map(|liveness| liveness.port));
        let ports: BTreeSet<u16> = container.ports.iter().copied().chain(probed).collect();
        let thresholds = (container.readiness.as_ref().map(|probe| (probe.success_threshold, probe.failure_threshold)))
            .or(container.exec_readiness.map(|probe| (probe.success_threshold, probe.failure_threshold)));
        Self {
            ports: if is_app && ports.is_empty() { None } else { Some(ports) },
            listeners: BTreeSet::new(),
            process: Process::New,
            since: Time::ZERO,
            stale_verdict_until: Time::ZERO,
            startup: (container.startup.is_some() || container.has_startup_probe).then(ProbeState::of_startup_probe),
            readiness: thresholds.map(|(success, failure)| ProbeState::new(success, failure)),
            has_exec_probe: container.exec_readiness.is_some(),
            awaits_kubelet: container.awaits_brief,
            verdict: None,
        }
    }

    /// The container was up before the agent restarted. If it was ready, it stays so unless its first probe fails.
    pub fn inherit(&mut self, was_ready: bool) {
        self.process = Process::Inherited;
        if was_ready {
            self.startup.iter_mut().for_each(|startup| startup.add(Ok(())));
            self.readiness.iter_mut().for_each(ProbeState::pass_until_a_failure);
        }
    }

    /// Forgets all that was known of the container's last process.
    pub fn note_new_process(&mut self, now: Time) {
        if self.is_retiring() {
            self.stale_verdict_until = now + KUBELET_SEES_EXIT;
        }
        self.process = Process::New;
        self.since = now;
        self.startup.iter_mut().chain(&mut self.readiness).for_each(ProbeState::reset);
    }

    /// Returns whether the container's process has gone. A worker that takes a port over through `SO_REUSEPORT`
    /// replaces every listener too, so that counts only if the port was closed, or `may_have_missed_a_gap`.
    pub fn note_listeners(&mut self, plan: &Plan, listeners: &[Listener], may_have_missed_a_gap: bool) -> bool {
        let own = listeners.iter().filter(|listener| self.owns(plan, listener.port));
        let current: BTreeSet<u64> = own.map(|listener| listener.id).collect();
        let all_gone = !self.listeners.is_empty() && self.listeners.is_disjoint(&current);
        self.listeners = current;
        all_gone && (self.listeners.is_empty() || may_have_missed_a_gap || self.is_retiring())
    }

    fn owns(&self, plan: &Plan, port: u16) -> bool {
        match &self.ports {
            Some(ports) => ports.contains(&port),
            None => plan.ports.carries_traffic(port) && !plan.is_declared(port),
        }
    }

    pub fn note_probe(&mut self, began: Time, result: Result<(), ProbeError>) {
        if let Some(readiness) = self.readiness.as_mut().filter(|_| began >= self.since) {
            readiness.add(result);
        }
    }

    pub fn note_startup_probe(&mut self, began: Time, result: Result<(), ProbeError>) {
        if let Some(startup) = self.startup.as_mut().filter(|_| began >= self.since) {
            startup.add(result);
        }
    }

    /// The kubelet asks about a container only once its startup probe has passed. After a crash it may still be asking
    /// about the last process, unless a new one listens.
    pub fn note_kubelet_asking(&mut self, now: Time) {
        if self.since.is_zero() || !self.listeners.is_empty() || now >= self.since + KUBELET_SEES_EXIT {
            self.note_startup_probe(now, Ok(()));
        }
    }

    /// `ready` is the container's count of restarts if the kubelet finds it ready.
    pub fn note_verdict(&mut self, ready: Option<u32>, now: Time) {
        if self.verdict.is_none_or(|verdict| verdict.ready != ready) {
            self.verdict = Some(Verdict { ready, heard: now });
        }
    }

    /// Whether the container is unready because the agent's readiness probes have failed, and not for want of one.
    pub fn fails_its_probe(&self) -> bool {
        let fails = |state: &ProbeState| !state.ready && state.problem.is_some() && !state.is_inconclusive();
        !self.has_exec_probe && self.readiness.as_ref().is_some_and(fails)
    }

    /// Whether the agent's copy of the readiness probe passes. It is true if there is none.
    pub fn passes_its_copy(&self) -> bool {
        self.has_exec_probe || self.readiness.as_ref().is_none_or(|state| state.ready)
    }

    pub fn is_retiring(&self) -> bool {
        matches!(self.process, Process::Retiring { .. })
    }

    pub fn problem(&self, now: Time) -> Option<Problem> {
        if self.is_retiring() {
            return Some(Problem { text: "it is restarting".into(), judge: Judge::Agent });
        }
        let problem = self.problem_with_probes(now)?;
        Some(if now < self.stale_verdict_until { Problem { judge: Judge::Agent, ..problem } } else { problem })
    }

    fn problem_with_probes(&self, now: Time) -> Option<Problem> {
        let is_of_this_process =
            |verdict: &Verdict| verdict.heard >= self.since || now >= self.since + KUBELET_SEES_EXIT;
        let kubelet_passes = self.verdict.filter(is_of_this_process).is_some_and(|verdict| verdict.ready.is_some());
        // A copy that has never passed may be at fault, so the kubelet's verdict stands above it.
        let failing = |state: &&ProbeState| !state.ready && (state.has_passed || !kubelet_passes);
        for (name, state) in [("readiness", &self.readiness), ("startup", &self.startup)] {
            let Some(state) = state.as_ref().filter(failing) else { continue };
            let is_unknown = state.is_inconclusive() || (self.has_exec_probe && state.problem.is_none());
            let text = match &state.problem {
                Some(problem) => format!("its {name} probe failed: {problem}"),
                None => format!("its {name} probe has yet to pass"),
            };
            return Some(Problem { text, judge: if is_unknown { Judge::Unknown } else { Judge::Kubelet } });
        }
        (self.awaits_kubelet && !kubelet_passes).then(|| match self.verdict {
            Some(_) => Problem { text: "the kubelet finds it unready".into(), judge: Judge::Kubelet },
            None => Problem { text: "no brief has said that it passes its probes".into(), judge: Judge::Unknown },
        })
    }
}
