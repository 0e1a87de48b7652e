//! Kubernetes objects as JSON.

use serde_json::Value;

/// Merges `changes` into `target`, as a JSON merge patch does.
pub fn merged(mut target: Value, changes: &Value) -> Value {
    json_patch::merge(&mut target, changes);
    target
}
