//! A pod can stay long after its drain, as a Job's does. Its drain is still told and counted once.

use super::leader::{MINUTE, drained_pod, injected_pod, lead, scrape, take_turn_to_count};
use crate::api::fake_server::{ApiServer, EVENT_LIFETIME};
use http::StatusCode;
use std::time::Duration;
use tokio::{sync::MutexGuard, time::sleep};

const SERIES: [&str; 3] = [
    r#"lull_drains_total{outcome="Drained"} "#,
    r#"lull_drain_phase_seconds_count{phase="Waiting"} "#,
    "lull_kills_total ",
];

struct Counters {
    at_start: [u64; 3],
    _turn: MutexGuard<'static, ()>,
}

impl Counters {
    async fn start() -> Self {
        let turn = take_turn_to_count().await;
        Self { at_start: Self::scrape().await, _turn: turn }
    }

    async fn increase(&self) -> [u64; 3] {
        let now = Self::scrape().await;
        std::array::from_fn(|index| now[index] - self.at_start[index])
    }

    async fn scrape() -> [u64; 3] {
        let page = scrape().await;
        SERIES.map(|series| page.lines().find_map(|line| line.strip_prefix(series)?.parse().ok()).unwrap_or(0))
    }
}

async fn drain_a_pod(server: &ApiServer, age: Duration) {
    server.apply("pods", injected_pod("job", false));
    sleep(MINUTE).await;
    server.apply("pods", drained_pod("job", age));
    sleep(MINUTE).await;
}

fn events(server: &ApiServer) -> [usize; 2] {
    ["Drained", "KilledAfterDrain"].map(|reason| server.events(reason))
}

#[tokio::test(start_paused = true)]
async fn a_new_leader_does_not_count_a_drain_that_the_last_one_told() {
    let counters = Counters::start().await;
    let server = ApiServer::default();
    lead(&server, drain_a_pod(&server, Duration::ZERO)).await;
    lead(&server, sleep(MINUTE)).await;
    assert_eq!(events(&server), [1, 1]);
    assert_eq!(counters.increase().await, [1, 1, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_drain_whose_event_has_expired_is_not_told_again() {
    let counters = Counters::start().await;
    let server = ApiServer::default();
    // The wall clock can't be paused, so the pod's own time is set back instead.
    let age = 2 * EVENT_LIFETIME;
    lead(&server, async {
        drain_a_pod(&server, age).await;
        sleep(age).await;
        server.apply("pods", drained_pod("job", age));
        sleep(MINUTE).await;
    })
    .await;
    lead(&server, async {
        sleep(MINUTE).await;
        server.delete("pods", "job");
        sleep(MINUTE).await;
    })
    .await;
    assert_eq!(events(&server), [1, 1]);
    assert_eq!(counters.increase().await, [1, 1, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_drain_that_ended_between_two_leaders_is_told_and_counted() {
    let counters = Counters::start().await;
    let server = ApiServer::default();
    server.apply("pods", drained_pod("job", MINUTE));
    lead(&server, sleep(MINUTE)).await;
    assert_eq!(events(&server), [1, 1]);
    assert_eq!(counters.increase().await, [1, 1, 1]);
}

#[tokio::test(start_paused = true)]
async fn two_leaders_that_overlap_count_a_drain_once() {
    let counters = Counters::start().await;
    let server = ApiServer::default();
    lead(&server, Box::pin(lead(&server, drain_a_pod(&server, Duration::ZERO)))).await;
    assert_eq!(events(&server), [1, 1]);
    assert_eq!(counters.increase().await, [1, 1, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_drain_whose_event_is_refused_is_counted_at_once_and_told_later() {
    let counters = Counters::start().await;
    let server = ApiServer::default();
    server.refuse_writes("/events", StatusCode::FORBIDDEN);
    lead(&server, async {
        drain_a_pod(&server, Duration::ZERO).await;
        server.delete("pods", "job");
        assert_eq!(counters.increase().await, [1, 1, 1]);
        server.accept_writes();
        sleep(MINUTE).await;
    })
    .await;
    assert_eq!(events(&server), [1, 1]);
    assert_eq!(counters.increase().await, [1, 1, 1]);
}

#[tokio::test(start_paused = true)]
async fn an_event_that_stays_refused_is_given_up_in_the_end() {
    let _counters = Counters::start().await;
    let server = ApiServer::default();
    server.refuse_writes("/events", StatusCode::FORBIDDEN);
    lead(&server, async {
        drain_a_pod(&server, Duration::ZERO).await;
        sleep(15 * MINUTE).await;
        let writes = server.writes();
        sleep(15 * MINUTE).await;
        assert_eq!(server.writes(), writes);
    })
    .await;
}
