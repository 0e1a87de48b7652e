//! The proxy's ports under the chart's `agent.redirect`.

use super::*;
use lull_resolve::{NamespaceRules, Revision, Settings};

fn redirecting(change: impl FnOnce(&mut Facts)) -> Facts {
    facts_with(|facts| {
        facts.chart.settings.agent_redirect = true;
        change(facts);
    })
}

fn proxy(port: &Value) -> Value {
    json!({"proxy": [{"port": port, "listenPort": 7000}]})
}

fn with_capabilities(pod: &Value) -> Vec<&Value> {
    let containers = ["initContainers", "containers"].map(|list| pod["spec"][list].as_array().unwrap());
    containers.into_iter().flatten().filter(|it| !it["securityContext"]["capabilities"]["add"].is_null()).collect()
}

fn in_namespace(label: &str, value: &str) -> Facts {
    redirecting(|facts| facts.namespace = NamespaceRules::of(&[(label.into(), value.into())].into()))
}

#[test]
fn a_redirected_port_keeps_its_name_and_its_entry_on_any_version_and_only_one_container_has_a_capability() {
    let facts = redirecting(|facts| facts.minor_version = Some(30));
    let probed = pod(&json!({"readinessProbe": {"tcpSocket": {"port": "http"}}}), &json!({}));
    let registry = json!({"registry": {"consul": {"address": "http://consul:8500", "service": "web"}}});
    let spec = merged(proxy(&json!("http")), &registry);
    let admitted = admit_with(&spec, &probed, &facts).unwrap();
    for field in ["ports", "readinessProbe"] {
        assert_eq!(admitted["spec"]["containers"][0][field], probed["spec"]["containers"][0][field]);
    }
    assert_eq!(agent(&admitted)["ports"].as_array().unwrap().len(), 1);
    assert_eq!(plan(&admitted).registry.unwrap().entry().unwrap().port, 8080);

    let [redirector] = with_capabilities(&admitted)[..] else { panic!("{admitted}") };
    assert_eq!(redirector["securityContext"]["capabilities"], json!({"drop": ["ALL"], "add": ["NET_ADMIN"]}));
    assert_eq!(redirector["args"], json!(["redirect", "8080=7000"]));
    assert!(redirector["restartPolicy"].is_null() && redirector["image"] == agent(&admitted)["image"]);
    assert_eq!(admit_with(&spec, &admitted, &facts).unwrap(), admitted);
}

#[test]
fn no_container_has_a_capability_by_default_or_in_a_pod_with_no_proxy() {
    let plain = pod(&json!({}), &json!({}));
    assert!(with_capabilities(&admit(&proxy(&json!("http")), &plain).unwrap()).is_empty());
    assert_eq!(admit_with(&json!({}), &plain, &redirecting(|_| {})), admit(&json!({}), &plain));
}

#[test]
fn turning_the_redirect_on_makes_only_proxied_pods_stale() {
    for (spec, is_stale) in [(json!({}), false), (proxy(&json!("http")), true)] {
        let policy = Policy { spec: GracefulPolicySpec::parse(&spec).unwrap(), ..Policy::default() };
        let [off, on] = [false, true].map(|agent_redirect| Settings { agent_redirect, ..Settings::default() });
        assert_eq!(Revision::new(&policy, &off) != Revision::new(&policy, &on), is_stale);
    }
}

#[test]
fn a_port_needs_no_name_to_be_redirected_but_must_be_declared() {
    let unnamed = pod(&json!({"ports": [{"containerPort": 8080}]}), &json!({}));
    let admitted = admit_with(&proxy(&json!(8080)), &unnamed, &redirecting(|_| {})).unwrap();
    assert_eq!(admitted["metadata"]["annotations"]["lull.dev/redirected"], "8080");
    assert!(plan(&admitted).ports.required.is_empty(), "a port that never listens would keep the pod unready");
    assert!(admit(&proxy(&json!(8080)), &unnamed).unwrap_err().contains("agent.redirect is off"));
    assert!(admit_with(&proxy(&json!(81)), &unnamed, &redirecting(|_| {})).unwrap_err().contains("no container"));
}

#[test]
fn a_pod_that_may_not_have_the_container_takes_its_port_by_name_and_says_why() {
    let plain = pod(&json!({}), &json!({}));
    let with_init = |container: Value| pod(&json!({}), &json!({"initContainers": [container]}));
    let net_admin = json!({"name": "kuma-init", "securityContext": {"capabilities": {"add": ["NET_ADMIN"]}}});
    let ambient = json!({"metadata": {"labels": {"istio.io/dataplane-mode": "ambient"}}});
    for (pod, facts, why) in [
        (plain.clone(), in_namespace("pod-security.kubernetes.io/enforce", "baseline"), "level baseline"),
        (plain.clone(), in_namespace("istio.io/dataplane-mode", "ambient"), "a mesh"),
        (merged(plain.clone(), &ambient), redirecting(|_| {}), "a mesh"),
        (with_init(json!({"name": "linkerd-proxy", "restartPolicy": "Always"})), redirecting(|_| {}), "a mesh"),
        (with_init(net_admin), redirecting(|_| {}), "NET_ADMIN"),
        (pod(&json!({}), &json!({"hostNetwork": true})), redirecting(|_| {}), "its node's network"),
        (plain, redirecting(|facts| facts.redirect_refusal = Some("no root".into())), "no root"),
    ] {
        let admitted = admit_with(&proxy(&json!("http")), &pod, &facts).unwrap();
        assert!(!admitted.to_string().contains("lull-redirect"), "{why}");
        assert_eq!(agent(&admitted)["ports"][1], json!({"name": "http", "containerPort": 7000}), "{why}");
        assert!(admitted["metadata"]["annotations"]["lull.dev/not-redirected"].as_str().unwrap().contains(why));
    }
}

#[test]
fn a_pod_that_comes_again_under_other_conditions_is_injected_as_if_for_the_first_time() {
    let (spec, plain) = (proxy(&json!("http")), pod(&json!({}), &json!({})));
    let ways = [redirecting(|_| {}), in_namespace("pod-security.kubernetes.io/enforce", "restricted")];
    let [redirected, by_name] = ways.each_ref().map(|facts| admit_with(&spec, &plain, facts).unwrap());
    assert_eq!(admit_with(&spec, &redirected, &ways[1]).unwrap(), by_name);
    assert_eq!(admit_with(&spec, &by_name, &ways[0]).unwrap(), redirected);
}

#[test]
fn the_proxys_cpu_request_is_a_small_share_of_the_pods() {
    let guaranteed = |cpu: &str| json!({"limits": {"cpu": cpu, "memory": "1Gi"}});
    let burstable = |cpu: &str| json!({"requests": {"cpu": cpu}});
    for (resources, request) in [
        (burstable("100m"), "10m"),
        (burstable("500m"), "25m"),
        (burstable("4"), "50m"),
        (guaranteed("100m"), "25m"),
        (guaranteed("1"), "100m"),
        (guaranteed("16"), "500m"),
    ] {
        let sized = pod(&json!({"resources": resources}), &json!({}));
        let admitted = admit_with(&proxy(&json!("http")), &sized, &redirecting(|_| {})).unwrap();
        assert_eq!(agent(&admitted)["resources"]["requests"]["cpu"], request, "{resources}");
        assert_eq!(admitted["spec"]["initContainers"][0]["resources"], agent(&admitted)["resources"]);
    }
}
