//! Requests lost and exit time, for each kind of traffic and each way of stopping.

use crate::{
    picture,
    target::{Target, median},
};
use lull_e2e::rows::{self, Method, Outcome};

const SLEEPS: [Method; 3] = [Method::NoHook, Method::Sleep(5), Method::Sleep(30)];
/// Of Lull, on the rows that have a time to meet. Those have the node to themselves; all other
/// runs of a row go side by side.
const TIMED_RUNS: usize = 3;

pub async fn measure(only: &str) -> anyhow::Result<Vec<Target>> {
    let all = [
        rows::fresh,
        rows::idle_pool,
        rows::slow,
        rows::slow_after_fast,
        rows::lagging,
        rows::lagging_pool,
        rows::sparse,
        rows::last_pod,
        rows::pooled,
    ];
    let mut table = String::new();
    let mut targets = Vec::new();
    let mut lost = 0;
    let mut measured = Vec::new();
    for row in all.map(|row| row()).iter().filter(|row| only == "stops" || row.name.contains(only)) {
        let timed = ["fresh", "slow", "lagging", "pooled"].contains(&row.name);
        let run = async |method: Method| {
            let outcome = row.run(method).await?;
            eprintln!("{}, {method}: {}", row.name, cell(std::slice::from_ref(&outcome)));
            anyhow::Ok(outcome)
        };
        let run_sleeps = futures::future::try_join_all(SLEEPS.map(run));
        let (sleeps, lulls) = if timed {
            // A run that is timed has the node to itself.
            let sleeps = run_sleeps.await?;
            let mut lulls = Vec::new();
            for _ in 0..TIMED_RUNS {
                lulls.push(run(Method::Lull).await?);
            }
            (sleeps, lulls)
        } else {
            let (sleeps, lull) = tokio::try_join!(run_sleeps, run(Method::Lull))?;
            (sleeps, vec![lull])
        };
        let cells: Vec<String> = sleeps.chunks(1).chain([&lulls[..]]).map(cell).collect();
        table += &format!("| {} | {} |\n", row.name, cells.join(" | "));
        measured.push((
            row.name,
            sleeps.chunks(1).chain([&lulls[..]]).map(|runs| [failed(runs) as f64, exit_time(runs)]).collect(),
        ));
        lost += failed(&lulls);

        if ["fresh", "pooled"].contains(&row.name) {
            let sleep_30 = exit_time(&sleeps[SLEEPS.len() - 1..]);
            targets.push(Target::at_least(
                format!("{}: times sooner gone than with `sleep 30`", row.name),
                sleep_30 / exit_time(&lulls),
                8.0,
            ));
        } else if timed {
            let after = lulls
                .iter()
                .map(|outcome| outcome.time_after_last_request().map_or(f64::NAN, |after| after.as_secs_f64()));
            targets.push(Target::at_most(
                format!("{}: seconds from the last request's end until gone", row.name),
                median(after.collect()),
                4.0,
            ));
        }
    }
    if let Some(svg) = picture::draw(&measured) {
        std::fs::write(format!("{}/docs/stops.svg", lull_e2e::cluster::REPOSITORY), svg)?;
    }
    if !table.is_empty() {
        println!("\nFailed requests / seconds from deletion until the pod is gone\n");
        println!("| Traffic | No hook | `sleep 5` | `sleep 30` | Lull |\n|---|---|---|---|---|\n{table}");
        targets.push(Target::at_most("Requests lost with Lull, in all runs", lost as f64, 0.0));
    }
    Ok(targets)
}

fn cell(runs: &[Outcome]) -> String {
    format!("{} / {:.1}", failed(runs), exit_time(runs))
}

fn failed(runs: &[Outcome]) -> u64 {
    runs.iter().map(|outcome| outcome.tally.failed).sum()
}

fn exit_time(runs: &[Outcome]) -> f64 {
    median(runs.iter().map(|outcome| outcome.exit_time().as_secs_f64()).collect())
}
