//! Waits until the API server really reaches the webhook, which is a moment after its pods are Ready.

use crate::api;
use kube::{Api, Client, ResourceExt, api::PostParams};
use lull_admission::names::PING;
use lull_crds::{GracefulPolicy, GracefulPolicySpec};
use std::time::Duration;

/// With several replicas or API servers, one answer could be luck.
const ANSWERS_IN_A_ROW: u32 = 5;
const PAUSE: Duration = Duration::from_millis(200);

#[derive(Debug, thiserror::Error)]
enum NoAnswer {
    #[error("the API server did not answer")]
    Silence,
    #[error("the API server did not call it")]
    NotCalled,
    #[error(transparent)]
    Failed(#[from] kube::Error),
}

pub async fn wait_for_webhook(client: Client, limit: Duration) -> anyhow::Result<()> {
    let policies = Api::<GracefulPolicy>::default_namespaced(client);
    let mut last_problem = NoAnswer::Silence;
    let enough_answers = async {
        let mut answers = 0;
        while answers < ANSWERS_IN_A_ROW {
            match ping(&policies).await {
                Ok(()) => answers += 1,
                Err(problem) => {
                    tracing::debug!("the webhook did not answer: {problem}");
                    answers = 0;
                    last_problem = problem;
                }
            }
            tokio::time::sleep(PAUSE).await;
        }
    };
    let outcome = tokio::time::timeout(limit, enough_answers).await;
    outcome.map_err(|_| anyhow::anyhow!("the webhook did not answer within {limit:?}: {last_problem}"))
}

/// Makes a dry run of a labelled policy, which the webhook answers with an annotation.
async fn ping(policies: &Api<GracefulPolicy>) -> Result<(), NoAnswer> {
    let mut policy = GracefulPolicy::new("lull-ping", GracefulPolicySpec::default());
    policy.labels_mut().insert(PING.into(), "true".into());
    let dry_run = PostParams { dry_run: true, ..PostParams::default() };
    let admitted = api::call(policies.create(&dry_run, &policy)).await?;
    if admitted.annotations().contains_key(PING) { Ok(()) } else { Err(NoAnswer::NotCalled) }
}
