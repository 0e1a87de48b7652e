//! Replicas compete for the Lease of an API server in memory, whose times are those of the wall clock.

use super::lead;
use crate::api::fake_server::ApiServer;
use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::MicroTime,
    jiff::{SignedDuration, Timestamp},
};
use serde_json::{Value, json};
use std::{cell::Cell, future::pending, time::Duration};
use tokio::time::sleep;

const SECOND: Duration = Duration::from_secs(1);

/// The Lease of a replica whose clock is this many minutes ahead.
fn held_by_another(minutes_ahead: i64, seconds: u32) -> Value {
    let renewed = MicroTime(Timestamp::now() + SignedDuration::from_mins(minutes_ahead));
    let spec = json!({"holderIdentity": "other", "leaseDurationSeconds": seconds, "renewTime": renewed});
    json!({"metadata": {"name": "lull"}, "spec": spec})
}

/// Runs a replica until `scenario` ends. `terms` counts the times that it has begun to lead.
async fn run_replica(server: &ApiServer, identity: &str, terms: &Cell<u32>, scenario: impl Future) {
    let work = async || {
        terms.update(|terms| terms + 1);
        pending().await
    };
    lead(&server.client(), "lull", identity, work, scenario).await;
}

fn holder(server: &ApiServer) -> Value {
    server.get("leases", "lull")["spec"]["holderIdentity"].take()
}

#[tokio::test(start_paused = true)]
async fn a_dead_holder_is_replaced_within_20_seconds_whatever_its_lease_says() {
    for (minutes_ahead, seconds) in [(10, 10), (-10, 10), (0, 86_400)] {
        let (server, terms) = (ApiServer::default(), Cell::new(0));
        server.apply("leases", held_by_another(minutes_ahead, seconds));
        run_replica(&server, "me", &terms, async {
            sleep(9 * SECOND).await;
            assert_eq!(terms.get(), 0);
            sleep(11 * SECOND).await;
            assert_eq!((terms.get(), holder(&server)), (1, json!("me")));
        })
        .await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_live_holder_keeps_the_lease_though_its_clock_is_behind_until_the_lease_is_deleted() {
    let (server, terms) = (ApiServer::default(), Cell::new(0));
    server.apply("leases", held_by_another(-10, 10));
    run_replica(&server, "me", &terms, async {
        for renewal in 0..20 {
            sleep(5 * SECOND).await;
            server.apply("leases", held_by_another(renewal - 30, 10));
        }
        assert_eq!(terms.get(), 0);
        server.delete("leases", "lull");
        sleep(3 * SECOND).await;
        assert_eq!(terms.get(), 1);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn of_two_replicas_one_leads_and_the_other_takes_over_as_soon_as_that_stops() {
    let server = ApiServer::default();
    let [first, second] = [Cell::new(0), Cell::new(0)];
    tokio::join!(run_replica(&server, "first", &first, sleep(61 * SECOND)), async {
        sleep(SECOND).await;
        run_replica(&server, "second", &second, async {
            sleep(59 * SECOND).await;
            assert_eq!([first.get(), second.get()], [1, 0]);
            sleep(4 * SECOND).await;
            assert_eq!(second.get(), 1);
        })
        .await;
    });
    assert_eq!(holder(&server), Value::Null);
}
