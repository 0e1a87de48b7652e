//! What admission makes of one workload's next pod.

use super::{
    changes::{self, Change},
    decisions::{self, Decision, Topic},
};
use crate::{
    irreplaceable,
    objects::{NextPod, Objects},
    routes::{self, AllRoutes},
    timeline::{self, Grace, Step},
    workload::{template, text, title},
};
use anyhow::Context;
use lull_admission::{
    admit::{Admission, SkipReason},
    names::{DEFAULT_POLICY, NO_POLICY, POLICY},
    opt_in::namespace_can_opt_in,
    proxied::ProxiedPorts,
    routes::ProxyNeeds,
    trouble::Trouble,
};
use lull_plan::Dropped;
use lull_resolve::{Injection, OptIn, pod::Pod};
use serde::Serialize;
use serde_json::Value;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    pub namespace: String,
    pub workload: String,
    pub policy: Option<String>,
    /// The policy is that of `--policy`.
    pub preview: bool,
    pub outcome: Outcome,
    /// Why the pod gets no agent.
    pub reason: Option<String>,
    /// The container that Lull takes for the app.
    pub app: Option<String>,
    /// Those beyond what every protected pod gets.
    pub changes: Vec<Change>,
    pub decisions: Vec<Decision>,
    pub start: Vec<String>,
    pub stop: Vec<Step>,
    /// Which way the proxy takes each port.
    pub proxy: Vec<String>,
    /// What a stop would not wait for, and why.
    pub dropped: Vec<Dropped>,
    /// The same in words.
    pub short_limits: Option<String>,
    pub grace_period: Option<Grace>,
    /// The parts of the policy that don't fit.
    pub left_out: Vec<String>,
    pub warnings: Vec<String>,
    pub patch: json_patch::Patch,
    /// In a table, what its namespace's label `default` would do to a workload that has not opted in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub if_opted_in: Option<Box<Explanation>>,
    /// The policy doesn't fit, in a way that its author didn't mean.
    #[serde(skip)]
    pub is_unfit: bool,
}

/// The worst comes last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Outcome {
    #[default]
    NotOptedIn,
    Skipped,
    Observed,
    Injected,
    /// The user may not read its policy.
    Unknown,
    Refused,
}

pub struct Subject<'a> {
    pub workload: &'a Value,
    pub routes: &'a AllRoutes<'a>,
    pub objects: &'a Objects,
}

impl Explanation {
    /// What a table's line is about.
    pub fn shown(&self) -> &Self {
        self.if_opted_in.as_deref().unwrap_or(self)
    }

    /// The worst is the greatest.
    pub fn severity(&self) -> (bool, bool, Option<Topic>, Outcome, usize) {
        let shown = self.shown();
        let worst_topic = shown.decisions.iter().map(|decision| decision.topic).max();
        (shown.outcome == Outcome::Refused, self.is_unfit, worst_topic, shown.outcome, shown.changes.len())
    }
}

impl Subject<'_> {
    /// `preview` names a policy in place of the workload's own, and `opt_in` is how it is taken to have chosen that.
    pub fn explain(&self, preview: Option<&str>, opt_in: OptIn) -> anyhow::Result<Explanation> {
        let raw = template(self.workload).unwrap_or_default();
        let mut pod: Pod = serde_path_to_error::deserialize(&raw).context("its pod template")?;
        let has_opted_out = pod.metadata.annotations.get(POLICY).is_some_and(|name| name == NO_POLICY);
        let is_annotated = pod.metadata.annotations.contains_key(POLICY);
        let label_applies = opt_in == OptIn::Namespace && !is_annotated && namespace_can_opt_in(self.namespace());
        if let Some(name) = preview.filter(|_| opt_in == OptIn::Annotation) {
            pod.metadata.annotations.insert(POLICY.into(), name.into());
        }
        let preview = preview.filter(|_| opt_in == OptIn::Annotation || label_applies);
        if let Some(name) = preview.map(str::to_owned).or_else(|| self.objects.policy_name(self.namespace(), &raw)) {
            return self.under(&name, preview.is_some(), &raw, pod);
        }

        // A rollback may have taken away the annotation, and with it a port's name that a Service still has.
        let warnings = self.routes.faults(self.workload, ProxyNeeds::default());
        let decisions = Decision::each(Topic::Service, warnings.clone());
        let mut if_opted_in = label_applies.then(|| self.under(DEFAULT_POLICY, true, &raw, pod)).transpose()?;
        if let Some(preview) = if_opted_in.as_mut().filter(|preview| preview.outcome != Outcome::Injected) {
            preview.decisions.extend(decisions.clone());
        }
        let reason = if has_opted_out {
            format!("it has {POLICY}: none")
        } else {
            format!("annotate it with {POLICY}: default")
        };
        Ok(Explanation {
            reason: Some(reason),
            decisions,
            warnings,
            if_opted_in: if_opted_in.map(Box::new),
            ..self.blank()
        })
    }

    fn namespace(&self) -> &str {
        text(&self.workload["metadata"]["namespace"])
    }

    fn blank(&self) -> Explanation {
        Explanation { namespace: self.namespace().into(), workload: title(self.workload), ..Explanation::default() }
    }

    /// `raw` is the pod template, and `pod` the same with the annotation that a preview gives it.
    fn under(&self, policy: &str, preview: bool, raw: &Value, pod: Pod) -> anyhow::Result<Explanation> {
        let base = Explanation { policy: Some(policy.into()), preview, ..self.blank() };
        let without_agent = |outcome: Outcome, reason: String, is_trouble: bool| Explanation {
            outcome,
            decisions: Decision::each(Topic::Policy, is_trouble.then(|| reason.clone())),
            reason: Some(reason),
            policy: Some(policy.into()),
            preview,
            ..self.blank()
        };
        if let Err(hidden) = self.objects.check_visible(self.namespace(), policy) {
            return Ok(without_agent(Outcome::Unknown, hidden.to_string(), true));
        }

        let NextPod { pod, facts, admission } = self.objects.admit(self.workload, policy, pod)?;
        let patch = admission.patch(raw, &facts);
        let is_trouble = Trouble::of(&admission).is_some_and(|trouble| trouble.kind.is_fault());
        let is_unfit =
            if matches!(admission, Admission::Skip(SkipReason::UnusablePolicy(_))) { preview } else { is_trouble };
        let explanation = match &admission {
            Admission::Refuse(reason) => without_agent(Outcome::Refused, reason.to_string(), true),
            Admission::Skip(reason) => without_agent(Outcome::Skipped, reason.to_string(), is_trouble),
            Admission::Inject(injection) => {
                let needs = routes::needs_of_next_pod(self.namespace(), policy, &admission, self.objects);
                let decisions = decisions::find(self, policy, raw, &pod, injection, needs)?;
                self.of_injection(raw, injection, decisions, base)
            }
        };
        Ok(Explanation { patch, is_unfit, ..explanation })
    }

    fn of_injection(
        &self,
        raw: &Value,
        injection: &Injection,
        decisions: Vec<Decision>,
        base: Explanation,
    ) -> Explanation {
        let plan = &injection.plan;
        let warnings = decisions.iter().filter(|it| it.topic != Topic::Policy).map(|it| it.text.clone()).collect();
        let left_out = injection.left_out.iter().map(ToString::to_string).collect();
        let base = Explanation { app: Some(plan.app.clone()), decisions, warnings, left_out, ..base };
        if plan.observes {
            return Explanation { outcome: Outcome::Observed, ..base };
        }
        let own_grace = raw["spec"]["terminationGracePeriodSeconds"].as_u64().unwrap_or_default();
        let grace = own_grace.max(injection.grace.as_secs_f64().ceil() as u64);
        let dropped = irreplaceable::dropped(self.workload, raw, plan, self.objects);
        let harm = dropped.first().map(|dropped| dropped.because);
        let in_words = Dropped::describe(dropped.iter().copied()).join(", and will ");
        Explanation {
            outcome: Outcome::Injected,
            changes: changes::of(plan, grace, harm),
            start: timeline::start(plan),
            stop: timeline::stop(plan, harm),
            proxy: ProxiedPorts::of_injection(injection).describe(),
            short_limits: (!dropped.is_empty()).then(|| format!("A stop will {in_words}.")),
            dropped,
            grace_period: Some(timeline::grace(injection, grace)),
            ..base
        }
    }
}
