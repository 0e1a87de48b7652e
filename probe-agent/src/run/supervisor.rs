//! The kubelet's part, outside a cluster: it turns signals into a stop, and ends the app after it.

use super::app::App;
use crate::{
    agent::Handle,
    lifecycle::{Event, Phase},
    steps::runner::Errand,
};
use futures::{Stream, StreamExt, stream};
use lull_plan::Plan;
use std::{
    io::{self, IsTerminal},
    pin::Pin,
    sync::Arc,
    time::Duration,
};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::{mpsc, oneshot},
    time::{Instant, sleep, sleep_until},
};

const SIGINT: i32 = 2;
const SIGTERM: i32 = 15;
const SIGCHLD: i32 = 17;
const SIGTSTP: i32 = 20;
/// HUP, QUIT, USR1, USR2, ALRM, CONT, TTIN, TTOU, WINCH and PWR.
const FORWARDED: [i32; 10] = [1, 3, 10, 12, 14, 18, 21, 22, 28, 30];
const REAL_TIME: std::ops::RangeInclusive<i32> = 35..=64;
const POLL: Duration = Duration::from_millis(50);

type Signals = Pin<Box<dyn Stream<Item = i32>>>;

pub struct Lull {
    pub plan: Arc<Plan>,
    pub agent: Handle,
    pub errands: mpsc::Receiver<Errand>,
}

pub struct Supervisor {
    pub app: App,
    pub signals: Signals,
    /// `None` for a policy that is not enabled.
    pub lull: Option<Lull>,
}

pub fn signals() -> io::Result<Signals> {
    // On a terminal it is Ctrl-Z, and meant for us.
    let stop = (!io::stdin().is_terminal()).then_some(SIGTSTP);
    // What we were started to ignore, as by nohup, the app must inherit as ignored too.
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored =
        status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok()).unwrap_or(0);
    let forwarded =
        FORWARDED.into_iter().chain(REAL_TIME).chain(stop).filter(|number| ignored >> (number - 1) & 1 == 0);
    let numbers = [SIGINT, SIGTERM, SIGCHLD].into_iter().chain(forwarded);
    let each = numbers.map(|number| {
        let mut arrivals = signal(SignalKind::from_raw(number))?;
        Ok(stream::poll_fn(move |cx| arrivals.poll_recv(cx).map(|arrived| arrived.map(|()| number))))
    });
    Ok(Box::pin(stream::select_all(each.collect::<io::Result<Vec<_>>>()?)))
}

impl Supervisor {
    /// Returns the app's exit code.
    pub async fn run(mut self) -> u8 {
        let (mut asked, mut release, mut kill_at) = (0, None::<oneshot::Receiver<()>>, None);
        let code = loop {
            tokio::select! {
                Some(number) = self.signals.next() => match (number, &self.lull) {
                    (SIGCHLD, _) => if let Some(code) = self.app.reap() {
                        break code;
                    },
                    (SIGINT | SIGTERM, Some(lull)) => {
                        asked += 1;
                        match asked {
                            1 => {
                                tracing::info!("draining; a second signal skips the wait, and a third kills the app");
                                kill_at = Some(Instant::now() + lull.plan.shutdown.longest());
                                release = Some(lull.begin_stop().await);
                            }
                            2 => lull.agent.tell(Event::Hurry).await,
                            _ => self.app.kill(),
                        }
                    }
                    (SIGINT | SIGTERM, _) => self.app.terminate(),
                    _ => self.app.signal(number),
                },
                Some(errand) = async { self.lull.as_mut()?.errands.recv().await } => self.app.run_errand(errand),
                Some(_) = async { Some(release.as_mut()?.await) } => {
                    release = None;
                    self.app.terminate();
                }
                () = sleep_until(kill_at.unwrap_or_else(Instant::now)), if kill_at.is_some() => {
                    tracing::warn!("the app has not exited on SIGTERM, and is killed: if it is only slow, raise shutdown.exitTimeout; if a script keeps the signal from it, add shutdown.beforeExit: [{{signal: {{name: SIGTERM, target: Children}}}}]");
                    kill_at = kill_at.map(|at| at + Duration::from_secs(1));
                    self.app.kill();
                }
            }
        };
        self.finish().await;
        code
    }

    /// An app that has exited may still be in its registry, and `beforeExit` may have steps to go.
    async fn finish(&mut self) {
        let Some(lull) = &mut self.lull else { return };
        let is_listed = lull.plan.registry.as_ref().is_some_and(|registry| registry.entry().is_some());
        if is_listed {
            drop(lull.begin_stop().await);
        }
        while lull
            .agent
            .status()
            .await
            .is_some_and(|status| status.phase == Phase::Finishing || is_listed && status.phase == Phase::Leaving)
        {
            tokio::select! {
                Some(SIGINT | SIGTERM) = self.signals.next() => return,
                Some(errand) = lull.errands.recv() => self.app.run_errand(errand),
                () = sleep(POLL) => {}
            }
        }
    }
}

impl Lull {
    /// What the two hooks of a deleted pod say. It resolves when the app may have SIGTERM.
    async fn begin_stop(&self) -> oneshot::Receiver<()> {
        self.agent.tell(Event::PodEnding).await;
        self.agent.hold(Event::Hook(self.plan.app.clone())).await
    }
}
