//! The cluster of three nodes, which only the native driver can start.

use crate::{
    app::App,
    cluster::{run, signal_part},
    json::merged,
    namespace::Namespace,
};
use anyhow::Result;
use serde_json::{Value, json};

pub const NAMES: [&str; 3] = ["node-1", "node-2", "node-3"];

/// The part of a pod's spec that keeps it on these nodes.
pub fn affinity_to(nodes: &[&str]) -> Value {
    let term = json!({"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": nodes}]});
    json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}})
}

pub async fn address(node: &str) -> Result<String> {
    let internal = "jsonpath={.status.addresses[?(@.type=='InternalIP')].address}";
    Ok(run(&["kubectl", "get", "node", node, "-o", internal], "").await?.stdout)
}

/// Gives the app a NodePort Service, and returns the port that it has on every node.
pub async fn expose(namespace: &Namespace, traffic_policy: &str) -> Result<u16> {
    let [_, service, _] = App::plain(&[]).objects();
    let spec = json!({"type": "NodePort", "externalTrafficPolicy": traffic_policy});
    let service = namespace.apply(&merged(service, &json!({"metadata": {"name": "exposed"}, "spec": spec}))).await?;
    Ok(serde_json::from_value(service["spec"]["ports"][0]["nodePort"].clone())?)
}

/// Runs `work` while the node's kube-proxy stands still, so that its rules stay as they are.
pub async fn with_kube_proxy_paused<T>(node: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
    signal_part(node, "kube-proxy", "STOP").await?;
    let outcome = work.await;
    signal_part(node, "kube-proxy", "CONT").await?;
    outcome
}
