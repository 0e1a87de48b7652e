//! `kubectl lull verify`: rolls a workload under load that never retries.

mod generator;
mod protocol;
mod rollout;
mod signals;
mod target;
mod verdict;

use crate::{
    connection::{Cluster, Flags},
    reference::Reference,
    terminal::{self, is_confirmed},
    workload::title,
};
use anyhow::{Context, bail, ensure};
use generator::Generator;
use lull_plan::Tally;
use protocol::Protocol;
use rollout::Rollout;
use std::time::Duration;
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};
use verdict::Verdict;

/// The load runs this long before the rollout, so that the agents have seen it.
const RUN_UP: Duration = Duration::from_secs(8);
/// The load runs this long after the rollout, to catch a balancer that still sends to a pod that has gone.
const RUN_OUT: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Options {
    /// A workload that replaces its pods when its template changes, such as deploy/web.
    #[arg(num_args = 1..=2, value_name = "TYPE/NAME", required = true)]
    workload: Vec<String>,
    #[command(flatten)]
    target: target::Options,
    /// Requests a second.
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=400))]
    rate: u32,
    /// Keep connections open and busy, as a pool does, in place of a new one for each request. HTTP/2 and
    /// gRPC always do.
    #[arg(long)]
    keep_alive: bool,
    /// A header to send, as NAME: VALUE. It shows in the load's pod. It can be repeated.
    #[arg(short = 'H', long)]
    header: Vec<String>,
    /// The limit of the whole run, up to 2h.
    #[arg(long, default_value = "15m", value_parser = humantime::parse_duration)]
    timeout: Duration,
    /// Don't ask first.
    #[arg(short, long)]
    yes: bool,
}

impl Options {
    pub async fn run(self, flags: &Flags) -> anyhow::Result<Verdict> {
        let reference = Reference::parse(&self.workload)?;
        ensure!(self.timeout <= Duration::from_secs(7200), "--timeout can be at most 2h");
        let cluster = flags.connect().await?;
        let rollout = Rollout::prepare(&cluster, &reference).await?;
        let target::Target { url, protocol, host_aliases } = self.target.find(&cluster, &rollout.workload).await?;
        eprintln!(
            "This restarts every pod of {} in {}, under {} requests a second to {url}.",
            title(&rollout.workload),
            cluster.namespace,
            self.rate
        );
        ensure!(self.yes || is_confirmed()?, "nothing was changed: answer y, or pass --yes");

        let arguments = self.load_arguments(&url, protocol);
        // The handlers come first, so that no signal can leave the load's pod behind.
        let interrupted = interruption()?;
        let generator = Generator::create(&cluster, &rollout.workload, &arguments, &host_aliases, self.timeout).await?;
        let ended = tokio::select! {
            ended = timeout(self.timeout, measure(&cluster, &generator, rollout, url)) => {
                ended.context("--timeout has passed; kubectl lull status shows any pod that is not Ready").flatten()
            }
            () = interrupted => {
                Err(anyhow::anyhow!("interrupted; a rollout that has begun goes on"))
            }
        };
        if ended.is_err() {
            generator.stop().await.context("deleting the load's pod")?;
        }
        ended
    }

    /// The arguments of `lull-agent` in the load's pod.
    fn load_arguments(&self, url: &str, protocol: Protocol) -> Vec<String> {
        let mut arguments =
            vec!["load".into(), format!("--rate={}", self.rate), format!("--seconds={}", self.timeout.as_secs())];
        // The agent of an earlier release, which may be all that the cluster has, knows only HTTP.
        if protocol != Protocol::Http {
            arguments.push(format!("--protocol={}", protocol.name()));
        }
        arguments.extend(self.header.iter().map(|header| format!("--header={header}")));
        if self.keep_alive {
            arguments.push("--keep-alive".into());
        }
        arguments.push(url.into());
        arguments
    }
}

/// Catches Ctrl-C and a request to end from now on. The future ends when either has come.
fn interruption() -> std::io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) = (signals::interrupt()?, signals::terminate()?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

/// Rolls the workload while it follows the load's tally.
async fn measure(
    cluster: &Cluster,
    generator: &Generator<'_>,
    mut rollout: Rollout,
    url: String,
) -> anyhow::Result<Verdict> {
    let (tally_sender, mut tally) = watch::channel(Tally::default());
    let progress = watch::Sender::new("starting the load".to_owned());
    let roll = async {
        let before =
            tally.wait_for(|tally| tally.elapsed >= RUN_UP && tally.succeeded + tally.failed > 0).await?.clone();
        if before.failed > 0 {
            bail!(
                "requests fail before any pod is stopped, so nothing was rolled: {:?}. Check --path, --protocol and kubectl lull status",
                before.failures
            );
        }
        rollout.run(cluster, &progress).await?;
        progress.send_replace("waiting for the last answers".into());
        sleep(RUN_OUT).await;
        generator.stop().await
    };
    let began = Instant::now();
    let mut failed_at = Vec::new();
    let count = generator.follow(|now: &Tally| {
        show_progress(began.elapsed(), now, &progress.borrow());
        let previous = tally_sender.send_replace(now.clone());
        if now.failed > previous.failed {
            failed_at.push((Instant::now(), now.failed - previous.failed));
        }
    });
    let (tally, ()) = tokio::try_join!(count, roll)?;
    Ok(Verdict::new(&rollout, url, tally, &failed_at))
}

fn show_progress(elapsed: Duration, tally: &Tally, progress: &str) {
    let line = format!("{:>4}s  {} answered, {} failed  {progress}", elapsed.as_secs(), tally.succeeded, tally.failed);
    terminal::show_progress(&line, tally.finished);
}
