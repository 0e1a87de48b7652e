//! Silences that don't mean that the callers have gone.

use crate::stop::{beside, event_of};
use anyhow::{Result, bail, ensure};
use lull_e2e::{App, Exit, Load, Namespace, rows::Method, stream};
use lull_fixture::{Connections, Stream, Tally};
use lull_plan::{Report, ThinEvidence};
use serde_json::{Value, json};
use std::time::Duration;
use tokio::time::sleep;

/// On a crowded node SIGTERM can come so late that a control loses nothing.
const CONTROL_TRIES: usize = 3;
const BURST: u32 = 30;

/// Sends a pod its first request about 4 s into its stop, and tells whether it was answered.
async fn call_late(policy: &Value) -> Result<(bool, Report)> {
    let namespace = Namespace::new("first-request").await?;
    namespace.set_policy("default", policy).await?;
    let pod = namespace.deploy(&App::protected(&[])).await?;
    let late = async {
        // On a crowded node the hook starts seconds after the deletion. The polling adds to the sleep.
        namespace.agent_when(&pod, "the wait", |status| status["phase"] == "Waiting").await?;
        sleep(Duration::from_millis(3700)).await;
        namespace.call(&pod, 8080, "/work", None).await
    };
    let (exit, (status, _)) = tokio::try_join!(namespace.end(&pod), late)?;
    Ok((status == 200, exit.report()?))
}

#[tokio::test]
async fn a_first_request_that_comes_4s_into_the_stop_is_answered() -> Result<()> {
    let by_default = async {
        let (answered, report) = call_late(&json!({})).await?;
        // The request may itself prolong the wait, which the floor then doesn't end.
        ensure!(answered && matches!(report.thin_evidence, None | Some(ThinEvidence::NoTraffic)), "{report:?}");
        Ok(())
    };
    let short_floor = async {
        for _ in 0..CONTROL_TRIES {
            if let (false, _) = call_late(&json!({"shutdown": {"minWait": "2s"}})).await? {
                return Ok(());
            }
        }
        bail!("it lost nothing, so the scenario proves nothing")
    };
    beside(by_default, short_floor).await
}

/// Deletes a serial server 1 s after a burst, of which its queue holds a fifth. The rest must send their SYN again.
async fn stop_after_a_burst(namespace: &Namespace, method: Method) -> Result<(Tally, Exit)> {
    let serial = json!({"args": ["serial", "8080", "5"], "readinessProbe": {"failureThreshold": 30}});
    let pod = namespace.deploy(&method.apply_to(App::plain(&[]).with_container(&serial))).await?;
    let patient = |stream| Stream { connect_timeout: Duration::from_secs(40), ..stream };
    let load = Load::start(namespace, &[patient(stream(20.0, 0))]).await?;
    load.answered(300).await?;
    load.add(&[patient(Stream { connections: Connections::Burst(BURST), ..stream(1.0, 300) })]).await?;
    sleep(Duration::from_secs(1)).await;
    let exit = namespace.end(&pod).await?;
    Ok((load.stop().await?, exit))
}

#[tokio::test]
async fn a_burst_that_overflows_a_serial_servers_queue_is_served() -> Result<()> {
    let with_lull = async {
        let namespace = Namespace::new("burst").await?;
        let (tally, exit) = stop_after_a_burst(&namespace, Method::Lull).await?;
        event_of(&namespace, &exit).await?;
        ensure!(tally.failed == 0, "{:?} {:?}", tally.failures, exit.report());
        Ok(())
    };
    let with_a_sleep = async {
        let (tally, _) = stop_after_a_burst(&Namespace::new("burst").await?, Method::Sleep(5)).await?;
        ensure!(tally.failed > 0, "it lost nothing, so the scenario proves nothing");
        Ok(())
    };
    beside(with_lull, with_a_sleep).await
}
