//! `mode: Observe`, and the switches that turn Lull off.

use crate::*;
use lull_admission::opt_in::Unusable;

/// A policy that would change all that it can of a pod.
fn eager() -> Value {
    json!({
        "presets": ["nginx"],
        "proxy": [{"port": "http"}],
        "startup": {"onReady": [{"exec": {"command": ["x"]}}]},
        "registry": {"consul": {"address": "http://consul:8500", "service": "web"}},
        "shutdown": {"minWait": "20s"},
    })
}

fn probed_pod() -> Value {
    let probe = json!({"httpGet": {"port": "http"}});
    pod(
        &merged(hook(&json!({"sleep": {"seconds": 5}})), &json!({"readinessProbe": probe, "livenessProbe": probe})),
        &json!({}),
    )
}

#[test]
fn an_observed_pod_gets_an_agent_with_no_probe_and_nothing_else() {
    let spec = merged(eager(), &json!({"mode": "Observe"}));
    let admitted = admit(&spec, &probed_pod()).unwrap();
    let without_agent = merged(admitted["spec"].clone(), &json!({"initContainers": null, "volumes": null}));
    assert_eq!(without_agent, probed_pod()["spec"]);
    for probe in ["readinessProbe", "livenessProbe", "startupProbe"] {
        assert!(agent(&admitted)[probe].is_null(), "{probe}");
    }
    let plan = plan(&admitted);
    assert!(plan.observes && plan.proxy.is_empty() && plan.registry.is_none() && !plan.has_step_runner());
    assert_eq!(admit(&spec, &admitted).unwrap(), admitted);
}

#[test]
fn a_copy_of_an_observed_pod_is_protected_in_full_once_its_policy_says_so() {
    let observed = admit(&json!({"mode": "Observe"}), &probed_pod()).unwrap();
    for spec in [json!({}), json!({"startup": {"onReady": [{"exec": {"command": ["x"]}}]}})] {
        assert_eq!(admit(&spec, &observed).unwrap(), admit(&spec, &probed_pod()).unwrap());
    }
}

#[test]
fn an_observed_apps_sleep_is_known_whatever_its_helpers_do() {
    let mut pod = pod(&hook(&json!({"exec": {"command": ["sleep", "15"]}})), &json!({}));
    pod["spec"]["containers"].as_array_mut().unwrap().push(json!({"name": "worker"}));
    let plan = plan(&admit(&json!({"mode": "Observe"}), &pod).unwrap());
    assert_eq!(plan.containers[0].sleep(), Duration::from_secs(15));
}

#[test]
fn the_fleet_may_observe_by_default_and_a_policy_protect() {
    for (spec, observes) in [(json!({}), true), (json!({"mode": "Protect"}), false)] {
        assert_eq!(plan(&admit_with_defaults(&spec, &json!({"mode": "Observe"}))).observes, observes);
    }
}

#[test]
fn the_fleets_switch_wins_over_every_policy_and_refuses_no_pod() {
    let facts = facts_with(|facts| facts.chart.settings.policy_defaults.enabled = Some(false));
    let missing = Err(Unusable::Missing { name: "p".into(), namespace: "shop".into() });
    let unnamed = admit::admit(missing, &Pod::deserialize(&probed_pod()).unwrap(), &facts);
    for admission in [decide(&json!({"enabled": true}), &probed_pod(), &facts), unnamed] {
        assert!(matches!(&admission, Admission::Skip(why) if why.to_string().contains("policyDefaults.enabled")));
    }
}

#[test]
fn switching_off_and_on_again_makes_no_pod_stale() {
    assert_eq!(admit(&json!({"enabled": true}), &probed_pod()), admit(&json!({}), &probed_pod()));
}
