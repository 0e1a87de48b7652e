//! Puts together the advice for one workload, from the cluster's objects and what was seen of one pod.

use super::{
    forecast::{ASSUMED_LAG, Forecasts, Loss, Scene},
    remedy::{Change, Remedy, Surroundings, kubectl},
};
use crate::{
    agent, irreplaceable,
    objects::Objects,
    owners::Owners,
    workload::{can_be_rolled, selects, template, text, title},
};
use anyhow::Context;
use lull_admission::{
    names::{DEFAULT_POLICY, NO_POLICY, NOT_REDIRECTED, POLICY, POLICY_COPIED},
    trouble::Trouble,
    workload::{Succession, WorkloadId},
};
use lull_crds::{GracefulPolicySpec, Mode, Scope, manifest::drop_nulls};
use lull_history::History;
use lull_plan::{Observation, Plan};
use lull_resolve::{Facts, Injection, Policy, UnfitPolicy, pod::Pod};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
    time::Duration,
};

const KEPT_CONNECTIONS: &str = "Whether the app cuts its kept connections, which only a stop shows. A policy with \
    mode: Observe counts that and changes nothing else. Ask again once a stop has lost requests.";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Advice {
    pub namespace: String,
    pub workload: String,
    /// The policy that it has opted in to.
    pub current_policy: Option<String>,
    pub observed_lag_seconds: Option<f64>,
    /// What is wrong between it and that policy. It must be mended before any pod is replaced.
    pub unfit: Option<String>,
    /// It has the annotation `none`, so it is neither watched nor advised.
    pub opted_out: bool,
    /// Why there is no diagnosis.
    pub not_watched: Option<String>,
    #[serde(flatten)]
    pub diagnosis: Option<Diagnosis>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Diagnosis {
    pub pod: String,
    /// How many pods of the workload were not watched.
    pub other_pods: usize,
    pub has_agent: bool,
    pub seen: Observation,
    /// The pod, workload or node of each caller's address that has one.
    pub names: BTreeMap<IpAddr, String>,
    pub today: Forecasts,
    /// With the advised policy and changes.
    pub with_lull: Forecasts,
    pub unknown: Vec<String>,
    /// False if Lull would do nothing for it that is worth a rollout, or nothing more than it does.
    pub helps: bool,
    /// It has kept connections, and no stop has shown whether the app cuts them.
    #[serde(skip)]
    pub awaits_a_verdict: bool,
    /// False if the policy that it has, or `default`, would do as it is.
    pub needs_policy: bool,
    pub policy: Value,
    pub changes: Vec<Change>,
    /// The command that makes the workload name `policy`, unless it does.
    pub opt_in: Option<String>,
}

impl Advice {
    pub fn new(workload: &Value, objects: &Objects, diagnosis: Result<Diagnosis, String>) -> Self {
        let namespace = text(&workload["metadata"]["namespace"]);
        Self {
            namespace: namespace.into(),
            workload: title(workload),
            current_policy: objects.policy_name(namespace, &template(workload).unwrap_or_default()),
            observed_lag_seconds: objects.lag(&WorkloadId::of_object(workload)).map(|lag| lag.as_secs_f64()),
            unfit: unfit(workload, objects),
            opted_out: has_opted_out(workload),
            not_watched: diagnosis.as_ref().err().cloned(),
            diagnosis: diagnosis.ok(),
        }
    }

    /// The worst is the greatest. A workload that was not watched is worse only than one that is known to be safe.
    pub fn severity(&self) -> (Loss, bool, Loss, Duration) {
        match &self.diagnosis {
            Some(Diagnosis { today, .. }) => {
                (today.blunt.loss, today.blunt.loss > Loss::None, today.graceful.loss, today.blunt.exit)
            }
            None if self.opted_out => (Loss::None, false, Loss::None, Duration::ZERO),
            None => (Loss::Possible, false, Loss::None, Duration::ZERO),
        }
    }
}

pub fn has_opted_out(workload: &Value) -> bool {
    template(workload).unwrap_or_default()["metadata"]["annotations"][POLICY] == NO_POLICY
}

fn unfit(workload: &Value, objects: &Objects) -> Option<String> {
    let namespace = text(&workload["metadata"]["namespace"]);
    let template = template(workload).filter(|_| !has_opted_out(workload))?;
    let name = objects.policy_name(namespace, &template).unwrap_or_else(|| DEFAULT_POLICY.into());
    let admission = objects.admit(workload, &name, Pod::deserialize(&template).ok()?).ok()?.admission;
    let trouble = Trouble::of(&admission).filter(|trouble| trouble.kind.is_fault())?;
    Some(format!("under the policy {name:?}, {trouble}"))
}

/// The plan that protects a pod or a template under a spec, with whatever doesn't fit left out.
pub fn plan_for(pod: &Value, spec: &GracefulPolicySpec, facts: &Facts) -> anyhow::Result<Plan> {
    Ok(injection_for(pod, spec, facts)?.plan)
}

fn injection_for(pod: &Value, spec: &GracefulPolicySpec, facts: &Facts) -> anyhow::Result<Injection> {
    let mut facts = facts.clone();
    facts.chart.allowances.unfit_policy = UnfitPolicy::Trim;
    facts.chart.settings.policy_defaults.enabled = None;
    let spec = GracefulPolicySpec { enabled: None, mode: Some(Mode::Protect), ..spec.clone() };
    let policy = Policy { name: DEFAULT_POLICY.into(), scope: Scope::Namespace, spec };
    lull_resolve::injection(&policy, &Pod::deserialize(pod)?, &facts).context("Lull would leave its pods alone")
}

impl Diagnosis {
    pub fn new(
        workload: &Value,
        pod: &Value,
        seen: Observation,
        names: BTreeMap<IpAddr, String>,
        objects: &Objects,
        owners: &Owners,
    ) -> anyhow::Result<Self> {
        let namespace = text(&workload["metadata"]["namespace"]);
        let template = template(workload).unwrap_or_default();
        let current_name = objects.policy_name(namespace, &template);
        let kept_name = current_name.clone().unwrap_or_else(|| DEFAULT_POLICY.into());
        objects.check_visible(namespace, &kept_name)?;
        let current = objects.policy(namespace, &kept_name);
        let spec = current.as_ref().map(|policy| policy.spec.clone()).unwrap_or_default();
        let settings = objects.chart().settings;
        let is_off = current.as_ref().is_ok_and(|policy| policy.is_off(&settings));
        let observes = spec.mode.or(settings.policy_defaults.mode) == Some(Mode::Observe);
        let mode = if observes { Some(Mode::Protect) } else { spec.mode };
        let spec = GracefulPolicySpec { enabled: None, mode, ..spec };
        // The advice is to opt in by an annotation, unless the namespace's label has done so.
        let mut opted_in = Pod::deserialize(&template)?;
        if current_name.is_none() {
            opted_in.metadata.annotations.insert(POLICY.into(), kept_name.clone());
        }
        let facts = objects.facts(workload, &opted_in)?;
        let has_agent = agent::container(pod).is_some();
        let running_plan = agent::plan(pod).filter(|plan| !plan.observes && !is_off);
        let next_plan = plan_for(&template, &spec, &facts)?;
        // A template doesn't show the mesh and the hooks that other webhooks add.
        let pods_plan = running_plan.clone().map_or_else(|| plan_for(pod, &spec, &facts), Ok)?;

        // A mesh's pool is kept too, but the mesh moves its callers one request at a time.
        let pinned = if pods_plan.callers.allows_for_mesh() { BTreeSet::new() } else { seen.kept_alive.clone() };
        let lag = objects.lag(&WorkloadId::of_object(workload));
        let stops = objects.stops(&WorkloadId::of_object(workload));
        let lessons = History::of(&stops).lessons;
        let irreplaceable = irreplaceable::find(workload, &template, objects);
        let is_lone = irreplaceable.is_some() || is_lone(workload);
        let scene = Scene { seen: &seen, lag, stops: &stops, lessons: &lessons, is_lone, irreplaceable, pinned };
        let today = if running_plan.is_some() { scene.with_lull(&pods_plan) } else { scene.without_lull(&pods_plan) };

        let services: Vec<&Value> = objects.all("Service", namespace).filter(|service| selects(service, pod)).collect();
        let pods: Vec<&Value> = objects.all("Pod", namespace).collect();
        let around = Surroundings {
            workload,
            services: &services,
            pods: &pods,
            owners,
            plan: &next_plan,
            minor_version: facts.minor_version,
            // A template doesn't show a mesh, and only a pod shows what the API server has refused.
            redirects: injection_for(pod, &spec, &facts)?.no_redirect.is_none()
                && pod["metadata"]["annotations"].get(NOT_REDIRECTED).is_none(),
        };
        let mut remedy = Remedy::new(spec.clone(), template, &scene, &around);
        let advised_plan = plan_for(&remedy.template, &remedy.spec, &facts)?;
        // These come first, since a pod with the proxy gets no traffic until they are made.
        let openings = objects.network_policy_warnings(namespace, pod, &advised_plan)?;
        remedy.changes.splice(..0, openings.into_iter().map(|why| Change { why, command: None }));
        let is_moved =
            |port: &u16| remedy.proxied.contains(port) && advised_plan.proxy.iter().any(|it| it.app_port == *port);
        let pinned: BTreeSet<u16> = scene.pinned.iter().copied().filter(|port| !is_moved(port)).collect();
        // The lag of clients that never left says nothing of how soon they will once the proxy moves them.
        let lag = if pinned == scene.pinned { lag } else { None };
        let lag_was_cut_off = scene.outlasts_wait(pods_plan.shutdown.limits.max_wait).is_some();
        let may_be_cut = scene.cut_ports().next().is_some() && !is_lone && !stops.has_cut_requests();
        let mut with_lull = Scene { pinned, lag, ..scene }.with_lull(&advised_plan);
        with_lull.blunt.exit_may_be_later = lag_was_cut_off;
        with_lull.graceful.exit_may_be_later = lag_was_cut_off;

        // A protected pod's limits are raised before they are reached, which no forecast shows a gain from.
        let helps = with_lull.are_better_than(&today) || (running_plan.is_some() && remedy.spec != spec);
        let would_do = |policy: &Policy| {
            policy.spec.enabled() && GracefulPolicySpec { enabled: None, ..policy.spec.clone() } == remedy.spec
        };
        let needs_policy = helps && !current.as_ref().is_ok_and(would_do);
        if !helps {
            remedy.spec = current.map(|policy| policy.spec).unwrap_or_default();
        }
        let name = name_for(workload, current_name.as_deref(), needs_policy, objects, owners);
        let wanted = if needs_policy { &name } else { &kept_name };
        let other_pods = pods.iter().filter(|other| owners.belongs_to(other, workload)).count().saturating_sub(1);
        let mut unknown = unknown(&seen, lag, running_plan.is_some(), &pods_plan, &remedy);
        if may_be_cut {
            unknown.push(KEPT_CONNECTIONS.into());
        }
        if other_pods > 0 {
            unknown.push(format!(
                "Traffic that only its other pods get, as a few kept connections may. It has {other_pods} more."
            ));
        }
        Ok(Self {
            other_pods,
            unknown,
            pod: text(&pod["metadata"]["name"]).into(),
            has_agent,
            helps,
            awaits_a_verdict: may_be_cut,
            opt_in: (helps && current_name.as_ref() != Some(wanted)).then(|| opt_in(workload, wanted)).flatten(),
            policy: manifest(namespace, &name, &remedy.spec),
            changes: remedy.changes,
            needs_policy,
            today,
            with_lull,
            names,
            seen,
        })
    }
}

fn is_lone(workload: &Value) -> bool {
    let Succession { cannot_surge, has_siblings, .. } = Succession::of(workload);
    cannot_surge && (!has_siblings || workload["spec"]["strategy"]["type"] == "Recreate")
}

/// A name under which the advised policy replaces or hides none that other workloads may have.
fn name_for(workload: &Value, current: Option<&str>, has_changed: bool, objects: &Objects, owners: &Owners) -> String {
    let namespace = text(&workload["metadata"]["namespace"]);
    let own = text(&workload["metadata"]["name"]);
    let kind = text(&workload["kind"]).to_lowercase();
    let stem = if kind == "deployment" { own.to_owned() } else { format!("{own}-{kind}") };
    let is_shared = |name: &str| {
        let mut others = objects.all("Pod", namespace).filter(|pod| !owners.belongs_to(pod, workload));
        others.any(|pod| objects.policy_name(namespace, pod).as_deref() == Some(name))
    };
    if let Some(current) = current
        && objects.scope_of(namespace, current) == Some(Scope::Namespace)
        && (!has_changed || (current == stem && !is_shared(current)))
        && current != DEFAULT_POLICY
    {
        return current.into();
    }
    let is_free = |name: &String| {
        ![DEFAULT_POLICY, NO_POLICY].contains(&name.as_str()) && objects.scope_of(namespace, name).is_none()
    };
    let numbered = (2..u32::MAX).map(|number| format!("{stem}-{number}"));
    [stem.clone()].into_iter().chain(numbered).find(is_free).unwrap_or_default()
}

fn manifest(namespace: &str, name: &str, spec: &GracefulPolicySpec) -> Value {
    let resource = Scope::Namespace.resource();
    let metadata = json!({"name": name, "namespace": namespace});
    let mut policy =
        json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, "spec": spec});
    drop_nulls(&mut policy);
    policy
}

/// `None` for a kind that can't be rolled.
fn opt_in(workload: &Value, policy: &str) -> Option<String> {
    if !can_be_rolled(workload) {
        return None;
    }
    let on_template = &workload["spec"]["template"]["metadata"]["annotations"];
    // A template's own annotation wins over its workload's, and the operator may not be able to read a custom kind.
    let is_custom = WorkloadId::of_object(workload).built_in().is_none();
    Some(if on_template[POLICY] != on_template[POLICY_COPIED] || is_custom {
        let patch = json!({"spec": {"template": {"metadata": {"annotations": {POLICY: policy}}}}});
        format!("{} --type=merge -p '{patch}'", kubectl("patch", workload))
    } else {
        format!("{} --overwrite {POLICY}={policy}", kubectl("annotate", workload))
    })
}

fn unknown(seen: &Observation, lag: Option<Duration>, is_protected: bool, plan: &Plan, remedy: &Remedy) -> Vec<String> {
    let mut unknown = vec![
        "How the app takes SIGTERM. An abrupt one exits at once; a graceful one finishes its requests.".to_owned(),
        "Callers and requests that are too rare to have come while it was watched.".to_owned(),
    ];
    if lag.is_none() {
        unknown.push(format!("How long a balancer lags, which only a stop shows. The times assume {ASSUMED_LAG:?}."));
    }
    if !is_protected && plan.container(&plan.app).is_some_and(|app| app.runs_own_hook()) {
        unknown.push("What the app's own preStop hook does. Today's forecast gives it no time.".into());
    }
    if !remedy.proxied.is_empty() {
        unknown.push(
            "Whether the kept connections speak cleartext HTTP or gRPC, which the proxy needs to move them.".into(),
        );
    }
    if seen.subscriptions > 0 {
        unknown.push(format!(
            "Whether the {} streams that never ended are subscriptions. Any stop ends those, so they count as no loss.",
            seen.subscriptions
        ));
    }
    unknown
}
