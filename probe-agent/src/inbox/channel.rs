//! The messages that the agent's loop takes, and the handle by which the adapters send them.

use super::{
    asker::{Answer, Asker},
    status::Status,
};
use crate::{Time, lifecycle::Event, pod::MainProcess};
use lull_plan::Observation;
use std::collections::BTreeSet;
use tokio::{
    sync::{mpsc, oneshot},
    time::Instant,
};

const CAPACITY: usize = 64;

pub enum Message {
    /// News for the lifecycle.
    Event(Event),
    /// A container's preStop hook has begun, and waits for `release`.
    Hook {
        container: String,
        release: oneshot::Sender<()>,
    },
    /// A container's own preStop hook waits for `cue`.
    OwnHook {
        container: String,
        cue: oneshot::Sender<()>,
    },
    /// The step runner has come, and waits for `release`. `new_start` is false if it only reconnects.
    StepRunner {
        new_start: bool,
        release: oneshot::Sender<()>,
    },
    /// The app's hook has passed on the means to see the app's exit.
    AppProcess(MainProcess),
    /// The TCP ports that the app's container listens on, as its hook sees them.
    AppPorts(BTreeSet<u16>),
    /// A container's preStop hook has gone before its release.
    HookClosed {
        container: String,
    },
    /// A readiness probe asks whether the agent is ready, or with `container` whether that is.
    Ask {
        asker: Asker,
        container: Option<String>,
        reply: oneshot::Sender<Answer>,
    },
    Status {
        reply: oneshot::Sender<Status>,
    },
    Observe {
        reply: oneshot::Sender<Observation>,
    },
}

/// How the agent's tasks reach its loop. Sending fails only as the process ends, so no method reports that.
#[derive(Clone)]
pub struct Handle {
    messages: mpsc::Sender<Message>,
    origin: Instant,
}

/// Returns the handle, and the loop's end of it. Times count from `origin`.
pub fn channel(origin: Instant) -> (Handle, mpsc::Receiver<Message>) {
    let (messages, inbox) = mpsc::channel(CAPACITY);
    (Handle { messages, origin }, inbox)
}

impl Handle {
    pub fn now(&self) -> Time {
        self.origin.elapsed()
    }

    pub async fn tell(&self, event: Event) {
        self.send(Message::Event(event)).await;
    }

    /// Drops the event if the loop is behind. It is for news that will be told again anyway.
    pub fn try_tell(&self, event: Event) {
        drop(self.messages.try_send(Message::Event(event)));
    }

    /// Announces a container's preStop hook. The receiver resolves when the hook may exit.
    pub async fn hold_hook(&self, container: String) -> oneshot::Receiver<()> {
        let (release, released) = oneshot::channel();
        self.send(Message::Hook { container, release }).await;
        released
    }

    /// Call this before `hold_hook`. The receiver resolves if the container's own hook may start before its release.
    pub async fn await_cue(&self, container: String) -> oneshot::Receiver<()> {
        let (cue, cued) = oneshot::channel();
        self.send(Message::OwnHook { container, cue }).await;
        cued
    }

    pub async fn watch_app(&self, process: MainProcess) {
        self.send(Message::AppProcess(process)).await;
    }

    pub async fn app_listens_on(&self, ports: BTreeSet<u16>) {
        self.send(Message::AppPorts(ports)).await;
    }

    /// Announces the step runner. The receiver resolves when the step runner may exit.
    pub async fn hold_step_runner(&self, new_start: bool) -> oneshot::Receiver<()> {
        let (release, released) = oneshot::channel();
        self.send(Message::StepRunner { new_start, release }).await;
        released
    }

    /// The caller must have dropped the receiver that `hold_hook` gave it.
    pub async fn hook_closed(&self, container: String) {
        self.send(Message::HookClosed { container }).await;
    }

    /// The loop may hold the answer back for almost as long as a probe's time limit.
    pub async fn ask(&self, asker: Asker, container: Option<String>) -> Answer {
        let (reply, answer) = oneshot::channel();
        self.send(Message::Ask { asker, container, reply }).await;
        answer.await.unwrap_or_else(|_| Err("the agent is ending".into()))
    }

    /// Returns `None` if the loop has ended.
    pub async fn status(&self) -> Option<Status> {
        let (reply, status) = oneshot::channel();
        self.send(Message::Status { reply }).await;
        status.await.ok()
    }

    /// Returns `None` if the loop has ended.
    pub async fn observation(&self) -> Option<Observation> {
        let (reply, observation) = oneshot::channel();
        self.send(Message::Observe { reply }).await;
        observation.await.ok()
    }

    async fn send(&self, message: Message) {
        drop(self.messages.send(message).await);
    }
}
