//! The plans that are compared, made from policies as the operator would make them.

use lull_crds::GracefulPolicySpec;
use lull_plan::Plan;
use lull_resolve::{Facts, Policy};
use serde_json::{Value, json};
use std::sync::Arc;

pub struct Plans {
    pub default: Arc<Plan>,
}

impl Plans {
    pub fn new() -> anyhow::Result<Self> {
        Ok(Self { default: plan(&json!({}))? })
    }
}

/// The plan of a pod with one port, under the policy with this spec.
pub fn plan(spec: &Value) -> anyhow::Result<Arc<Plan>> {
    let policy = Policy { name: "default".into(), spec: GracefulPolicySpec::parse(spec)?, ..Policy::default() };
    let app = json!({"name": "app", "ports": [{"containerPort": crate::kernel::PORT}]});
    let pod = serde_json::from_value(json!({"spec": {"containers": [app]}}))?;
    Ok(Arc::new(lull_resolve::injection(&policy, &pod, &Facts::outside_a_cluster())?.plan))
}
