//! Checks a policy from a file against the CRD, as the API server would and in its words.

use crate::{GracefulPolicy, GracefulPolicySpec, InvalidPolicy, definition};
use kube::Resource;
use kube_cel::{ErrorKind, Validator};
use serde_json::{Map, Value, json};

const TOP_LEVEL_FIELDS: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];

/// `policy` is the whole object, as `manifest::read` gives it.
pub fn check_policy(policy: &Value) -> Result<GracefulPolicySpec, InvalidPolicy> {
    let version = GracefulPolicy::api_version(&());
    if policy["apiVersion"] != *version {
        return Err(invalid("apiVersion", format!("write {version}")));
    }
    if let Some(fields) = policy.as_object()
        && let Some(unknown) = fields.keys().find(|name| !TOP_LEVEL_FIELDS.contains(&name.as_str()))
    {
        return Err(invalid(unknown, "unknown field".into()));
    }

    let crd = json!(definition());
    let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    GracefulPolicySpec::check_past_schema(&policy["spec"])?;
    check_shape(&schema["properties"]["spec"], &policy["spec"], "spec")?;
    let spec = GracefulPolicySpec::parse(&policy["spec"])?;
    check_cel_rules(schema, policy)?;
    Ok(spec)
}

fn invalid(field: &str, problem: String) -> InvalidPolicy {
    InvalidPolicy { field: field.into(), problem }
}

fn check_cel_rules(schema: &Value, policy: &Value) -> Result<(), InvalidPolicy> {
    let Err(errors) = Validator::new().validate(schema, policy, None) else { return Ok(()) };
    // This library's CEL has no `type()`, so the rules that use it can't run. `parse` checks what they would.
    let Some(broken) = errors.into_iter().find(|error| error.kind == ErrorKind::ValidationFailure) else {
        return Ok(());
    };
    // The one rule on the object as a whole is about its name.
    let field = if broken.field_path.is_empty() { "metadata.name" } else { &broken.field_path };
    Err(invalid(field, broken.message))
}

/// Checks `value` and all inside it against the OpenAPI keywords of `schema`. A wrong type is left to `parse`.
fn check_shape(schema: &Value, value: &Value, path: &str) -> Result<(), InvalidPolicy> {
    if let Some(problem) = broken_keyword(schema, value) {
        return Err(invalid(path, problem));
    }
    if let Some(items) = value.as_array() {
        for (index, item) in items.iter().enumerate() {
            check_shape(&schema["items"], item, &format!("{path}[{index}]"))?;
        }
    }
    if let Some(members) = value.as_object()
        && let Some(fields) = schema["properties"].as_object()
    {
        for (name, member) in members {
            let path = format!("{path}.{name}");
            let Some(field) = fields.get(name) else {
                let known: Vec<&str> = fields.keys().map(String::as_str).collect();
                return Err(invalid(&path, format!("unknown field: write one of {}", known.join(", "))));
            };
            check_shape(field, member, &path)?;
        }
    }
    Ok(())
}

/// Describes the first keyword that `value` itself breaks.
fn broken_keyword(schema: &Value, value: &Value) -> Option<String> {
    match value {
        Value::Object(members) => missing_field(schema, members),
        Value::Null | Value::Bool(_) => None,
        Value::String(_) | Value::Array(_) | Value::Number(_) => broken_bound(schema, value)
            .or_else(|| unsupported_choice(schema, value))
            .or_else(|| unmatched_pattern(schema, value)),
    }
}

fn missing_field(schema: &Value, members: &Map<String, Value>) -> Option<String> {
    let mut required = schema["required"].as_array()?.iter().filter_map(Value::as_str);
    let missing = required.find(|name| !members.contains_key(*name))?;
    Some(format!("{missing}: Required value"))
}

fn broken_bound(schema: &Value, value: &Value) -> Option<String> {
    let broken_minimum = |keyword: &str, size: f64| schema[keyword].as_f64().filter(|&least| size < least);
    let broken_maximum = |keyword: &str, size: f64| schema[keyword].as_f64().filter(|&most| size > most);
    match value {
        Value::String(text) => {
            let length = text.chars().count() as f64;
            if let Some(least) = broken_minimum("minLength", length) {
                return Some(format!("should be at least {least} chars long"));
            }
            broken_maximum("maxLength", length).map(|most| format!("Too long: may not be more than {most} bytes"))
        }
        Value::Array(items) => {
            let count = items.len() as f64;
            if let Some(least) = broken_minimum("minItems", count) {
                return Some(format!("should have at least {least} items"));
            }
            broken_maximum("maxItems", count).map(|most| format!("Too many: must have at most {most} items"))
        }
        Value::Number(number) => {
            let number = number.as_f64()?;
            if let Some(least) = broken_minimum("minimum", number) {
                return Some(format!("should be greater than or equal to {least}"));
            }
            broken_maximum("maximum", number).map(|most| format!("should be less than or equal to {most}"))
        }
        Value::Null | Value::Bool(_) | Value::Object(_) => None,
    }
}

fn unsupported_choice(schema: &Value, value: &Value) -> Option<String> {
    let choices = schema["enum"].as_array()?;
    if choices.contains(value) {
        return None;
    }
    let choices: Vec<String> = choices.iter().map(Value::to_string).collect();
    Some(format!("Unsupported value: {value}: supported values: {}", choices.join(", ")))
}

fn unmatched_pattern(schema: &Value, value: &Value) -> Option<String> {
    let pattern = schema["pattern"].as_str()?;
    let text = value.as_str()?;
    if regex::Regex::new(pattern).ok()?.is_match(text) {
        return None;
    }
    Some(format!("should match '{pattern}'"))
}
