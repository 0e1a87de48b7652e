use lull_crds::{GracefulPolicySpec, check_policy, manifest};
use serde_json::{Value, json};
use std::time::Duration;

/// The cluster tests put the same table to the API server, so the two can't drift apart.
#[test]
fn a_bad_policy_is_refused_with_what_to_write() {
    for case in serde_json::from_str::<Vec<Value>>(include_str!("policies.json")).unwrap() {
        let policy = json!({"apiVersion": "lull.dev/v1alpha1", "kind": "GracefulPolicy", "metadata": {"name": "p"}, "spec": case["spec"]});
        match (check_policy(&manifest::read(policy.to_string().as_bytes()).unwrap()[0]), case["refused"].as_str()) {
            (Ok(_), None) => {}
            (Err(error), Some(advice)) if error.to_string().contains(advice) => {}
            (result, _) => panic!("{case}: {result:?}"),
        }
    }
}

#[test]
fn an_unset_wait_makes_room_for_the_one_that_is_set() {
    for (shutdown, min_wait, max_wait) in [
        (json!({}), 2000, 30_000),
        (json!({"minWait": "1m"}), 60_000, 60_000),
        (json!({"maxWait": "0.5s"}), 500, 500),
        (json!({"minWait": "0s", "maxWait": "1m30s"}), 0, 90_000),
    ] {
        let waits = GracefulPolicySpec::parse(&json!({"shutdown": shutdown})).unwrap().shutdown();
        assert_eq!([waits.min_wait(), waits.max_wait()], [min_wait, max_wait].map(Duration::from_millis));
    }
}

#[test]
fn every_preset_is_a_policy_and_the_manual_links_to_it() {
    use lull_crds::Preset::*;
    for preset in [SpringBoot, Nginx, Grpc, Celery, AwsAlb, SofaBoot, PhpFpm] {
        let spec = GracefulPolicySpec::parse(&serde_saphyr::from_str(preset.yaml()).unwrap()).unwrap();
        let link = format!("crds/presets/{}.yaml", json!(preset).as_str().unwrap());
        assert!(spec.shutdown.is_some() && include_str!("../../docs/recipes.md").contains(&link), "{preset:?}");
    }
}

#[test]
fn a_fleets_defaults_give_way_to_a_policy_and_to_its_presets() {
    let parse = |spec: Value| GracefulPolicySpec::parse(&spec).unwrap();
    let defaults = parse(json!({"shutdown": {"minWait": "8s", "maxWait": "10s", "exitTimeout": "5s"}}));
    for (spec, expected) in [
        (json!({}), [8, 10, 5]),
        (json!({"shutdown": {"maxWait": "3s"}}), [3, 3, 5]),
        (json!({"shutdown": {"minWait": "20s"}}), [20, 20, 5]),
        (json!({"presets": ["grpc"]}), [5, 10, 60]),
        (json!({"registry": {"dubbo": {}}}), [8, 35, 5]),
    ] {
        let shutdown = lull_crds::EffectivePolicy::new(&parse(spec.clone()), &defaults).unwrap().spec.shutdown();
        let seconds = [shutdown.min_wait(), shutdown.max_wait(), shutdown.exit_timeout()].map(|limit| limit.as_secs());
        assert_eq!(seconds, expected, "{spec}");
    }
}
