//! A refusal can pass, as when a role is restored or an admission policy is corrected.

use super::leader::{MINUTE, gate_is_open, injected_pod, lead};
use crate::api::fake_server::ApiServer;
use http::StatusCode;
use serde_json::json;
use std::time::Duration;
use tokio::time::sleep;

const REFUSALS: [StatusCode; 3] = [StatusCode::BAD_REQUEST, StatusCode::FORBIDDEN, StatusCode::UNPROCESSABLE_ENTITY];

#[tokio::test(start_paused = true)]
async fn a_refused_gate_is_written_once_the_refusal_ends() {
    for code in REFUSALS {
        let server = ApiServer::default();
        server.refuse_writes("/pods/", code);
        server.apply("pods", injected_pod("web", true));
        lead(&server, async {
            sleep(60 * MINUTE).await;
            assert!(!gate_is_open(&server, "web"));
            assert!(server.writes() < 200, "{} tries in an hour", server.writes());

            server.accept_writes();
            sleep(MINUTE).await;
            assert!(gate_is_open(&server, "web"), "after {code}");

            let writes = server.writes();
            sleep(10 * MINUTE).await;
            assert_eq!(server.writes(), writes);
        })
        .await;
    }
}

#[tokio::test(start_paused = true)]
async fn refused_gates_delay_no_other_gate() {
    let server = ApiServer::default();
    server.refuse_writes("/pods/refused-", StatusCode::FORBIDDEN);
    for number in 0..100 {
        server.apply("pods", injected_pod(&format!("refused-{number}"), true));
    }
    lead(&server, async {
        sleep(MINUTE).await;
        server.apply("pods", injected_pod("web", true));
        sleep(Duration::from_millis(10)).await;
        assert!(gate_is_open(&server, "web"));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_refused_gate_follows_the_latest_version_of_its_pod() {
    let server = ApiServer::default();
    server.refuse_writes("/pods/", StatusCode::FORBIDDEN);
    for name in ["changed", "unready", "deleted"] {
        server.apply("pods", injected_pod(name, true));
    }
    lead(&server, async {
        sleep(MINUTE).await;
        server.apply("pods", injected_pod("changed", true));
        server.apply("pods", injected_pod("unready", false));
        server.delete("pods", "deleted");
        sleep(MINUTE).await;

        let writes = server.writes();
        server.accept_writes();
        sleep(MINUTE).await;
        assert!(gate_is_open(&server, "changed"));
        assert_eq!(server.writes(), writes + 1);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_refused_policy_status_is_written_once_the_refusal_ends() {
    for code in REFUSALS {
        let server = ApiServer::default();
        server.refuse_writes("/gracefulpolicies/", code);
        server.apply("gracefulpolicies", json!({"metadata": {"name": "web", "generation": 1}, "spec": {}}));
        lead(&server, async {
            sleep(5 * MINUTE).await;
            server.accept_writes();
            sleep(MINUTE).await;
            assert_eq!(server.get("gracefulpolicies", "web")["status"]["observedGeneration"], 1, "after {code}");

            let writes = server.writes();
            sleep(10 * MINUTE).await;
            assert_eq!(server.writes(), writes);
        })
        .await;
    }
}
