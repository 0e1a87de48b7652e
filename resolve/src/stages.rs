//! Runs the stages in order: from a pod to the original pod, to its model, to the plan.

use crate::{
    decision::{Decision, Injection, NotInjected},
    facts::Facts,
    mesh::Mesh,
    model::PodModel,
    order,
    original::EarlierInjection,
    planning,
    pod::Pod,
    policy::Policy,
    refusal::{LARGEST_PLAN, Refusal},
    resources,
    revision::Revision,
    skip::Skip,
};
use lull_plan::{DecodeError, Plan};

/// Like `injection`, with the reason for a skip as text.
pub fn resolve(policy: &Policy, pod: &Pod, facts: &Facts) -> Result<Decision, Refusal> {
    match injection(policy, pod, facts) {
        Ok(injection) => Ok(Decision::Inject(Box::new(injection))),
        Err(NotInjected::Skipped(skip)) => Ok(Decision::Skip(skip.to_string())),
        Err(NotInjected::Refused(refusal)) => Err(refusal),
    }
}

/// What the pod gets under the policy, or why it gets nothing.
pub fn injection(policy: &Policy, pod: &Pod, facts: &Facts) -> Result<Injection, NotInjected> {
    let spec = policy.expanded(&facts.settings).map_err(Refusal::Invalid)?;
    let written = policy.written_shutdown(&facts.settings).map_err(Refusal::Invalid)?;
    if !spec.enabled() {
        return Err(Skip::Disabled { policy: policy.name.clone() }.into());
    }
    check_agent_can_run(pod)?;

    let earlier = EarlierInjection::find(pod)?;
    let mesh = Mesh::of(pod)?;
    let original = earlier.undo(pod, mesh.as_ref());
    let model = PodModel::new(&original, spec.container.as_deref())?;
    let mut planned = planning::plan(&policy.name, &spec, &written, &model, facts)?;
    earlier.keep_start_hooks(&mut planned.plan);
    order::drain_mesh_proxy(mesh.as_ref(), &mut planned.plan);

    Ok(Injection {
        encoded_plan: encode(&planned.plan)?,
        revision: Revision::new(policy, &facts.settings),
        adopted: earlier.unseen_containers(pod),
        proxied_before: earlier.proxied_ports().to_vec(),
        grace: planned.grace,
        restart_grace: planned.restart_grace,
        hurried: planned.hurried,
        gates: spec.readiness_gates(),
        secrets: planned.secrets,
        resources: resources::of_agent(&spec, &original.spec, facts, &planned.plan),
        mesh,
        warnings: planned.warnings,
        plan: planned.plan,
    })
}

fn check_agent_can_run(pod: &Pod) -> Result<(), Skip> {
    let declared_os = pod.spec.os.as_ref().map(|os| &os.name);
    let os = declared_os.or_else(|| pod.spec.node_selector.get("kubernetes.io/os"));
    if os.is_some_and(|os| os != "linux") {
        return Err(Skip::NotLinux);
    }
    if pod.metadata.annotations.contains_key("kubernetes.io/config.mirror") {
        return Err(Skip::StaticPod);
    }
    Ok(())
}

fn encode(plan: &Plan) -> Result<String, Refusal> {
    let encoded = plan.encode().map_err(DecodeError::from)?;
    if encoded.len() > LARGEST_PLAN {
        return Err(Refusal::PlanTooLarge(encoded.len()));
    }
    Ok(encoded)
}
