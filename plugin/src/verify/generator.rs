//! The pod that makes the load: `lull-agent load`, whose log is its tally.

use crate::{
    connection::{Cluster, describe},
    workload::{items, text},
};
use anyhow::{Context, bail, ensure};
use futures::{AsyncBufReadExt, TryStreamExt};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, ListParams, LogParams, PostParams},
};
use lull_admission::names::{INJECTED, NO_POLICY, POLICY};
use lull_plan::Tally;
use serde_json::{Value, json};
use std::time::Duration;

/// The grace period of the load's pod. It is longer than a request may take, so that every one is counted.
const GRACE_SECONDS: u64 = 70;
/// A mesh may put other containers beside this one.
const CONTAINER: &str = "load";
/// The log is opened again until this many tries in a row have brought nothing.
const MOST_BREAKS: u32 = 20;
const BETWEEN_READS: Duration = Duration::from_millis(500);

enum LogEnd {
    Finished(Tally),
    /// The log has ended first, for this reason.
    Broke(String),
}

pub struct Generator<'a> {
    cluster: &'a Cluster,
    pods: Api<Pod>,
    name: String,
}

impl<'a> Generator<'a> {
    pub async fn create(
        cluster: &'a Cluster,
        workload: &Value,
        arguments: &[String],
        host_aliases: &[Value],
        limit: Duration,
    ) -> anyhow::Result<Self> {
        let pods = Api::<Pod>::namespaced(cluster.client.clone(), &cluster.namespace);
        let (image, pull_secrets) = match cluster.chart().await {
            Some(chart) => (chart.settings.agent_image, chart.settings.agent_pull_secrets),
            None => (running_agent_image(cluster, &pods).await?, Vec::new()),
        };
        let pod =
            manifest(&image, &pull_secrets, &workload["spec"]["template"]["spec"], arguments, host_aliases, limit);
        let pod = cluster
            .call(pods.create(&PostParams::default(), &serde_json::from_value(pod)?))
            .await
            .context("creating the load's pod")?;
        Ok(Self { cluster, pods, name: pod.name_any() })
    }

    /// Calls `each` with every tally, and returns the last one once the load has been stopped.
    pub async fn follow(&self, mut each: impl FnMut(&Tally)) -> anyhow::Result<Tally> {
        self.wait_for_start().await?;
        let mut breaks = 0;
        loop {
            let mut has_heard = false;
            let broke = match self
                .read_log(breaks > 0, |tally| {
                    has_heard = true;
                    each(tally)
                })
                .await?
            {
                LogEnd::Finished(tally) => return Ok(tally),
                LogEnd::Broke(why) => why,
            };
            breaks = if has_heard { 1 } else { breaks + 1 };
            let pod = self.cluster.call(self.pods.get_opt(&self.name)).await?;
            if let Some(fate) = fate_of(pod.map(|pod| json!(pod)).as_ref()) {
                bail!("the load's pod {fate} before its last count was read, so nothing is proven");
            }
            ensure!(breaks < MOST_BREAKS, "the load's pod runs, but its log can't be read: {broke}");
            tokio::time::sleep(BETWEEN_READS).await;
        }
    }

    /// Each tally has all that the ones before it had, so a log that is opened again needs only its last line.
    async fn read_log(&self, is_reopened: bool, mut each: impl FnMut(&Tally)) -> anyhow::Result<LogEnd> {
        let tail_lines = is_reopened.then_some(1);
        let params = LogParams { container: Some(CONTAINER.into()), follow: true, tail_lines, ..LogParams::default() };
        let log = match self.cluster.call(self.pods.log_stream(&self.name, &params)).await {
            Ok(log) => log,
            Err(error) => return Ok(LogEnd::Broke(describe(&error))),
        };
        let mut lines = std::pin::pin!(log.lines());
        loop {
            let line = match lines.try_next().await {
                Ok(Some(line)) => line,
                Ok(None) => return Ok(LogEnd::Broke("the kubelet ended it".into())),
                Err(error) => return Ok(LogEnd::Broke(error.to_string())),
            };
            let tally: Tally = serde_json::from_str(&line).ok().with_context(|| format!("the load failed: {line}"))?;
            each(&tally);
            if tally.finished {
                return Ok(LogEnd::Finished(tally));
            }
        }
    }

    pub async fn stop(&self) -> anyhow::Result<()> {
        let deleted =
            async { self.pods.delete(&self.name, &DeleteParams::default()).await.map(drop).or_else(ignore_gone) };
        self.cluster.call(deleted).await
    }

    async fn wait_for_start(&self) -> anyhow::Result<()> {
        loop {
            let status = json!(self.cluster.call(self.pods.get(&self.name)).await?.status);
            if status["phase"] != "Pending" {
                return Ok(());
            }
            let load = items(&status["containerStatuses"]).iter().find(|container| container["name"] == CONTAINER);
            let waiting = load.map_or(&Value::Null, |load| &load["state"]["waiting"]);
            match waiting["reason"].as_str() {
                None | Some("ContainerCreating" | "PodInitializing") => {
                    tokio::time::sleep(Duration::from_millis(300)).await
                }
                Some(reason) => bail!("the load's pod can't start: {reason}: {}", text(&waiting["message"])),
            }
        }
    }
}

/// What has become of the load's pod, unless its container still runs.
fn fate_of(pod: Option<&Value>) -> Option<String> {
    let Some(pod) = pod else { return Some("was deleted".into()) };
    let status = &pod["status"];
    let load = items(&status["containerStatuses"]).iter().find(|container| container["name"] == CONTAINER);
    let end = load.map_or(&Value::Null, |load| &load["state"]["terminated"]);
    if let Some(reason) = status["reason"].as_str() {
        return Some(format!("ended ({reason}: {})", text(&status["message"])));
    }
    end.is_object().then(|| format!("ended ({}, exit code {})", text(&end["reason"]), end["exitCode"]))
}

/// The load's pod. It takes the tolerations and pull secrets of `workload_pod`, the spec of the workload's pods.
fn manifest(
    image: &str,
    pull_secrets: &[String],
    workload_pod: &Value,
    arguments: &[String],
    host_aliases: &[Value],
    limit: Duration,
) -> Value {
    let mut secrets: Vec<Value> = pull_secrets.iter().map(|name| json!({"name": name})).collect();
    for secret in items(&workload_pod["imagePullSecrets"]) {
        if !secrets.contains(secret) {
            secrets.push(secret.clone());
        }
    }
    // Requests that are sent before Istio's proxy has started would count as lost.
    let annotations = json!({POLICY: NO_POLICY, "proxy.istio.io/config": "holdApplicationUntilProxyStarts: true"});
    let resources = json!({"cpu": "200m", "memory": "128Mi"});
    json!({
        "metadata": {"generateName": "lull-verify-", "annotations": annotations, "labels": {crate::inventory::LOAD_LABEL: "true"}},
        "spec": {
            "restartPolicy": "Never",
            // This ends the load even if this command is killed.
            "activeDeadlineSeconds": limit.as_secs() + GRACE_SECONDS,
            "terminationGracePeriodSeconds": GRACE_SECONDS,
            "automountServiceAccountToken": false,
            "hostAliases": host_aliases,
            "imagePullSecrets": secrets,
            "tolerations": workload_pod["tolerations"],
            "nodeSelector": {"kubernetes.io/os": "linux"},
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [{
                "name": CONTAINER,
                "image": image,
                // The kubelet expands $(NAME) in an argument, unless the $ is doubled.
                "args": arguments.iter().map(|argument| argument.replace('$', "$$")).collect::<Vec<_>>(),
                "resources": {"requests": resources, "limits": resources},
                "securityContext": {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}},
            }],
        },
    })
}

fn ignore_gone(error: kube::Error) -> kube::Result<()> {
    if matches!(&error, kube::Error::Api(status) if status.code == 404) { Ok(()) } else { Err(error) }
}

/// Finds the image in an injected pod, for a user who may not read the chart's settings.
async fn running_agent_image(cluster: &Cluster, pods: &Api<Pod>) -> anyhow::Result<String> {
    let injected = cluster.call(pods.list(&ListParams::default().labels(INJECTED).limit(1))).await?;
    let mut sidecars = injected.into_iter().filter_map(|pod| pod.spec?.init_containers).flatten();
    let agent = sidecars.find(|container| container.name == lull_plan::names::AGENT_CONTAINER);
    agent
        .and_then(|agent| agent.image)
        .context("the load runs from the agent's image, and no pod of this namespace has it")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_end_of_the_loads_pod_is_told_by_its_cause() {
        let in_state = |state: Value| json!({"status": {"containerStatuses": [{"name": CONTAINER, "state": state}]}});
        let killed = in_state(json!({"terminated": {"reason": "OOMKilled", "exitCode": 137}}));
        let evicted = json!({"status": {"reason": "Evicted", "message": "low on memory"}});
        assert_eq!(fate_of(Some(&in_state(json!({"running": {}})))), None);
        assert_eq!(fate_of(Some(&killed)).unwrap(), "ended (OOMKilled, exit code 137)");
        assert_eq!(fate_of(Some(&evicted)).unwrap(), "ended (Evicted: low on memory)");
        assert_eq!(fate_of(None).unwrap(), "was deleted");
    }
}
