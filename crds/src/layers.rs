//! Lays one spec over another: a policy over its presets, and both over the fleet's defaults.

use serde_json::Value;

/// The parts of a spec that come whole from the first layer that sets them. Merging two registries
/// would give a spec with two kinds, or send one's credentials to the other. Merging two sets of
/// resources could put a request above its limit.
const INDIVISIBLE: [&str; 2] = ["spec.registry", "spec.agent.resources"];

/// Merges specs, given as JSON. Where two set the same field, the first wins.
pub fn merge(layers: Vec<Value>) -> Value {
    let mut merged = Value::Null;
    for layer in layers {
        fill(&mut merged, layer, "spec");
    }
    merged
}

/// Fills in what `upper` leaves unset. A list that is set stays as it is, even an empty one.
fn fill(upper: &mut Value, lower: Value, path: &str) {
    match (upper, lower) {
        (upper @ Value::Null, lower) => *upper = lower,
        (Value::Object(upper), Value::Object(lower)) if !INDIVISIBLE.contains(&path) => {
            for (name, value) in lower {
                let path = format!("{path}.{name}");
                fill(upper.entry(name).or_insert(Value::Null), value, &path);
            }
        }
        _ => {}
    }
}
