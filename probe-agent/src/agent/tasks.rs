//! The tasks that the lifecycle starts and stops: the probers, the current job, and the registry's.

use crate::{
    inbox::Handle,
    lifecycle::{Job, Ticket},
    registry::{self, Wanted, Weight},
    steps::{PodAccess, jobs, prober},
};
use lull_plan::Plan;
use std::{collections::HashMap, sync::Arc};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

pub struct Tasks {
    plan: Arc<Plan>,
    pod: PodAccess,
    agent: Handle,
    /// The probes that run, by the name of their container.
    probers: HashMap<String, AbortOnDropHandle<()>>,
    job: Option<AbortOnDropHandle<()>>,
    registration: watch::Sender<Wanted>,
}

impl Tasks {
    pub fn new(plan: Arc<Plan>, pod: PodAccess, agent: Handle) -> Self {
        Self { plan, pod, agent, probers: HashMap::new(), job: None, registration: watch::Sender::default() }
    }

    /// Starts the container's probes afresh, if it has any.
    pub fn start_probing(&mut self, container: String, delayed: bool) {
        let Some(planned) = self.plan.container(&container) else { return };
        let probing = prober::probe_forever(planned.clone(), delayed, self.pod.clone(), self.agent.clone());
        self.probers.insert(container, AbortOnDropHandle::new(tokio::spawn(probing)));
    }

    pub fn stop_probing(&mut self) {
        self.probers.clear();
    }

    /// Aborts the job that runs, and starts this one in its place.
    pub fn replace_job(&mut self, job: Option<(Ticket, Job)>) {
        self.job = job.map(|(ticket, job)| {
            let running = jobs::run(ticket, job, self.plan.clone(), self.pod.clone(), self.agent.clone());
            AbortOnDropHandle::new(tokio::spawn(running))
        });
    }

    /// Starts the task that makes the registry follow `set_listed` and `set_weight`, if the plan has a registry.
    pub fn start_registry(&self) {
        if let Some(kind) = self.plan.registry.clone() {
            tokio::spawn(registry::run(kind, self.pod.clone(), self.registration.subscribe(), self.agent.clone()));
        }
    }

    pub fn set_listed(&self, listed: bool) {
        self.registration.send_modify(|wanted| wanted.listed = Some(listed));
    }

    pub fn set_weight(&self, percent: u8) {
        self.registration.send_modify(|wanted| wanted.weight = Some(Weight { percent }));
    }
}
