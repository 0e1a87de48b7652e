//! Runs the one job that the lifecycle has asked for, until it ends or is dropped.

use super::{
    action, check,
    order_queue::ContainerEnded,
    pod_access::PodAccess,
    warmup::{self, Outcome},
};
use crate::{
    inbox::Handle,
    lifecycle::{Event, Job, Ticket},
    runtime::backoff::doubling,
};
use anyhow::{Context, bail};
use backon::Retryable;
use lull_plan::{Action, Check, Plan, Timed, Warmup, WarmupEnd, WarmupResult};
use std::{sync::Arc, time::Duration};

const FIRST_CHECK_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_CHECK_PAUSE: Duration = Duration::from_secs(1);
/// An action has effects, so one that fails is tried less often than a check.
const FIRST_ACTION_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_ACTION_PAUSE: Duration = Duration::from_secs(30);
/// The pause before a required warm-up that has failed begins again.
const WARMUP_PAUSE: Duration = Duration::from_secs(1);

pub async fn run(ticket: Ticket, job: Job, plan: Arc<Plan>, pod: PodAccess, agent: Handle) {
    let tell_stuck = |problem| agent.try_tell(Event::JobStuck { ticket, problem });
    let result = carry_out(job, &plan, &pod, tell_stuck, |result| agent.tell(Event::Warmed { ticket, result })).await;
    let problem = result.err().map(|error| format!("{error:#}"));
    agent.tell(Event::JobEnded { ticket, problem }).await;
}

/// `tell_stuck` hears of each failure after which the job tries again.
async fn carry_out<F: Future<Output = ()>>(
    job: Job,
    plan: &Plan,
    pod: &PodAccess,
    tell_stuck: impl Fn(String),
    tell_warmed: impl FnOnce(WarmupResult) -> F,
) -> anyhow::Result<()> {
    match job {
        Job::Stage(index) => match plan.startup.stages.get(index) {
            Some(stage) => check_until_passed(&stage.checks, pod, tell_stuck).await,
            None => Ok(()),
        },
        Job::Warmup => match &plan.startup.warmup {
            Some(warmup) => {
                let outcome = warm_up(warmup, pod, tell_stuck).await;
                tell_warmed(outcome.result).await;
                check_warm(warmup, outcome)
            }
            None => Ok(()),
        },
        Job::OnReady(index) => {
            let attempt = || act(&plan.startup.on_ready, index, pod);
            let pauses = doubling(FIRST_ACTION_PAUSE, LONGEST_ACTION_PAUSE);
            attempt.retry(pauses).notify(|error, _| tell_stuck(format!("{error:#}"))).await
        }
        Job::OnStop(index) => act(&plan.stop_steps.on_stop, index, pod).await,
        Job::Until => check_until_passed(&plan.stop_steps.until, pod, tell_stuck).await,
        Job::BeforeExit(index) => match act(&plan.stop_steps.before_exit, index, pod).await {
            // A `beforeExit` action is often meant to end the app.
            Err(error) if error.is::<ContainerEnded>() => Ok(()),
            result => result,
        },
    }
}

async fn act(actions: &[Timed<Action>], index: usize, pod: &PodAccess) -> anyhow::Result<()> {
    action::run(actions.get(index).context("no such action")?, pod).await
}

async fn check_until_passed(
    checks: &[Timed<Check>],
    pod: &PodAccess,
    tell_stuck: impl Fn(String),
) -> anyhow::Result<()> {
    let attempt = || check::all(checks, pod);
    let pauses = doubling(FIRST_CHECK_PAUSE, LONGEST_CHECK_PAUSE);
    attempt.retry(pauses).notify(|error, _| tell_stuck(format!("{error:#}"))).await
}

async fn warm_up(warmup: &Warmup, pod: &PodAccess, tell_stuck: impl Fn(String)) -> Outcome {
    loop {
        match warmup::run(warmup, pod, &tell_stuck).await {
            Outcome { failure: Some(problem), .. } if warmup.required => tell_stuck(problem),
            outcome => return outcome,
        }
        tokio::time::sleep(WARMUP_PAUSE).await;
    }
}

fn check_warm(warmup: &Warmup, Outcome { result, failure }: Outcome) -> anyhow::Result<()> {
    let limit = format!("it reached its limit of {:?}", warmup.timeout);
    match result.ended {
        WarmupEnd::Warm => Ok(()),
        WarmupEnd::Unsettled => bail!("{limit} before latency settled"),
        WarmupEnd::TooFewRequests => bail!("{limit} after {} requests, fewer than minRequests", result.requests),
        WarmupEnd::Failing => bail!("{limit}: {}", failure.unwrap_or_default()),
    }
}
