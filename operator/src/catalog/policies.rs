//! A copy of every policy of both kinds, and which of them a name stands for.

use crate::api::mirror::{Items, each};
use kube::{Api, Client, ResourceExt, api::DynamicObject};
use lull_admission::opt_in::{Unusable, usable};
use lull_crds::{GracefulPolicySpec, GracefulPolicyStatus, InvalidPolicy, Scope};
use lull_resolve::Policy;
use serde::Deserialize;

/// The namespace under which the cluster's policies are listed.
pub const CLUSTER: &str = "";

/// Each policy is parsed on its own, so that a policy that can't be read touches only the pods that name it.
#[derive(Clone, PartialEq)]
pub struct StoredPolicy {
    pub uid: Option<String>,
    pub generation: Option<i64>,
    pub spec: Result<GracefulPolicySpec, InvalidPolicy>,
    pub status: GracefulPolicyStatus,
}

impl StoredPolicy {
    pub fn new(object: &DynamicObject) -> Self {
        Self {
            uid: object.uid(),
            generation: object.metadata.generation,
            spec: GracefulPolicySpec::parse(&object.data["spec"]),
            status: Deserialize::deserialize(&object.data["status"]).unwrap_or_default(),
        }
    }
}

pub struct Policies(pub Items<StoredPolicy>);

impl Policies {
    /// The policy that a name stands for in a namespace, with the namespace that it is listed under.
    pub fn find<'a>(&self, namespace: &'a str, name: &str) -> Option<(&'a str, &StoredPolicy)> {
        [namespace, CLUSTER].into_iter().find_map(|home| Some((home, self.get(home, name)?)))
    }

    pub fn get(&self, home: &str, name: &str) -> Option<&StoredPolicy> {
        self.0.get(home)?.get(name)
    }

    pub fn usable(&self, namespace: &str, name: &str) -> Result<Policy, Unusable> {
        usable(namespace, name, self.find(namespace, name).map(|(home, stored)| (scope_of(home), stored.spec.clone())))
    }

    pub fn each(&self) -> impl Iterator<Item = (&str, &str, &StoredPolicy)> {
        each(&self.0)
    }

    /// `None` removes the policy.
    pub fn set(&mut self, home: &str, name: &str, policy: Option<StoredPolicy>) {
        let by_name = self.0.entry(home.into()).or_default();
        match policy {
            Some(policy) => by_name.insert(name.into(), policy),
            None => by_name.remove(name),
        };
    }
}

pub fn scope_of(home: &str) -> Scope {
    if home == CLUSTER { Scope::Cluster } else { Scope::Namespace }
}

/// The policies that are listed under this namespace.
pub fn api_of(client: &Client, home: &str) -> Api<DynamicObject> {
    let resource = scope_of(home).resource();
    match home {
        CLUSTER => Api::all_with(client.clone(), &resource),
        namespace => Api::namespaced_with(client.clone(), namespace, &resource),
    }
}
