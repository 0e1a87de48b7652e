//! A container's process as the node sees it, and what it has used by the text of its files in /proc.

use crate::cluster;
use anyhow::Context;

/// The first process of a pod's container.
pub struct OnNode {
    node: String,
    pid: String,
}

impl OnNode {
    pub async fn find(pod: &serde_json::Value, container: &str) -> anyhow::Result<Self> {
        let id = cluster::container_id(pod, container)?;
        let node = cluster::node_of(pod)?;
        let tasks = cluster::on(node, &["ctr", "-n", "k8s.io", "tasks", "list"]).await?;
        let pid = tasks.lines().find_map(|task| task.strip_prefix(id)?.split_whitespace().next());
        Ok(Self { node: node.into(), pid: pid.with_context(|| format!("{container} has no task"))?.into() })
    }

    pub fn pid(&self) -> &str {
        &self.pid
    }

    pub async fn cpu_seconds(&self) -> anyhow::Result<f64> {
        Ok(cpu_seconds(&self.read("task/*/schedstat").await?))
    }

    pub async fn mebibytes(&self, field: &str) -> anyhow::Result<f64> {
        mebibytes(&self.read("status").await?, field)
    }

    /// Runs one of the node's programs in the pod's network namespace.
    pub async fn in_its_network(&self, command: &[&str]) -> anyhow::Result<String> {
        cluster::on(&self.node, &[&["nsenter", "--net", "--target", &self.pid], command].concat()).await
    }

    async fn read(&self, files: &str) -> anyhow::Result<String> {
        cluster::on(&self.node, &["sh", "-c", &format!("cat /proc/{}/{files}", self.pid)]).await
    }
}

/// Adds up the time that each thread has run, from the text of `task/*/schedstat`.
pub fn cpu_seconds(threads: &str) -> f64 {
    threads.lines().filter_map(|thread| thread.split_whitespace().next()?.parse::<f64>().ok()).sum::<f64>() / 1e9
}

/// Reads a size from the text of `status`. `field` is `VmRSS` or its peak, `VmHWM`.
pub fn mebibytes(status: &str, field: &str) -> anyhow::Result<f64> {
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')?.trim().strip_suffix(" kB"));
    Ok(value.with_context(|| format!("no {field}"))?.parse::<f64>()? / 1024.0)
}
