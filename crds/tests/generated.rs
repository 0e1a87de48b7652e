#![cfg(test)]

use serde_json::Value;

fn assert_current(file: &str, current: &str) {
    let path = format!("{}/../{file}", env!("CARGO_MANIFEST_DIR"));
    if std::env::var_os("LULL_GENERATE").is_some() {
        std::fs::write(&path, current).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == current, "{file} is stale: run `make generate`");
}

#[test]
fn the_chart_holds_the_current_crd() {
    // Through a `Value`, whose keys are sorted.
    let yaml = serde_saphyr::to_string(&serde_json::to_value(lull_crds::definition()).unwrap()).unwrap();
    let current = format!("# Generated from crds/ by `make generate`.\n{yaml}");
    assert!(!current.contains("{{"), "Helm would read this as a template");
    assert_current("charts/lull/templates/crd.yaml", &current);
}

#[test]
fn the_manual_holds_the_current_reference() {
    let crd = serde_json::to_value(lull_crds::definition()).unwrap();
    let root = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"];
    let mut page = "<!-- Generated from crds/ by `make generate`. -->\n\n# Policy reference\n\n\
        Every field of a `GracefulPolicy`, as `kubectl explain` gives it. [Policies](policy.md) says how they work together.\n".to_owned();
    let mut parts = vec![("spec".to_owned(), &root["spec"]["properties"])];
    let mut next = 0;
    while let Some((path, fields)) = parts.get(next).cloned() {
        page += &format!("\n## {path}\n\n| Field | Type | Meaning |\n|---|---|---|\n");
        for (name, field) in fields.as_object().unwrap() {
            let (item, list) = field.get("items").map_or((field, ""), |item| (item, "list of "));
            let kind = match (item.get("properties"), item["enum"].as_array()) {
                // Parts of one shape share a section.
                (Some(shape), _) => {
                    if parts.iter().all(|(_, known)| *known != shape) {
                        parts.push((format!("{path}.{name}"), shape));
                    }
                    let (section, _) = parts.iter().find(|(_, known)| *known == shape).unwrap();
                    format!("[object](#{})", section.replace('.', "").to_lowercase())
                }
                (_, Some(choices)) => choices
                    .iter()
                    .map(|choice| format!("`{}`", choice.as_str().unwrap()))
                    .collect::<Vec<_>>()
                    .join(", "),
                _ if item["x-kubernetes-validations"].to_string().contains("duration") => "duration".into(),
                _ => item["type"].as_str().unwrap_or("string or integer").replace("object", "map"),
            };
            page += &format!(
                "| `{name}` | {list}{kind} | {} |\n",
                field["description"].as_str().unwrap().replace('\n', " ")
            );
        }
        next += 1;
    }
    assert_current("docs/reference.md", &page);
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
    let crd = serde_json::to_value(lull_crds::definition()).unwrap();
    let spec = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    assert!(spec["properties"]["shutdown"].is_object());
    check("spec", spec);
}
