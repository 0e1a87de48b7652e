//! Runs the stages in order: from a pod to the original pod, to its model, to the plan.

use crate::{
    allowances::UnfitPolicy,
    facts::{Facts, OptIn},
    helpable,
    injection::{Injection, NotInjected},
    mesh::Mesh,
    model::PodModel,
    names::VOLUME,
    order,
    original::EarlierInjection,
    planning,
    pod::Pod,
    policy::Policy,
    refusal::{LARGEST_PLAN, Refusal},
    resources,
    revision::Revision,
    skip::Skip,
    slips, trim,
};
use lull_crds::{EffectivePolicy, Scope};
use lull_plan::{DecodeError, Plan, names::SHARED_DIR};
use std::path::Path;

/// What the pod gets under the policy, or why it gets nothing.
pub fn injection(policy: &Policy, pod: &Pod, facts: &Facts) -> Result<Injection, NotInjected> {
    let effective = policy.effective(&facts.chart.settings).map_err(Refusal::Invalid)?;
    if !effective.spec.enabled() {
        let name = policy.name.clone();
        return Err(NotInjected::Skipped(match policy.scope {
            Scope::Namespace => Skip::Disabled { policy: name },
            Scope::Cluster => Skip::DisabledInCluster { policy: name },
        }));
    }
    check_agent_can_run(pod)?;
    match whole_injection(policy, &effective, pod, facts) {
        Err(NotInjected::Refused(_)) if facts.chart.allowances.unfit_policy == UnfitPolicy::Trim => {
            trimmed_injection(policy, effective, pod, facts).map_err(|failure| match failure {
                NotInjected::Refused(refusal) => Skip::NothingFits(refusal.to_string()).into(),
                skipped @ NotInjected::Skipped(_) => skipped,
            })
        }
        whole => whole,
    }
}

/// What the pod gets of the parts of the policy that fit it.
fn trimmed_injection(
    policy: &Policy,
    mut effective: EffectivePolicy,
    pod: &Pod,
    facts: &Facts,
) -> Result<Injection, NotInjected> {
    let original = EarlierInjection::find(pod)?.undo(pod, Mesh::of(pod)?.as_ref());
    let mut left_out = trim::trim(&mut effective.spec, policy.scope, &original, facts)?;
    let mut injection = whole_injection(policy, &effective, pod, facts);
    if let Err(NotInjected::Refused(refusal @ Refusal::PlanTooLarge(_))) = &injection {
        left_out.push(trim::remove_steps(&mut effective.spec, refusal));
        injection = whole_injection(policy, &effective, pod, facts);
    }
    Ok(Injection { left_out, ..injection? })
}

/// What the pod gets of all of `effective`.
fn whole_injection(
    policy: &Policy,
    effective: &EffectivePolicy,
    pod: &Pod,
    facts: &Facts,
) -> Result<Injection, NotInjected> {
    let spec = &effective.spec;
    let settings = &facts.chart.settings;
    let earlier = EarlierInjection::find(pod)?;
    let mesh = Mesh::of(pod)?;
    let original = earlier.undo(pod, mesh.as_ref());
    // An agent that is there already can't be taken out again.
    let may_pass_over = facts.opt_in == OptIn::Namespace && !earlier.exists();
    if may_pass_over {
        helpable::check_pod(&original, spec)?;
    }
    let model = PodModel::new(&original, spec.container.as_deref(), facts)?;
    let mut planned = planning::plan(&policy.name, effective, &model, facts)?;
    check_mounts(pod, &planned.plan)?;
    planned.warnings.extend(slips::of_ignored_ports(effective, policy.scope, &model, facts));
    earlier.keep_start_hooks(&mut planned.plan);
    order::drain_mesh_proxy(mesh.as_ref(), &mut planned.plan);
    let resources = resources::of_agent(spec, &original.spec, facts, &planned.plan);
    if may_pass_over {
        helpable::check_room(&original, &resources, facts)?;
    }

    Ok(Injection {
        encoded_plan: encode(&planned.plan)?,
        revision: Revision::new(policy, settings),
        proxied_before: earlier.ports_taken_by_name(),
        was_observed: earlier.observes(),
        no_redirect: model.no_redirect.clone(),
        grace: planned.grace,
        restart_grace: planned.restart_grace,
        gates: spec.readiness_gates(),
        secrets: planned.secrets,
        resources,
        mesh,
        warnings: planned.warnings,
        left_out: Vec::new(),
        agent_image: spec.agent().image.unwrap_or_else(|| settings.agent_image.clone()),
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

/// The API server refuses two mounts at one path, and the runtime can't make one inside Lull's, which is read-only.
fn check_mounts(pod: &Pod, plan: &Plan) -> Result<(), Refusal> {
    let gets_hook =
        |name: &str| !plan.observes && plan.container(name).is_some_and(|planned| !planned.sidecar || planned.held);
    for container in pod.spec.own_containers().filter(|container| gets_hook(&container.name)) {
        let mut own_mounts = container.volume_mounts.iter().filter(|mount| mount.name != VOLUME);
        if let Some(mount) = own_mounts.find(|mount| Path::new("/").join(&mount.mount_path).starts_with(SHARED_DIR)) {
            return Err(Refusal::PathTaken { container: container.name.clone(), path: mount.mount_path.clone() });
        }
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
