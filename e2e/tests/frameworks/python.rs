//! The Python image's servers, and its clients, which tell what they see in their log.

use anyhow::Result;
use lull_e2e::{Namespace, container, merged};
use serde_json::{Value, json};
use std::collections::BTreeMap;

pub fn python(arguments: &[&str]) -> Value {
    json!({"image": "localhost/python:test", "args": arguments})
}

pub async fn start_client(namespace: &Namespace, arguments: &[&str]) -> Result<()> {
    let spec = json!({"containers": [merged(container("client", &[]), &python(arguments))], "restartPolicy": "OnFailure", "terminationGracePeriodSeconds": 1});
    namespace
        .apply(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "client"}, "spec": spec}))
        .await
        .map(drop)
}

pub async fn client_says<T>(namespace: &Namespace, what: &str, read: impl Fn(&str) -> Option<T>) -> Result<T> {
    namespace.wait(what, async || Ok(read(&namespace.kubectl(&["logs", "client"], "").await?.stdout))).await
}

/// The gRPC client's counts, once a call of this kind has been answered by this pod.
pub async fn wait_for_answer_from(namespace: &Namespace, pod: &Value, kind: &str) -> Result<BTreeMap<String, u64>> {
    let wanted = format!("{kind} {}", pod["metadata"]["name"].as_str().unwrap());
    let read = |log: &str| serde_json::from_str::<BTreeMap<String, u64>>(log.lines().last()?).ok();
    client_says(namespace, &wanted, |log| read(log).filter(|outcomes| outcomes.contains_key(&wanted))).await
}
