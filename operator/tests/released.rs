//! What release 0.1.0 promised of the operator, the plugin and the chart still holds.
#![cfg(test)]

use lull_crds::{check_policy, definition, manifest};
use lull_operator::{
    drain_event,
    inject::inject,
    resolve::{Facts, Policy, resolve},
};
use lull_plan::Report;
use serde_json::{Value, json};
use std::{collections::BTreeSet, fs, process::Command};

const RELEASE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../e2e/releases/0.1.0");
const OPERATOR: &str = env!("CARGO_BIN_EXE_lull-operator");

fn frozen(file: &str) -> String {
    fs::read_to_string(format!("{RELEASE}/{file}")).unwrap()
}

fn frozen_json(file: &str) -> Value {
    serde_json::from_str(&frozen(file)).unwrap()
}

fn policies() -> Vec<Value> {
    let files = fs::read_dir(format!("{RELEASE}/policies")).unwrap();
    let read = |file: fs::DirEntry| manifest::read(fs::File::open(file.path()).unwrap()).unwrap();
    let policies: Vec<Value> = files.flat_map(|file| read(file.unwrap())).collect();
    assert_eq!(policies.len(), 9);
    policies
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
    for (name, program) in [("lull-operator ", OPERATOR), ("kubectl-lull ", env!("CARGO_BIN_EXE_kubectl-lull"))] {
        for line in frozen("commands.txt").lines().filter_map(|line| line.strip_prefix(name)) {
            // The flags before --help are parsed, and then nothing runs.
            let run_with = |last: &[&str]| Command::new(program).args(line.split(' ')).args(last).output().unwrap();
            let ended = run_with(&["--help"]);
            assert!(ended.status.success(), "{name}{line}: {}", String::from_utf8_lossy(&ended.stderr));
            assert!(!run_with(&["--no-such-flag", "--help"]).status.success(), "{name}{line}");
        }
    }
}

#[test]
fn every_policy_field_and_chart_value_is_in_its_schema() {
    let policy = json!(definition())["spec"]["versions"][0]["schema"]["openAPIV3Schema"].take();
    let chart = serde_json::from_str(include_str!("../../charts/lull/values.schema.json")).unwrap();
    for (schema, file) in [(policy, "policy-fields.txt"), (chart, "chart-values.txt")] {
        let mut fields = BTreeSet::new();
        list_fields(&schema, &schema, "", &mut fields);
        for field in frozen(file).lines() {
            assert!(fields.contains(field), "{field} of {file} has gone");
        }
    }
}

/// The pod's revision is a hash of the policy as it was read. While it stays the same, the policy is
/// read whole, and a new operator marks no pod stale by itself.
#[test]
fn every_policy_is_read_whole_and_injects_all_that_it_did() {
    let settings = serde_json::from_value(frozen_json("settings.json")).unwrap();
    let facts = Facts { settings, ..Facts::default() };
    for policy in policies() {
        let name = policy["metadata"]["name"].as_str().unwrap();
        let policy = Policy { name: name.into(), spec: check_policy(&policy).unwrap() };
        let mut pod = frozen_json("pod.json");
        let decision = resolve(&policy, &serde_json::from_value(pod.clone()).unwrap(), &facts).unwrap();
        let patch = inject(&pod, &decision, &facts);
        json_patch::patch(&mut pod, &patch).unwrap();
        assert_keeps(&without_what_kept_pods_from_starting(frozen_json(&format!("injected/{name}.json"))), &pod, name);
    }
}

/// OpenShift's `anyuid` refused the agent's seccomp profile, and a mesh cut its startup probe off.
fn without_what_kept_pods_from_starting(mut injected: Value) -> Value {
    let corrected = json!({"securityContext": {"seccompProfile": null}, "startupProbe": {"httpGet": null}});
    let agent = &mut injected["spec"]["initContainers"][0];
    for field in ["securityContext", "startupProbe"] {
        if let Some(value) = agent.get_mut(field) {
            json_patch::merge(value, &corrected[field]);
        }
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
        assert_eq!(drain_event::notice(&report).reason, reason);
    }
}

/// Only a cluster can bring about most of these Events. The scenarios do, and ask for each by name.
#[test]
fn the_operators_program_holds_every_event_reason() {
    for reason in frozen("event-reasons.txt").lines() {
        let search = Command::new("grep").args(["--quiet", "--fixed-strings", reason, OPERATOR]).status().unwrap();
        assert!(search.success(), "{reason} has gone");
    }
}
