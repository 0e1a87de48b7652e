//! Finds the containers in a pod's raw spec.

use serde_json::Value;

/// The init containers and the regular ones.
pub fn containers(spec: &mut Value) -> impl Iterator<Item = &mut Value> {
    let fields = spec.as_object_mut().into_iter().flatten();
    let lists = fields.filter(|(field, _)| ["initContainers", "containers"].contains(&field.as_str()));
    lists.filter_map(|(_, list)| list.as_array_mut()).flatten()
}

pub fn container_named<'a>(spec: &'a mut Value, name: &str) -> Option<&'a mut Value> {
    containers(spec).find(|container| container["name"] == name)
}
