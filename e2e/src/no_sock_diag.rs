//! What must hold for a pod whose agent has only `/proc/net` to go by.

use crate::{App, Exit, Load, Namespace, rows::lagged, stream};
use anyhow::{Context, Result, ensure};
use lull_fixture::Tally;
use lull_plan::WaitEnd;
use serde_json::json;

/// Rolls an app that exits at once, under requests of 3 s from a balancer that lags. The control has `sleep 5`.
pub async fn check(with_lull: &Namespace, control: &Namespace, app: App) -> Result<()> {
    // A stop that ran to this limit would not end with a lull.
    with_lull.set_policy("default", &json!({"shutdown": {"maxWait": "60s"}})).await?;
    let sleeping = app.clone().with_container(&json!({"lifecycle": {"preStop": {"sleep": {"seconds": 5}}}}));
    let ((exit, tally), (_, unprotected)) =
        tokio::try_join!(roll(with_lull, app.policy("default")), roll(control, sleeping))?;
    println!(
        "lost {} with Lull, in a stop of {:.1?}, and {} with sleep 5",
        tally.failed,
        exit.took(),
        unprotected.failed
    );
    ensure!(tally.failed == 0 && unprotected.failed > 0, "{tally:?} against {unprotected:?}");
    let report = exit.report()?;
    ensure!(report.coarse && report.wait_ended == Some(WaitEnd::Lull) && report.cut_off.is_empty(), "{report:?}");
    let event = with_lull.event("Drained").await?;
    ensure!(event.contains("went by /proc/net"), "{event}");
    Ok(())
}

async fn roll(namespace: &Namespace, app: App) -> Result<(Exit, Tally)> {
    namespace.deploy(&app).await?;
    let load = Load::start(namespace, &[lagged(stream(10.0, 3000))]).await?;
    load.answered(50).await?;
    let exit = namespace.roll().await?.pop().context("no pod ended")?;
    Ok((exit, load.stop().await?))
}
