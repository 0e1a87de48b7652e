//! The load generator's pod, from the scenario's side.

use crate::{app::container, json::merged, namespace::Namespace};
use anyhow::ensure;
use lull_fixture::{CONNECT_TIMEOUT, CONTROL_PORT, Connections, Stream, Tally};
use serde_json::{Value, json};

/// New connections through the Service `app`, for requests that each take `millis`.
pub fn stream(per_second: f64, millis: u64) -> Stream {
    Stream {
        host: "app".into(),
        port: 8080,
        path: format!("/work?ms={millis}"),
        post: false,
        per_second,
        connections: Connections::Fresh,
        connect_timeout: CONNECT_TIMEOUT,
        lag: None,
    }
}

/// About each 10 s, another client joins an endless event stream that has a message each 2 s.
pub fn subscribers() -> Stream {
    Stream { path: "/events".into(), connections: Connections::Subscribers(90), ..stream(0.1, 0) }
}

/// The container that sends the streams.
pub fn generator() -> Value {
    let changes = json!({
        // The generator gets more CPU than the app, since a pause of its own would pass for a lull.
        "resources": {"requests": {"cpu": "20m"}},
        "readinessProbe": {"tcpSocket": {"port": CONTROL_PORT}, "periodSeconds": 1, "failureThreshold": 30},
    });
    merged(container("load", &["load"]), &changes)
}

pub struct Load<'a> {
    namespace: &'a Namespace,
    pod: Value,
}

impl<'a> Load<'a> {
    pub async fn start(namespace: &'a Namespace, streams: &[Stream]) -> anyhow::Result<Self> {
        Self::start_with(namespace, streams, &json!({})).await
    }

    /// Like `start`, with these changes to the generator's pod.
    pub async fn start_with(namespace: &'a Namespace, streams: &[Stream], to_pod: &Value) -> anyhow::Result<Self> {
        // The scenario is outside any mesh, and must reach the generator all the same.
        let annotations = json!({"lull.dev/policy": "none", "traffic.sidecar.istio.io/excludeInboundPorts": CONTROL_PORT.to_string()});
        let pod = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": "load", "annotations": annotations},
            "spec": {"containers": [generator()]},
        });
        let pod = merged(pod, to_pod);
        namespace.ready(&namespace.apply(&pod).await?).await?;
        let load = Self { namespace, pod };
        load.add(streams).await?;
        Ok(load)
    }

    pub async fn add(&self, streams: &[Stream]) -> anyhow::Result<()> {
        self.call("/start", Some(&json!(streams))).await.map(drop)
    }

    pub async fn tally(&self) -> anyhow::Result<Tally> {
        Ok(serde_json::from_str(&self.call("/tally", None).await?)?)
    }

    /// Waits for this many more requests to succeed.
    pub async fn answered(&self, more: u64) -> anyhow::Result<()> {
        let wanted = self.tally().await?.succeeded + more;
        let tally = async || Ok((self.tally().await?.succeeded >= wanted).then_some(()));
        self.namespace.wait("requests to be answered", tally).await
    }

    /// Waits for the requests in flight.
    pub async fn stop(self) -> anyhow::Result<Tally> {
        Ok(serde_json::from_str(&self.call("/stop", Some(&Value::Null)).await?)?)
    }

    async fn call(&self, path: &str, body: Option<&Value>) -> anyhow::Result<String> {
        let (status, text) = self.namespace.call(&self.pod, CONTROL_PORT, path, body).await?;
        ensure!(status == 200, "the load generator answered {path} with {status}: {text}");
        Ok(text)
    }
}
