//! After an uninstall nothing would set `lull.dev/ready` again, so this opens it on every pod for good.
//! The agent's own readiness still keeps a pod out of its Services.

use crate::{
    api,
    controller::{GateWrite, InjectedPod, released_gate},
};
use backon::Retryable;
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use kube::{Api, Client, api::ListParams};
use lull_admission::names::INJECTED;
use std::time::Duration;

/// This is longer than an admission that was under way takes to become a pod.
const LATE_POD_WAIT: Duration = Duration::from_secs(3);
const PAUSE_BETWEEN_PASSES: Duration = Duration::from_millis(300);
const LISTING_RETRIES: usize = 10;

/// Returns once two passes in a row have found no shut gate. A write that fails is made again by the next pass.
pub async fn open_gates(client: Client) -> anyhow::Result<()> {
    let mut last_pass_found_none = false;
    loop {
        let pass = || open_shut_gates(&client);
        let shut = pass.retry(api::backoff().with_max_times(LISTING_RETRIES)).await?;
        tracing::info!(shut, "looked for gates that are shut, and wrote to each");
        if shut == 0 && last_pass_found_none {
            return Ok(());
        }
        last_pass_found_none = shut == 0;
        tokio::time::sleep(if last_pass_found_none { LATE_POD_WAIT } else { PAUSE_BETWEEN_PASSES }).await;
    }
}

/// Returns how many gates were shut.
async fn open_shut_gates(client: &Client) -> kube::Result<usize> {
    let pods = Api::<InjectedPod>::all(client.clone());
    let mut page = ListParams::default().labels(INJECTED).limit(api::PAGE_SIZE);
    let mut shut = 0;
    loop {
        let listed = api::call(pods.list(&page)).await?;
        for pod in &listed.items {
            if let Some(condition) = released_gate(pod, Time(Timestamp::now())) {
                GateWrite::new(pod, condition).attempt(client).await;
                shut += 1;
            }
        }
        match listed.metadata.continue_ {
            Some(token) if !token.is_empty() => page = page.continue_token(&token),
            _ => return Ok(shut),
        }
    }
}
