//! The one loop that owns the lifecycle: events go in, and effects are carried out.

use crate::{
    Time,
    files::Files,
    kernel::ownership::Ownership,
    lifecycle::{Effect, Event, Lifecycle, Phase},
    net,
    observer::Observer,
    proxy::Proxy,
    questions::{Answer, Questions, Subject},
    registry, server,
    status::{Status, TrafficStatus},
    steps::{Tools, jobs, prober},
    traffic::Arrivals,
};
use anyhow::Context;
use lull_plan::{Plan, Report};
use std::{collections::HashMap, net::IpAddr, sync::Arc, time::Duration};
use tokio::{
    net::TcpListener,
    sync::{mpsc, oneshot, watch},
    task::AbortHandle,
    time::Instant,
};

/// Just off a second, so that it never falls in step with the kubelet's probes.
const SERVING_TICK: Duration = Duration::from_millis(970);
const CHECKING_TICK: Duration = Duration::from_millis(250);
const STOPPING_TICK: Duration = Duration::from_millis(100);

enum Message {
    Event(Event),
    Hold(Event, oneshot::Sender<()>),
    Ask(IpAddr, Subject, oneshot::Sender<Answer>),
    Status(oneshot::Sender<Status>),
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

    /// For news that is told again anyway, and so may be dropped when the loop is behind.
    pub fn hint(&self, event: Event) {
        drop(self.messages.try_send(Message::Event(event)));
    }

    /// Announces a hook or the start's helper. What it returns resolves when that may exit.
    pub async fn hold(&self, arrival: Event) -> oneshot::Receiver<()> {
        self.request(|release| Message::Hold(arrival, release)).await
    }

    pub async fn ask(&self, kubelet: IpAddr, subject: Subject) -> Answer {
        self.request(|answer| Message::Ask(kubelet, subject, answer))
            .await
            .await
            .unwrap_or_else(|_| Err("no such container".into()))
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

/// Where the agent runs.
pub enum Home {
    /// Every socket in its network namespace is the pod's.
    Pod(Files),
    /// The app is its child, on a network that others may share.
    Host,
}

pub struct Agent {
    plan: Arc<Plan>,
    files: Option<Files>,
    tools: Tools,
    pub handle: Handle,
    messages: mpsc::Receiver<Message>,
    lifecycle: Lifecycle,
    observer: Observer,
    pub proxy: Option<Proxy>,
    probers: HashMap<String, AbortHandle>,
    job: Option<AbortHandle>,
    listed: watch::Sender<Option<bool>>,
    /// Each with its container's name, or `None` for the start's helper.
    hooks: Vec<(Option<String>, oneshot::Sender<()>)>,
    questions: Questions,
    next_tick: Instant,
    listened: Option<Instant>,
    last_stop: Option<Report>,
    logged: Option<(Phase, Vec<String>, Vec<String>)>,
}

impl Agent {
    /// Opens the agent's port and the proxy's. Nothing is answered until `run`.
    pub fn start(plan: Arc<Plan>, tools: Tools, home: Home) -> anyhow::Result<Self> {
        let http = net::listen(plan.agent_port)
            .and_then(TcpListener::from_std)
            .with_context(|| format!("can't listen on port {}: set spec.agent.port", plan.agent_port))?;
        tracing::info!(policy = plan.policy, port = http.local_addr()?.port());
        let origin = Instant::now();
        let proxy = Proxy::start(&plan.proxy, &tools.dialer, origin)?;
        let (files, ownership) = match home {
            Home::Pod(files) => (Some(files), None),
            Home::Host => (None, Some(Ownership::default())),
        };
        let saved = files.as_ref().and_then(Files::load);
        let (sender, messages) = mpsc::channel(64);
        let observer = Observer::new(
            plan.clone(),
            saved.as_ref().is_some_and(|saved| saved.served),
            tools.dialer.own.clone(),
            proxy.clone(),
            ownership,
            origin,
        );
        let (lifecycle, effects) = Lifecycle::start(plan.clone(), saved);
        let mut agent = Self {
            plan,
            files,
            tools,
            handle: Handle { messages: sender, origin },
            messages,
            lifecycle,
            observer,
            proxy,
            probers: HashMap::new(),
            hooks: Vec::new(),
            job: None,
            listed: watch::Sender::default(),
            questions: Questions::default(),
            next_tick: origin,
            listened: None,
            last_stop: None,
            logged: None,
        };
        effects.into_iter().for_each(|effect| agent.carry_out(effect));
        tokio::spawn(server::serve(http, agent.tools.dialer.own.clone(), agent.handle.clone()));
        Ok(agent)
    }

    pub async fn run(mut self) {
        // First, so that an agent that restarts doesn't take the pod out of its registry for a moment.
        self.tick();
        if let Some(kind) = self.plan.registry.clone() {
            tokio::spawn(registry::run(kind, self.tools.clone(), self.listed.subscribe(), self.handle.clone()));
        }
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
        // The kubelet's question each second brings a look of its own.
        if self.lifecycle.phase() != Phase::Serving || self.listened.is_none_or(|at| at.elapsed() >= SERVING_TICK) {
            self.look_at_listeners();
        }
        self.step(Event::OutOfService(self.tools.facts.is_out_of_service()));
        let event = self.observer.look().map_or(Event::Tick, Event::Traffic);
        let pause = match self.lifecycle.phase() {
            Phase::Checking => CHECKING_TICK,
            Phase::Warming | Phase::Registering | Phase::Serving => SERVING_TICK,
            _ => STOPPING_TICK,
        };
        self.next_tick = Instant::now() + pause;
        self.step(event);
    }

    fn look_at_listeners(&mut self) {
        self.listened = Some(Instant::now());
        let listeners = self.observer.listeners();
        self.step(Event::Listening(listeners));
    }

    fn receive(&mut self, message: Message) {
        match message {
            Message::Event(event) => self.step(event),
            Message::Hold(arrival, release) => {
                let container = if let Event::Hook(container) = &arrival { Some(container.clone()) } else { None };
                self.hooks.retain(|(_, release)| !release.is_closed());
                self.hooks.push((container, release));
                // So that the end of an earlier process is seen before the start of this one.
                self.look_at_listeners();
                self.step(arrival);
            }
            Message::Ask(_, Some(container), _) if self.plan.container(&container).is_none() => {}
            Message::Ask(kubelet, subject, answer) => {
                self.observer.traffic.kubelet_is_at(kubelet);
                if subject.is_some() {
                    // It may have restarted since the last tick, and must not pass on its old probes.
                    self.look_at_listeners();
                }
                self.questions.ask(subject, answer, self.handle.now());
            }
            Message::Status(answer) => drop(answer.send(self.status())),
        }
    }

    fn answer_questions(&mut self) {
        let (lifecycle, now) = (&self.lifecycle, self.handle.now());
        // Only the agent's own probe can carry a reason.
        let verdict = |container: Option<&str>| match container {
            _ if lifecycle.is_ready_for_kubelet(container, now) => Ok(()),
            Some(_) => Err(String::new()),
            None => Err(lifecycle.blockers(now).join("; ")),
        };
        for container in self.questions.answer(verdict, lifecycle.has_served(), now) {
            self.step(Event::Asked(container));
        }
    }

    fn step(&mut self, event: Event) {
        let now = self.handle.now();
        for effect in self.lifecycle.step(event, now) {
            self.carry_out(effect);
        }
        self.proxy.iter().for_each(|proxy| proxy.shed(self.lifecycle.shedding()));
        let state = (self.lifecycle.phase(), self.lifecycle.blockers(now), self.lifecycle.warnings());
        if self.logged.as_ref() != Some(&state) {
            let (phase, blockers, warnings) = self.logged.insert(state);
            tracing::info!(?phase, ?blockers, ?warnings);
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
                    self.tools.clone(),
                    self.handle.clone(),
                ));
                self.probers.insert(container, prober.abort_handle()).inspect(AbortHandle::abort);
            }
            Effect::StopProbing => self.probers.drain().for_each(|(_, prober)| prober.abort()),
            Effect::Run(job) => {
                let task = job.map(|(ticket, job)| {
                    tokio::spawn(jobs::run(ticket, job, self.plan.clone(), self.tools.clone(), self.handle.clone()))
                });
                std::mem::replace(&mut self.job, task.map(|task| task.abort_handle())).inspect(AbortHandle::abort);
            }
            Effect::List(listed) => _ = self.listed.send_replace(Some(listed)),
            Effect::Watch(watch) => {
                self.observer.set_watch(watch);
                self.next_tick = Instant::now();
            }
            Effect::Dismiss => self.release(None),
            Effect::Release(container) => self.release(Some(container)),
            Effect::Save(saved) => {
                if let Some(Err(error)) = self.files.as_ref().map(|files| files.save(&saved)) {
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
            && let Some(Err(error)) = self.files.as_ref().map(|files| files.write_report(&report))
        {
            tracing::warn!("can't write the report: {error}");
        }
        self.last_stop = Some(report);
    }

    fn release(&mut self, hook: Option<String>) {
        for (_, release) in self.hooks.extract_if(.., |(held, _)| *held == hook) {
            let _ = release.send(());
        }
    }

    fn status(&self) -> Status {
        let blockers = self.lifecycle.blockers(self.handle.now());
        let (silence, unseen) = match self.observer.outlook().arrivals {
            Arrivals::None => (None, None),
            Arrivals::Silent(silence) => (Some(silence), None),
            Arrivals::Unseen(reason) => (None, Some(reason)),
        };
        let traffic = &self.observer.traffic;
        Status {
            policy: self.plan.policy.clone(),
            phase: self.lifecycle.phase(),
            ready: blockers.is_empty(),
            out_of_service: self.lifecycle.is_out_of_service(),
            blockers,
            warnings: self.lifecycle.warnings(),
            traffic: TrafficStatus {
                open_connections: traffic.open_connections(),
                arrivals_seen: traffic.arrivals_seen,
                silence,
                unseen,
            },
            proxy: self.proxy.as_ref().map(|proxy| proxy.ledger.counts()),
            last_stop: self.last_stop.clone(),
        }
    }
}
