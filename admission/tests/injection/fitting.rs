//! A policy that doesn't fit its pod, and settings that can't be what their author meant.

use super::{admit, admit_with, agent, decide, facts_with, pod};
use lull_admission::admit::Admission;
use lull_crds::{GracefulPolicySpec, Scope};
use lull_resolve::{Facts, Policy, UnfitPolicy};
use serde_json::{Value, json};

fn trimming() -> Facts {
    facts_with(|facts| facts.chart.allowances.unfit_policy = UnfitPolicy::Trim)
}

fn plain() -> Value {
    pod(&json!({}), &json!({}))
}

#[test]
fn a_pod_gets_just_what_the_policy_would_give_without_the_parts_that_do_not_fit() {
    let get = |port: &str| json!({"httpGet": {"port": port}});
    let exec = json!({"exec": {"command": ["flush"]}});
    let stages = |checks: Value| json!({"startup": {"stages": [{"name": "a", "checks": checks}]}});
    let large = json!({"http": {"body": "$".repeat(12_000)}});
    for (unfit, rest, field) in [
        (json!({"ports": ["http", "grpc"]}), json!({"ports": ["http"]}), "spec.ports[1]"),
        (json!({"ports": ["grpc"]}), json!({}), "spec.ports[0]"),
        (json!({"ports": ["http"], "ignorePorts": [8080]}), json!({"ports": ["http"]}), "spec.ignorePorts[0]"),
        (json!({"proxy": [{"port": "grpc"}, {"port": "http"}]}), json!({"proxy": [{"port": "http"}]}), "spec.proxy[0]"),
        (json!({"proxy": [{"port": "http"}, {"port": 8080}]}), json!({"proxy": [{"port": "http"}]}), "spec.proxy[1]"),
        (json!({"readinessGates": ["lull.dev/redy", "a.io/b"]}), json!({"readinessGates": ["a.io/b"]}), "Gates[0]"),
        (json!({"agent": {"port": 8080}}), json!({}), "spec.agent.port"),
        (json!({"agent": {"image": "example.com/agent:2"}}), json!({}), "spec.agent.image"),
        (
            json!({"registry": {"actuator": {"port": "admin"}}, "shutdown": {"minWait": "1s", "maxWait": "9s"}}),
            json!({"shutdown": {"minWait": "1s", "maxWait": "9s"}}),
            "spec.registry",
        ),
        (stages(json!([get("admin"), get("http")])), stages(json!([get("http")])), "stages[0].checks[0]"),
        (stages(json!([get("admin")])), json!({}), "stages[0].checks[0]"),
        (json!({"startup": {"warmup": {"requests": [{"port": "admin"}]}}}), json!({}), "warmup.requests[0]"),
        (
            json!({"shutdown": {"until": [get("admin")], "onStop": [exec]}}),
            json!({"shutdown": {"onStop": [exec]}}),
            "until[0]",
        ),
        (
            json!({"container": "web", "shutdown": {"appDrains": true, "beforeExit": [exec]}}),
            json!({}),
            "beforeExit[0]",
        ),
        (json!({"shutdown": {"onStop": [large]}}), json!({}), "every step"),
    ] {
        assert!(admit(&unfit, &plain()).is_err(), "{unfit} fits");
        let trimmed = admit_with(&unfit, &plain(), &trimming()).unwrap();
        assert_eq!(trimmed["spec"], admit(&rest, &plain()).unwrap()["spec"], "{field}");
        let words = trimmed["metadata"]["annotations"]["lull.dev/left-out"].as_str().unwrap();
        assert!(words.contains(&format!("{field} is left out")), "{words}");
        assert_eq!(admit_with(&unfit, &trimmed, &trimming()).unwrap(), trimmed, "{field}");
    }
}

#[test]
fn a_pod_whose_own_volume_is_in_the_way_is_told_so_by_lull() {
    for path in ["/.lull", "/.lull/", ".lull", "/.lull/cache"] {
        let pod = pod(&json!({"volumeMounts": [{"name": "own", "mountPath": path}]}), &json!({}));
        assert!(admit(&json!({}), &pod).unwrap_err().contains("mounts a volume of its own"), "{path}");
        let decision = decide(&json!({}), &pod, &trimming());
        assert!(matches!(decision, Admission::Skip(reason) if reason.to_string().contains(path)), "{path}");
    }
    admit(&json!({}), &pod(&json!({"volumeMounts": [{"name": "own", "mountPath": "/.lullaby"}]}), &json!({}))).unwrap();
}

#[test]
fn a_shared_policy_is_warned_of_an_ignored_port_that_the_pod_lacks_only_if_that_is_a_near_miss() {
    for (scope, name, expected) in [
        (Scope::Namespace, "metrcs", Some(r#"did you mean "metrics"?"#)),
        (Scope::Cluster, "metircs", Some(r#"did you mean "metrics"?"#)),
        (Scope::Namespace, "admin", Some("passed over")),
        (Scope::Cluster, "admin", None),
        (Scope::Cluster, "https", None),
        (Scope::Namespace, "metrics", None),
    ] {
        let spec = GracefulPolicySpec::parse(&json!({"ignorePorts": [name]})).unwrap();
        let policy = Policy { name: "p".into(), scope, spec };
        let injection =
            lull_resolve::injection(&policy, &serde_json::from_value(plain()).unwrap(), &trimming()).unwrap();
        assert_eq!(injection.warnings.len(), usize::from(expected.is_some()), "{name}");
        assert!(injection.warnings.concat().ends_with(expected.unwrap_or_default()), "{:?}", injection.warnings);
    }
}

#[test]
fn a_policy_names_only_the_images_that_the_chart_lists() {
    let mut facts = Facts::outside_a_cluster();
    facts.chart.allowances.agent_images = vec!["example.com/agent:*".into(), "example.com/one:1".into()];
    for (image, is_allowed) in [
        ("example.com/agent:2", true),
        ("example.com/one:1", true),
        ("example.com/one:12", false),
        ("example.com/agent-x:2", false),
        // It is listed, but older than the operator.
        ("example.com/agent:0.2.0", false),
    ] {
        let admitted = admit_with(&json!({"agent": {"image": image}}), &plain(), &facts);
        assert_eq!(admitted.is_ok_and(|pod| agent(&pod)["image"] == image), is_allowed, "{image}");
    }
}

#[test]
fn a_copy_of_a_pod_keeps_its_agents_image_unless_that_is_older_than_the_operator() {
    let injected = admit(&json!({}), &plain()).unwrap();
    let current = &agent(&injected)["image"];
    for (image, expected) in [("mirror/agent:latest", &json!("mirror/agent:latest")), ("mirror/agent:0.2.0", current)] {
        let mut copy = injected.clone();
        copy["spec"]["initContainers"][0]["image"] = json!(image);
        assert_eq!(&agent(&admit(&json!({}), &copy).unwrap())["image"], expected);
    }
}
