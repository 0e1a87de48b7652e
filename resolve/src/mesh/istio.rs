//! Reads what Istio's injector has done to a pod.
//!
//! Under mTLS the kubelet can't reach a pod's ports. So Istio points each probe and hook at a prober in its proxy's
//! container, and keeps what they were in a variable there.

use super::proxies::ISTIO_PROXY;
use crate::{
    pod::{Container, Pod},
    skip::Skip,
};
use lull_plan::{Address, Http};
use serde_json::{Map, Value};

/// Istio leaves this annotation on a pod. Without it, a container `istio-proxy` is only a user's wishes for one.
const INJECTED: &str = "sidecar.istio.io/status";
const PORT_ANNOTATION: &str = "status.sidecar.istio.io/port";
const DEFAULT_PORT: u16 = 15020;

#[derive(Clone, Debug)]
pub struct Istio {
    /// The port of the prober, which Istio doesn't capture.
    pub port: u16,
    /// What the prober does for each of its paths.
    pub probers: Map<String, Value>,
    /// Whether someone has said how long the proxy drains after SIGTERM.
    pub(crate) has_own_drain: bool,
}

impl Istio {
    pub const PROXY: &str = ISTIO_PROXY;
    /// The variable that holds `probers`.
    pub const PROBERS_VARIABLE: &str = "ISTIO_KUBE_APP_PROBERS";

    /// `None` unless Istio has put its proxy beside an app, with its prober on.
    pub(crate) fn of(pod: &Pod) -> Result<Option<Self>, Skip> {
        let annotations = &pod.metadata.annotations;
        let Some((proxy, _)) = pod.spec.running().find(|(container, _)| container.name == ISTIO_PROXY) else {
            return Ok(None);
        };
        // A gateway is the proxy alone, and nothing of it is captured.
        let is_gateway = pod.spec.containers.iter().all(|container| container.name == ISTIO_PROXY);
        if is_gateway || !annotations.contains_key(INJECTED) {
            return Ok(None);
        }

        let config: Value =
            variable(proxy, "PROXY_CONFIG").and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        let annotated_port = annotations.get(PORT_ANNOTATION).and_then(|port| port.parse().ok());
        let configured_port = config["statusPort"].as_u64().and_then(|port| port.try_into().ok());
        let port = annotated_port.or(configured_port).unwrap_or(DEFAULT_PORT);
        if port == 0 {
            return Ok(None);
        }
        let probers = match variable(proxy, Self::PROBERS_VARIABLE) {
            Some(json) => serde_json::from_str(json).map_err(|_| Skip::UnreadableMeshProbes)?,
            None => Map::new(),
        };
        let has_own_drain = !config["terminationDrainDuration"].is_null()
            || variable(proxy, "EXIT_ON_ZERO_ACTIVE_CONNECTIONS").is_some();
        Ok(Some(Self { port, probers, has_own_drain }))
    }

    /// Gives a container back the probes and hooks that its author wrote.
    pub(crate) fn undo(&self, container: &mut Container) {
        let hooks = container.lifecycle.as_object_mut().into_iter().flat_map(Map::values_mut);
        let probes = [&mut container.readiness_probe, &mut container.liveness_probe, &mut container.startup_probe];
        for handler in hooks.chain(probes) {
            if let Some(original) = self.original(&handler["httpGet"])
                && let Some(handler) = handler.as_object_mut()
            {
                handler.remove("httpGet");
                let actions = original.iter().filter(|(_, action)| action.is_object());
                handler.extend(actions.map(|(kind, action)| (kind.clone(), action.clone())));
            }
        }
    }

    fn original(&self, http_get: &Value) -> Option<&Map<String, Value>> {
        if http_get["port"] != self.port {
            return None;
        }
        self.probers.get(http_get["path"].as_str()?)?.as_object()
    }

    /// The request that Istio's preStop hook makes in a native sidecar. The proxy then asks its callers to leave, goes
    /// on serving them, and exits as soon as it gets SIGTERM.
    pub(crate) fn drain_request(&self) -> Http {
        // The prober takes it only from the loopback address.
        let address = Address { host: Some("127.0.0.1".into()), port: self.port };
        Http { address, path: "/drain".into(), method: Some("POST".into()), ..Http::default() }
    }
}

/// The last of a name is the one that counts. One whose value comes from elsewhere reads as empty.
fn variable<'a>(container: &'a Container, name: &str) -> Option<&'a str> {
    let variable = container.env.iter().rfind(|variable| variable.name == name)?;
    Some(variable.value.as_deref().unwrap_or_default())
}
