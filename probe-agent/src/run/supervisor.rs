//! The kubelet's part, outside a cluster: it turns signals into a stop, and ends the app after it.

use super::{
    app::App,
    signals::{Received, Signals},
};
use crate::{
    inbox::Handle,
    lifecycle::{Event, Phase},
    steps::PendingOrder,
};
use futures::StreamExt;
use lull_plan::Plan;
use std::{sync::Arc, time::Duration};
use tokio::{
    sync::{mpsc, oneshot},
    task::JoinHandle,
    time::{Instant, sleep, sleep_until},
};

const POLL: Duration = Duration::from_millis(50);
/// The kill is repeated, because the app may start a process while the others are being killed.
const KILL_PERIOD: Duration = Duration::from_secs(1);

/// The supervisor's connection to the agent that runs in the same process.
pub struct AgentLink {
    pub plan: Arc<Plan>,
    pub handle: Handle,
    pub orders: mpsc::Receiver<PendingOrder>,
    /// Dropping it has the agent give its verdict and end its task.
    pub app_has_ended: oneshot::Sender<()>,
    pub task: JoinHandle<()>,
}

pub struct Supervisor {
    app: App,
    signals: Signals,
    /// `None` for a policy that is not enabled.
    agent: Option<AgentLink>,
    /// How many times SIGINT or SIGTERM has come.
    stop_signals: u32,
    /// While a stop drains, this resolves when the app may have SIGTERM.
    released: Option<oneshot::Receiver<()>>,
    kill_at: Option<Instant>,
}

impl Supervisor {
    pub fn new(app: App, signals: Signals, agent: Option<AgentLink>) -> Self {
        Self { app, signals, agent, stop_signals: 0, released: None, kill_at: None }
    }

    /// Returns the app's exit code.
    pub async fn run(mut self) -> u8 {
        let code = loop {
            tokio::select! {
                Some(received) = self.signals.next() => match received {
                    Received::ChildExited => if let Some(code) = self.app.reap() {
                        break code;
                    },
                    Received::Stop => self.take_stop_signal().await,
                    Received::Forward(number) => self.app.forward(number),
                },
                Some(order) = async { self.agent.as_mut()?.orders.recv().await } => self.app.carry_out(order),
                Some(_) = async { Some(self.released.as_mut()?.await) } => {
                    self.released = None;
                    self.app.terminate();
                }
                () = sleep_until(self.kill_at.unwrap_or_else(Instant::now)), if self.kill_at.is_some() => {
                    self.kill_overdue_app();
                }
            }
        };
        self.finish().await;
        if let Some(AgentLink { app_has_ended, task, .. }) = self.agent {
            drop(app_has_ended);
            drop(task.await);
        }
        code
    }

    async fn take_stop_signal(&mut self) {
        let Some(agent) = &self.agent else {
            self.app.terminate();
            return;
        };
        self.stop_signals += 1;
        match self.stop_signals {
            1 => {
                tracing::info!("draining; a second signal skips the wait, and a third kills the app");
                self.kill_at = Some(Instant::now() + agent.plan.shutdown.longest());
                self.released = Some(agent.begin_stop().await);
            }
            2 => agent.handle.tell(Event::Hurry).await,
            _ => self.app.kill(),
        }
    }

    fn kill_overdue_app(&mut self) {
        tracing::warn!(
            "the app has not exited on SIGTERM, and is killed: if it is only slow, raise shutdown.exitTimeout; \
             if a script keeps the signal from it, add shutdown.beforeExit: \
             [{{signal: {{name: SIGTERM, target: Children}}}}]"
        );
        self.kill_at = Some(Instant::now() + KILL_PERIOD);
        self.app.kill();
    }

    /// An app that has exited may still be in its registry, and `beforeExit` may have steps to go.
    async fn finish(&mut self) {
        let Some(agent) = &mut self.agent else { return };
        let has_entry = agent.plan.registry.as_ref().is_some_and(|registry| registry.entry().is_some());
        if has_entry {
            // A stop begins by leaving the registry. No app is left to wait for its release.
            drop(agent.begin_stop().await);
        }
        let has_work_left = |phase| phase == Phase::Finishing || (has_entry && phase == Phase::Leaving);
        while agent.handle.status().await.is_some_and(|status| has_work_left(status.phase)) {
            tokio::select! {
                Some(Received::Stop) = self.signals.next() => return,
                Some(order) = agent.orders.recv() => self.app.carry_out(order),
                () = sleep(POLL) => {}
            }
        }
    }
}

impl AgentLink {
    /// Says what the two hooks of a deleted pod would. The receiver resolves when the app may have SIGTERM.
    async fn begin_stop(&self) -> oneshot::Receiver<()> {
        self.handle.tell(Event::PodEnding).await;
        self.handle.hold_hook(self.plan.app.clone()).await
    }
}
