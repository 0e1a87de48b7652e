//! A warning whose cause lasts must outlive its Event.

use super::leader::{MINUTE, injected_pod, lead};
use crate::api::fake_server::{ApiServer, EVENT_LIFETIME};
use http::StatusCode;
use lull_admission::names::{POLICY, PROXIED, PROXY_PORTS};
use serde_json::json;
use tokio::time::sleep;

/// Long enough for an Event to expire and be created again.
const PAST_EXPIRY: std::time::Duration = EVENT_LIFETIME.saturating_add(MINUTE.saturating_mul(11));

pub fn cluster_with_each_cause() -> ApiServer {
    let server = ApiServer::default();
    let mut proxied = injected_pod("proxied", false);
    proxied["metadata"]["labels"][PROXIED] = json!("true");
    proxied["metadata"]["labels"]["app"] = json!("web");
    proxied["metadata"]["annotations"] = json!({PROXIED: "http=8080", PROXY_PORTS: "http=5856"});
    server.apply("pods", proxied);
    let by_number = json!({"selector": {"app": "web"}, "ports": [{"port": 80, "targetPort": 8080}]});
    server.apply("services", json!({"metadata": {"name": "bypassing"}, "spec": by_number}));
    let by_name = json!({"podSelector": {}, "ingress": [{"ports": [{"port": "http"}]}]});
    server.apply("networkpolicies", json!({"metadata": {"name": "closed"}, "spec": by_name}));
    server.apply("pods", json!({"metadata": {"name": "missed", "annotations": {POLICY: "default"}}}));
    server.apply(
        "deployments",
        json!({"metadata": {"name": "uncopied", "annotations": {POLICY: "default"}}, "spec": {"template": {"spec": {"containers": [{"name": "app"}]}}}}),
    );
    server
}

fn events(server: &ApiServer) -> [usize; 4] {
    ["ProxyBypassed", "ProxyShutOut", "NotInjected", "PolicyNotCopied"].map(|reason| server.events(reason))
}

#[tokio::test(start_paused = true)]
async fn a_warning_is_told_again_after_its_event_expires_until_its_cause_goes() {
    let server = cluster_with_each_cause();
    lead(&server, async {
        sleep(MINUTE).await;
        assert_eq!(events(&server), [1; 4]);
        sleep(PAST_EXPIRY).await;
        assert_eq!(events(&server), [2; 4]);
        assert!(server.writes() <= 4 * 8, "{} writes", server.writes());

        server.delete("services", "bypassing");
        server.delete("networkpolicies", "closed");
        server.delete("pods", "missed");
        server.apply("deployments", json!({"metadata": {"name": "uncopied"}, "spec": {}}));
        sleep(PAST_EXPIRY).await;
        assert_eq!(events(&server), [2; 4]);

        let listings = server.listings("deployments");
        sleep(PAST_EXPIRY).await;
        assert_eq!(server.listings("deployments"), listings, "with nothing to warn of, no workload is listed again");
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_refused_warning_is_told_once_the_refusal_ends() {
    let server = cluster_with_each_cause();
    server.refuse_writes("/events", StatusCode::FORBIDDEN);
    lead(&server, async {
        sleep(MINUTE).await;
        server.accept_writes();
        sleep(11 * MINUTE).await;
        assert_eq!(events(&server), [1; 4]);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_cron_job_that_its_policy_does_not_fit_is_told_of_and_once_that_is_mended_nothing_is_written() {
    let server = ApiServer::default();
    let template = json!({"metadata": {"annotations": {POLICY: "web"}}, "spec": {"containers": [{"name": "app"}]}});
    let spec = json!({"jobTemplate": {"spec": {"template": template}}});
    server.apply("cronjobs", json!({"metadata": {"name": "nightly"}, "spec": spec}));
    let policy = |generation: u32, spec| json!({"metadata": {"name": "web", "generation": generation}, "spec": spec});
    server.apply("gracefulpolicies", policy(1, json!({"ports": ["http"]})));
    let fits = || server.get("gracefulpolicies", "web")["status"]["conditions"][3].take();
    lead(&server, async {
        sleep(MINUTE).await;
        assert!(fits()["message"].as_str().unwrap().starts_with("cronjob/nightly: in new pods spec.ports[0]"));
        assert_eq!(server.events("PolicyDoesNotFit"), 1);

        server.apply("gracefulpolicies", policy(2, json!({})));
        sleep(MINUTE).await;
        assert_eq!(fits()["status"], "True");
        let writes = server.writes();
        sleep(PAST_EXPIRY).await;
        assert_eq!(server.writes(), writes);
    })
    .await;
}
