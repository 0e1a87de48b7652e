//! Lull beside what real clusters have: Istio, an ingress controller, an autoscaler, Argo Rollouts, gVisor and several nodes.
//! The Makefile starts a cluster of the right size for each module.

#![cfg(test)]

mod argo;
mod autoscaler;
mod gvisor;
mod ingress;
mod istio;
mod nodes;

use anyhow::Result;
use lull_e2e::rows::{Method, Outcome};

/// Runs a scenario under Lull, which must lose nothing, beside a control that must. Returns the former.
async fn beside_control(
    name: &str,
    control: Method,
    scenario: impl AsyncFn(Method) -> Result<Outcome>,
) -> Result<Outcome> {
    let (with_lull, without) = tokio::try_join!(Box::pin(scenario(Method::Lull)), Box::pin(scenario(control)))?;
    compare(name, with_lull, control, &without)
}

fn compare(name: &str, with_lull: Outcome, control: Method, without: &Outcome) -> Result<Outcome> {
    println!("{name}. Lull: {with_lull}. {control}: {without}.");
    with_lull.ensure_clean()?;
    without.ensure_loss()?;
    Ok(with_lull)
}
