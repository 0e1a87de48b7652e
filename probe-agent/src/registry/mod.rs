//! Service registries. A kind is one file that implements `Registry`, and a line in `run`.

mod actuator;
mod consul;
mod dubbo;
mod eureka;
mod rest;
mod zookeeper;

use crate::{
    agent::Handle,
    lifecycle::Event,
    steps::{Tools, within},
};
use anyhow::ensure;
use lull_plan::Registry as Kind;
use std::time::Duration;
use tokio::sync::watch;

/// For one call to a registry.
const CALL_LIMIT: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(5);
/// How often a pod that should be out makes sure of it: an app may register itself, and a call
/// that we gave up on may land late.
const WHILE_OUT: Duration = Duration::from_secs(1);

trait Registry {
    const NAME: &str;
    /// How often to renew.
    const HEARTBEAT: Duration;

    /// Makes callers find the pod.
    async fn enter(&mut self) -> anyhow::Result<()>;
    async fn leave(&mut self) -> anyhow::Result<()>;
    /// Reads back whether callers would find it.
    async fn is_listed(&mut self) -> anyhow::Result<bool>;
    /// Keeps the entry alive. Returns false if there is none.
    async fn renew(&mut self) -> anyhow::Result<bool> {
        self.is_listed().await
    }
}

/// `wanted` is whether the pod should be listed, once the lifecycle knows.
pub async fn run(kind: Kind, tools: Tools, wanted: watch::Receiver<Option<bool>>, agent: Handle) {
    let tell = |listed, result| agent.tell(Event::Registry { listed, result });
    match kind {
        Kind::Consul(entry) => follow(consul::Consul::new(entry, tools), wanted, tell).await,
        Kind::Eureka(entry) => follow(eureka::Eureka::new(entry, tools), wanted, tell).await,
        Kind::Zookeeper(entry) => follow(zookeeper::Zookeeper::new(entry, tools), wanted, tell).await,
        Kind::Actuator(endpoint, access) => follow(actuator::Actuator { endpoint, access, tools }, wanted, tell).await,
        Kind::Dubbo(port) => follow(dubbo::Dubbo { port, tools }, wanted, tell).await,
    }
}

/// Calls are made one at a time and never abandoned for a change of mind, so a heartbeat can't
/// overtake a deregistration.
async fn follow<R: Registry, F: Future<Output = ()>>(
    mut registry: R,
    mut wanted: watch::Receiver<Option<bool>>,
    tell: impl Fn(bool, Result<(), String>) -> F,
) {
    let (mut confirmed, mut retry) = (None, FIRST_RETRY);
    loop {
        let Ok(Some(listed)) = wanted.wait_for(Option::is_some).await.map(|wanted| *wanted) else { return };
        let result = reconcile(&mut registry, listed, confirmed, &wanted).await;
        let pause = match &result {
            Ok(()) if listed => R::HEARTBEAT,
            Ok(()) => WHILE_OUT,
            Err(_) => retry,
        };
        // After a failure the next try reads first: some registries refuse to remove what they have lost.
        (confirmed, retry) =
            if result.is_ok() { (Some(listed), FIRST_RETRY) } else { (None, (retry * 2).min(LAST_RETRY)) };
        tell(listed, result.map_err(|error| format!("{}: {error:#}", R::NAME))).await;
        if tokio::time::timeout(pause, wanted.changed()).await.is_ok() {
            retry = FIRST_RETRY;
        }
    }
}

async fn reconcile(
    registry: &mut impl Registry,
    listed: bool,
    confirmed: Option<bool>,
    wanted: &watch::Receiver<Option<bool>>,
) -> anyhow::Result<()> {
    let is_so = match (listed, confirmed) {
        (true, Some(true)) => within(CALL_LIMIT, registry.renew()).await?,
        (false, Some(true)) => false,
        // An agent that has restarted finds its entry, and only renews it.
        (true, _) => within(CALL_LIMIT, registry.is_listed()).await? && within(CALL_LIMIT, registry.renew()).await?,
        (false, _) => !within(CALL_LIMIT, registry.is_listed()).await?,
    };
    if is_so {
        return Ok(());
    }
    ensure!(*wanted.borrow() == Some(listed), "no longer wanted");
    if listed { within(CALL_LIMIT, registry.enter()).await } else { within(CALL_LIMIT, registry.leave()).await }?;
    ensure!(within(CALL_LIMIT, registry.is_listed()).await? == listed, "it took the change, but reads back as before");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::{cell::RefCell, rc::Rc};
    use tokio::time::sleep;

    /// No real registry can be made to answer one heartbeat slowly.
    #[derive(Clone, Default)]
    struct Slow {
        listed: Rc<RefCell<bool>>,
        calls: Rc<RefCell<Vec<&'static str>>>,
    }

    impl Registry for Slow {
        const NAME: &str = "slow";
        const HEARTBEAT: Duration = Duration::from_secs(10);

        async fn enter(&mut self) -> anyhow::Result<()> {
            self.calls.borrow_mut().push("enter");
            self.listed.replace(true);
            Ok(())
        }

        async fn leave(&mut self) -> anyhow::Result<()> {
            self.calls.borrow_mut().push("leave");
            self.listed.replace(false);
            Ok(())
        }

        async fn is_listed(&mut self) -> anyhow::Result<bool> {
            Ok(*self.listed.borrow())
        }

        async fn renew(&mut self) -> anyhow::Result<bool> {
            sleep(Duration::from_secs(3)).await;
            self.calls.borrow_mut().push("renewed");
            self.is_listed().await
        }
    }

    async fn calls(script: impl AsyncFnOnce(&Slow, &watch::Sender<Option<bool>>)) -> Vec<&'static str> {
        let (registry, (wanted, follower)) = (Slow::default(), watch::channel(Some(true)));
        tokio::select! {
            biased;
            () = script(&registry, &wanted) => {}
            () = follow(registry.clone(), follower, async |_, _| {}) => {}
        }
        registry.calls.take()
    }

    #[tokio::test(start_paused = true)]
    async fn a_heartbeat_in_flight_during_the_stop_does_not_bring_the_entry_back() {
        for (lost_meanwhile, expected) in [(false, &["enter", "renewed", "leave"][..]), (true, &["enter", "renewed"])] {
            let calls = calls(async |registry, wanted| {
                sleep(Duration::from_secs(11)).await;
                registry.listed.replace(!lost_meanwhile);
                wanted.send_replace(Some(false));
                sleep(Duration::from_secs(60)).await;
            });
            assert_eq!(calls.await, expected);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn an_entry_that_lands_late_is_taken_out_again() {
        let calls = calls(async |registry, wanted| {
            wanted.send_replace(Some(false));
            sleep(Duration::from_secs(5)).await;
            registry.listed.replace(true);
            sleep(Duration::from_secs(2)).await;
        });
        assert_eq!(calls.await, ["leave"]);
    }

    #[tokio::test(start_paused = true)]
    async fn an_entry_that_is_there_is_only_renewed_and_one_that_is_lost_is_made_again() {
        let calls = calls(async |registry, _| {
            registry.listed.replace(true);
            sleep(Duration::from_secs(5)).await;
            registry.listed.replace(false);
            sleep(Duration::from_secs(12)).await;
        });
        assert_eq!(calls.await, ["renewed", "renewed", "enter"]);
    }
}
