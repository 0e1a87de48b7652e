//! Lull on a real kubelet. Each scenario has a namespace of its own, and they run side by side.
//! They assert what happened and why, never how fast: that is the benchmark's job.

#![cfg(test)]

mod access;
mod admission;
mod consul;
mod custom_workloads;
mod failed_hooks;
mod fitting;
mod fleet;
mod history;
mod meshes;
mod never_worse;
mod no_loss;
mod no_sock_diag;
mod observing;
mod opting_in;
mod plugin;
mod policies;
mod proxy;
mod readiness;
mod seeing;
mod starting;
mod stop_steps;
mod stopping;
mod versions;
mod wrapper;

use anyhow::Result;
use lull_e2e::Load;

/// Stops the load, and checks that it was real and lost nothing.
async fn assert_nothing_lost(load: Load<'_>) -> Result<()> {
    let tally = load.stop().await?;
    assert!(tally.failed == 0 && tally.succeeded > 0, "{tally:?}");
    Ok(())
}
