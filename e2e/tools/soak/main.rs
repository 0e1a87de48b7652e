//! `make soak`: pods end at random on three nodes under mixed traffic while operators are killed, and no request may be
//! lost. Then come the mishaps that do lose some, each with its cost. It prints Markdown.

mod churn;
mod mishaps;

use anyhow::{Result, ensure};
use lull_e2e::{App, Load, Namespace, cluster, operator, process::OnNode, rows, stream};
use lull_plan::{Verdict, names::AGENT_CONTAINER};
use std::{cell::Cell, time::Duration};
use tokio::time::{sleep, timeout};

const TERMINATIONS: usize = 1000;
/// The soak must end within the load generator's own limit.
const TIME_LIMIT: Duration = Duration::from_secs(3400);
/// The agent's memory is first read just after its first sampling window.
const SETTLING: Duration = Duration::from_secs(45);
const MAX_GROWTH_MIB: f64 = 0.5;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(std::env::args().nth(1).map_or(Ok(1), |seed| seed.parse())?);
    // Failing open, a pod that meets a killed replica gets in unprotected, by design.
    operator::install(&["--set=webhook.failurePolicy=Fail"]).await?;
    let steady = Namespace::new("steady").await?;
    let agent = OnNode::find(&steady.deploy(&App::protected(&[])).await?, AGENT_CONTAINER).await?;
    let _load = Load::start(&steady, &[rows::idle_pool().streams, vec![stream(50.0, 0)]].concat()).await?;

    let shifts = churn::shifts();
    let kills = Cell::new(0);
    let early = Cell::new(0.0);
    let mut choices = rng.fork();
    let workers = async {
        let mut results = Vec::new();
        for shift in &shifts {
            let left = Cell::new(TERMINATIONS.div_ceil(shifts.len()));
            let runs = shift.iter().map(|(row, route)| churn::run(row, *route, &left, choices.fork()));
            results.extend(futures::future::try_join_all(runs).await?);
        }
        anyhow::Ok(results)
    };
    let meanwhile = async {
        sleep(SETTLING).await;
        early.set(agent.mebibytes("VmRSS").await?);
        kill_operators(&kills, rng).await
    };
    let results = tokio::select! {
        results = timeout(TIME_LIMIT, workers) => results??,
        Err(error) = meanwhile => return Err(error),
    };
    let early = early.get();
    let late = agent.mebibytes("VmRSS").await?;

    println!(
        "\n| Traffic | Rollouts | Evictions | Scale-downs | Pods ended | Requests | Failed | Verdicts | Not clean | Counted as lost |\n|---|---|---|---|---|---|---|---|---|---|"
    );
    for ((row, _), churn::Churned { moves: [rollouts, evictions, scale_downs], ended, tally, verdicts }) in
        shifts.iter().flatten().zip(&results)
    {
        println!(
            "| {} | {rollouts} | {evictions} | {scale_downs} | {ended} | {} | {} | {} | {} | {} |",
            row.name,
            tally.succeeded + tally.failed,
            tally.failed,
            verdicts.len(),
            verdicts.iter().filter(|verdict| !verdict.is_clean()).count(),
            verdicts.iter().map(Verdict::lost).sum::<u32>()
        );
    }
    println!(
        "\nOperators killed: {}. A steady agent's MiB resident: {early:.2} after {SETTLING:?}, and {late:.2} at the end.",
        kills.get()
    );
    operator::scale(2).await?;
    mishaps::measure().await?;
    let failures: Vec<_> = results.iter().flat_map(|result| &result.tally.failures).collect();
    ensure!(failures.is_empty(), "requests were lost: {failures:?}");
    let verdicts: Vec<&Verdict> = results.iter().flat_map(|result| &result.verdicts).collect();
    let false_alarms = verdicts.iter().filter(|verdict| !verdict.is_clean()).count();
    ensure!(20 * false_alarms < verdicts.len(), "{false_alarms} of {} verdicts told of a loss", verdicts.len());
    ensure!(late - early <= MAX_GROWTH_MIB, "the agent's memory grew");
    Ok(())
}

async fn kill_operators(kills: &Cell<u32>, mut rng: fastrand::Rng) -> Result<()> {
    loop {
        operator::scale(2).await?;
        if let Some(pod) = rng.choice(operator::pods().await?) {
            cluster::signal_container(&pod, "operator", "KILL").await?;
            // The pod is deleted too, since the kubelet's backoff would soon keep it away for minutes.
            operator::kubectl(&["delete", "pod", operator::name(&pod), "--grace-period=1"]).await?;
            kills.update(|count| count + 1);
        }
        sleep(Duration::from_secs(rng.u64(10..40))).await;
    }
}
