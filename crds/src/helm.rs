//! JSON Schemas that are derived from the CRD's schema of a `spec`: for the chart's value `policyDefaults`, and for editors.

use crate::{definition, duration};
use serde_json::{Map, Value, json};

/// Lists of which the chart checks only the types. Values files in use may break the CRD's limits on them.
pub const UNLIMITED_LISTS: [&str; 2] = ["ignorePorts", "readinessGates"];

/// The keywords that mean the same in a CRD and in JSON Schema, and that need no conversion.
const SHARED_KEYWORDS: [&str; 11] = [
    "description",
    "type",
    "enum",
    "required",
    "pattern",
    "minimum",
    "maximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
];

/// Helm can't run the CRD's CEL rules, so the operator applies those when it starts.
pub fn policy_defaults_schema() -> Value {
    let mut schema = spec_schema();
    schema["description"] = json!("Generated from crds/ by `make generate`, down to the end of this file.");
    for list in UNLIMITED_LISTS {
        let limited = schema["properties"][list].take();
        schema["properties"][list] = json!({
            "description": limited["description"],
            "type": limited["type"],
            "items": {"type": limited["items"]["type"]},
        });
    }
    // The fleet's image is the value `agent.image`, which an upgrade proves before any pod gets it.
    if let Some(fields) = schema["properties"]["agent"]["properties"].as_object_mut() {
        fields.remove("image");
    }
    schema
}

/// For a file with a policy of either kind. It lacks the rules that span fields, which `kubectl lull explain -f` checks.
pub fn editor_schema() -> Value {
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A policy of Lull",
        "type": "object",
        "required": ["apiVersion", "kind", "metadata"],
        "additionalProperties": false,
        "properties": {
            "apiVersion": {"const": "lull.dev/v1alpha1"},
            "kind": {"enum": ["GracefulPolicy", "ClusterGracefulPolicy"]},
            "metadata": {"type": "object"},
            "spec": spec_schema(),
            "status": {"type": "object"},
        },
    })
}

fn spec_schema() -> Value {
    convert(&json!(definition())["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"])
}

fn convert(crd_schema: &Value) -> Value {
    let mut schema = json!({});
    for keyword in SHARED_KEYWORDS {
        if let Some(value) = crd_schema.get(keyword) {
            schema[keyword] = value.clone();
        }
    }
    if duration::is_described_by(crd_schema) {
        // The CRD lets a number through only so that a CEL rule can refuse it with advice.
        schema["type"] = json!("string");
        schema["pattern"] = json!(duration::SYNTAX);
    } else if crd_schema["x-kubernetes-int-or-string"] == true {
        schema["type"] = json!(["string", "integer"]);
    }
    for keyword in ["items", "additionalProperties"] {
        if let Some(member) = crd_schema.get(keyword) {
            schema[keyword] = convert(member);
        }
    }
    if let Some(fields) = crd_schema["properties"].as_object() {
        schema["properties"] = convert_fields(fields, &crd_schema["required"]);
        schema["additionalProperties"] = json!(false);
    }
    schema
}

fn convert_fields(fields: &Map<String, Value>, required: &Value) -> Value {
    let mut converted = json!({});
    for (name, field) in fields {
        converted[name] = convert(field);
        let is_required = required.as_array().is_some_and(|required| required.contains(&json!(name)));
        if !is_required {
            allow_null(&mut converted[name]);
        }
    }
    converted
}

/// As in a policy, a field with nothing after it is unset.
fn allow_null(schema: &mut Value) {
    match &mut schema["type"] {
        Value::Array(types) => types.push(json!("null")),
        only_type => *only_type = json!([only_type, "null"]),
    }
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        choices.push(Value::Null);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn field(path: &str) -> Value {
        let mut field =
            path.split('.').fold(policy_defaults_schema(), |mut object, name| object["properties"][name].take());
        field.as_object_mut().unwrap().remove("description");
        field
    }

    #[test]
    fn the_lists_that_values_files_already_set_have_no_limit_but_their_types() {
        assert_eq!(field("ignorePorts"), json!({"type": ["array", "null"], "items": {"type": ["string", "integer"]}}));
        assert_eq!(field("readinessGates"), json!({"type": ["array", "null"], "items": {"type": "string"}}));
    }

    #[test]
    fn a_duration_needs_its_unit_though_helm_runs_no_cel() {
        let timeout = field("shutdown.timeout");
        assert_eq!(timeout["type"], json!(["string", "null"]));
        let pattern = regex::Regex::new(timeout["pattern"].as_str().unwrap()).unwrap();
        assert_eq!(["1m30s", "1.5s", "500ms", "30"].map(|text| pattern.is_match(text)), [true, true, true, false]);
    }

    #[test]
    fn only_an_optional_field_may_be_null_and_none_may_be_unknown() {
        assert_eq!(field("shutdown.existingHook")["enum"], json!(["Before", "After", null]));
        assert_eq!(field("registry.consul.address")["type"], "string");
        assert_eq!(field("registry.consul")["additionalProperties"], false);
    }
}
