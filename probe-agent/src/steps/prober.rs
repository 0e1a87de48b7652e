//! Runs the agent's copies of one container's startup and readiness probes.

use super::{check, pod_access::PodAccess};
use crate::{
    Time,
    inbox::Handle,
    lifecycle::{Event, ProbeError},
    net::{Refused, TimedOut},
    runtime::backoff::doubling,
    steps::{BadStatus, check::NotServing},
};
use backon::BackoffBuilder;
use http::StatusCode;
use lull_plan::{Container, Probe};
use std::time::Duration;
use tokio::time::{Instant, sleep, sleep_until};

/// Until a probe first passes it is tried sooner than its period, as the kubelet may do too.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// Until then, an app that is unready is asked again within this. The kubelet's probe may pass at any moment, and a stop
/// that began in between would take the pod for one that nobody calls.
const LONGEST_PAUSE_IN_A_START: Duration = Duration::from_secs(1);

pub async fn probe_forever(container: Container, delayed: bool, pod: PodAccess, agent: Handle) {
    let name = || container.name.clone();
    let startup = repeat(container.startup.as_ref(), delayed, &pod, &agent, |began, result| Event::StartupProbed {
        container: name(),
        began,
        result,
    });
    let readiness = repeat(container.readiness.as_ref(), delayed, &pod, &agent, |began, result| Event::Probed {
        container: name(),
        began,
        result,
    });
    tokio::join!(startup, readiness);
}

/// A startup probe ends once it has passed.
async fn repeat(
    probe: Option<&Probe>,
    delayed: bool,
    pod: &PodAccess,
    agent: &Handle,
    event_of: impl Fn(Time, Result<(), ProbeError>) -> Event,
) {
    let Some(probe) = probe else { return };
    if delayed {
        sleep(probe.initial_delay).await;
    }
    let mut has_passed = false;
    let mut longer_pauses = doubling(2 * FIRST_PAUSE, probe.period).build();
    loop {
        let began = agent.now();
        let began_at = Instant::now();
        let result = check::run(&probe.check, probe.timeout, pod).await;
        has_passed |= result.is_ok();
        let pause = match &result {
            // The app has not seen this try, so the next need not come any later.
            Err(failure) if !has_passed && failure.is::<Refused>() => FIRST_PAUSE,
            Err(failure) if !has_passed => {
                let longest = if is_conclusive(failure) { LONGEST_PAUSE_IN_A_START } else { probe.period };
                longer_pauses.next().unwrap_or(longest).min(longest)
            }
            Ok(()) | Err(_) => probe.period,
        };
        let event = event_of(began, result.map_err(|failure| probe_error(&failure)));
        let is_over = matches!(event, Event::StartupProbed { result: Ok(()), .. });
        agent.tell(event).await;
        if is_over {
            return;
        }
        sleep_until(began_at + pause).await;
    }
}

fn probe_error(failure: &anyhow::Error) -> ProbeError {
    let words = format!("{failure:#}");
    if is_conclusive(failure) { ProbeError::Failed(words) } else { ProbeError::Inconclusive(words) }
}

/// Whether no difference between the agent's request and the kubelet's can be the cause.
fn is_conclusive(failure: &anyhow::Error) -> bool {
    let is_unavailable =
        failure.downcast_ref().is_some_and(|BadStatus(status)| *status == StatusCode::SERVICE_UNAVAILABLE);
    is_unavailable || failure.is::<Refused>() || failure.is::<TimedOut>() || failure.is::<NotServing>()
}
