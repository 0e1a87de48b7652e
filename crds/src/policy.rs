//! A policy's spec: how it is read and checked, and the CRD that describes it.

use crate::{
    agent::{Agent, Resources},
    callers::{MeshTraffic, Network, Recognition},
    port::Port,
    presets::Preset,
    proxy::Proxy,
    registry::Registry,
    shutdown::Shutdown,
    startup::Startup,
    status::GracefulPolicyStatus,
};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSONSchemaProps, JSONSchemaPropsOrArray, ValidationRule,
};
use kube::{CustomResource, CustomResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The readiness gate that the operator sets.
pub const READY_GATE: &str = "lull.dev/ready";

/// The most bytes of JSON that a spec may have. There is a limit because every replica of the operator
/// keeps every policy in memory.
pub const LARGEST_SPEC: usize = 64 * 1024;

const QUALIFIED_NAME: &str = r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$";

/// How the pods that name this policy start and stop. An empty spec is valid and good. A change
/// applies to pods that are created after it, but turning protection off reaches running pods too.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[expect(clippy::duplicated_attributes, reason = "several columns have one type")]
#[kube(
    group = "lull.dev",
    version = "v1alpha1",
    kind = "GracefulPolicy",
    shortname = "gp",
    namespaced,
    status = "GracefulPolicyStatus",
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"),
    printcolumn(name = "Protected", type_ = "integer", json_path = ".status.pods.protected"),
    printcolumn(name = "Observed", type_ = "integer", json_path = ".status.pods.observed"),
    printcolumn(name = "Stale", type_ = "integer", json_path = ".status.pods.stale"),
    printcolumn(name = "Missed", type_ = "integer", json_path = ".status.pods.missed"),
    printcolumn(name = "Last-Drain", type_ = "string", json_path = ".status.lastDrain.outcome"),
    printcolumn(name = "Drained", type_ = "date", json_path = ".status.lastDrain.time"),
    printcolumn(name = "Fits", type_ = "string", json_path = ".status.conditions[?(@.type==\"Fits\")].status"),
    printcolumn(name = "Routed", type_ = "string", json_path = ".status.conditions[?(@.type==\"Routed\")].status"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    doc = "A GracefulPolicy says how pods start and stop. A workload, a pod or a namespace names one with lull.dev/policy."
)]
#[serde(rename_all = "camelCase")]
pub struct GracefulPolicySpec {
    /// With false, new pods get nothing of Lull's, and running ones are not held when they stop.
    /// Default: true.
    pub enabled: Option<bool>,

    /// Whether Lull should Protect pods, or only Observe what their stops lose. An observed pod gets
    /// the agent, and no hook, gate, step, proxy or longer grace period. Default: Protect.
    pub mode: Option<Mode>,

    /// Settings for a kind of app, which fill in what this policy leaves unset. Where two differ, the
    /// first wins. Default: none.
    #[schemars(length(max = 8))]
    pub presets: Option<Vec<Preset>>,

    /// The name of the app's container. Its restart drains the pod; that of any other does not.
    /// Default: the one in the annotation kubectl.kubernetes.io/default-container, else the first.
    #[schemars(length(max = 63), regex(pattern = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub container: Option<String>,

    /// The ports that carry traffic, as names or numbers. The pod is not ready until they all
    /// listen, but for those that it declares only for UDP. Default: every port that the pod serves.
    #[schemars(length(max = 64))]
    pub ports: Option<Vec<Port>>,

    /// Ports whose connections are not traffic, such as that of a metrics endpoint, as names or
    /// numbers. A name that a pod lacks is passed over. Default: none.
    #[schemars(length(max = 64))]
    pub ignore_ports: Option<Vec<Port>>,

    /// Callers whose calls never prolong a wait, as IPv4 or IPv6 addresses or CIDRs. A request of
    /// theirs that is in flight is still drained. Default: none.
    #[schemars(length(max = 64))]
    pub ignore_callers: Option<Vec<Network>>,

    /// Whether Lull should Recognise scrapers and health checks by their steady period and size, and
    /// not wait for them, or count them as Traffic. Default: Recognise.
    pub monitors: Option<Recognition>,

    /// Whether Lull should Recognise calls from inside the pod to a helper container's port, and
    /// those of exec probes, and not wait for them, or count them as Traffic. Default: Recognise.
    pub in_pod_calls: Option<Recognition>,

    /// Whether Lull should Recognise a service mesh's pooled connections, its listeners and its
    /// proxy's drain, or Ignore them. Probes get through the mesh either way. Default: Recognise.
    pub mesh: Option<MeshTraffic>,

    /// Whether a pod should Use what its workload's earlier stops have shown, or Ignore that and stop
    /// as the first did. Stops are recorded either way. Default: Use.
    pub history: Option<HistoryUse>,

    /// The readiness gates to add to the pod. Lull sets lull.dev/ready; any outside lull.dev is for
    /// its own controller to set. Write [] for none. Default: [lull.dev/ready].
    #[schemars(length(max = 16), inner(length(max = 316), regex(pattern = QUALIFIED_NAME)))]
    pub readiness_gates: Option<Vec<String>>,

    /// What must happen, once the app listens and passes its readiness probe, before the pod is
    /// ready. It happens once for each start of the app. Default: nothing.
    pub startup: Option<Startup>,

    /// The service registry that callers find the pod in. The pod enters it last and leaves it
    /// first. Default: none.
    pub registry: Option<Registry>,

    /// Ports whose traffic passes through the agent, which can then move keep-alive, gRPC and
    /// WebSocket clients to other pods. It needs Kubernetes 1.33, or the chart's agent.redirect.
    /// Default: none.
    #[schemars(length(max = 8))]
    pub proxy: Option<Vec<Proxy>>,

    /// How a pod stops: it waits for traffic to stop arriving, then for work in flight, and only
    /// then gets SIGTERM. Default: that of each field.
    pub shutdown: Option<Shutdown>,

    /// The sidecar that Lull adds. Default: that of each field.
    pub agent: Option<Agent>,
}

/// Whether Lull changes how pods start and stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Mode {
    Protect,
    Observe,
}

/// Whether pods go by their workload's earlier stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum HistoryUse {
    Use,
    Ignore,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{field}: {problem}")]
pub struct InvalidPolicy {
    pub(crate) field: String,
    pub(crate) problem: String,
}

impl GracefulPolicySpec {
    /// Reads and checks the `spec` of a policy, which may be absent.
    pub fn parse(spec: &serde_json::Value) -> Result<Self, InvalidPolicy> {
        Self::check_past_schema(spec)?;
        let spec = Self::parse_fields(spec)?;
        spec.shutdown()
            .check()
            .map_err(|problem| InvalidPolicy { field: "spec.shutdown".into(), problem: problem.into() })?;
        Ok(spec)
    }

    /// Checks the rules that the CRD's schema can't state. The webhook applies them.
    pub fn check_past_schema(spec: &serde_json::Value) -> Result<(), InvalidPolicy> {
        let resources = Resources::deserialize(&spec["agent"]["resources"]).unwrap_or_default();
        resources
            .check()
            .map_err(|problem| InvalidPolicy { field: "spec.agent.resources".into(), problem: problem.to_string() })?;
        for (index, caller) in spec["ignoreCallers"].as_array().into_iter().flatten().enumerate() {
            Network::deserialize(caller).map_err(|error| InvalidPolicy {
                field: format!("spec.ignoreCallers[{index}]"),
                problem: error.to_string(),
            })?;
        }
        let size = spec.to_string().len();
        if size > LARGEST_SPEC {
            let problem =
                format!("it is {size} bytes as JSON, and the limit is {LARGEST_SPEC}: shorten its bodies and commands");
            return Err(InvalidPolicy { field: "spec".into(), problem });
        }
        Ok(())
    }

    pub(crate) fn parse_fields(spec: &serde_json::Value) -> Result<Self, InvalidPolicy> {
        let spec: Option<Self> = serde_path_to_error::deserialize(spec).map_err(|error| InvalidPolicy {
            field: format!("spec.{}", error.path()),
            problem: error.inner().to_string(),
        })?;
        Ok(spec.unwrap_or_default())
    }

    pub fn enabled(&self) -> bool {
        self.enabled.unwrap_or(true)
    }

    pub fn observes(&self) -> bool {
        self.mode == Some(Mode::Observe)
    }

    pub fn readiness_gates(&self) -> Vec<String> {
        self.readiness_gates.clone().unwrap_or_else(|| vec![READY_GATE.into()])
    }

    pub fn shutdown(&self) -> Shutdown {
        self.shutdown.clone().unwrap_or_default()
    }

    pub fn agent(&self) -> Agent {
        self.agent.clone().unwrap_or_default()
    }
}

/// The CRD as the chart installs it.
pub fn definition() -> CustomResourceDefinition {
    let mut crd = GracefulPolicy::crd();
    // Deleting the CRD would delete every policy with it.
    crd.metadata.annotations = Some([("helm.sh/resource-policy".into(), "keep".into())].into());
    let schemas = crd.spec.versions.iter_mut().filter_map(|version| version.schema.as_mut());
    for root in schemas.filter_map(|schema| schema.open_api_v3_schema.as_mut()) {
        // `spec:` with nothing under it reaches the API server as no spec at all.
        root.required = None;
        drop_nulls(root);
        root.x_kubernetes_validations = Some(vec![ValidationRule {
            rule: "self.metadata.name != 'none'".into(),
            message: Some(
                "lull.dev/policy: none opts out, so no pod could name this policy: choose another name".into(),
            ),
            ..ValidationRule::default()
        }]);
    }
    crd
}

/// Makes fields non-nullable, so that the API server takes a field with nothing after it for unset, and
/// offers no "null" as a choice. An object may still be null, since server-side apply makes it so when
/// its last field is removed.
fn drop_nulls(schema: &mut JSONSchemaProps) {
    if let Some(choices) = &mut schema.enum_ {
        choices.retain(|choice| !choice.0.is_null());
    }
    if let Some(JSONSchemaPropsOrArray::Schema(item)) = &mut schema.items {
        drop_nulls(item);
    }
    for field in schema.properties.iter_mut().flat_map(|fields| fields.values_mut()) {
        field.nullable = (field.type_.as_deref() == Some("object")).then_some(true);
        drop_nulls(field);
    }
}
