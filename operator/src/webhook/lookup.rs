//! What admission reads from the API server. There is no cache, so a policy that was applied a
//! moment ago is found, and one that can't be read touches only the pods that name it.

use crate::{
    names::{DEFAULT_POLICY, POLICY},
    resolve::Policy,
};
use k8s_openapi::api::core::v1::{LimitRange, LimitRangeItem, Namespace};
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject, ListParams},
};
use lull_crds::{GracefulPolicy, GracefulPolicySpec, InvalidPolicy};

const LONGEST_NAME: usize = 253;

#[derive(Debug, thiserror::Error)]
pub enum Unusable {
    #[error("{POLICY} is {0:?}, which can't be a policy's name: write the name of a GracefulPolicy, default or none")]
    BadName(String),
    #[error("GracefulPolicy {name:?} does not exist in namespace {namespace}")]
    Missing { name: String, namespace: String },
    #[error("GracefulPolicy {name:?} can't be read: {source}")]
    Unreadable { name: String, source: InvalidPolicy },
}

pub async fn policy(client: &Client, namespace: &str, name: &str) -> kube::Result<Result<Policy, Unusable>> {
    // The name is a user's text, and goes into a URL.
    if !is_object_name(name) {
        return Ok(Err(Unusable::BadName(name.chars().take(LONGEST_NAME).collect())));
    }
    let policies =
        Api::<DynamicObject>::namespaced_with(client.clone(), namespace, &ApiResource::erase::<GracefulPolicy>(&()));
    let spec = match policies.get_opt(name).await? {
        Some(stored) => GracefulPolicySpec::parse(&stored.data["spec"])
            .map_err(|source| Unusable::Unreadable { name: name.into(), source }),
        None if name == DEFAULT_POLICY => Ok(GracefulPolicySpec::default()),
        None => Err(Unusable::Missing { name: name.into(), namespace: namespace.into() }),
    };
    Ok(spec.map(|spec| Policy { name: name.into(), spec }))
}

pub async fn namespace_policy(client: &Client, namespace: &str) -> kube::Result<Option<String>> {
    Ok(Api::<Namespace>::all(client.clone()).get_metadata(namespace).await?.labels().get(POLICY).cloned())
}

pub async fn limit_ranges(client: &Client, namespace: &str) -> kube::Result<Vec<LimitRangeItem>> {
    let ranges = Api::<LimitRange>::namespaced(client.clone(), namespace).list(&ListParams::default()).await?;
    Ok(ranges.into_iter().filter_map(|range| range.spec).flat_map(|spec| spec.limits).collect())
}

fn is_object_name(name: &str) -> bool {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || c == '.';
    name.len() <= LONGEST_NAME && name.starts_with(|c: char| c.is_ascii_alphanumeric()) && name.chars().all(allowed)
}

pub async fn minor_version(client: &Client) -> kube::Result<Option<u32>> {
    // Some providers write "33+".
    Ok(client.apiserver_version().await?.minor.trim_end_matches('+').parse().ok())
}
