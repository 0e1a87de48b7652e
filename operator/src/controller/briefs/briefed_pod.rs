//! What is kept of a pod for its brief.

use crate::controller::pods::InjectedPod;
use k8s_openapi::api::core::v1::ContainerStatus;
use kube::ResourceExt;
use lull_admission::{irreplaceable::Exclusives, names::BRIEF, standing::Marks, workload::WorkloadId};
use lull_plan::{Brief, Plan, names::POD_UID_VARIABLE};
use std::{collections::BTreeMap, net::SocketAddr, time::Duration};

#[derive(PartialEq)]
pub struct BriefedPod {
    pub uid: String,
    pub workload: WorkloadId,
    /// The name of the policy that it was injected from.
    pub policy: Option<String>,
    pub observes: bool,
    pub exclusives: Exclusives,
    pub is_ready: bool,
    pub uses_history: bool,
    /// The brief in its annotation. `None` if there is one that its agent would not take.
    pub written: Option<Box<Brief>>,
    /// `None` if its agent can't need them.
    pub verdicts: Option<Verdicts>,
    pub deletion: Option<Deletion>,
}

/// What the kubelet finds of a pod's containers.
#[derive(PartialEq)]
pub struct Verdicts {
    /// The containers that are ready, each with its count of restarts.
    pub ready: BTreeMap<String, u32>,
    pub need: Need,
}

/// Whether the agent needs to hear the kubelet's verdicts.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    No,
    /// Only the agent is unready. Its start's steps are under way, or wait for a copy of a probe that will never pass.
    IfItLasts,
    Yes,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Deletion {
    pub agent: SocketAddr,
    /// `None` unless it is shorter than the pod's own.
    pub grace: Option<Duration>,
}

impl BriefedPod {
    /// `None` for a pod that takes no brief: one that has stopped, or whose agent is of a release before 0.3.0.
    pub fn of(pod: &InjectedPod, workload: WorkloadId) -> Option<Self> {
        pod.agent_variable(POD_UID_VARIABLE)?;
        let plan = pod.plan()?;
        let deletion = if pod.is_live() { None } else { Some(Deletion::of(pod, &plan)?) };
        let uid = pod.uid()?;
        let written = match pod.annotations().get(BRIEF) {
            Some(json) => Brief::decode(json, &uid).ok(),
            None => Some(Brief { pod: uid.clone(), ..Brief::default() }),
        };
        let has_heard = written.as_ref().is_some_and(|brief| brief.ready.is_some());
        Some(Self {
            uid,
            workload,
            policy: Marks::of(&pod.metadata).injected_from().map(str::to_owned),
            observes: plan.observes,
            exclusives: Exclusives::of(&pod.spec.exclusives),
            is_ready: pod.is_ready(),
            uses_history: !plan.shutdown.ignores_history && !plan.observes,
            written: written.map(Box::new),
            verdicts: Verdicts::of(pod, &plan, has_heard),
            deletion,
        })
    }
}

impl Verdicts {
    /// An agent that `has_heard` a verdict must hear each later one, or it would go by a stale one.
    fn of(pod: &InjectedPod, plan: &Plan, has_heard: bool) -> Option<Self> {
        let awaiting = || plan.containers.iter().filter(|container| container.awaits_brief);
        let has_copy =
            plan.containers.iter().any(|container| container.readiness.is_some() || container.startup.is_some());
        if awaiting().next().is_none() && !(has_copy && plan.has_start_steps()) {
            return None;
        }
        let statuses = pod.status.container_statuses.iter().chain(&pod.status.init_container_statuses);
        let is_listed = |status: &&ContainerStatus| status.ready && plan.container(&status.name).is_some();
        let ready: BTreeMap<String, u32> = statuses
            .filter(is_listed)
            .map(|status| (status.name.clone(), status.restart_count.unsigned_abs()))
            .collect();
        let need = if has_heard || awaiting().any(|container| ready.contains_key(&container.name)) {
            Need::Yes
        } else if ready.contains_key(&plan.app) && pod.agent().is_some_and(|agent| !agent.ready) {
            Need::IfItLasts
        } else {
            Need::No
        };
        Some(Self { ready, need })
    }
}

impl Deletion {
    /// `None` unless the agent still runs.
    fn of(pod: &InjectedPod, plan: &Plan) -> Option<Self> {
        pod.agent()?.state.as_ref()?.running.as_ref()?;
        let given = pod.metadata.deletion_grace_period_seconds?;
        let is_short = pod.spec.termination_grace_period_seconds.is_some_and(|own| given < own);
        Some(Self {
            agent: SocketAddr::new(pod.status.pod_ip.parse().ok()?, plan.agent_port),
            grace: is_short.then(|| Duration::from_secs(given.unsigned_abs())),
        })
    }
}
