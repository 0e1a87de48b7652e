//! One scenario's namespace, under restricted Pod Security. It is deleted when dropped.

use crate::{
    app::{App, container},
    cluster,
    exits::{self, Exit, Life, has_condition},
    json::merged,
    waiting::until,
};
use anyhow::Context;
use http_body_util::BodyExt;
use kube::{
    Api, Client,
    api::{ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams, PostParams},
    core::GroupVersion,
};
use serde_json::{Value, json};
use std::{
    collections::HashMap,
    sync::atomic::{AtomicU32, Ordering},
    time::Duration,
};
use tokio::{sync::watch, task::JoinSet};

pub struct Namespace {
    pub name: String,
    client: Client,
    lives: watch::Receiver<HashMap<String, Life>>,
    _recorder: JoinSet<()>,
}

impl Namespace {
    pub async fn new(purpose: &str) -> anyhow::Result<Self> {
        Self::labelled(purpose, &json!({})).await
    }

    /// A namespace whose pods may do what restricted Pod Security forbids, such as redirecting their traffic.
    pub async fn privileged(purpose: &str, labels: &Value) -> anyhow::Result<Self> {
        Self::labelled(purpose, &merged(json!({"pod-security.kubernetes.io/enforce": "privileged"}), labels)).await
    }

    pub async fn labelled(purpose: &str, labels: &Value) -> anyhow::Result<Self> {
        // The count keeps one run's namespaces apart. The random part keeps runs on one cluster apart.
        static MADE: AtomicU32 = AtomicU32::new(0);
        let name = format!("{purpose}-{}-{:04x}", MADE.fetch_add(1, Ordering::Relaxed), fastrand::u16(..));
        let client = cluster::client().await?;
        let (publish, lives) = watch::channel(HashMap::new());
        let mut recorder = JoinSet::new();
        recorder.spawn(exits::record(Api::namespaced(client.clone(), &name), publish));
        let namespace = Self { name, client, lives, _recorder: recorder };

        let labels = merged(json!({"pod-security.kubernetes.io/enforce": "restricted"}), labels);
        let metadata = json!({"name": namespace.name, "labels": labels});
        namespace.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})).await?;
        until("the default ServiceAccount", async || Ok(namespace.get("v1", "ServiceAccount", "default").await.ok()))
            .await?;
        Ok(namespace)
    }

    fn api(&self, api_version: &str, kind: &str) -> anyhow::Result<Api<DynamicObject>> {
        let GroupVersion { group, version } = api_version.parse()?;
        let resource = ApiResource::from_gvk(&GroupVersionKind { group, version, kind: kind.into() });
        let cluster_wide = ["Namespace", "MutatingWebhookConfiguration"].contains(&kind);
        let client = self.client.clone();
        Ok(if cluster_wide {
            Api::all_with(client, &resource)
        } else {
            Api::namespaced_with(client, &self.name, &resource)
        })
    }

    fn api_of<'a>(&self, object: &'a Value) -> anyhow::Result<(Api<DynamicObject>, &'a str)> {
        let text =
            |pointer: &str| object.pointer(pointer).and_then(Value::as_str).with_context(|| format!("no {pointer}"));
        Ok((self.api(text("/apiVersion")?, text("/kind")?)?, text("/metadata/name")?))
    }

    /// A server-side apply.
    pub async fn apply(&self, object: &Value) -> anyhow::Result<Value> {
        let (api, name) = self.api_of(object)?;
        Ok(json!(api.patch(name, &PatchParams::apply("e2e").force(), &Patch::Apply(object)).await?))
    }

    pub async fn set_status(&self, object: &Value, status: &Value) -> anyhow::Result<()> {
        let [api_version, kind, name] = [&object["apiVersion"], &object["kind"], &object["metadata"]["name"]]
            .map(|it| it.as_str().unwrap_or_default());
        let patch = Patch::Merge(json!({"status": status}));
        Ok(self.api(api_version, kind)?.patch_status(name, &PatchParams::default(), &patch).await.map(drop)?)
    }

    /// What admission makes of an object, which is not stored.
    pub async fn admit(&self, object: &Value) -> anyhow::Result<Value> {
        let dry_run = PostParams { dry_run: true, ..PostParams::default() };
        Ok(json!(self.api_of(object)?.0.create(&dry_run, &serde_json::from_value(object.clone())?).await?))
    }

    pub async fn delete(&self, object: &Value) -> anyhow::Result<()> {
        let (api, name) = self.api_of(object)?;
        api.delete(name, &DeleteParams::background()).await?;
        Ok(())
    }

    pub async fn get(&self, api_version: &str, kind: &str, name: &str) -> anyhow::Result<Value> {
        Ok(json!(self.api(api_version, kind)?.get(name).await?))
    }

    pub async fn kubectl(&self, arguments: &[&str], input: &str) -> anyhow::Result<cluster::Output> {
        cluster::run(&[&["kubectl", "-n", &self.name], arguments].concat(), input).await
    }

    /// Applies a policy, and returns it once the operator has seen it.
    pub async fn set_policy(&self, name: &str, spec: &Value) -> anyhow::Result<Value> {
        let generation = self.apply_policy(name, spec).await?["metadata"]["generation"].take();
        self.policy_when(name, |status| status["observedGeneration"] == generation).await
    }

    /// Waits until a policy's status is as `wanted` says, and returns the policy.
    pub async fn policy_when(&self, name: &str, wanted: impl Fn(&Value) -> bool) -> anyhow::Result<Value> {
        self.wait("the policy's status", async || {
            let policy = self.get("lull.dev/v1alpha1", "GracefulPolicy", name).await?;
            anyhow::ensure!(wanted(&policy["status"]), "it is {}", policy["status"]);
            Ok(Some(policy))
        })
        .await
    }

    pub async fn apply_policy(&self, name: &str, spec: &Value) -> anyhow::Result<Value> {
        let policy = json!({
            "apiVersion": "lull.dev/v1alpha1",
            "kind": "GracefulPolicy",
            "metadata": {"name": name},
            "spec": spec,
        });
        self.apply(&policy).await
    }

    /// Applies the app, and returns its first pod once all are Ready.
    pub async fn deploy(&self, app: &App) -> anyhow::Result<Value> {
        for object in app.objects() {
            self.apply(&object).await?;
        }
        self.ready_pods(app.deployment["spec"]["replicas"].as_u64().unwrap_or(1)).await
    }

    /// Returns the first of the app's pods once this many are Ready.
    pub async fn ready_pods(&self, replicas: u64) -> anyhow::Result<Value> {
        self.wait("the app to be Ready", async || {
            let ready: Vec<Value> = self.app_pods().into_iter().filter(|pod| has_condition(pod, "Ready")).collect();
            anyhow::ensure!(ready.len() as u64 == replicas, "{} of {replicas} pods are", ready.len());
            Ok(ready.first().cloned())
        })
        .await
    }

    /// Starts a pod that the app depends on, outside any mesh and with a Service of the same name, and returns it
    /// once its first port listens.
    pub async fn serve(&self, name: &str, image: &str, changes: &Value, ports: &[u16]) -> anyhow::Result<Value> {
        let probe = json!({"tcpSocket": {"port": ports.first()}, "periodSeconds": 1, "failureThreshold": 60});
        let base =
            merged(container(name, &[]), &json!({"image": format!("localhost/{image}:test"), "readinessProbe": probe}));
        // Each volume that the container mounts is the Secret of the same name.
        let mounts = changes["volumeMounts"].as_array().into_iter().flatten();
        let secrets: Vec<Value> =
            mounts.map(|mount| json!({"name": mount["name"], "secret": {"secretName": mount["name"]}})).collect();
        let pod = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": name, "labels": {"app": name, "sidecar.istio.io/inject": "false"}},
            "spec": {
                "containers": [merged(base, changes)],
                "terminationGracePeriodSeconds": 1,
                "enableServiceLinks": false,
                "volumes": secrets,
            },
        });
        let pod = self.apply(&pod).await?;

        let ports: Vec<Value> = ports.iter().map(|port| json!({"name": format!("p{port}"), "port": port})).collect();
        let spec = json!({"selector": {"app": name}, "ports": ports});
        self.apply(&json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec})).await?;
        self.pod_when(&pod, "Ready", |now| {
            now["metadata"]["uid"] == pod["metadata"]["uid"] && has_condition(now, "Ready")
        })
        .await
    }

    pub async fn set_secret(&self, name: &str, data: &Value) -> anyhow::Result<Value> {
        self.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data})).await
    }

    /// Waits until a page of a pod is as `wanted` says.
    pub async fn page_when(
        &self,
        pod: &Value,
        port: u16,
        path: &str,
        wanted: impl Fn(u16, &str) -> bool,
    ) -> anyhow::Result<String> {
        let read = async || {
            let (status, text) = self.call(pod, port, path, None).await?;
            anyhow::ensure!(wanted(status, &text), "it is {status} {text}");
            Ok(Some(text))
        };
        self.wait(path, read).await
    }

    /// Rolls the app, and returns once its old pods have gone.
    pub async fn roll(&self) -> anyhow::Result<Vec<Exit>> {
        let old = self.app_pods();
        let restart =
            json!({"spec": {"template": {"metadata": {"annotations": {"rolled": fastrand::u64(..).to_string()}}}}});
        self.api("apps/v1", "Deployment")?.patch("app", &PatchParams::default(), &Patch::Merge(restart)).await?;
        futures::future::try_join_all(old.iter().map(|pod| self.exit_of(pod))).await
    }

    /// Deletes a pod, and returns once it has gone.
    pub async fn end(&self, pod: &Value) -> anyhow::Result<Exit> {
        self.delete(pod).await?;
        self.exit_of(pod).await
    }

    pub async fn exit_of(&self, pod: &Value) -> anyhow::Result<Exit> {
        let name = pod["metadata"]["name"].as_str().unwrap_or_default();
        self.wait(&format!("{name} to go"), async || {
            let replaced = self.lives.borrow().get(exits::uid(pod)).cloned();
            let life = replaced.unwrap_or_else(|| self.life(name));
            Ok(life.deleted.zip(life.gone).map(|(deleted, gone)| Exit {
                name: name.into(),
                deleted,
                gone,
                pod: life.last,
            }))
        })
        .await
    }

    /// The app's pods that have not been deleted.
    pub fn app_pods(&self) -> Vec<Value> {
        let lives = self.lives.borrow();
        let living =
            lives.values().filter(|life| life.deleted.is_none() && life.last["metadata"]["labels"]["app"] == "app");
        living.map(|life| life.last.clone()).collect()
    }

    /// Waits until the pod is as `wanted` says, and returns it.
    pub async fn pod_when(&self, pod: &Value, what: &str, wanted: impl Fn(&Value) -> bool) -> anyhow::Result<Value> {
        let name = pod["metadata"]["name"].as_str().unwrap_or_default();
        self.wait(&format!("{name} to be {what}"), async || {
            Ok(Some(self.life(name).last).filter(|pod| !pod.is_null() && wanted(pod)))
        })
        .await
    }

    pub async fn ready(&self, pod: &Value) -> anyhow::Result<Value> {
        self.pod_when(pod, "Ready", |pod| has_condition(pod, "Ready")).await
    }

    pub fn time_to_ready(&self, pod: &Value) -> Option<Duration> {
        let life = self.life(pod["metadata"]["name"].as_str()?);
        Some(life.ready? - life.created)
    }

    fn life(&self, name: &str) -> Life {
        self.lives.borrow().get(name).cloned().unwrap_or_default()
    }

    pub async fn events(&self, reason: &str) -> anyhow::Result<Vec<Value>> {
        let events = self.api("v1", "Event")?.list(&ListParams::default().fields(&format!("reason={reason}"))).await?;
        Ok(events.into_iter().map(|event| json!(event)).collect())
    }

    /// Waits for an Event, and returns its message.
    pub async fn event(&self, reason: &str) -> anyhow::Result<String> {
        let first = async || {
            Ok(self.events(reason).await?.first().and_then(|event| event["message"].as_str()).map(str::to_owned))
        };
        self.wait(&format!("an Event {reason}"), first).await
    }

    /// A request to a pod's port through the API server: a POST if it has a body.
    pub async fn call(
        &self,
        pod: &Value,
        port: u16,
        path: &str,
        body: Option<&Value>,
    ) -> anyhow::Result<(u16, String)> {
        self.call_by(if body.is_some() { "POST" } else { "GET" }, pod, port, path, body).await
    }

    /// Like `call`, with any method.
    pub async fn call_by(
        &self,
        method: &str,
        pod: &Value,
        port: u16,
        path: &str,
        body: Option<&Value>,
    ) -> anyhow::Result<(u16, String)> {
        let name = pod["metadata"]["name"].as_str().unwrap_or_default();
        let request = http::Request::builder()
            .method(method)
            .uri(format!("/api/v1/namespaces/{}/pods/{name}:{port}/proxy{path}", self.name))
            .header("content-type", "application/json")
            .header("connection", "close")
            .body(body.map(Value::to_string).unwrap_or_default().into_bytes().into())?;
        let (head, body) = self.client.send(request).await?.into_parts();
        Ok((head.status.as_u16(), String::from_utf8(body.collect().await?.to_bytes().into())?))
    }

    /// A GET from inside the fixture's container `app`, where no mesh stands in the way.
    pub async fn call_inside(&self, pod: &Value, port: u16, path: &str) -> anyhow::Result<String> {
        let name = pod["metadata"]["name"].as_str().unwrap_or_default();
        let get = ["exec", name, "-c", "app", "--", "/lull-fixture", "get", &port.to_string(), path];
        Ok(self.kubectl(&get, "").await?.stdout)
    }

    pub async fn agent_status(&self, pod: &Value) -> anyhow::Result<Value> {
        Ok(serde_json::from_str(&self.call(pod, lull_plan::names::AGENT_PORT, "/status", None).await?.1)?)
    }

    /// Waits until the agent's /status is as `wanted` says, and returns it.
    pub async fn agent_when(&self, pod: &Value, what: &str, wanted: impl Fn(&Value) -> bool) -> anyhow::Result<Value> {
        self.wait(what, async || Ok(Some(self.agent_status(pod).await?).filter(&wanted))).await
    }

    /// Waits until one of the agent's blockers has these words.
    pub async fn blocked_by(&self, pod: &Value, words: &str) -> anyhow::Result<()> {
        self.agent_when(pod, words, |status| status["blockers"].to_string().contains(words)).await.map(drop)
    }

    /// Kills a container, and returns the pod once that runs again.
    pub async fn crash(&self, pod: &Value, container: &str) -> anyhow::Result<Value> {
        let now = self.pod_when(pod, "there", |_| true).await?;
        let restarts = |pod: &Value| cluster::container_status(pod, container)["restartCount"].as_u64();
        cluster::signal_container(&now, container, "KILL").await?;
        self.pod_when(pod, "restarted", |pod| restarts(pod) > restarts(&now)).await
    }

    /// Like `until`, but a failure also shows the namespace's pods and Events.
    pub async fn wait<T>(
        &self,
        what: &str,
        attempt: impl AsyncFnMut() -> anyhow::Result<Option<T>>,
    ) -> anyhow::Result<T> {
        match until(what, attempt).await {
            Err(error) => Err(error.context(self.kubectl(&["get", "pods,events"], "").await?.stdout)),
            found => found,
        }
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        // If this fails, the namespace is removed with the cluster.
        drop(std::process::Command::new("kubectl").args(["delete", "namespace", &self.name, "--wait=false"]).output());
    }
}
