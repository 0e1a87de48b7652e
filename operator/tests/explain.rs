//! `kubectl lull explain -f`, which needs no cluster.
#![cfg(test)]

use serde_json::{Value, json};
use std::{path::Path, process::Command};

const WEB: &str = include_str!("../../examples/web.yaml");

/// Each file goes into one folder. Returns the exit code, the output and the errors.
fn explain(files: &[&str], options: &[&str]) -> (Option<i32>, String, String) {
    let dir = tempfile::tempdir().unwrap();
    files
        .iter()
        .enumerate()
        .for_each(|(index, text)| std::fs::write(dir.path().join(format!("{index}.yaml")), text).unwrap());
    explain_folder(dir.path(), options)
}

fn explain_folder(dir: &Path, options: &[&str]) -> (Option<i32>, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kubectl-lull"));
    let ended = command
        .args(["explain", "-f", "."])
        .args(options)
        .current_dir(dir)
        .env("KUBECONFIG", "absent")
        .output()
        .unwrap();
    (ended.status.code(), String::from_utf8(ended.stdout).unwrap(), String::from_utf8(ended.stderr).unwrap())
}

#[test]
fn the_example_is_explained_the_same_however_it_is_saved_or_split() {
    let clean = explain(&[WEB], &["deploy/web"]);
    let sum = "Grace period: 185s = maxWait 30s + timeout 120s + exitTimeout 30s + margin 5s";
    assert!(clean.0 == Some(0) && clean.1.contains(sum) && clean.1.contains("add /spec/initContainers"), "{clean:?}");
    let (policy, deployment) = WEB.split_once("---\n").unwrap();
    let windows = format!("\u{feff}{}", WEB.replace('\n', "\r\n"));
    let sloppy = WEB.replace(
        "      labels: {app: web}\n",
        "      labels: {app: web}\n      annotations:\n      creationTimestamp: null\n",
    );
    for files in [&[deployment, policy][..], &[&windows], &[&sloppy]] {
        assert_eq!(explain(files, &["deployments.apps", "web"]), clean);
    }
}

#[test]
fn each_outcome_has_its_reason_and_a_refusal_fails() {
    let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {lull.dev/policy: default}}}";
    let plain = WEB.replace("    lull.dev/policy: web\n", "");
    for (files, code, outcome, reason) in [
        (&[plain.as_str()][..], 0, "NotOptedIn", "annotate it"),
        (&[&plain, namespace], 0, "Injected", ""),
        (&[WEB.split_once("---\n").unwrap().1], 1, "Refused", "does not exist"),
        (&[&WEB.replace("ignorePorts: [metrics]", "ports: [grpc]")], 1, "Injected", ""),
        (&[&WEB.replace("ignorePorts: [metrics]", "enabled: false")], 0, "Skipped", "enabled: false"),
    ] {
        let (ended, output, _) = explain(files, &["-o", "json"]);
        let item = &serde_json::from_str::<Value>(&output).unwrap()["items"][0];
        assert!(
            ended == Some(code) && item["outcome"] == outcome && item["reason"].to_string().contains(reason),
            "{output}"
        );
    }
}

#[test]
fn a_service_that_goes_round_the_proxy_is_warned_of() {
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "s"}, "spec": {"selector": {"app": "web"}, "ports": [{"port": 8080}]}});
    let (_, output, _) = explain(
        &[&WEB.replace("ignorePorts: [metrics]", "proxy: [{port: http}]"), &service.to_string()],
        &["deploy/web"],
    );
    let warning = output.lines().find(|line| line.starts_with("Warning: service/s goes round the proxy"));
    assert!(warning.is_some_and(|warning| warning.ends_with("write targetPort: http")), "{output}");
}

#[test]
fn a_network_policy_that_would_shut_the_proxy_out_is_warned_of() {
    let spec = json!({"podSelector": {"matchLabels": {"app": "web"}}, "ingress": [{"ports": [{"port": 8080}]}]});
    let closed =
        json!({"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "n"}, "spec": spec});
    for (policy, is_warned) in [("proxy: [{port: http}]", true), ("ignorePorts: [metrics]", false)] {
        let (_, output, _) =
            explain(&[&WEB.replace("ignorePorts: [metrics]", policy), &closed.to_string()], &["deploy/web"]);
        assert_eq!(output.contains("Warning: networkpolicy/n allows port 8080"), is_warned, "{output}");
    }
}

#[test]
fn bad_input_is_named_with_its_file_and_field() {
    for (file, words) in [
        (WEB.replace("2m", "120"), "0.yaml: gracefulpolicy/web: spec.shutdown.timeout: a duration needs its unit"),
        (
            WEB.replace("containerPort: 8080", "containerPort: http"),
            "deployment/web: its pod template: spec.containers[0].ports[0].containerPort",
        ),
        (WEB.replace("  replicas", "\treplicas"), "line 18"),
        ("{apiVersion: v1, kind: Pod, metadata: 3}".into(), "metadata must be a mapping"),
        (WEB.replace("GracefulPolicy", "gracefulpolicy"), "write GracefulPolicy"),
        (
            WEB.replacen("name: web", "name: Web_Policy", 1),
            r#"metadata.name is "Web_Policy", which can't be a policy's name"#,
        ),
        (WEB.replacen("name: web", "name: 2027", 1), "metadata.name is 2027"),
        ("# nothing".into(), "hold no workload"),
    ] {
        let (code, _, errors) = explain(&[&file], &[]);
        assert!(code == Some(2) && errors.contains(words), "{errors}");
    }
}

#[test]
fn the_wait_is_explained_with_its_longer_floor_and_the_callers_that_it_passes_over() {
    let (_, output, _) = explain(
        &[&WEB.replace("ignorePorts: [metrics]", "ignoreCallers: [10.0.0.0/8]\n  monitors: Traffic")],
        &["deploy/web"],
    );
    assert!(
        output.contains("at least 5s with little traffic to judge by; not for in-pod calls, 10.0.0.0/8"),
        "{output}"
    );
}

#[test]
fn what_a_stop_would_not_wait_for_is_shown_with_why_however_the_workload_opted_in() {
    let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {lull.dev/policy: default}}}";
    let hook = json!({"preStop": {"exec": {"command": ["hand-over"]}}});
    for (replicas, selector, lifecycle, why) in [
        (1, json!({"app": "redis"}), &Value::Null, Some("OnlyPod")),
        (3, json!({"app": "redis"}), &Value::Null, None),
        (3, json!({"app": "redis", "role": "primary"}), &Value::Null, Some("OnlyPod")),
        (3, json!({"app": "redis", "component": "exporter"}), &Value::Null, None),
        (1, json!({"app": "other"}), &Value::Null, None),
        (3, json!({"app": "redis"}), &hook, Some("OwnHook")),
    ] {
        for annotations in [json!({}), json!({"lull.dev/policy": "default"})] {
            let pod = json!({"containers": [{"name": "redis", "lifecycle": lifecycle}]});
            let spec =
                json!({"replicas": replicas, "template": {"metadata": {"labels": {"app": "redis"}}, "spec": pod}});
            let metadata = json!({"name": "redis", "annotations": annotations});
            let set =
                json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": metadata, "spec": spec}).to_string();
            let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "redis"}, "spec": {"selector": selector}});
            let files = [&set, &service.to_string(), namespace];
            let explained: Value = serde_json::from_str(&explain(&files, &["-o", "json"]).1).unwrap();
            assert_eq!(explained["items"][0]["dropped"][0]["because"].as_str(), why, "{replicas} {selector}");
            assert_eq!(explain(&files, &["sts/redis"]).1.contains("A stop will not"), why.is_some());
        }
    }
}

#[test]
fn an_autoscaler_is_warned_of_only_if_the_agent_puts_its_target_out_of_reach() {
    let workload = |resources: &Value| {
        let template = json!({"spec": {"containers": [{"name": "web", "resources": resources}]}});
        let metadata = json!({"name": "web", "annotations": {"lull.dev/policy": "default"}});
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": {"template": template}})
    };
    let limited = |cpu: &str| json!({"limits": {"cpu": cpu, "memory": "128Mi"}});
    let metric = |name: &str, percent: u32| {
        let target = json!({"type": "Utilization", "averageUtilization": percent});
        json!({"metrics": [{"type": "Resource", "resource": {"name": name, "target": target}}]})
    };
    for (resources, changes, expected) in [
        (limited("100m"), metric("cpu", 80), Some("cpu limit reads 80%, and it acts above 88%")),
        (limited("100m"), json!({}), Some("containerResource: {name: cpu, container: web,")),
        (limited("100m"), json!({"targetCPUUtilizationPercentage": 75}), Some("averageUtilization: 75}}}")),
        (limited("1"), metric("memory", 70), Some("memory limit reads 66%")),
        (limited("100m"), metric("cpu", 70), None),
        (limited("500m"), metric("cpu", 80), None),
        (
            limited("500m"),
            json!({"behavior": {"scaleUp": {"tolerance": "200m"}}}),
            Some("reads 95%, and it acts above 96%"),
        ),
        // This target was out of reach already.
        (limited("100m"), metric("cpu", 95), None),
        (json!({"requests": {"cpu": "20m"}}), metric("cpu", 80), None),
        (limited("100m"), json!({"scaleTargetRef": {"name": "other"}}), None),
    ] {
        let mut spec = json!({"scaleTargetRef": {"kind": "Deployment", "name": "web"}});
        json_patch::merge(&mut spec, &changes);
        let autoscaler = json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "web"}, "spec": spec});
        let (code, output, _) = explain(&[&workload(&resources).to_string(), &autoscaler.to_string()], &[]);
        let warning = output.lines().find(|line| line.contains("horizontalpodautoscaler/web can't scale up"));
        assert_eq!((code, warning.is_some()), (Some(0), expected.is_some()), "{resources} {changes}");
        assert!(warning.unwrap_or_default().contains(expected.unwrap_or_default()), "{warning:?}");
    }
}

#[test]
fn the_limits_that_a_limit_range_gives_count_for_an_autoscaler() {
    let workload =
        "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, annotations: {lull.dev/policy: default}},
        spec: {template: {spec: {containers: [{name: web}]}}}}";
    let autoscaler = "{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: web},
        spec: {scaleTargetRef: {kind: Deployment, name: web}, targetCPUUtilizationPercentage: '80'}}";
    for (fields, warns) in [
        ("default: {cpu: 100m, memory: 128Mi}", true),
        ("max: {cpu: 100m, memory: 128Mi}", true),
        ("default: {cpu: 100m, memory: 128Mi}, defaultRequest: {cpu: 50m}", false),
    ] {
        let range = format!(
            "{{apiVersion: v1, kind: LimitRange, metadata: {{name: l}}, spec: {{limits: [{{type: Container, {fields}}}]}}}}"
        );
        let (_, output, errors) = explain(&[workload, autoscaler, &range], &[]);
        assert_eq!((output.contains("can't scale up"), errors.as_str()), (warns, ""), "{fields}");
    }
}

#[test]
fn a_policy_is_previewed_by_its_name_or_its_file_and_a_namespaces_wins_over_the_clusters() {
    let plain = WEB.split_once("---\n").unwrap().1.replace("    lull.dev/policy: web\n", "");
    let policy = |kind: &str, spec: &str| {
        format!("{{apiVersion: lull.dev/v1alpha1, kind: {kind}, metadata: {{name: shared}}, spec: {spec}}}")
    };
    let clusters = policy("ClusterGracefulPolicy", "{proxy: [{port: grpc}], shutdown: {timeout: 1s}}");
    let own = policy("GracefulPolicy", "{proxy: [{port: grpc}]}");
    for (files, name, code, grace) in [
        (&[plain.as_str(), &clusters][..], "shared", 0, 66),
        (&[&plain, &clusters], "1.yaml", 0, 66),
        (&[&plain, &clusters, &own], "shared", 1, 125),
    ] {
        let (ended, output, errors) = explain(files, &["--policy", name, "-o", "json"]);
        let item = &serde_json::from_str::<Value>(&output).expect(&errors)["items"][0];
        assert_eq!((ended, &item["gracePeriod"]["seconds"]), (Some(code), &json!(grace)), "{name}");
        assert!(item["leftOut"][0].as_str().unwrap().starts_with("spec.proxy[0] is left out"));
    }
    let (ended, _, errors) = explain(&[&plain, &policy("ClusterGracefulPolicy", "{port: 1}")], &[]);
    assert!(ended == Some(2) && errors.contains("unknown field"), "{errors}");
}

/// `make generate` writes the table again.
#[test]
fn workloads_in_the_shapes_of_popular_charts_get_one_table() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fleet");
    let (code, table, errors) = explain_folder(&folder, &[]);
    assert_eq!((code, errors.as_str()), (Some(1), ""));
    if std::env::var_os("LULL_GENERATE").is_some() {
        std::fs::write(folder.join("table.txt"), &table).unwrap();
    }
    assert!(table == std::fs::read_to_string(folder.join("table.txt")).unwrap(), "{table}");
}

#[test]
fn a_preview_of_a_whole_folder_yields_to_annotations_and_observing_changes_nothing() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fleet");
    let observe = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/observe.yaml");
    let (code, output, errors) = explain_folder(&folder, &["--policy", observe, "-o=json"]);
    let items = serde_json::from_str::<Value>(&output).expect(&errors)["items"].take();
    let items = items.as_array().unwrap();
    let outcome = |name: &str| items.iter().find(|item| item["workload"] == name).map(|item| &item["outcome"]).unwrap();
    assert_eq!(code, Some(1));
    let names = ["deployment/starter", "rollout/checkout", "deployment/search", "daemonset/cni-agent", "job/migrate"];
    assert_eq!(names.map(outcome), ["Observed", "Injected", "Refused", "NotOptedIn", "Skipped"]);
    assert!(items.iter().all(|item| item["outcome"] != "Observed" || item["changes"] == json!([])));
}

#[test]
fn a_file_that_cannot_be_read_is_named_and_fails_the_run_but_costs_no_other_its_line() {
    let (code, output, _) = explain(&[WEB, "image: {{ .Values.image }}\n- x"], &[]);
    assert!(
        code == Some(1) && output.contains("deployment/web") && output.contains("1.yaml can't be read"),
        "{output}"
    );
}

#[test]
fn no_text_of_a_file_steers_the_terminal() {
    let file = WEB.replace("  name: web\n  annotations", "  name: web\n  namespace: \"a\\e[2J\"\n  annotations");
    for options in [&[][..], &["deploy/web"]] {
        let (_, output, errors) = explain(&[&file], options);
        assert!(output.contains("a [2J") && !output.contains('\u{1b}'), "{output}{errors}");
    }
}

#[test]
fn a_file_with_one_workload_gets_its_detail_as_if_that_were_named() {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/web.yaml");
    let ended = Command::new(env!("CARGO_BIN_EXE_kubectl-lull")).args(["explain", "-f", file]).output().unwrap();
    assert_eq!(String::from_utf8(ended.stdout).unwrap(), explain(&[WEB], &["deploy/web"]).1);
}
