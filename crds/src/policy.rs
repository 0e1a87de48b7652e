use crate::{Agent, Port, Shutdown};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{CustomResourceDefinition, ValidationRule};
use kube::{CustomResource, CustomResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The readiness gate that the operator sets.
pub const READY_GATE: &str = "lull.dev/ready";

const QUALIFIED_NAME: &str = r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$";

/// How the pods that name this policy start and stop. An empty spec is valid and good. A change
/// applies to pods that are created after it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "lull.dev",
    version = "v1alpha1",
    kind = "GracefulPolicy",
    shortname = "gp",
    namespaced,
    doc = "A GracefulPolicy says how pods start and stop. A workload, a pod or a namespace names one with lull.dev/policy."
)]
#[serde(rename_all = "camelCase")]
pub struct GracefulPolicySpec {
    /// Whether Lull is injected into the pods that name this policy. Default: true.
    pub enabled: Option<bool>,

    /// The name of the app's container. Its restart drains the pod; that of any other does not.
    /// Default: the one in the annotation kubectl.kubernetes.io/default-container, else the first.
    #[schemars(length(max = 63), regex(pattern = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub container: Option<String>,

    /// The ports that carry traffic, as names or numbers. The pod is not ready until they all
    /// listen. Default: every TCP port that the pod listens on.
    #[schemars(length(max = 64))]
    pub ports: Option<Vec<Port>>,

    /// Ports whose connections are not traffic, such as that of a metrics endpoint, as names or
    /// numbers. A name that a pod lacks is passed over. Default: none.
    #[schemars(length(max = 64))]
    pub ignore_ports: Option<Vec<Port>>,

    /// The readiness gates to add to the pod. Lull sets lull.dev/ready; any other is for its own
    /// controller to set. Write [] for none. Default: [lull.dev/ready].
    #[schemars(length(max = 16), inner(length(max = 316), regex(pattern = QUALIFIED_NAME)))]
    pub readiness_gates: Option<Vec<String>>,

    /// How a pod stops: it waits for traffic to stop arriving, then for work in flight, and only
    /// then gets SIGTERM. Default: that of each field.
    pub shutdown: Option<Shutdown>,

    /// The sidecar that Lull adds. Default: that of each field.
    pub agent: Option<Agent>,
}

#[derive(Debug, thiserror::Error)]
#[error("{field}: {problem}")]
pub struct InvalidPolicy {
    field: String,
    problem: String,
}

impl GracefulPolicySpec {
    /// Reads and checks the `spec` of a policy, which may be absent.
    pub fn parse(spec: &serde_json::Value) -> Result<Self, InvalidPolicy> {
        let spec: Option<Self> = serde_path_to_error::deserialize(spec).map_err(|error| InvalidPolicy {
            field: format!("spec.{}", error.path()),
            problem: error.inner().to_string(),
        })?;
        let spec = spec.unwrap_or_default();
        spec.shutdown()
            .check()
            .map_err(|problem| InvalidPolicy { field: "spec.shutdown".into(), problem: problem.into() })?;
        Ok(spec)
    }

    pub fn enabled(&self) -> bool {
        self.enabled.unwrap_or(true)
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
    for root in crd.spec.versions.iter_mut().filter_map(|version| version.schema.as_mut()?.open_api_v3_schema.as_mut())
    {
        // `spec:` with nothing under it reaches the API server as no spec at all.
        root.required = None;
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
