//! Each kind of traffic under the default policy, beside a control that loses requests.

use anyhow::Result;
use lull_e2e::rows::{self, Method, Row};
use lull_plan::WaitEnd;

/// With no hook, fresh traffic is lost only if SIGTERM beats kube-proxy's next sync. It mostly does.
const CONTROL_ROLLOUTS: usize = 6;

async fn loses_nothing(row: Row, control: Method, wait_ends: &[WaitEnd]) -> Result<()> {
    let control = async {
        for _ in 0..CONTROL_ROLLOUTS {
            if row.run(control).await?.tally.failed > 0 {
                return Ok(());
            }
        }
        anyhow::bail!("the control lost nothing, so this scenario proves nothing")
    };
    let (outcome, ()) = tokio::try_join!(row.run(Method::Lull), control)?;
    let reports = outcome.exits.iter().map(|exit| exit.report()).collect::<Result<Vec<_>>>()?;
    assert_eq!(outcome.tally.failed, 0, "{:?} {reports:?}", outcome.tally);
    for report in reports {
        assert!(
            report.finished && report.cut_off.is_empty() && wait_ends.contains(&report.wait_ended.unwrap()),
            "{report:?}"
        );
    }
    Ok(())
}

#[tokio::test]
async fn fresh() -> Result<()> {
    loses_nothing(rows::fresh(), Method::NoHook, &[WaitEnd::Lull]).await
}

#[tokio::test]
async fn fresh_on_nginx() -> Result<()> {
    loses_nothing(rows::real_server("nginx"), Method::NoHook, &[WaitEnd::Lull]).await
}

#[tokio::test]
async fn fresh_on_node() -> Result<()> {
    loses_nothing(rows::real_server("node"), Method::NoHook, &[WaitEnd::Lull]).await
}

#[tokio::test]
async fn idle_pool() -> Result<()> {
    loses_nothing(rows::idle_pool(), Method::NoHook, &[WaitEnd::Lull]).await
}

#[tokio::test]
async fn slow() -> Result<()> {
    loses_nothing(rows::slow(), Method::Sleep(5), &[WaitEnd::Lull]).await
}

#[tokio::test]
async fn slow_after_fast() -> Result<()> {
    loses_nothing(rows::slow_after_fast(), Method::Sleep(5), &[WaitEnd::Lull]).await
}

#[tokio::test]
async fn lagging() -> Result<()> {
    loses_nothing(rows::lagging(), Method::Sleep(5), &[WaitEnd::Lull]).await
}

#[tokio::test]
async fn lagging_pool() -> Result<()> {
    loses_nothing(rows::lagging_pool(), Method::Sleep(5), &[WaitEnd::Lull]).await
}

#[tokio::test]
async fn sparse() -> Result<()> {
    loses_nothing(rows::sparse(), Method::NoHook, &[WaitEnd::Lull, WaitEnd::MaxWait]).await
}

#[tokio::test]
async fn pooled_through_the_proxy() -> Result<()> {
    loses_nothing(rows::pooled(), Method::Sleep(5), &[WaitEnd::Lull]).await
}

#[tokio::test]
async fn pooled_through_the_proxy_of_the_last_pod() -> Result<()> {
    let row = Row { app: rows::last_pod().app, last_pod: true, ..rows::pooled() };
    loses_nothing(row, Method::Sleep(5), &[WaitEnd::Lull]).await
}

#[tokio::test]
async fn pooled_through_the_proxy_from_nginx() -> Result<()> {
    loses_nothing(rows::pooled_from_nginx(), Method::Sleep(5), &[WaitEnd::Lull]).await
}

#[tokio::test]
async fn last_pod() -> Result<()> {
    loses_nothing(rows::last_pod(), Method::Sleep(5), &[WaitEnd::Lull]).await
}
