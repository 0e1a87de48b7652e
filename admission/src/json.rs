//! Edits Kubernetes objects as raw JSON. Typed objects would drop the fields that this release doesn't know.

use serde_json::{Map, Value};

/// The member at `path`, with objects made on the way. Unlike indexing, it never panics.
pub fn at<'a>(root: &'a mut Value, path: &[&str]) -> &'a mut Value {
    path.iter().fold(root, |value, &key| {
        if !value.is_object() {
            *value = Value::Object(Map::new());
        }
        &mut value[key]
    })
}

/// Appends `item` to a list, unless an element already has its value of `key`.
pub fn push_unique(list: &mut Value, key: &str, item: Value) {
    match list.as_array_mut() {
        Some(items) if items.iter().any(|present| present[key] == item[key]) => {}
        Some(items) => items.push(item),
        None => *list = Value::Array(vec![item]),
    }
}

/// Removes a member, if `object` is there and is an object.
pub fn remove(object: Option<&mut Value>, key: &str) {
    if let Some(Value::Object(members)) = object {
        members.remove(key);
    }
}
