//! A policy as it takes effect: filled in from its presets and the fleet's defaults, with the source of each value.

use crate::{GracefulPolicySpec, InvalidPolicy, Preset, Registry, Startup, layers};
use serde_json::json;

/// Where a value came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Policy,
    Preset(Preset),
    /// The chart's `policyDefaults`.
    FleetDefaults,
    /// Nobody set it.
    BuiltIn,
}

#[derive(Clone, Debug)]
pub struct EffectivePolicy {
    /// Every layer merged, with the unset waits raised to the registry's lag.
    pub spec: GracefulPolicySpec,
    /// Where two layers set the same field, the first wins.
    layers: Vec<(Source, GracefulPolicySpec)>,
}

impl EffectivePolicy {
    pub fn new(policy: &GracefulPolicySpec, fleet_defaults: &GracefulPolicySpec) -> Result<Self, InvalidPolicy> {
        let mut layers = vec![(Source::Policy, policy.clone())];
        layers.extend(preset_layers(policy)?);
        layers.push((Source::FleetDefaults, fleet_defaults.clone()));
        // Like any list that a policy sets, its presets replace the default ones.
        if policy.presets.is_none() {
            layers.extend(preset_layers(fleet_defaults)?);
        }

        let merged = layers::merge(layers.iter().map(|(_, layer)| json!(layer)).collect());
        let mut spec = GracefulPolicySpec::parse_fields(&merged)?;
        if spec.observes() {
            spec = only_observing(spec);
        }
        let lag = spec.registry.as_ref().map(Registry::caller_lag);
        spec.shutdown.get_or_insert_default().settle_waits(&policy.shutdown(), lag.unwrap_or_default());
        Ok(Self { spec, layers })
    }

    /// The source of the value that `field` picks out of a spec. A registry and the agent's resources come whole from
    /// one layer, so ask for those and not for their fields.
    pub fn source<T>(&self, field: impl Fn(&GracefulPolicySpec) -> Option<&T>) -> Source {
        self.layers.iter().find(|(_, layer)| field(layer).is_some()).map_or(Source::BuiltIn, |(source, _)| *source)
    }
}

/// Keeps what tells the agent which traffic counts, and drops all that would act on a pod.
fn only_observing(spec: GracefulPolicySpec) -> GracefulPolicySpec {
    GracefulPolicySpec {
        readiness_gates: Some(Vec::new()),
        startup: Some(Startup { follow_probes: Some(false), ..Startup::default() }),
        registry: None,
        proxy: None,
        shutdown: None,
        ..spec
    }
}

fn preset_layers(spec: &GracefulPolicySpec) -> Result<Vec<(Source, GracefulPolicySpec)>, InvalidPolicy> {
    let layer = |&preset: &Preset| Ok((Source::Preset(preset), GracefulPolicySpec::parse_fields(&preset.spec())?));
    spec.presets.iter().flatten().map(layer).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_comes_from_the_first_layer_that_sets_it() {
        let wait = json!({"shutdown": {"minWait": "8s"}});
        let grpc = json!({"presets": ["grpc"]});
        for (policy, defaults, expected) in [
            (&wait, &wait, Source::Policy),
            (&grpc, &wait, Source::Preset(Preset::Grpc)),
            (&json!({}), &wait, Source::FleetDefaults),
            (&json!({}), &grpc, Source::Preset(Preset::Grpc)),
            (&json!({"presets": []}), &grpc, Source::BuiltIn),
            // The registry raises the wait, but nobody has set it.
            (&json!({"registry": {"dubbo": {}}}), &json!({}), Source::BuiltIn),
        ] {
            let parse = |spec| GracefulPolicySpec::parse(spec).unwrap();
            let effective = EffectivePolicy::new(&parse(policy), &parse(defaults)).unwrap();
            assert_eq!(
                effective.source(|spec| spec.shutdown.as_ref()?.min_wait.as_ref()),
                expected,
                "{policy} {defaults}"
            );
        }
    }
}
