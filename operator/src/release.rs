//! After an uninstall nothing would set `lull.dev/ready` again, so this opens it on every pod for good.
//! The agent's own readiness still keeps a pod out of its Services.

use crate::{
    api,
    controller::{
        gate,
        injected::{InjectedPod, set_gate},
    },
    names::INJECTED,
};
use backon::Retryable;
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use kube::{Api, Client, api::ListParams};
use std::time::Duration;

/// Longer than an admission that was under way takes to become a pod.
const QUIET: Duration = Duration::from_secs(3);

pub async fn open_gates(client: Client) -> anyhow::Result<()> {
    let mut quiet_passes = 0;
    while quiet_passes < 2 {
        let opened = (|| pass(&client)).retry(api::backoff().with_max_times(10)).await?;
        tracing::info!(opened, "opened the gates that were shut");
        quiet_passes = if opened == 0 { quiet_passes + 1 } else { 0 };
        tokio::time::sleep(if quiet_passes == 1 { QUIET } else { QUIET / 10 }).await;
    }
    Ok(())
}

async fn pass(client: &Client) -> kube::Result<usize> {
    let (pods, mut opened) = (Api::<InjectedPod>::all(client.clone()), 0);
    let mut page = ListParams::default().labels(INJECTED).limit(100);
    loop {
        let listed = api::call(pods.list(&page)).await?;
        for pod in &listed.items {
            if let Some(condition) = gate::release(pod, Time(Timestamp::now())) {
                set_gate(client, pod, condition).await;
                opened += 1;
            }
        }
        match listed.metadata.continue_.filter(|token| !token.is_empty()) {
            Some(token) => page = page.continue_token(&token),
            None => return Ok(opened),
        }
    }
}
