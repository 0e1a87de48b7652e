//! An upgrade from a release to this checkout, under load. `make test-upgrade` runs it once for each release, which it
//! has installed in a new cluster. The tests named `released` check what needs no cluster, such as the programs' flags.

#![cfg(test)]

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use lull_e2e::{
    App, Load, Namespace,
    cluster::{SYSTEM, on_node, run},
    faults::{assert_webhook_turns_strangers_away, missed_during},
    merged,
    operator::{self, name, sum},
    released::{self, Release},
    rows, slowness, stream, until,
};
use lull_fixture::Stream;
use lull_plan::{WaitEnd, names::AGENT_PORT};
use serde_json::{Value, json};

const THIS_VERSION: &str = env!("CARGO_PKG_VERSION");
/// The name in the frozen `cluster-policy.yaml`.
const CLUSTER_POLICY: &str = "shared";
/// The name in the frozen `lag-record.yaml`, and its stand-in for the UID of the Deployment `web`.
const LAG_RECORD: &str = "deployment.web";
const FROZEN_UID: &str = "00000000-0000-0000-0000-000000000000";

/// An app under one of the release's policies, in a namespace of its own.
struct Workload {
    policy: &'static str,
    namespace: Namespace,
    /// The pod that the release injected.
    old_pod: Value,
}

/// The Deployment `web`, under the release's `ClusterGracefulPolicy` and with the release's `LagRecord`.
struct RecordedWorkload {
    namespace: Namespace,
    /// The cluster policy's spec, as the API server gave it before the upgrade.
    policy_spec: Value,
}

#[tokio::test]
async fn an_upgrade_keeps_all_that_is_stored_drains_the_releases_pods_and_loses_nothing() -> Result<()> {
    let release = Release::installed()?;
    assert_operator_is(release.version).await?;
    let examples = Namespace::new("examples").await?;
    store_policies(release, &examples).await?;
    let stored = policy_specs(release, &examples).await?;
    let injected = injected_pods(release, &examples).await?;
    assert_frozen_pods_are(release, &injected)?;
    // One of the operator's series shows only while a workload's policy is missing.
    let unfit = Namespace::new("unfit").await?;
    unfit.apply(&App::plain(&[]).policy("absent").with_replicas(0).deployment).await?;

    let recorded = RecordedWorkload::deploy(release).await?;
    if let Some(recorded) = &recorded {
        // The release's own operator shows that the frozen record is what it writes.
        recorded.roll_and_assert_lag_is_added(release.version).await?;
    }
    let [plain, steps, proxy] = ["plain", "steps", "proxy"].map(|policy| Workload::deploy(release, policy));
    let workloads: [Workload; 3] = tokio::try_join!(plain, steps, proxy)?.into();
    let [_, _, proxy] = &workloads;
    let protected = workloads.len() + recorded.iter().len();
    let control = Namespace::new("control").await?;
    control.deploy(&App::plain(&[])).await?;
    let control_load = Load::start(&control, &[slow_and_lagging()]).await?;
    let loads = try_join_all(workloads.iter().map(Workload::start_load)).await?;
    drain_a_pod(&examples, "before", "plain", release.version).await?;
    release.assert_webhook_has_routes().await?;
    assert_operator_has_metrics(release).await?;
    release.assert_agent_has_metrics(&proxy.agent_metrics().await?)?;

    assert_eq!(missed_during(fail_to_upgrade_with_old_agent(release, &examples)).await?, 0);
    assert_pod_counts(protected, 0).await?;

    assert_eq!(missed_during(then_wait_for_secret_paths(upgrade(), &unfit)).await?, 0);
    assert_operator_is(THIS_VERSION).await?;
    assert_pod_counts(protected, protected).await?;
    assert_eq!(policy_specs(release, &examples).await?, stored);
    assert_early_webhook_is_trusted().await?;
    for (old, new) in injected.iter().zip(injected_pods(release, &examples).await?) {
        assert_eq!(policy_hash(old), policy_hash(&new), "the operator reads the policy differently");
    }
    proxy.assert_bypass_is_reported().await?;
    examples.set_policy("later", &json!({})).await?;
    drain_a_pod(&examples, "after", "later", THIS_VERSION).await?;

    tokio::try_join!(try_join_all(workloads.iter().map(Workload::replace_old_pod)), control.roll())?;
    try_join_all(loads.iter().map(|load| load.answered(20))).await?;
    for tally in try_join_all(loads.into_iter().map(Load::stop)).await? {
        assert!(tally.failed == 0 && tally.last_response.len() == 2, "{tally:?}");
    }
    assert!(control_load.stop().await?.failed > 0, "the control lost nothing, so this test proves nothing");
    if let Some(recorded) = &recorded {
        assert_eq!(cluster_policy().await?["spec"], recorded.policy_spec);
        // The first lag is reported by the release's agent, and the second by this checkout's.
        recorded.roll_and_assert_lag_is_added(THIS_VERSION).await?;
        recorded.roll_and_assert_lag_is_added(THIS_VERSION).await?;
    }
    assert_pod_counts(protected, 0).await?;
    released::assert_webhook_has_routes().await?;
    assert_operator_has_metrics(release).await?;
    released::assert_agent_has_metrics(&proxy.agent_metrics().await?)?;

    assert_eq!(missed_during(roll_back(release)).await?, 0);
    assert_eq!(missed_during(then_wait_for_secret_paths(upgrade_from_templates(), &unfit)).await?, 0);
    assert_operator_is(THIS_VERSION).await
}

impl Workload {
    async fn deploy(release: Release, policy: &'static str) -> Result<Self> {
        let namespace = Namespace::new(policy).await?;
        store_policies(release, &namespace).await?;
        let old_pod = namespace.deploy(&App::plain(&[]).policy(policy)).await?;
        assert_eq!(image_of_agent(&old_pod), &agent_image(release.version));
        Ok(Self { policy, namespace, old_pod })
    }

    async fn start_load(&self) -> Result<Load<'_>> {
        let streams = if self.policy == "proxy" { rows::pooled().streams } else { vec![slow_and_lagging()] };
        Load::start(&self.namespace, &streams).await
    }

    async fn agent_metrics(&self) -> Result<String> {
        Ok(self.namespace.call(&self.namespace.app_pods()[0], AGENT_PORT, "/metrics", None).await?.1)
    }

    async fn replace_old_pod(&self) -> Result<()> {
        let exit = self.namespace.roll().await?.remove(0);
        assert_eq!(exit.name, name(&self.old_pod));
        let report = exit.report()?;
        assert!(report.finished && report.wait_ended == Some(WaitEnd::Lull), "{report:?}");
        if self.policy == "steps" {
            let notes: Vec<String> = exit.farewell("app")?.notes.into_iter().map(|(note, _)| note).collect();
            assert_eq!(notes, ["ready", "stop", "exit"]);
        }
        self.namespace.event("Drained").await?;
        self.namespace.policy_when(self.policy, |status| status["lastDrain"]["pod"] == exit.name).await?;
        assert_eq!(image_of_agent(&self.namespace.app_pods()[0]), &agent_image(THIS_VERSION));
        Ok(())
    }

    /// The operator learns the proxied ports from what the release wrote on the pod.
    async fn assert_bypass_is_reported(&self) -> Result<()> {
        let [_, service, _] = App::plain(&[]).objects();
        let by_number = json!({"metadata": {"name": "numeric"}, "spec": {"ports": [{"port": 8080}]}});
        self.namespace.apply(&merged(service, &by_number)).await?;
        self.namespace.event("ProxyBypassed").await.map(drop)
    }
}

impl RecordedWorkload {
    /// Returns `None` for a release that had neither kind of object.
    async fn deploy(release: Release) -> Result<Option<Self>> {
        if !release.path("cluster-policy.yaml").exists() {
            return Ok(None);
        }
        let namespace = Namespace::new("recorded").await?;
        namespace.kubectl(&["apply", "-f", "-"], &release.read("cluster-policy.yaml")?).await?;
        namespace.kubectl(&["wait", "clustergracefulpolicy", CLUSTER_POLICY, "--for=condition=Ready"], "").await?;
        namespace.deploy(&App::plain(&[]).policy(CLUSTER_POLICY).with(&json!({"metadata": {"name": "web"}}))).await?;

        // The garbage collector would delete a record whose owner doesn't exist.
        let deployment = namespace.get("apps/v1", "Deployment", "web").await?;
        let record = release.read("lag-record.yaml")?.replace(FROZEN_UID, uid(&deployment));
        namespace.kubectl(&["apply", "--server-side", "--field-manager=lull-operator", "-f", "-"], &record).await?;
        Ok(Some(Self { namespace, policy_spec: cluster_policy().await?["spec"].take() }))
    }

    /// Rolls the Deployment under load. The new pod must get the cluster policy as the old one did, with this agent.
    async fn roll_and_assert_lag_is_added(&self, agent_version: &str) -> Result<()> {
        let record = self.only_record().await?;
        let old_pod = self.namespace.app_pods().remove(0);
        let load = Load::start(&self.namespace, &[stream(20.0, 20)]).await?;
        load.answered(100).await?;
        self.namespace.kubectl(&["rollout", "restart", "deployment/web"], "").await?;
        let exit = self.namespace.exit_of(&old_pod).await?;
        exit.ensure_clean()?;
        let tally = load.stop().await?;
        assert_eq!(tally.failed, 0, "{tally:?}");

        let new_pod = self.namespace.ready_pods(1).await?;
        assert_eq!(image_of_agent(&new_pod), &agent_image(agent_version));
        assert_eq!(policy_hash(&new_pod), policy_hash(&old_pod), "the operator reads the cluster policy differently");
        assert_eq!(plan_of(&new_pod)["shutdown"]["limits"]["timeout"], 75_000, "the pod lacks the cluster policy");
        let drained_pod = format!("{}/{}", self.namespace.name, exit.name);
        let is_in_status = async || Ok(has_drained(&cluster_policy().await?["status"], &drained_pod).then_some(()));
        self.namespace.wait("the cluster policy's status", is_in_status).await?;
        self.assert_one_lag_is_added_to(&record).await
    }

    async fn assert_one_lag_is_added_to(&self, old: &Value) -> Result<()> {
        let read_changed = async || Ok(Some(self.only_record().await?).filter(|new| new["spec"] != old["spec"]));
        let new = self.namespace.wait("a new lag", read_changed).await?;
        let [old_lags, new_lags] = [old, &new].map(|record| record["spec"]["lagsMs"].as_array().unwrap());
        assert!(new_lags.starts_with(old_lags) && new_lags.len() == old_lags.len() + 1, "{old} became {new}");
        for field in ["/metadata/uid", "/metadata/ownerReferences", "/spec/workload"] {
            assert_eq!(new.pointer(field), old.pointer(field), "{field}");
        }
        Ok(())
    }

    /// Fails if the operator has begun a record under another name.
    async fn only_record(&self) -> Result<Value> {
        let listed = self.namespace.kubectl(&["get", "lagrecords", "-o", "json"], "").await?.stdout;
        let mut records: Vec<Value> = serde_json::from_value(serde_json::from_str::<Value>(&listed)?["items"].take())?;
        assert_eq!(Vec::from_iter(records.iter().map(name)), [LAG_RECORD]);
        Ok(records.remove(0))
    }
}

fn uid(object: &Value) -> &str {
    object["metadata"]["uid"].as_str().unwrap()
}

fn plan_of(pod: &Value) -> Value {
    serde_json::from_str(pod["spec"]["initContainers"][0]["env"][0]["value"].as_str().unwrap()).unwrap()
}

fn slow_and_lagging() -> Stream {
    rows::lagged(stream(20.0, 2000))
}

fn agent_image(version: &str) -> String {
    format!("localhost/lull-agent:{version}")
}

fn image_of_agent(pod: &Value) -> &Value {
    &pod["spec"]["initContainers"][0]["image"]
}

fn revision(pod: &Value) -> &str {
    pod["metadata"]["annotations"]["lull.dev/revision"].as_str().unwrap()
}

/// The revision without its last part, which is the hash of the chart's settings.
fn policy_hash(pod: &Value) -> &str {
    revision(pod).rsplit_once('/').unwrap().0
}

/// Keeps every value of the release but the agent's image, as `--reuse-values` does for users. An empty image is the
/// chart's own.
async fn helm_upgrade(agent_image: &str, timeout_seconds: u32) -> Result<()> {
    let image = format!("--set=agent.image={agent_image}");
    let timeout = format!("--timeout={}s", timeout_seconds * slowness()?);
    let helm = ["helm", "upgrade", "lull", "charts/lull", "-n", SYSTEM, "--wait", "--reuse-values", &image, &timeout];
    run(&helm, "").await.map(drop)
}

/// The webhook moves to its secret paths once the last old replica has gone, which is a part of an upgrade.
async fn then_wait_for_secret_paths(upgrade: impl Future<Output = Result<()>>, namespace: &Namespace) -> Result<()> {
    upgrade.await?;
    assert_webhook_turns_strangers_away(namespace).await
}

async fn upgrade() -> Result<()> {
    helm_upgrade("", 300).await?;
    operator::scale(2).await
}

/// An agent that is older than its operator is not supported, so no new replica may start with one. Ends with the
/// rollback that the manual asks for.
async fn fail_to_upgrade_with_old_agent(release: Release, examples: &Namespace) -> Result<()> {
    let refusal = helm_upgrade(&agent_image(release.version), 40).await.unwrap_err().to_string();
    assert!(refusal.contains("older than the operator"), "{refusal}");

    // Under a tag that is no version, only the image itself can tell.
    let disguised = agent_image("pinned");
    on_node(&["ctr", "-n", "k8s.io", "images", "tag", "--force", &agent_image(release.version), &disguised], "")
        .await?;
    assert!(helm_upgrade(&disguised, 20).await.is_err(), "the upgrade took the agent of {}", release.version);
    until("a new replica to fail its check of the agent", async || {
        let pods = operator::pods().await?;
        let Some(failed) = pods.iter().find(|pod| is_operator_of(pod, THIS_VERSION)) else { return Ok(None) };
        let output = operator::kubectl(&["logs", name(failed), "-c", "check-agent"]).await?;
        ensure!(output.contains("require-version"), "it says: {output}");
        Ok(Some(()))
    })
    .await?;

    assert_operator_is(release.version).await?;
    drain_a_pod(examples, "meanwhile", "plain", release.version).await?;
    roll_back(release).await
}

/// The release's replicas know no secret path, so the paths must go back before the first of those serves.
async fn roll_back(release: Release) -> Result<()> {
    run(&["helm", "rollback", "lull", "-n", SYSTEM, "--wait"], "").await?;
    operator::scale(2).await?;
    assert_operator_is(release.version).await
}

/// Takes the release over with `kubectl apply`, and upgrades it by the changelog's steps for `helm template`.
async fn upgrade_from_templates() -> Result<()> {
    let apply = async |chart: &str, options: &[&str]| {
        let manifests = run(&["helm", "template", "lull", chart, "-n", SYSTEM, "--no-hooks"], "").await?.stdout;
        run(&[&["kubectl", "apply", "-f", "-"], options].concat(), &manifests).await
    };
    apply(&format!("{}/charts/lull", std::env::var("LULL_RELEASE")?), &[]).await?;
    apply("charts/lull", &["-l", "app.kubernetes.io/component!=webhook"]).await?;
    operator::kubectl(&["rollout", "status", "deployment/lull-operator"]).await?;
    let old = format!("app.kubernetes.io/name=lull-operator,app.kubernetes.io/version!={THIS_VERSION}");
    operator::kubectl(&["wait", "--for=delete", "--timeout=60s", "pod", "-l", &old]).await?;
    apply("charts/lull", &[]).await.map(drop)
}

/// Release 0.1.0 had no early webhook, so after it that webhook begins with no `caBundle`.
async fn assert_early_webhook_is_trusted() -> Result<()> {
    let bundle = "jsonpath={.webhooks[0].clientConfig.caBundle}";
    let read = async |name| operator::kubectl(&["get", "mutatingwebhookconfiguration", name, "-o", bundle]).await;
    let [early, main] = operator::CONFIGURATIONS;
    assert_eq!(read(early).await?, read(main).await?);
    Ok(())
}

fn is_operator_of(replica: &Value, version: &str) -> bool {
    replica["spec"]["containers"][0]["image"] == format!("localhost/lull-operator:{version}")
}

async fn assert_operator_is(version: &str) -> Result<()> {
    let leader = operator::leader().await?;
    assert!(is_operator_of(&leader, version), "the leader is not of {version}: {leader}");
    Ok(())
}

/// Reads the leader's metrics, since a policy's status may still be the previous leader's.
async fn assert_pod_counts(protected: usize, stale: usize) -> Result<()> {
    until(&format!("{protected} protected pods, {stale} of them stale"), async || {
        let metrics = operator::metrics().await?;
        let counts = ["protected", "stale"].map(|state| sum(&metrics, &["lull_pods", state]));
        ensure!(counts == [protected as f64, stale as f64], "they are {counts:?}");
        Ok(Some(()))
    })
    .await
}

/// Waits, since a leader surveys the workloads in its own time.
async fn assert_operator_has_metrics(release: Release) -> Result<()> {
    let check = async || release.assert_operator_has_metrics(&operator::metrics().await?).map(Some);
    until("the release's metrics", check).await
}

/// The pod must be injected with this agent, turn Ready and drain, and the policy's status must say so.
async fn drain_a_pod(namespace: &Namespace, pod_name: &str, policy: &str, agent_version: &str) -> Result<()> {
    let pod = namespace.apply(&App::plain(&[]).policy(policy).pod(pod_name)).await?;
    assert_eq!(image_of_agent(&pod), &agent_image(agent_version));
    let exit = namespace.end(&namespace.ready(&pod).await?).await?;
    assert!(exit.report()?.finished && exit.exit_code("lull-agent") == Some(0), "{exit:?}");
    namespace.policy_when(policy, |status| has_drained(status, pod_name)).await.map(drop)
}

fn has_drained(policy_status: &Value, pod_name: &str) -> bool {
    policy_status["lastDrain"]["pod"] == pod_name && policy_status["lastDrain"]["outcome"] == "Drained"
}

async fn cluster_policy() -> Result<Value> {
    Ok(serde_json::from_str(
        &operator::kubectl(&["get", "clustergracefulpolicy", CLUSTER_POLICY, "-o", "json"]).await?,
    )?)
}

async fn store_policies(release: Release, namespace: &Namespace) -> Result<()> {
    namespace.kubectl(&["apply", "-f", release.path("policies").to_str().unwrap()], "").await?;
    namespace.kubectl(&["wait", "gracefulpolicies", "--all", "--for=condition=Ready"], "").await.map(drop)
}

/// Each policy's name and spec, as the API server gives them.
async fn policy_specs(release: Release, namespace: &Namespace) -> Result<Vec<(String, Value)>> {
    let listed = namespace.kubectl(&["get", "gracefulpolicies", "-o", "json"], "").await?.stdout;
    let policies: Vec<Value> = serde_json::from_value(serde_json::from_str::<Value>(&listed)?["items"].take())?;
    assert_eq!(policies.len(), release.path("policies").read_dir()?.count());
    Ok(policies.iter().map(|policy| (name(policy).to_owned(), policy["spec"].clone())).collect())
}

/// The frozen pod, as the installed webhook injects it under each policy.
async fn injected_pods(release: Release, namespace: &Namespace) -> Result<Vec<Value>> {
    let mut pod: Value = serde_json::from_str(&release.read("pod.json")?)?;
    pod["spec"]["containers"][0]["securityContext"] = lull_e2e::restricted();
    let mut injected = Vec::new();
    for (policy, _) in policy_specs(release, namespace).await? {
        pod["metadata"]["annotations"] = json!({"lull.dev/policy": policy});
        injected.push(namespace.admit(&pod).await?);
    }
    Ok(injected)
}

/// The tests without a cluster rest on the frozen pods, so those must be what the release makes.
fn assert_frozen_pods_are(release: Release, injected: &[Value]) -> Result<()> {
    for pod in injected {
        let policy = pod["metadata"]["annotations"]["lull.dev/policy"].as_str().unwrap();
        let frozen: Value = serde_json::from_str(&release.read(&format!("injected/{policy}.json"))?)?;
        assert_eq!(revision(&frozen), revision(pod));
        for field in ["/spec/initContainers/0/env/0", "/spec/containers/0/lifecycle"] {
            assert_eq!(frozen.pointer(field), pod.pointer(field), "{policy}");
        }
    }
    Ok(())
}
