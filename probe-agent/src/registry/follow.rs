//! Makes any kind of registry follow what the lifecycle wants.

use super::{interface::Registry, weight::Weight};
use crate::{net::within, runtime::backoff::doubling};
use anyhow::{Context, ensure};
use backon::BackoffBuilder;
use std::time::Duration;
use tokio::sync::watch;

/// The time limit of one call to a registry.
const CALL_LIMIT: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(5);
/// How often a pod that should be out makes sure of it. An app may register itself, and a call
/// that timed out may still land.
const RECHECK_WHILE_OUT: Duration = Duration::from_secs(1);

/// What the lifecycle wants of the registry.
#[derive(Clone, Copy, Default)]
pub struct Wanted {
    /// `None` until the lifecycle has said.
    pub listed: Option<bool>,
    /// `None` for an entry with no ramp.
    pub weight: Option<Weight>,
}

/// `tell` hears what each try was for, and how it went.
///
/// Calls are made one at a time and never abandoned when `wanted` changes, so a heartbeat can't
/// overtake a deregistration.
pub async fn follow<R: Registry, F: Future<Output = ()>>(
    mut registry: R,
    mut wanted: watch::Receiver<Wanted>,
    tell: impl Fn(bool, anyhow::Result<()>) -> F,
) {
    let backoff = doubling(FIRST_RETRY, LONGEST_RETRY);
    let mut retries = backoff.build();
    let mut known_listed = false;
    let mut weighed = None;
    loop {
        let decided = wanted.wait_for(|wanted| wanted.listed.is_some()).await.map(|wanted| wanted.listed);
        let Ok(Some(listed)) = decided else { return };
        let result = reconcile(&mut registry, listed, known_listed, &mut weighed, &wanted).await;
        // After a failure the next try reads first, because some registries refuse to remove what they have lost.
        known_listed = listed && result.is_ok();
        let pause = if result.is_ok() {
            retries = backoff.build();
            if listed { R::HEARTBEAT } else { RECHECK_WHILE_OUT }
        } else {
            retries.next().unwrap_or(LONGEST_RETRY)
        };
        tell(listed, result.context(R::NAME)).await;

        let wanted_has_changed = tokio::time::timeout(pause, wanted.changed()).await.is_ok();
        if wanted_has_changed {
            retries = backoff.build();
        }
    }
}

/// Makes the registry agree with `listed`, and reads that back. `weighed` is the weight that it was last given.
async fn reconcile(
    registry: &mut impl Registry,
    listed: bool,
    known_listed: bool,
    weighed: &mut Option<Weight>,
    wanted: &watch::Receiver<Wanted>,
) -> anyhow::Result<()> {
    let agrees_already = if listed {
        // An agent that has restarted finds its entry, and only renews it.
        let has_entry = known_listed || within(CALL_LIMIT, registry.is_listed()).await?;
        has_entry && within(CALL_LIMIT, registry.renew()).await?
    } else {
        !known_listed && !within(CALL_LIMIT, registry.is_listed()).await?
    };
    // The lifecycle may have changed its mind during those calls.
    let Wanted { listed: listed_now, weight } = *wanted.borrow();
    if agrees_already {
        let stays_listed = listed && listed_now == Some(true);
        if let Some(new) = weight
            && stays_listed
            && weight != *weighed
        {
            within(CALL_LIMIT, registry.reweigh(new)).await?;
            *weighed = weight;
        }
        return Ok(());
    }
    ensure!(listed_now == Some(listed), "no longer wanted");
    if listed {
        within(CALL_LIMIT, registry.enter(weight)).await?;
        *weighed = weight;
    } else {
        within(CALL_LIMIT, registry.leave()).await?;
    }
    ensure!(within(CALL_LIMIT, registry.is_listed()).await? == listed, "it took the change, but reads back as before");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::{cell::RefCell, rc::Rc};
    use tokio::time::sleep;

    /// A registry that answers heartbeats slowly, which no real one can be made to do.
    #[derive(Clone, Default)]
    struct Slow {
        listed: Rc<RefCell<bool>>,
        calls: Rc<RefCell<Vec<&'static str>>>,
    }

    impl Registry for Slow {
        const NAME: &str = "slow";
        const HEARTBEAT: Duration = Duration::from_secs(10);

        async fn enter(&mut self, _: Option<Weight>) -> anyhow::Result<()> {
            self.calls.borrow_mut().push("enter");
            self.listed.replace(true);
            Ok(())
        }

        async fn reweigh(&mut self, _: Weight) -> anyhow::Result<()> {
            self.calls.borrow_mut().push("reweigh");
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

    async fn calls(script: impl AsyncFnOnce(&Slow, &watch::Sender<Wanted>)) -> Vec<&'static str> {
        let registry = Slow::default();
        let (wanted, follower) = watch::channel(Wanted { listed: Some(true), weight: None });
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
                wanted.send_modify(|wanted| wanted.listed = Some(false));
                sleep(Duration::from_secs(60)).await;
            });
            assert_eq!(calls.await, expected);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_new_weight_is_written_once_and_never_after_the_pod_should_be_out() {
        for (stops, expected) in
            [(false, &["enter", "renewed", "reweigh", "renewed"][..]), (true, &["enter", "renewed", "leave"])]
        {
            let calls = calls(async |_, wanted| {
                sleep(Duration::from_secs(1)).await;
                wanted.send_modify(|wanted| wanted.weight = Some(Weight { percent: 5 }));
                sleep(Duration::from_secs(1)).await;
                if stops {
                    wanted.send_modify(|wanted| wanted.listed = Some(false));
                }
                sleep(Duration::from_secs(20)).await;
            });
            assert_eq!(calls.await, expected);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn an_entry_that_lands_late_is_taken_out_again() {
        let calls = calls(async |registry, wanted| {
            wanted.send_modify(|wanted| wanted.listed = Some(false));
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
