//! What each release promised of the operator, the plugin and the chart still holds. The reasons of its Events are in
//! `src/controller/tests/reasons.rs`, which sees them sent.
#![cfg(test)]

use kube::CustomResourceExt;
use lull_admission::admit::admit;
use lull_crds::{LagRecord, Scope, check_policy, cluster_definition, definition, manifest};
use lull_events::drain;
use lull_plan::Report;
use lull_resolve::{Facts, Policy};
use serde_json::{Value, json};
use std::{collections::BTreeSet, fs, path::PathBuf, process::Command};

/// Each with the number of its policies.
const RELEASES: [(&str, usize); 2] = [("0.1.0", 9), ("0.2.0", 11)];

fn path(release: &str, file: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "../e2e/releases", release, file].iter().collect()
}

fn frozen(release: &str, file: &str) -> String {
    fs::read_to_string(path(release, file)).unwrap()
}

fn frozen_json(release: &str, file: &str) -> Value {
    serde_json::from_str(&frozen(release, file)).unwrap()
}

fn objects_in(file: PathBuf) -> Vec<Value> {
    manifest::read(fs::File::open(file).unwrap()).unwrap()
}

/// Fails unless `new` has all that `old` has. An object may have gained members, and a list items.
fn assert_keeps(old: &Value, new: &Value, path: &str) {
    match old {
        Value::Object(members) => {
            for (name, member) in members {
                assert_keeps(member, &new[name], &format!("{path}.{name}"));
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                assert_keeps(item, &new[index], &format!("{path}[{index}]"));
            }
        }
        // The plan is JSON within a string.
        Value::String(text) if text.starts_with("{\"version\"") => {
            let new_plan = serde_json::from_str(new.as_str().unwrap()).unwrap();
            assert_keeps(&serde_json::from_str(text).unwrap(), &new_plan, path);
        }
        _ => assert_eq!(old, new, "{path}"),
    }
}

/// Adds the path of every field of a JSON schema, and `path=choice` for each choice of an enum.
fn list_fields(root: &Value, schema: &Value, path: &str, fields: &mut BTreeSet<String>) {
    if let Some(reference) = schema["$ref"].as_str() {
        return list_fields(root, root.pointer(reference.trim_start_matches('#')).unwrap(), path, fields);
    }
    fields.insert(path.into());
    for choice in schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str) {
        fields.insert(format!("{path}={choice}"));
    }
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        list_fields(root, field, &format!("{path}.{name}"), fields);
    }
    if let Some(items) = schema.get("items") {
        list_fields(root, items, &format!("{path}[]"), fields);
    }
}

#[test]
fn every_flag_is_accepted() {
    let commands = RELEASES.map(|(release, _)| frozen(release, "commands.txt")).concat();
    for (name, program) in
        [("lull-operator ", env!("CARGO_BIN_EXE_lull-operator")), ("kubectl-lull ", env!("CARGO_BIN_EXE_kubectl-lull"))]
    {
        for line in commands.lines().filter_map(|line| line.strip_prefix(name)) {
            // The flags before --help are parsed, and then nothing runs.
            let run_with = |last: &[&str]| Command::new(program).args(line.split(' ')).args(last).output().unwrap();
            let ended = run_with(&["--help"]);
            assert!(ended.status.success(), "{name}{line}: {}", String::from_utf8_lossy(&ended.stderr));
            assert!(!run_with(&["--no-such-flag", "--help"]).status.success(), "{name}{line}");
        }
    }
}

#[test]
fn every_field_and_chart_value_is_in_its_schema() {
    let [policy, cluster_policy, record] = [definition(), cluster_definition(), LagRecord::crd()]
        .map(|crd| json!(crd)["spec"]["versions"][0]["schema"]["openAPIV3Schema"].take());
    let chart = serde_json::from_str(include_str!("../../charts/lull/values.schema.json")).unwrap();
    for (schema, file, releases) in [
        (policy, "policy-fields.txt", &RELEASES[..]),
        (chart, "chart-values.txt", &RELEASES[..]),
        (cluster_policy, "cluster-policy-fields.txt", &RELEASES[1..]),
        (record, "lag-record-fields.txt", &RELEASES[1..]),
    ] {
        let mut fields = BTreeSet::new();
        list_fields(&schema, &schema, "", &mut fields);
        for (release, _) in releases {
            for field in frozen(release, file).lines() {
                assert!(fields.contains(field), "{field} of {release}/{file} has gone");
            }
        }
    }
}

#[test]
fn a_stored_cluster_policy_and_record_open_whole() {
    let policy = objects_in(path("0.2.0", "cluster-policy.yaml")).remove(0);
    assert_keeps(&policy["spec"]["ignorePorts"], &json!(check_policy(&policy).unwrap().ignore_ports), "ignorePorts");
    assert_eq!(check_policy(&policy).unwrap().shutdown().timeout().as_secs(), 75);
    let record = objects_in(path("0.2.0", "lag-record.yaml")).remove(0);
    assert_eq!(json!(serde_json::from_value::<LagRecord>(record.clone()).unwrap()), record);
}

/// The pod's revision is a hash of the policy as it was read. While it stays the same, the policy is read whole.
#[test]
fn every_policy_is_read_whole_and_injects_all_that_it_did() {
    for (release, count) in RELEASES {
        let mut facts = Facts::outside_a_cluster();
        facts.chart.settings = serde_json::from_value(frozen_json(release, "settings.json")).unwrap();
        let files = fs::read_dir(path(release, "policies")).unwrap();
        let policies: Vec<Value> = files.flat_map(|file| objects_in(file.unwrap().path())).collect();
        assert_eq!(policies.len(), count);
        for policy in policies {
            let name = policy["metadata"]["name"].as_str().unwrap();
            let policy = Policy { name: name.into(), scope: Scope::Namespace, spec: check_policy(&policy).unwrap() };
            let mut pod = frozen_json(release, "pod.json");
            let patch = admit(Ok(policy), &serde_json::from_value(pod.clone()).unwrap(), &facts).patch(&pod, &facts);
            json_patch::patch(&mut pod, &patch).unwrap();
            let injected = frozen_json(release, &format!("injected/{name}.json"));
            let injected = if name == "proxy" { with_the_proxys_changes(injected) } else { injected };
            assert_keeps(&without_what_has_changed(injected), &pod, &format!("{release} {name}"));
        }
    }
}

/// The proxy has half of `timeout` in which to close streams, and its request for CPU fits the pod.
fn with_the_proxys_changes(mut injected: Value) -> Value {
    let spec = &mut injected["spec"];
    spec["terminationGracePeriodSeconds"] = json!(125 + 30);
    spec["containers"][0]["lifecycle"]["preStop"]["exec"]["command"][4] = json!("123000ms");
    spec["initContainers"][0]["resources"]["requests"]["cpu"] = json!("10m");
    injected
}

/// OpenShift's `anyuid` refused the seccomp profile of 0.1.0's agent, and a startup probe on the agent trips early 1.35
/// kubelets. Both releases sent the app's readiness probe to the agent.
fn without_what_has_changed(mut injected: Value) -> Value {
    injected["spec"]["containers"][0]["readinessProbe"] = json!({"httpGet": {"path": "/ready"}});
    let agent = &mut injected["spec"]["initContainers"][0];
    let plan = &mut agent["env"][0]["value"];
    *plan = json!(plan.as_str().unwrap().replace(r#""delegated":true"#, r#""delegated":false"#));
    json_patch::merge(agent, &json!({"securityContext": {"seccompProfile": null}}));
    if agent["startupProbe"].is_object() {
        let post_start = json!({"exec": {"command": ["/lull-hook", "installed", "/.lull"]}});
        json_patch::merge(agent, &json!({"startupProbe": null, "lifecycle": {"postStart": post_start}}));
    }
    injected
}

#[test]
fn a_report_gets_the_event_reason_that_it_did() {
    for (fields, reason) in [
        (r#""finished": true, "waitEnded": "Lull""#, "Drained"),
        (r#""finished": true, "cutOff": {"count": 1, "first": ["a"]}"#, "DrainCutShort"),
        (r#""finished": false"#, "DrainInterrupted"),
    ] {
        let report = Report::decode(&format!(r#"{{"version": 1, {fields}}}"#)).unwrap();
        assert_eq!(drain::notice(&report).reason.name(), reason);
    }
}
