//! Runs the one job that the lifecycle has asked for, until it ends or is dropped.

use super::{
    Tools, action, check,
    runner::ContainerEnded,
    warmup::{self, Outcome},
};
use crate::{
    agent::Handle,
    lifecycle::{Event, Job, Ticket},
};
use anyhow::Context;
use lull_plan::{Action, Plan, Timed, Warmup};
use std::{sync::Arc, time::Duration};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const CHECK_PAUSE: Duration = Duration::from_secs(1);
/// An action has effects, so one that fails is tried less often than a check.
const ACTION_PAUSE: Duration = Duration::from_secs(30);

pub async fn run(ticket: Ticket, job: Job, plan: Arc<Plan>, tools: Tools, agent: Handle) {
    let stuck = |problem| agent.hint(Event::JobStuck { ticket, problem });
    let (startup, stop, tools) = (&plan.startup, &plan.stop_steps, &tools);
    let outcome = match job {
        Job::Stage(index) => {
            let checks = startup.stages.get(index).map_or(&[][..], |stage| &stage.checks);
            persist(CHECK_PAUSE, stuck, || check::all(checks, tools)).await
        }
        Job::Warmup => match &startup.warmup {
            Some(warmup) => warm_up(warmup, tools, stuck).await,
            None => Ok(()),
        },
        Job::OnReady(index) => persist(ACTION_PAUSE, stuck, || act(&startup.on_ready, index, tools)).await,
        Job::OnStop(index) => act(&stop.on_stop, index, tools).await,
        Job::Until => persist(CHECK_PAUSE, stuck, || check::all(&stop.until, tools)).await,
        // Ending the app is what such a step is for.
        Job::BeforeExit(index) => act(&stop.before_exit, index, tools)
            .await
            .or_else(|error| if error.is::<ContainerEnded>() { Ok(()) } else { Err(error) }),
    };
    agent.tell(Event::JobEnded { ticket, problem: outcome.err().map(|error| format!("{error:#}")) }).await;
}

async fn act(actions: &[Timed<Action>], index: usize, tools: &Tools) -> anyhow::Result<()> {
    action::run(actions.get(index).context("no such action")?, tools).await
}

async fn persist<F: Future<Output = anyhow::Result<()>>>(
    longest_pause: Duration,
    stuck: impl Fn(String),
    attempt: impl Fn() -> F,
) -> anyhow::Result<()> {
    let mut pause = FIRST_PAUSE.max(longest_pause / 30);
    while let Err(error) = attempt().await {
        stuck(format!("{error:#}"));
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(longest_pause);
    }
    Ok(())
}

async fn warm_up(warmup: &Warmup, tools: &Tools, stuck: impl Fn(String)) -> anyhow::Result<()> {
    loop {
        match warmup::run(warmup, tools, &stuck).await {
            Outcome::Settled => return Ok(()),
            Outcome::Unsettled => anyhow::bail!("it reached its limit of {:?} before latency settled", warmup.timeout),
            Outcome::Failing(problem) if warmup.required => stuck(problem),
            Outcome::Failing(problem) => anyhow::bail!("it reached its limit of {:?}: {problem}", warmup.timeout),
        }
        tokio::time::sleep(CHECK_PAUSE).await;
    }
}
