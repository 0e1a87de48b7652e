//! What a decision needs to know beside the policy and the pod.

use crate::{
    allowances::{Allowances, UnfitPolicy},
    chart::Chart,
    names::POLICY,
    pod::Pod,
    quota::Quotas,
    redirect::NamespaceRules,
};
use k8s_openapi::api::core::v1::LimitRangeItem;
use std::time::Duration;

/// The first minor version of Kubernetes on which the proxy can take a port by name. Before it, an EndpointSlice
/// doesn't find a port's name on a sidecar.
pub const FIRST_MINOR_VERSION: u32 = 33;

/// Only `new` makes these, so that no caller can leave a fact out and come to another decision than the webhook's.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Facts {
    pub chart: Chart,
    /// The items of every LimitRange in the pod's namespace.
    pub limit_ranges: Vec<LimitRangeItem>,
    /// The minor version of Kubernetes, if it is known.
    pub minor_version: Option<u32>,
    pub namespace: NamespaceRules,
    /// The API server's answer, if it has refused a dry run of this pod with the redirect's container.
    pub redirect_refusal: Option<String>,
    pub opt_in: OptIn,
    pub quotas: Quotas,
    /// If the workload's stops have shown that its app ignores SIGTERM, how long its callers need it to be held.
    pub useful_hold: Option<Duration>,
}

impl Facts {
    pub fn new(
        chart: Chart,
        limit_ranges: Vec<LimitRangeItem>,
        minor_version: Option<u32>,
        namespace: NamespaceRules,
        pod: &Pod,
        quotas: Quotas,
        useful_hold: Option<Duration>,
    ) -> Self {
        let opt_in = if pod.metadata.annotations.contains_key(POLICY) { OptIn::Annotation } else { OptIn::Namespace };
        Self { chart, limit_ranges, minor_version, namespace, redirect_refusal: None, opt_in, quotas, useful_hold }
    }

    /// The facts of a program that runs in no cluster. Its policy was chosen for it, and so must fit it whole.
    pub fn outside_a_cluster() -> Self {
        let allowances = Allowances { unfit_policy: UnfitPolicy::Refuse, ..Allowances::default() };
        let mut pod = Pod::default();
        pod.metadata.annotations.insert(POLICY.into(), String::new());
        Self::new(
            Chart { allowances, ..Chart::default() },
            Vec::new(),
            None,
            NamespaceRules::default(),
            &pod,
            Quotas::default(),
            None,
        )
    }
}

/// What names the pod's policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OptIn {
    /// The pod's annotation, or its workload's.
    Annotation,
    Namespace,
}

/// Reads the `minor` of the API server's `/version`, where some providers write "33+".
pub fn minor_version(minor: &str) -> Option<u32> {
    minor.trim_end_matches('+').parse().ok()
}
