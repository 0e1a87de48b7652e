//! The early webhook's injection, which is there only to show a mesh the probes that it must take over.
//!
//! It adds the agent and nothing else: a hook of Lull's would keep the webhooks that come next from adding theirs. The
//! main webhook withdraws it, injects the pod as those have left it, and then carries over what a mesh has made of the
//! probes.

use super::{
    containers::{container_named, containers},
    sidecar,
};
use crate::{
    json::{at, remove},
    names::PROVISIONAL,
};
use lull_plan::{Plan, names::AGENT_CONTAINER};
use lull_resolve::{FACTS_VOLUME, Facts, Injection, VOLUME};
use serde_json::{Map, Value, json};
use std::collections::BTreeSet;

const READINESS: &str = "readinessProbe";
const LIVENESS: &str = "livenessProbe";

/// A pod as it would be had the early webhook not run.
pub struct Withdrawn {
    pub pod: Value,
    /// The probes that a mesh has taken over. `pod` has them as they were written, so that the plan can copy them.
    taken_over: Vec<TakenOver>,
    agent_port: Value,
}

struct TakenOver {
    container: String,
    field: &'static str,
    probe: Value,
}

/// The pod with the provisional injection. Its annotation holds the readiness probes as they were written.
pub fn add(pod: &Value, injection: Injection, facts: &Facts) -> serde_json::Result<Value> {
    let plan = without_steps(injection.plan);
    let injection = Injection { encoded_plan: plan.encode()?, plan, secrets: BTreeSet::new(), ..injection };
    let mut pod = pod.clone();
    sidecar::add(at(&mut pod, &["spec"]), &injection, facts);
    let copied = injection.plan.containers.iter().filter(|planned| planned.readiness.is_some());
    let spec = at(&mut pod, &["spec"]);
    let written: Map<String, Value> = copied
        .filter_map(|planned| Some((planned.name.clone(), container_named(spec, &planned.name)?[READINESS].clone())))
        .collect();
    *at(&mut pod, &["metadata", "annotations", PROVISIONAL]) = json!(json!(written).to_string());
    Ok(pod)
}

/// If the main webhook is never reached, the pod must start with this plan and none of Lull's hooks.
fn without_steps(mut plan: Plan) -> Plan {
    for container in plan.containers.iter_mut().filter(|container| container.copies_exec_probe()) {
        container.readiness = None;
    }
    Plan { startup: Default::default(), registry: None, stop_steps: Default::default(), proxy: Vec::new(), ..plan }
}

impl Withdrawn {
    pub fn of(pod: &Value) -> Self {
        let mut withdrawn = Self { pod: pod.clone(), taken_over: Vec::new(), agent_port: Value::Null };
        let annotation = pod["metadata"]["annotations"][PROVISIONAL].as_str();
        if let Some(written) = annotation.and_then(|json| serde_json::from_str(json).ok()) {
            withdrawn.withdraw(&written);
        }
        withdrawn
    }

    fn withdraw(&mut self, written: &Map<String, Value>) {
        remove(self.pod.pointer_mut("/metadata/annotations"), PROVISIONAL);
        let spec = at(&mut self.pod, &["spec"]);
        let Some(agent) = take_named(spec, "initContainers", AGENT_CONTAINER) else { return };
        for volume in [VOLUME, FACTS_VOLUME] {
            take_named(spec, "volumes", volume);
        }
        self.agent_port = agent["ports"][0]["containerPort"].clone();
        // Only a mesh has a reason to point the agent's own probes at another port.
        let probed_port = &agent[LIVENESS]["httpGet"]["port"];
        let mut probes = Vec::from([READINESS, LIVENESS].map(|field| TakenOver {
            container: AGENT_CONTAINER.into(),
            field,
            probe: agent[field].clone(),
        }));

        for raw in containers(spec) {
            let Some((name, own)) = raw["name"].as_str().and_then(|name| written.get_key_value(name)) else {
                continue;
            };
            // Any other probe is one that a webhook has put in the place of the container's own.
            if [&self.agent_port, probed_port].contains(&&raw[READINESS]["httpGet"]["port"]) {
                let probe = std::mem::replace(at(raw, &[READINESS]), own.clone());
                probes.push(TakenOver { container: name.clone(), field: READINESS, probe });
            }
        }
        if *probed_port != self.agent_port {
            self.taken_over = probes;
        }
    }

    /// Puts the mesh's form of each probe into the pod as it is admitted, with the agent or without.
    pub fn carry_over(&self, admitted: &mut Value) {
        for TakenOver { container, field, probe } in &self.taken_over {
            let Some(raw) = container_named(at(admitted, &["spec"]), container) else { continue };
            let Some(Value::Object(new)) = raw.get_mut(*field) else { continue };
            // The agent may have moved to another port, to which the mesh's form doesn't lead.
            let is_the_same = |kind: &&str| {
                new.get(*kind).is_some_and(|action| container != AGENT_CONTAINER || action["port"] == self.agent_port)
            };
            if let Some(kind) = ["httpGet", "tcpSocket", "grpc"].into_iter().find(is_the_same)
                && probe["httpGet"].is_object()
            {
                new.remove(kind);
                new.insert("httpGet".into(), probe["httpGet"].clone());
            }
        }
    }
}

/// Takes a member out of one of the spec's lists, and the list too if that leaves it empty.
fn take_named(spec: &mut Value, list: &str, name: &str) -> Option<Value> {
    let members = spec.get_mut(list)?.as_array_mut()?;
    let taken = members.remove(members.iter().position(|member| member["name"] == name)?);
    if members.is_empty() {
        remove(Some(spec), list);
    }
    Some(taken)
}
