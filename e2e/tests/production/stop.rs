//! One pod's stop under a row's traffic, and what scenarios ask of it.

use anyhow::{Result, bail, ensure};
use lull_e2e::{
    Exit, Namespace, merged,
    rows::{Method, Row},
};
use lull_fixture::Tally;
use lull_plan::{Report, WaitEnd};
use serde_json::{Value, json};

#[derive(Debug)]
pub struct Stop {
    pub report: Report,
    pub event: String,
    pub tally: Tally,
    /// The addresses of the row's monitors.
    pub monitors: Vec<String>,
}

impl Stop {
    /// Rolls the row's app under Lull.
    pub async fn of(row: &Row) -> Result<(Self, Exit)> {
        let namespace = Namespace::new(row.name).await?;
        let underway = row.start(&namespace, Method::Lull, |_| {}).await?;
        let monitors = underway.monitors.iter().map(|monitor| monitor.address().into()).collect();
        let mut outcome = underway.stop(|_| {}).await?;
        let exit = outcome.exits.remove(0);
        let event = event_of(&namespace, &exit).await?;
        Ok((Self { report: exit.report()?, event, tally: outcome.tally, monitors }, exit))
    }

    /// Checks that the stop ended by itself, with no limit reached and nothing lost.
    pub async fn clean(row: &Row) -> Result<Self> {
        let (stop, _) = Self::of(row).await?;
        let Report { wait_ended, cut_off, .. } = &stop.report;
        ensure!(stop.tally.failed == 0 && *wait_ended == Some(WaitEnd::Lull) && cut_off.is_empty(), "{stop:?}");
        Ok(stop)
    }
}

/// The message of Lull's Event for this stop.
pub async fn event_of(namespace: &Namespace, exit: &Exit) -> Result<String> {
    let find = async || {
        let events = [namespace.events("Drained").await?, namespace.events("DrainCutShort").await?].concat();
        let own = events.iter().find(|event| event["involvedObject"]["name"] == exit.name);
        Ok(own.and_then(|event| event["message"].as_str()).map(str::to_owned))
    };
    let event = namespace.wait("the drain's Event", find).await?;
    println!("{}: gone after {:.1?}: {event}", namespace.name, exit.took());
    Ok(event)
}

/// The row with these fields added to its policy.
pub fn with_policy(row: &Row, fields: Value) -> Row {
    Row { policy: Some(merged(row.policy.clone().unwrap_or(json!({})), &fields)), ..row.clone() }
}

pub async fn ensure_control_loses(row: &Row, method: Method) -> Result<()> {
    ensure!(row.run(method).await?.tally.failed > 0, "the control lost nothing, so the scenario proves nothing");
    Ok(())
}

/// Runs both to their end, so that a failure of one doesn't hide how the other went.
pub async fn beside<T, U>(
    scenario: impl Future<Output = Result<T>>,
    control: impl Future<Output = Result<U>>,
) -> Result<()> {
    match tokio::join!(Box::pin(scenario), Box::pin(control)) {
        (Ok(_), Ok(_)) => Ok(()),
        (Err(error), Ok(_)) => Err(error),
        (Ok(_), Err(error)) => Err(error.context("the control")),
        (Err(error), Err(control)) => bail!("{error:#}\nand the control: {control:#}"),
    }
}
