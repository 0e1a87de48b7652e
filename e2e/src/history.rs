//! The record of the Deployment `app`, and stops of its pods one after another.

use crate::{
    Exit, Load, Namespace,
    rows::{Method, Row},
};
use anyhow::{Context, Result, ensure};
use lull_crds::StopRecord;
use lull_fixture::Tally;
use serde::Deserialize;
use serde_json::{Value, json};
use std::{collections::BTreeMap, time::Duration};

const RECORD: &str = "deployment.app";
/// The operator's next round, and the kubelet's update of the pod's volume.
const TIME_TO_REACH_PODS: Duration = Duration::from_secs(4);

/// One stop, as the clients and as the operator saw it.
#[derive(Debug)]
pub struct Judged {
    pub failed: u64,
    /// How the workload's requests have failed, in this stop and those before it.
    pub failures: BTreeMap<String, u64>,
    pub record: StopRecord,
    pub exit: Exit,
}

/// A workload under Lull and under load, whose one pod is replaced again and again.
pub struct Series<'a> {
    namespace: &'a Namespace,
    pub load: Load<'a>,
    run_up: Duration,
    failed: u64,
}

impl<'a> Series<'a> {
    pub async fn start(namespace: &'a Namespace, row: &Row) -> Result<Self> {
        if let Some(policy) = &row.policy {
            namespace.set_policy("default", policy).await?;
        }
        namespace.deploy(&Method::Lull.apply_to(row.app.clone())).await?;
        let load = Load::start_with(namespace, &row.streams, &row.caller).await?;
        Ok(Self { namespace, load, run_up: row.run_up, failed: 0 })
    }

    /// The pod that is stopped was running before the stop before it had ended.
    pub async fn stop(&mut self) -> Result<Judged> {
        tokio::time::sleep(self.run_up.max(TIME_TO_REACH_PODS)).await;
        let before = self.load.tally().await?;
        ensure!(before.failed == self.failed && before.succeeded > 0, "the load is not healthy: {before:?}");
        let exit = self.namespace.roll().await?.pop().context("no pod ended")?;
        let record = record_of(self.namespace, &exit).await?;
        tokio::time::sleep(Duration::from_secs(1)).await;
        let Tally { failed, failures, .. } = self.load.tally().await?;
        Ok(Judged { failed: failed - std::mem::replace(&mut self.failed, failed), failures, record, exit })
    }
}

async fn record(namespace: &Namespace) -> Result<Value> {
    namespace.get("lull.dev/v1alpha1", "LagRecord", RECORD).await
}

/// Waits until the workload's record has this pod's stop.
pub async fn record_of(namespace: &Namespace, exit: &Exit) -> Result<StopRecord> {
    let find = async || {
        let stops = Vec::<StopRecord>::deserialize(&record(namespace).await?["status"]["stops"])?;
        Ok(stops.into_iter().find(|stop| stop.pod == exit.name))
    };
    namespace.wait("the stop's record", find).await
}

/// Gives one namespace's workload the stops of its twin in another, and waits for them to reach its pods.
pub async fn hand_on(from: &Namespace, to: &Namespace) -> Result<()> {
    set_stops(to, RECORD, &record(from).await?["status"]["stops"]).await?;
    tokio::time::sleep(TIME_TO_REACH_PODS).await;
    Ok(())
}

pub async fn set_stops(namespace: &Namespace, name: &str, stops: &Value) -> Result<()> {
    let spec = json!({"workload": name.replace('.', "/"), "lagsMs": []});
    let record =
        json!({"apiVersion": "lull.dev/v1alpha1", "kind": "LagRecord", "metadata": {"name": name}, "spec": spec});
    namespace.apply(&record).await?;
    namespace.set_status(&record, &json!({"stops": stops})).await
}
