//! Waits until the API server really reaches the webhook, which is a moment after its pods are Ready.

use crate::names::PING;
use kube::{Api, Client, ResourceExt, api::PostParams};
use lull_crds::{GracefulPolicy, GracefulPolicySpec};
use std::time::Duration;

/// One answer could be luck, with several replicas or API servers.
const ANSWERS_IN_A_ROW: u32 = 5;
const PAUSE: Duration = Duration::from_millis(200);

pub async fn wait_for_webhook(client: Client, limit: Duration) -> anyhow::Result<()> {
    let policies = Api::<GracefulPolicy>::default_namespaced(client);
    let mut policy = GracefulPolicy::new("lull-ping", GracefulPolicySpec::default());
    policy.labels_mut().insert(PING.into(), "true".into());
    let dry_run = PostParams { dry_run: true, ..PostParams::default() };

    let mut problem = "the API server did not answer".to_owned();
    let ping = async {
        let mut answers = 0;
        while answers < ANSWERS_IN_A_ROW {
            match crate::api::call(policies.create(&dry_run, &policy)).await {
                Ok(policy) if policy.annotations().contains_key(PING) => answers += 1,
                Ok(_) => (answers, problem) = (0, "the API server did not call it".into()),
                Err(error) => (answers, problem) = (0, error.to_string()),
            }
            tokio::time::sleep(PAUSE).await;
        }
    };
    let outcome = tokio::time::timeout(limit, ping).await;
    outcome.map_err(|_| anyhow::anyhow!("the webhook did not answer within {limit:?}: {problem}"))
}
