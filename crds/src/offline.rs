//! Checks a policy from a file against the CRD, as the API server would and in its words.

use crate::{GracefulPolicy, GracefulPolicySpec, InvalidPolicy, definition};
use kube::Resource;
use kube_cel::{ErrorKind, Validator};
use serde_json::{Value, json};

/// Takes the whole object, from `manifest::read`.
pub fn check_policy(policy: &Value) -> Result<GracefulPolicySpec, InvalidPolicy> {
    let invalid = |field: &str, problem: String| InvalidPolicy { field: field.into(), problem };
    let version = GracefulPolicy::api_version(&());
    if policy["apiVersion"] != *version {
        return Err(invalid("apiVersion", format!("write {version}")));
    }
    let crd = json!(definition());
    let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    let known = ["apiVersion", "kind", "metadata", "spec", "status"];
    if let Some(field) =
        policy.as_object().and_then(|fields| fields.keys().find(|name| !known.contains(&name.as_str())))
    {
        return Err(invalid(field, "unknown field".into()));
    }
    GracefulPolicySpec::check_past_schema(&policy["spec"])?;
    check_shape(&schema["properties"]["spec"], &policy["spec"], "spec")?;
    let spec = GracefulPolicySpec::parse(&policy["spec"])?;
    // This CEL has no `type()`. `parse` has covered the rules that use it.
    let broken = Validator::new().validate(schema, policy, None).err().into_iter().flatten();
    match broken.into_iter().find(|error| error.kind == ErrorKind::ValidationFailure) {
        Some(error) if error.field_path.is_empty() => Err(invalid("metadata.name", error.message)),
        Some(error) => Err(invalid(&error.field_path, error.message)),
        None => Ok(spec),
    }
}

fn check_shape(schema: &Value, value: &Value, path: &str) -> Result<(), InvalidPolicy> {
    if let Some(problem) = problem(schema, value) {
        return Err(InvalidPolicy { field: path.into(), problem });
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        check_shape(&schema["items"], item, &format!("{path}[{index}]"))?;
    }
    let Some((fields, members)) = schema["properties"].as_object().zip(value.as_object()) else { return Ok(()) };
    members.iter().try_for_each(|(name, member)| match fields.get(name) {
        Some(field) => check_shape(field, member, &format!("{path}.{name}")),
        None => Err(InvalidPolicy {
            field: format!("{path}.{name}"),
            problem: format!("unknown field: write one of {}", fields.keys().cloned().collect::<Vec<_>>().join(", ")),
        }),
    })
}

/// A wrong type is left to `parse`.
fn problem(schema: &Value, value: &Value) -> Option<String> {
    let (size, [least, most], wording) = match value {
        Value::String(text) => (
            text.chars().count() as f64,
            ["minLength", "maxLength"],
            ["should be at least # chars long", "Too long: may not be more than # bytes"],
        ),
        Value::Array(items) => (
            items.len() as f64,
            ["minItems", "maxItems"],
            ["should have at least # items", "Too many: must have at most # items"],
        ),
        Value::Number(number) => (
            number.as_f64()?,
            ["minimum", "maximum"],
            ["should be greater than or equal to #", "should be less than or equal to #"],
        ),
        Value::Object(members) => {
            let missing = schema["required"]
                .as_array()?
                .iter()
                .filter_map(Value::as_str)
                .find(|name| !members.contains_key(*name));
            return missing.map(|name| format!("{name}: Required value"));
        }
        _ => return None,
    };
    let bounds =
        [schema[least].as_f64().filter(|&least| size < least), schema[most].as_f64().filter(|&most| size > most)];
    if let Some(problem) =
        bounds.into_iter().zip(wording).find_map(|(bound, words)| Some(words.replace('#', &bound?.to_string())))
    {
        return Some(problem);
    }
    if let Some(choices) = schema["enum"].as_array().filter(|choices| !choices.contains(value)) {
        let choices: Vec<String> = choices.iter().map(Value::to_string).collect();
        return Some(format!("Unsupported value: {value}: supported values: {}", choices.join(", ")));
    }
    let (pattern, text) = (schema["pattern"].as_str()?, value.as_str()?);
    (!regex::Regex::new(pattern).ok()?.is_match(text)).then(|| format!("should match '{pattern}'"))
}
