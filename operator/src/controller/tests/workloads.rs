//! The stops of a workload of any kind are its own, whichever of its revisions or runs they were of.

use super::leader::{MINUTE, drained_pod, lead, owned_by, scrape, take_turn_to_count};
use crate::api::fake_server::ApiServer;
use serde_json::json;
use std::time::Duration;
use tokio::time::sleep;

#[tokio::test(start_paused = true)]
async fn the_revisions_of_a_rollout_and_the_runs_of_a_cron_job_are_one_workload_even_once_they_are_deleted() {
    let _turn = take_turn_to_count().await;
    for ((api_version, kind), (link_version, link_kind)) in [
        (("argoproj.io/v1alpha1", "Rollout"), ("apps/v1", "ReplicaSet")),
        (("batch/v1", "CronJob"), ("batch/v1", "Job")),
    ] {
        let [resource, link_resource] = [kind, link_kind].map(|kind| format!("{}s", kind.to_lowercase()));
        let server = ApiServer::default();
        server.apply(&resource, json!({"metadata": {"name": "web"}, "spec": {}}));
        for link in ["web-a", "web-b"] {
            server.apply(&link_resource, owned_by(json!({"metadata": {"name": link}}), api_version, kind, "web"));
        }
        lead(&server, async {
            sleep(MINUTE).await;
            server.delete(&link_resource, "web-a");
            sleep(MINUTE).await;
            for link in ["web-a", "web-b"] {
                server.apply("pods", owned_by(drained_pod(link, Duration::ZERO), link_version, link_kind, link));
            }
            sleep(MINUTE).await;

            let title = format!("{}/web", kind.to_lowercase());
            let record = server.get("lagrecords", &title.replace('/', "."));
            assert_eq!(record["spec"], json!({"workload": title, "lagsMs": [700, 700]}));
            assert_eq!(record["metadata"]["ownerReferences"][0]["kind"], kind);
            let series =
                format!(r#"lull_workload_drains_total{{namespace="shop",workload="{title}",outcome="Drained"}} 2"#);
            assert!(scrape().await.contains(&series));
        })
        .await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_leader_records_a_stop_under_its_workload_though_that_is_listed_late_and_events_fail() {
    let _turn = take_turn_to_count().await;
    let server = ApiServer::default();
    server.apply("cronjobs", json!({"metadata": {"name": "late"}, "spec": {}}));
    server.apply("jobs", owned_by(json!({"metadata": {"name": "late-1"}}), "batch/v1", "CronJob", "late"));
    server.apply("pods", owned_by(drained_pod("late-1-a", Duration::ZERO), "batch/v1", "Job", "late-1"));
    server.refuse_listings(Some("jobs"));
    server.refuse_writes("/events", http::StatusCode::INTERNAL_SERVER_ERROR);
    lead(&server, async {
        sleep(Duration::from_secs(10)).await;
        server.refuse_listings(None);
        sleep(MINUTE).await;
        assert_eq!(server.get("lagrecords", "cronjob.late")["spec"]["lagsMs"], json!([700]));
    })
    .await;
}
