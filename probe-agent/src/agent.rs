//! The one loop that owns the lifecycle: events go in, and effects are carried out.

use crate::{
    Time,
    check::Dialer,
    files::Files,
    lifecycle::{Effect, Event, Lifecycle, Phase},
    observer::Observer,
    prober,
    status::{Status, TrafficStatus},
    traffic::Arrivals,
};
use lull_plan::{Plan, Report};
use std::{collections::HashMap, net::IpAddr, sync::Arc, time::Duration};
use tokio::{
    sync::{mpsc, oneshot},
    task::AbortHandle,
    time::Instant,
};

/// Just off a second, so that it never falls in step with the kubelet's probes.
const SERVING_TICK: Duration = Duration::from_millis(970);
const CHECKING_TICK: Duration = Duration::from_millis(250);
/// While the pod starts, the kubelet's question is held this long for a yes, so that it hears at
/// once and not a period later. Its probe times out after 5 s.
const QUESTION_HELD: Duration = Duration::from_secs(2);
const STOPPING_TICK: Duration = Duration::from_millis(100);

enum Message {
    Event(Event),
    Hold(String, oneshot::Sender<()>),
    Ask(IpAddr, Option<String>, oneshot::Sender<bool>),
    Status(oneshot::Sender<Status>),
}

/// The kubelet's, of a container or of the agent.
struct Question {
    container: Option<String>,
    until: Time,
    answer: oneshot::Sender<bool>,
}

/// How the agent's tasks reach its loop. Sending fails only as the process ends.
#[derive(Clone)]
pub struct Handle {
    messages: mpsc::Sender<Message>,
    origin: Instant,
}

impl Handle {
    pub fn now(&self) -> Time {
        self.origin.elapsed()
    }

    pub async fn tell(&self, event: Event) {
        drop(self.messages.send(Message::Event(event)).await);
    }

    /// Announces a container's hook. What it returns resolves on the container's release.
    pub async fn hold(&self, container: &str) -> oneshot::Receiver<()> {
        self.request(|release| Message::Hold(container.into(), release)).await
    }

    /// The kubelet's question, of a container or of the agent.
    pub async fn ask(&self, kubelet: IpAddr, container: Option<String>) -> bool {
        self.request(|answer| Message::Ask(kubelet, container, answer)).await.await.unwrap_or(false)
    }

    pub async fn status(&self) -> Option<Status> {
        self.request(Message::Status).await.await.ok()
    }

    async fn request<T>(&self, message: impl FnOnce(oneshot::Sender<T>) -> Message) -> oneshot::Receiver<T> {
        let (answer, answered) = oneshot::channel();
        drop(self.messages.send(message(answer)).await);
        answered
    }
}

pub struct Agent {
    plan: Arc<Plan>,
    files: Files,
    dialer: Dialer,
    pub handle: Handle,
    messages: mpsc::Receiver<Message>,
    lifecycle: Lifecycle,
    observer: Observer,
    probers: HashMap<String, AbortHandle>,
    hooks: Vec<(String, oneshot::Sender<()>)>,
    questions: Vec<Question>,
    next_tick: Instant,
    last_stop: Option<Report>,
    logged: Option<(Phase, Vec<String>)>,
}

impl Agent {
    pub fn new(plan: Arc<Plan>, files: Files, dialer: Dialer) -> Self {
        let (origin, saved) = (Instant::now(), files.load());
        let (sender, messages) = mpsc::channel(64);
        let observer =
            Observer::new(plan.clone(), saved.as_ref().is_some_and(|saved| saved.served), dialer.own.clone(), origin);
        let (lifecycle, effects) = Lifecycle::start(plan.clone(), saved);
        let mut agent = Self {
            plan,
            files,
            dialer,
            handle: Handle { messages: sender, origin },
            messages,
            lifecycle,
            observer,
            probers: HashMap::new(),
            hooks: Vec::new(),
            questions: Vec::new(),
            next_tick: origin,
            last_stop: None,
            logged: None,
        };
        effects.into_iter().for_each(|effect| agent.carry_out(effect));
        agent
    }

    pub async fn run(mut self) {
        loop {
            tokio::select! {
                biased;
                () = tokio::time::sleep_until(self.next_tick) => self.tick(),
                Some(message) = self.messages.recv() => self.receive(message),
                () = self.observer.hear_close() => {}
            }
            self.answer_questions();
        }
    }

    fn tick(&mut self) {
        self.look_at_listeners();
        let event = self.observer.look().map_or(Event::Tick, Event::Traffic);
        let pause = match self.lifecycle.phase() {
            Phase::Checking => CHECKING_TICK,
            Phase::Serving | Phase::Released => SERVING_TICK,
            _ => STOPPING_TICK,
        };
        self.next_tick = Instant::now() + pause;
        self.step(event);
    }

    fn look_at_listeners(&mut self) {
        let listeners = self.observer.listeners();
        self.step(Event::Listening(listeners));
    }

    fn receive(&mut self, message: Message) {
        match message {
            Message::Event(event) => self.step(event),
            Message::Hold(container, release) => {
                self.hooks.retain(|(_, release)| !release.is_closed());
                self.hooks.push((container.clone(), release));
                self.step(Event::Hook(container));
            }
            Message::Ask(kubelet, container, answer) => {
                self.observer.traffic.kubelet_is_at(kubelet);
                if container.is_some() {
                    // It may have restarted since the last tick, and must not pass on its old probes.
                    self.look_at_listeners();
                }
                self.questions.retain(|question| !question.answer.is_closed());
                self.questions.push(Question { container, until: self.handle.now() + QUESTION_HELD, answer });
            }
            Message::Status(answer) => drop(answer.send(self.status())),
        }
    }

    fn answer_questions(&mut self) {
        let now = self.handle.now();
        for question in std::mem::take(&mut self.questions) {
            let ready = self.lifecycle.is_ready_for_kubelet(question.container.as_deref(), now);
            if !ready
                && !self.lifecycle.has_served()
                && self.lifecycle.phase() == Phase::Checking
                && now < question.until
            {
                self.questions.push(question);
                continue;
            }
            let _ = question.answer.send(ready);
            if let Some(container) = question.container {
                self.step(Event::Asked(container));
            }
        }
    }

    fn step(&mut self, event: Event) {
        let now = self.handle.now();
        for effect in self.lifecycle.step(event, now) {
            self.carry_out(effect);
        }
        let state = (self.lifecycle.phase(), self.blockers(now));
        if self.logged.as_ref() != Some(&state) {
            let (phase, blockers) = self.logged.insert(state);
            tracing::info!(?phase, ?blockers);
        }
    }

    fn carry_out(&mut self, effect: Effect) {
        match effect {
            Effect::Probe { container, delayed } => {
                let Some(probe) = self.plan.container(&container).and_then(|planned| planned.readiness.clone()) else {
                    return;
                };
                let prober = tokio::spawn(prober::probe_forever(
                    container.clone(),
                    probe,
                    delayed,
                    self.dialer.clone(),
                    self.handle.clone(),
                ));
                self.probers.insert(container, prober.abort_handle()).inspect(AbortHandle::abort);
            }
            Effect::StopProbing => self.probers.drain().for_each(|(_, prober)| prober.abort()),
            Effect::Watch(watch) => {
                self.observer.set_watch(watch);
                self.next_tick = Instant::now();
            }
            Effect::Release(container) => {
                for (_, release) in self.hooks.extract_if(.., |(held, _)| *held == container) {
                    let _ = release.send(());
                }
            }
            Effect::Save(saved) => {
                if let Err(error) = self.files.save(&saved) {
                    tracing::warn!("can't save the agent's state: {error}");
                }
            }
            Effect::Report(report) => self.report(report),
        }
    }

    fn report(&mut self, report: Report) {
        if report.finished {
            tracing::info!(report = %serde_json::json!(report), "stopped");
        }
        // The termination message is read when the agent ends, and must not be of an old restart.
        if !report.restart
            && let Err(error) = self.files.write_report(&report)
        {
            tracing::warn!("can't write the report: {error}");
        }
        self.last_stop = Some(report);
    }

    fn blockers(&self, now: Time) -> Vec<String> {
        if self.lifecycle.phase() > Phase::Serving {
            vec!["the app is stopping".into()]
        } else {
            self.lifecycle.blockers(now)
        }
    }

    fn status(&self) -> Status {
        let now = self.handle.now();
        let (silence, unseen) = match self.observer.outlook().arrivals {
            Arrivals::None => (None, None),
            Arrivals::Silent(silence) => (Some(silence), None),
            Arrivals::Unseen(reason) => (None, Some(reason)),
        };
        let traffic = &self.observer.traffic;
        Status {
            policy: self.plan.policy.clone(),
            phase: self.lifecycle.phase(),
            ready: self.lifecycle.is_ready(now),
            blockers: self.blockers(now),
            traffic: TrafficStatus {
                open_connections: traffic.open_connections(),
                arrivals_seen: traffic.arrivals_seen,
                silence,
                unseen,
            },
            last_stop: self.last_stop.clone(),
        }
    }
}
