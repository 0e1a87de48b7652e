//! Presets are data: each is a policy's `spec`, in presets/.

use crate::GracefulPolicySpec;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Preset {
    SpringBoot,
    Nginx,
    Grpc,
    Celery,
    AwsAlb,
}

impl Preset {
    pub fn yaml(self) -> &'static str {
        match self {
            Self::SpringBoot => include_str!("../presets/spring-boot.yaml"),
            Self::Nginx => include_str!("../presets/nginx.yaml"),
            Self::Grpc => include_str!("../presets/grpc.yaml"),
            Self::Celery => include_str!("../presets/celery.yaml"),
            Self::AwsAlb => include_str!("../presets/aws-alb.yaml"),
        }
    }
}

pub fn expand(spec: &GracefulPolicySpec, defaults: &GracefulPolicySpec) -> Value {
    let mut expanded = Value::Null;
    for layer in [spec, defaults] {
        fill(&mut expanded, json!(layer));
        // A test reads every preset, so none fails here.
        for preset in layer.presets.iter().flatten().filter_map(|preset| serde_saphyr::from_str(preset.yaml()).ok()) {
            fill(&mut expanded, preset);
        }
    }
    expanded
}

/// A list that is set stays as it is, even an empty one.
fn fill(own: &mut Value, preset: Value) {
    match (own, preset) {
        (Value::Object(own), Value::Object(preset)) => {
            preset.into_iter().for_each(|(key, value)| fill(own.entry(key).or_insert(Value::Null), value));
        }
        (own @ Value::Null, preset) => *own = preset,
        _ => {}
    }
}
