//! What each kind of registry must be able to do.

use std::time::Duration;

pub trait Registry {
    /// The kind as the policy names it.
    const NAME: &str;
    /// How often to call `renew`.
    const HEARTBEAT: Duration;

    /// Makes callers find the pod.
    async fn enter(&mut self) -> anyhow::Result<()>;
    /// Makes callers stop finding the pod.
    async fn leave(&mut self) -> anyhow::Result<()>;
    /// Reads back whether callers would find the pod.
    async fn is_listed(&mut self) -> anyhow::Result<bool>;
    /// Keeps the entry alive. Returns false if there is none.
    async fn renew(&mut self) -> anyhow::Result<bool> {
        self.is_listed().await
    }
}
