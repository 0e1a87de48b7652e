//! The test cluster: its API, its tools and its node.

use anyhow::{Context, ensure};
use kube::{Client, Config, config::Kubeconfig};
use std::process::Stdio;
use tokio::{io::AsyncWriteExt, process::Command};

pub const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
pub const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../e2e/cluster/cluster");
pub const SYSTEM: &str = "lull-system";

/// The cluster's script sets both variables. Without `LULL_DRIVER`, the kubeconfig would be the user's own.
fn kubeconfig() -> anyhow::Result<String> {
    std::env::var("LULL_DRIVER")
        .and_then(|_| std::env::var("KUBECONFIG"))
        .context("no test cluster: run this through make")
}

pub async fn client() -> anyhow::Result<Client> {
    client_as(None).await
}

/// `user` is the one to impersonate.
pub async fn client_as(user: Option<&str>) -> anyhow::Result<Client> {
    let mut config = Config::from_custom_kubeconfig(Kubeconfig::read_from(kubeconfig()?)?, &Default::default()).await?;
    // A pod's 503 comes through the API server's proxy, and the scenario must see it.
    config.default_retry = false;
    config.auth_info.impersonate = user.map(str::to_owned);
    Ok(Client::try_from(config)?)
}

pub struct Output {
    pub stdout: String,
    /// Where kubectl prints the webhook's warnings.
    pub stderr: String,
}

/// Runs kubectl, helm or another program. If it fails, the error holds what it printed.
pub async fn run(command: &[&str], input: &str) -> anyhow::Result<Output> {
    kubeconfig()?;
    let (program, arguments) = command.split_first().context("no program")?;
    let mut child = Command::new(program);
    child.args(arguments).current_dir(REPOSITORY).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = child.kill_on_drop(true).spawn().with_context(|| format!("starting {program}"))?;
    child.stdin.take().context("no stdin")?.write_all(input.as_bytes()).await?;
    let ended = child.wait_with_output().await?;
    let output = Output {
        stdout: String::from_utf8_lossy(&ended.stdout).into(),
        stderr: String::from_utf8_lossy(&ended.stderr).into(),
    };
    ensure!(ended.status.success(), "{} failed: {}{}", command.join(" "), output.stdout, output.stderr);
    Ok(output)
}

/// Runs a command on the first node.
pub async fn on_node(command: &[&str], input: &str) -> anyhow::Result<String> {
    Ok(run(&[&[SCRIPT, "node"], command].concat(), input).await?.stdout)
}

pub async fn on(node: &str, command: &[&str]) -> anyhow::Result<String> {
    Ok(run(&[&[SCRIPT, "on", node], command].concat(), "").await?.stdout)
}

pub fn node_of(pod: &serde_json::Value) -> anyhow::Result<&str> {
    pod["spec"]["nodeName"].as_str().context("the pod has no node")
}

/// The folder of a program that `cluster install` has built or installed beside the cluster's own.
pub fn neighbour(path: &str) -> anyhow::Result<String> {
    Ok(format!("{}/{path}", std::env::var("LULL_NEIGHBOURS").context("no test cluster: run this through make")?))
}

/// The runtime's ID of a pod's running container.
pub fn container_id<'a>(pod: &'a serde_json::Value, name: &str) -> anyhow::Result<&'a str> {
    let id = container_status(pod, name)["containerID"].as_str().and_then(|id| id.strip_prefix("containerd://"));
    id.with_context(|| format!("{name} is not running"))
}

/// The status of a container or an init container, or null if the pod has none of that name.
pub fn container_status<'a>(pod: &'a serde_json::Value, name: &str) -> &'a serde_json::Value {
    let lists = ["containerStatuses", "initContainerStatuses"].map(|list| pod["status"][list].as_array());
    lists.into_iter().flatten().flatten().find(|status| status["name"] == name).unwrap_or(&serde_json::Value::Null)
}

/// Signals a part of the cluster that runs on this node, such as `kube-proxy`.
pub async fn signal_part(node: &str, part: &str, signal: &str) -> anyhow::Result<()> {
    run(&[SCRIPT, "signal", node, part, signal], "").await.map(drop)
}

pub async fn signal_container(pod: &serde_json::Value, name: &str, signal: &str) -> anyhow::Result<()> {
    on(node_of(pod)?, &["ctr", "-n", "k8s.io", "tasks", "kill", "-s", signal, container_id(pod, name)?]).await.map(drop)
}

/// Sets the pod's pids limit to what it uses now.
pub async fn limit_pids(pod: &serde_json::Value) -> anyhow::Result<()> {
    let uid = pod["metadata"]["uid"].as_str().context("the pod has no UID")?;
    // The systemd driver writes the UID with underscores. Other pods' cgroups may vanish during the search.
    let script = r#"limit=$(find /sys/fs/cgroup -regex ".*pod$1[.a-z]*/pids.max" 2>/dev/null)
        cat "${limit%max}current" >"$limit""#;
    on_node(&["sh", "-c", script, "sh", &uid.replace('-', ".")], "").await.map(drop)
}

pub async fn evict(pod: &serde_json::Value, dry_run: bool) -> anyhow::Result<()> {
    let [namespace, name] = ["namespace", "name"].map(|field| pod["metadata"][field].as_str().unwrap_or_default());
    let pods = kube::Api::<k8s_openapi::api::core::v1::Pod>::namespaced(client().await?, namespace);
    let mut params = kube::api::EvictParams::default();
    params.post_options.dry_run = dry_run;
    pods.evict(name, &params).await?;
    Ok(())
}

/// `kubectl wait` fails on a CRD that is too new to have conditions, so it is tried again.
pub async fn await_crd(name: &str) -> anyhow::Result<()> {
    let wait = ["kubectl", "wait", "--for=condition=Established", "crd", name];
    crate::until(name, async || run(&wait, "").await.map(|_| Some(()))).await
}
