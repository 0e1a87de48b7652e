//! Runs one container's readiness probe on its schedule.

use super::{check, pod_access::PodAccess};
use crate::{
    inbox::{Handle, Message},
    lifecycle::ProbeError,
    net::Refused,
    probes::ProbeFailure,
    runtime::backoff::doubling,
};
use backon::BackoffBuilder;
use lull_plan::Probe;
use std::time::Duration;
use tokio::time::{Instant, sleep, sleep_until};

/// Until a probe first passes it is tried sooner than its period, as the kubelet may do too.
const FIRST_PAUSE: Duration = Duration::from_millis(100);

pub async fn probe_forever(container: String, probe: Probe, delayed: bool, pod: PodAccess, agent: Handle) {
    if delayed {
        sleep(probe.initial_delay).await;
    }
    let mut pause = FIRST_PAUSE;
    let mut longer_pauses = doubling(2 * FIRST_PAUSE, probe.period).build();
    loop {
        let began = agent.now();
        let began_at = Instant::now();
        let result = check::run(&probe.check, probe.timeout, &pod).await;
        match &result {
            Ok(()) => pause = probe.period,
            // The app has not seen this try, so the next need not come any later.
            Err(failure) if failure.is::<Refused>() => {}
            // A pause never shrinks, so a probe that has passed once keeps its period.
            Err(_) => pause = longer_pauses.next().unwrap_or(probe.period).max(pause),
        }
        let failure = result.as_ref().err().map(|error| ProbeFailure::new(error, &probe.check, &pod.dialer));
        let result = result.map_err(|error| ProbeError::Failed(format!("{error:#}")));
        agent.send(Message::Probed { container: container.clone(), began, result, failure }).await;
        sleep_until(began_at + pause).await;
    }
}
