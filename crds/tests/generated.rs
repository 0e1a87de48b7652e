use serde_json::Value;

const CHART_FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../charts/lull/templates/crd.yaml");

#[test]
fn the_chart_holds_the_current_crd() {
    // Through a `Value`, whose keys are sorted.
    let yaml = serde_saphyr::to_string(&serde_json::to_value(lull_crds::definition()).unwrap()).unwrap();
    let current = format!("# Generated from crds/ by `make generate`.\n{yaml}");
    assert!(!current.contains("{{"), "Helm would read this as a template");
    if std::env::var_os("LULL_GENERATE").is_some() {
        std::fs::write(CHART_FILE, &current).unwrap();
    }
    assert!(std::fs::read_to_string(CHART_FILE).unwrap() == current, "the CRD is stale: run `make generate`");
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
