#![cfg(test)]

use serde_json::Value;

fn path_of(file: &str) -> String {
    format!("{}/../{file}", env!("CARGO_MANIFEST_DIR"))
}

fn assert_current(file: &str, current: &str) {
    if std::env::var_os("LULL_GENERATE").is_some() {
        std::fs::write(path_of(file), current).unwrap();
    }
    assert!(std::fs::read_to_string(path_of(file)).unwrap() == current, "{file} is stale: run `make generate`");
}

fn spec_schema() -> Value {
    let crd = serde_json::to_value(lull_crds::definition()).unwrap();
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"].clone()
}

#[test]
fn the_chart_holds_the_current_crds() {
    for (file, crd) in [
        ("crd.yaml", lull_crds::definition()),
        ("crd-cluster.yaml", lull_crds::cluster_definition()),
        ("crd-lag-record.yaml", <lull_crds::LagRecord as kube::CustomResourceExt>::crd()),
    ] {
        // The CRD goes through a `Value`, which sorts its keys.
        let yaml = serde_saphyr::to_string(&serde_json::to_value(crd).unwrap()).unwrap();
        let current = format!("# Generated from crds/ by `make generate`.\n{yaml}");
        assert!(!current.contains("{{"), "Helm would read this as a template");
        assert_current(&format!("charts/lull/templates/{file}"), &current);
    }
}

/// The file is written by hand, up to its last definition.
#[test]
fn the_chart_holds_the_current_schema_of_policy_defaults() {
    const FILE: &str = "charts/lull/values.schema.json";
    const LAST_DEFINITION: &str = r#""policySpec": "#;
    let stored = std::fs::read_to_string(path_of(FILE)).unwrap();
    let (by_hand, _) = stored.split_once(LAST_DEFINITION).unwrap();
    let generated = format!("{:#}", lull_crds::helm::policy_defaults_schema()).replace('\n', "\n    ");
    let current = format!("{by_hand}{LAST_DEFINITION}{generated}\n  }}\n}}\n");
    serde_json::from_str::<Value>(&current).expect("the schema is not JSON");
    assert_current(FILE, &current);
}

#[test]
fn the_schema_for_editors_is_current() {
    assert_current("crds/policy.schema.json", &format!("{:#}\n", lull_crds::helm::editor_schema()));
}

/// A section of the reference, which describes the fields of one object.
#[derive(Clone)]
struct Section<'a> {
    path: String,
    fields: &'a Value,
}

#[test]
fn the_manual_holds_the_current_reference() {
    let spec = spec_schema();
    let mut page = "<!-- Generated from crds/ by `make generate`. -->\n\n# Policy reference\n\n\
        Every field of a `GracefulPolicy` or a `ClusterGracefulPolicy`, as `kubectl explain` gives it.\n[Policies](policy.md) says how they work together.\n".to_owned();
    // Writing a section adds one for each new object among its fields.
    let mut sections = vec![Section { path: "spec".into(), fields: &spec["properties"] }];
    let mut next = 0;
    while let Some(Section { path, fields }) = sections.get(next).cloned() {
        page += &format!("\n## {path}\n\n| Field | Type | Meaning |\n|---|---|---|\n");
        for (name, field) in fields.as_object().unwrap() {
            let kind = describe_type(field, &format!("{path}.{name}"), &mut sections);
            let meaning = field["description"].as_str().unwrap().replace('\n', " ");
            page += &format!("| `{name}` | {kind} | {meaning} |\n");
        }
        next += 1;
    }
    assert_current("docs/reference.md", &page);
}

fn describe_type<'a>(schema: &'a Value, path: &str, sections: &mut Vec<Section<'a>>) -> String {
    if let Some(item) = schema.get("items") {
        return format!("list of {}", describe_type(item, path, sections));
    }
    if let Some(fields) = schema.get("properties") {
        // Objects with the same fields share a section.
        if sections.iter().all(|section| section.fields != fields) {
            sections.push(Section { path: path.into(), fields });
        }
        let section = sections.iter().find(|section| section.fields == fields).unwrap();
        return format!("[object](#{})", section.path.replace('.', "").to_lowercase());
    }
    if let Some(choices) = schema["enum"].as_array() {
        let choices: Vec<String> = choices.iter().map(|choice| format!("`{}`", choice.as_str().unwrap())).collect();
        return choices.join(", ");
    }
    if schema["x-kubernetes-validations"].to_string().contains("duration") {
        return "duration".into();
    }
    match schema["type"].as_str() {
        Some("object") => "map".into(),
        Some(name) => name.into(),
        None => "string or integer".into(),
    }
}

#[test]
fn every_field_states_its_default() {
    fn check(path: &str, schema: &Value) {
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            let description = field["description"].as_str().unwrap_or_default();
            assert!(
                description.contains("Default:") || description.contains("Required"),
                "{path}.{name}: {description}"
            );
            assert!(field.get("default").is_none(), "{path}.{name} would be stored as if it were set");
            check(&format!("{path}.{name}"), field.get("items").unwrap_or(field));
        }
    }
    let spec = spec_schema();
    assert!(spec["properties"]["shutdown"].is_object());
    check("spec", &spec);
}
