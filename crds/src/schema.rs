//! Rules that several parts of the schema share.

use schemars::Schema;
use serde_json::json;

pub fn add_rule(schema: &mut Schema, rule: &str, message: &str) {
    let rules = schema.ensure_object().entry("x-kubernetes-validations").or_insert(json!([]));
    if let Some(rules) = rules.as_array_mut() {
        rules.push(json!({"rule": rule, "message": message}));
    }
}

pub fn exactly_one_of(schema: &mut Schema, fields: &[&str]) {
    let count: Vec<String> = fields.iter().map(|field| format!("(has(self.{field}) ? 1 : 0)")).collect();
    add_rule(schema, &format!("{} == 1", count.join(" + ")), &format!("write exactly one of: {}", fields.join(", ")));
}

pub fn both_or_neither(schema: &mut Schema, [one, other]: [&str; 2]) {
    add_rule(
        schema,
        &format!("has(self.{one}) == has(self.{other})"),
        &format!("write both {one} and {other}, or neither"),
    );
}
