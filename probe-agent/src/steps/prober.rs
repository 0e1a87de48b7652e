//! Runs one container's readiness probe on its schedule.

use super::{Tools, check};
use crate::{agent::Handle, lifecycle::Event, net::Refused};
use lull_plan::Probe;
use std::time::Duration;

/// Until a probe first passes it is tried sooner than its period, as the kubelet may do too.
const FIRST_PAUSE: Duration = Duration::from_millis(100);

pub async fn probe_forever(container: String, probe: Probe, delayed: bool, tools: Tools, agent: Handle) {
    if delayed {
        tokio::time::sleep(probe.initial_delay).await;
    }
    let mut pause = FIRST_PAUSE;
    loop {
        let (began, clock) = (agent.now(), tokio::time::Instant::now());
        let result = check::run(&probe.check, probe.timeout, &tools).await;
        pause = match &result {
            Ok(()) => probe.period,
            Err(failure) if failure.is::<Refused>() => pause,
            Err(_) => (pause * 2).min(probe.period),
        };
        agent
            .tell(Event::Probed {
                container: container.clone(),
                began,
                result: result.map_err(|failure| format!("{failure:#}")),
            })
            .await;
        tokio::time::sleep_until(clock + pause).await;
    }
}
