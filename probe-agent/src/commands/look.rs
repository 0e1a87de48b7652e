//! `lull-agent look`: watches a pod that has no agent for a while, and prints what it saw. It opens no port, makes no
//! connection and writes no file.

use crate::{
    net::{Dialer, OwnSockets},
    observer::Observer,
    traffic::{Input, Watch},
};
use anyhow::Context;
use lull_plan::Plan;
use std::{
    net::{IpAddr, Ipv4Addr},
    sync::Arc,
    time::Duration,
};
use tokio::{
    signal::unix::{SignalKind, signal},
    time::{Instant, sleep_until},
};

/// Just off a quarter of a second, so that a tick never falls in step with a regular caller.
const TICK: Duration = Duration::from_millis(230);

#[derive(clap::Args)]
pub struct Look {
    /// The plan that the pod would have, as JSON.
    #[arg(long)]
    plan: String,
    /// The node's address.
    #[arg(long)]
    host_ip: Option<IpAddr>,
    /// How long to watch.
    #[arg(long, value_parser = clap::value_parser!(u64).range(1..=3600))]
    seconds: u64,
}

impl Look {
    pub async fn run(self) -> anyhow::Result<()> {
        // PID 1 ignores a signal that it has no handler for, and would then hold up the pod's deletion.
        let mut terminate = signal(SignalKind::terminate())?;
        let plan = Arc::new(Plan::decode(&self.plan).context("the plan can't be read")?);
        let origin = Instant::now();
        let length = Duration::from_secs(self.seconds);
        let mut observer = Observer::new(
            plan,
            false,
            Dialer { pod_ip: Ipv4Addr::LOCALHOST.into(), own: OwnSockets::default() },
            None,
            None,
            origin,
        );
        observer.guess_kubelet_address(self.host_ip);
        observer.listeners();
        observer.set_watch(Watch::Learn);
        observer.tell(Input::KeepCloseFeedUntil(length));

        let mut next_tick = origin;
        while origin.elapsed() < length {
            tokio::select! {
                biased;
                _ = terminate.recv() => break,
                () = sleep_until(next_tick) => {
                    observer.listeners();
                    observer.look(std::mem::replace(&mut next_tick, Instant::now() + TICK));
                }
                () = observer.record_next_close_or_batch() => {}
            }
        }
        println!("{}", serde_json::to_string(&observer.observation())?);
        Ok(())
    }
}
