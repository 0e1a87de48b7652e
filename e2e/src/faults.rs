//! The work that goes on during a fault: steady admissions, or a drain under load beside a control.

use crate::{
    app::App,
    load::{Load, stream},
    namespace::Namespace,
    operator::{self, is_injected},
    rows,
    waiting::until,
};
use anyhow::{Result, ensure};
use futures::future::try_join_all;
use serde_json::json;
use std::{cell::Cell, time::Duration};

/// Admits pods, as dry runs, for as long as `work` takes. Returns how many got in without Lull.
pub async fn missed_during(work: impl Future<Output = Result<()>>) -> Result<u32> {
    let namespace = Namespace::new("admitting").await?;
    let pod = App::protected(&[]).pod("p");
    let injected = Cell::new(0);
    let missed = Cell::new(0);
    let admit = async {
        loop {
            // An API server that is away admits nothing, and so misses nothing.
            if let Ok(admitted) = namespace.admit(&pod).await {
                let counter = if is_injected(&admitted) { &injected } else { &missed };
                counter.update(|count| count + 1);
            }
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
    };
    tokio::select! {
        ended = work => ended?,
        () = admit => {}
    }
    ensure!(injected.get() >= 10, "only {} pods were injected", injected.get());
    Ok(missed.get())
}

/// Begins `fault` as a pod starts to drain, under slow requests from a balancer that lags. None may be
/// lost, while a control beside it loses some. Returns the namespace, with the pod's successor.
pub async fn drain_through(fault: impl AsyncFnOnce(&Namespace) -> Result<()>) -> Result<Namespace> {
    let (namespace, control) = tokio::try_join!(Namespace::new("fault"), Namespace::new("control"))?;
    let protected = App::protected(&[]);
    let plain = App::plain(&[]);
    let (pod, _) = tokio::try_join!(namespace.deploy(&protected), control.deploy(&plain))?;
    let streams = [rows::lagged(stream(20.0, 4000))];
    let (load, control_load) = tokio::try_join!(Load::start(&namespace, &streams), Load::start(&control, &streams))?;
    load.answered(40).await?;
    control.roll().await?;

    let cause_fault = async {
        namespace.agent_when(&pod, "the drain", |status| status["phase"] == "Waiting").await?;
        fault(&namespace).await
    };
    tokio::try_join!(namespace.roll(), cause_fault)?;
    load.answered(20).await?;
    let (tally, lost) = tokio::try_join!(load.stop(), control_load.stop())?;
    ensure!(tally.failed == 0 && lost.failed > 0, "with Lull {:?}, and without {:?}", tally.failures, lost.failures);
    Ok(namespace)
}

/// Admits a pod several times, so that every replica is asked.
pub async fn assert_injects(namespace: &Namespace) -> Result<()> {
    for _ in 0..10 {
        ensure!(is_injected(&namespace.admit(&App::protected(&[]).pod("p")).await?), "a pod was not injected");
    }
    Ok(())
}

/// Waits until every replica turns away a review of a pod that is sent to a path with no secret, or with a wrong one.
/// As a control, each must inject the same pod at the API server's path.
pub async fn assert_webhook_turns_strangers_away(namespace: &Namespace) -> Result<()> {
    let kind = json!({"group": "", "version": "v1", "kind": "Pod"});
    let request = json!({
        "uid": "1",
        "kind": kind,
        "resource": {"group": "", "version": "v1", "resource": "pods"},
        "namespace": namespace.name,
        "name": "p",
        "operation": "CREATE",
        "userInfo": {},
        "dryRun": true,
        "object": App::protected(&[]).pod("p"),
    });
    let review =
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}).to_string();
    let options = ["-H", "Content-Type: application/json", "-d", &review];
    let guess = format!("/pods/{}", "0".repeat(32));
    for replica in operator::pods().await? {
        until("strangers to be turned away", async || {
            let paths = ["/pods", "/", "/pods/early", "/workloads", "/policies", &guess];
            for (status, body) in
                try_join_all(paths.map(|path| operator::call_webhook(&replica, path, &options))).await?
            {
                ensure!(status == 403, "it answered {status} {body}");
            }
            Ok(Some(()))
        })
        .await?;
        let (status, body) = operator::call_webhook(&replica, &operator::webhook_paths().await?[0], &options).await?;
        ensure!(status == 200 && body.contains("JSONPatch"), "the API server's path answered {status} {body}");
    }
    Ok(())
}
