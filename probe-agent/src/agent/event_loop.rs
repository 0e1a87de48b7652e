//! The loop itself: messages and ticks become the lifecycle's events, and its effects are carried out.

use super::{
    journal::Journal,
    kubelet::Kubelet,
    tasks::Tasks,
    waiters::{Waiter, Waiters},
};
use crate::{
    inbox::{self, Answer, Asker, Handle, Message, SocketErrorCounts, Status, TrafficStatus},
    kernel::diag,
    kernel::ownership::Ownership,
    lifecycle::{Effect, Event, Lifecycle, Phase, Saved},
    net::{self, SocketErrors},
    observer::Observer,
    pod::{BriefFile, Files, MainProcess, PodInfo},
    proxy::Proxy,
    servers::{hooks, port},
    steps::PodAccess,
    traffic::Input,
};
use anyhow::Context;
use lull_plan::{Plan, Report};
use std::{pin::pin, sync::Arc, time::Duration};
use tokio::{
    net::TcpListener,
    sync::{mpsc, oneshot},
    time::{Instant, sleep, sleep_until},
};
use tokio_util::task::TaskTracker;

/// Just off a second, so that a tick never falls in step with the kubelet's probes.
const SERVING_TICK: Duration = Duration::from_millis(970);
const CHECKING_TICK: Duration = Duration::from_millis(250);
const STOPPING_TICK: Duration = Duration::from_millis(100);
/// Round the app's SIGTERM, the verdict needs to tell a farewell from the requests just before it.
const EXIT_TICK: Duration = Duration::from_millis(10);
/// How long an agent that is ending waits for the requests of held sidecars' `httpGet` hooks.
const LAST_HOOKS_LIMIT: Duration = Duration::from_secs(5);
/// Where a restart must run the start's steps again, the listeners are looked at often enough to see the app's port closed.
const LISTENERS_PERIOD: Duration = Duration::from_millis(200);

/// Where the agent runs.
pub enum Home {
    /// The agent is a sidecar, and every socket in its network namespace is the pod's.
    Pod(Files),
    /// The app is the agent's child, on a network that others may share.
    Host,
}

pub struct Agent {
    plan: Arc<Plan>,
    /// `None` outside a pod, where nothing outlives the agent to read them.
    files: Option<Files>,
    info: PodInfo,
    handle: Handle,
    inbox: mpsc::Receiver<Message>,
    lifecycle: Lifecycle,
    observer: Observer,
    proxy: Option<Proxy>,
    tasks: Tasks,
    waiters: Waiters,
    hook_connections: TaskTracker,
    /// The app's main process, from the app's hook until that process has exited.
    app_process: Option<MainProcess>,
    kubelet: Kubelet,
    brief: BriefFile,
    journal: Journal,
    port_errors: SocketErrors,
    hook_errors: SocketErrors,
    next_tick: Instant,
    listeners_seen_at: Instant,
    last_stop: Option<Report>,
}

impl Agent {
    /// Opens the agent's port, the proxy's ports and the hooks' socket. Nothing is answered until `run_until`.
    pub fn start(plan: Arc<Plan>, pod: PodAccess, home: Home) -> anyhow::Result<Self> {
        let (files, ownership) = match home {
            Home::Pod(files) => (Some(files), None),
            Home::Host => (None, Some(Ownership::default())),
        };
        let is_sandboxed = diag::is_absent() && !plan.ports.shares_network;
        let listen = if is_sandboxed { Files::listen_for_hooks_by_name } else { Files::listen_for_hooks };
        let hook_socket = files.as_ref().map(listen).transpose()?;
        let port = net::listen(plan.agent_port)
            .and_then(TcpListener::from_std)
            .with_context(|| format!("can't listen on port {}: set spec.agent.port", plan.agent_port))?;
        tracing::info!(policy = plan.policy, port = port.local_addr()?.port());

        let origin = Instant::now();
        let proxy = Proxy::start(&plan.proxy, &pod.dialer, pod.info.memory_limit, origin)?;
        let saved = files.as_ref().and_then(Files::load);
        let has_served = saved.as_ref().is_some_and(|saved| saved.served);
        let own_sockets = pod.dialer.own.clone();
        let mut observer =
            Observer::new(plan.clone(), has_served, pod.dialer.clone(), proxy.clone(), ownership, origin);
        // The observer needs the app's probes all the same, to tell the kubelet's calls from traffic.
        let plan = if plan.observes {
            observer.guess_kubelet_address(pod.info.host_ip.parse().ok());
            Arc::new(Plan::clone(&plan).without_copies_of_probes())
        } else {
            plan
        };
        let (lifecycle, first_effects) = Lifecycle::start(plan.clone(), saved);
        let (handle, inbox) = inbox::channel(origin);

        let port_errors = SocketErrors::new("the agent's port");
        tokio::spawn(port::serve(port, own_sockets, pod.info.addressee.clone(), handle.clone(), port_errors.clone()));
        let hook_errors = SocketErrors::new("the hooks' socket");
        let hook_connections = TaskTracker::new();
        if let Some(files) = &files {
            held_sidecars(&plan).for_each(|name| files.hold_sidecar(name));
        }
        if let Some(socket) = hook_socket {
            tokio::spawn(hooks::serve(
                socket,
                plan.clone(),
                pod.clone(),
                handle.clone(),
                hook_errors.clone(),
                hook_connections.clone(),
            ));
        }

        let mut agent = Self {
            info: pod.info.clone(),
            brief: BriefFile::new(&pod.info.dir, &pod.info.addressee.pod_uid),
            tasks: Tasks::new(plan.clone(), pod, handle.clone()),
            plan,
            files,
            handle,
            inbox,
            lifecycle,
            observer,
            proxy,
            waiters: Waiters::default(),
            hook_connections,
            app_process: None,
            kubelet: Kubelet::default(),
            journal: Journal::default(),
            port_errors,
            hook_errors,
            next_tick: origin,
            listeners_seen_at: origin,
            last_stop: None,
        };
        for effect in first_effects {
            agent.carry_out(effect);
        }
        Ok(agent)
    }

    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    pub fn proxy(&self) -> Option<Proxy> {
        self.proxy.clone()
    }

    /// Runs until `terminated` resolves, and then has the lifecycle write its last report.
    pub async fn run_until(mut self, terminated: impl Future) {
        // The first tick precedes the registry's task, so that an agent that restarts doesn't take
        // the pod out of its registry for a moment.
        self.tick();
        self.tasks.start_registry();

        self.turn_until(terminated).await;
        if self.plan.observes {
            // The brief and the agent's own hook may have come late or never, and so the app's sleep may seem to go on.
            self.step(Event::PodEnding);
            self.step(Event::AppExited);
        }
        if self.lifecycle.may_linger() {
            // The kubelet signals the agent once the app has ended, whether or not a tick has seen that.
            self.step(Event::AppExited);
            self.turn_until(sleep(self.observer.time_for_verdict())).await;
        }

        // What came before the signal belongs in the last report.
        while let Ok(message) = self.inbox.try_recv() {
            self.receive(message);
        }
        if let Some(verdict) = self.observer.take_verdict() {
            self.step(verdict);
        }
        self.step(Event::Terminated);
        // A hook that comes from now on must find no loop, and not wait for one.
        self.inbox.close();
        self.release_held_sidecars().await;
    }

    async fn turn_until(&mut self, end: impl Future) {
        let mut end = pin!(end);
        loop {
            tokio::select! {
                biased;
                _ = &mut end => break,
                () = self.turn() => {}
            }
        }
    }

    /// Handles one tick or message. It is safe to cancel.
    async fn turn(&mut self) {
        let watches_for_restarts = self.plan.has_start_steps();
        tokio::select! {
            biased;
            () = sleep_until(self.next_tick) => self.tick(),
            () = sleep_until(self.listeners_seen_at + LISTENERS_PERIOD), if watches_for_restarts => self.look_at_listeners(),
            Some(message) = self.inbox.recv() => self.receive(message),
            () = self.observer.record_next_close_or_batch() => {}
        }
        self.answer_probes();
    }

    /// The agent ends before the pod's own sidecars, whose hooks must not take that for its failure.
    async fn release_held_sidecars(&self) {
        let Some(files) = &self.files else { return };
        if held_sidecars(&self.plan).next().is_none() || self.lifecycle.holds_a_regular_container() {
            return;
        }
        for name in held_sidecars(&self.plan) {
            if let Err(error) = files.release_sidecar(name) {
                tracing::warn!("can't release the sidecar {name}: {error}");
            }
        }
        self.hook_connections.close();
        drop(tokio::time::timeout(LAST_HOOKS_LIMIT, self.hook_connections.wait()).await);
    }

    fn tick(&mut self) {
        self.look_at_listeners();
        if let Some(brief) = self.brief.read_change() {
            self.brief.problem.iter().for_each(|problem| tracing::warn!("{problem}"));
            self.step(Event::Briefed(brief));
        }
        self.step(Event::OutOfService(self.info.is_out_of_service()));

        if self.app_process.take_if(|process| process.has_exited()).is_some() {
            self.step(Event::AppExited);
        }
        if self.lifecycle.wants_clues() {
            let sent = self.observer.unanswered_probe();
            self.step(Event::UnansweredProbe(sent));
        }

        // The next tick is set first, so that it is late after a stall at any point of this one. The step's effects
        // may bring it forward.
        let period = if self.observer.wants_quick_looks() { EXIT_TICK } else { tick_period(self.lifecycle.phase()) };
        let next_tick = Instant::now() + period;
        let was_due = std::mem::replace(&mut self.next_tick, next_tick);
        match self.observer.look(was_due) {
            Some(reading) => Event::from_reading(reading).into_iter().for_each(|event| self.step(event)),
            None => self.step(Event::Tick),
        }
        self.journal.explain_wait(&self.lifecycle, self.handle.now());
        self.look_when_the_floor_ends();
    }

    /// Most waits end with their floor, but only at a look. The kubelet checks on a pod once a second, so a look that is
    /// a fraction of a second late often keeps the pod for a whole one.
    fn look_when_the_floor_ends(&mut self) {
        if let Some(end) = self.lifecycle.end_of_floor()
            && let Some(left) = end.checked_sub(self.handle.now())
        {
            self.observer.look_by(end);
            self.next_tick = self.next_tick.min(Instant::now() + left);
        }
    }

    fn look_at_listeners(&mut self) {
        self.listeners_seen_at = Instant::now();
        let listeners = self.observer.listeners();
        self.step(Event::Listening(listeners));
    }

    fn receive(&mut self, message: Message) {
        match message {
            Message::Event(event) => self.step(event),
            Message::OwnHook { container, cue } => self.waiters.add(Waiter::OwnHook(container), cue),
            Message::Hook { container, release } => {
                self.hold(Waiter::Hook(container.clone()), release, Event::Hook(container));
            }
            Message::StepRunner { new_start, release } => {
                self.hold(Waiter::StepRunner, release, Event::StepRunner { new_start });
            }
            Message::AppProcess(process) => {
                self.app_process = Some(process);
                self.step(Event::AppWatched);
            }
            Message::AppPorts(ports) => self.observer.tell(Input::AppListensOn(ports)),
            Message::HookClosed { container } => self.hook_closed(container),
            Message::Ask { asker, container: None, reply } => self.take_probe(asker, reply),
            Message::Ask { container: Some(name), reply, .. } => drop(reply.send(self.answer_for(name))),
            Message::Status { reply } => drop(reply.send(self.status())),
            Message::Observe { reply } => drop(reply.send(self.observer.observation())),
        }
    }

    fn hold(&mut self, waiter: Waiter, release: oneshot::Sender<()>, arrival: Event) {
        self.waiters.add(waiter, release);
        // The lifecycle must see the end of an earlier process before it hears from this one.
        self.look_at_listeners();
        self.step(arrival);
    }

    /// A hook is lost only if it has not been released meanwhile, and no second run of it still waits.
    fn hook_closed(&mut self, container: String) {
        let hook = Waiter::Hook(container.clone());
        let was_held = self.waiters.contains(&hook);
        self.waiters.forget_closed(&hook);
        if was_held && !self.waiters.contains(&hook) {
            self.step(Event::HookLost(container));
        }
    }

    fn take_probe(&mut self, asker: Asker, reply: oneshot::Sender<Answer>) {
        if self.kubelet.ask(asker, reply, self.handle.now()) {
            self.observer.tell(Input::KubeletAt(asker.address));
        }
    }

    fn answer_probes(&mut self) {
        let (lifecycle, now) = (&self.lifecycle, self.handle.now());
        let verdict =
            || if lifecycle.is_ready_for_kubelet(None, now) { Ok(()) } else { Err(lifecycle.blockers(now).join("; ")) };
        self.kubelet.answer(verdict, lifecycle.has_served(), now);
    }

    fn answer_for(&mut self, container: String) -> Answer {
        let planned = self.plan.container(&container).ok_or("no such container")?;
        if planned.has_startup_probe {
            self.step(Event::KubeletAsking(container.clone()));
        }
        let is_ready = self.lifecycle.is_ready_for_kubelet(Some(&container), self.handle.now());
        if is_ready { Ok(()) } else { Err("the container is not ready".into()) }
    }

    fn step(&mut self, event: Event) {
        let now = self.handle.now();
        for effect in self.lifecycle.step(event, now) {
            self.carry_out(effect);
        }
        if let Some(proxy) = &self.proxy {
            proxy.shed(self.lifecycle.shedding(now));
        }
        self.journal.note_state(&self.lifecycle, now);
    }

    fn carry_out(&mut self, effect: Effect) {
        match effect {
            Effect::Probe { container, delayed } => self.tasks.start_probing(container, delayed),
            Effect::StopProbing => self.tasks.stop_probing(),
            Effect::Run(job) => self.tasks.replace_job(job),
            Effect::SetListed(listed) => self.tasks.set_listed(listed),
            Effect::SetWeight(percent) => self.tasks.set_weight(percent),
            Effect::Watch(watch) => {
                self.observer.set_watch(watch);
                self.next_tick = Instant::now();
            }
            Effect::WatchExit(is_wanted) => {
                self.observer.watch_exit(is_wanted);
                self.next_tick = Instant::now();
            }
            Effect::DismissStepRunner => self.waiters.release(&Waiter::StepRunner),
            Effect::RunOwnHook(container) => self.waiters.release(&Waiter::OwnHook(container)),
            Effect::Release(container) => self.waiters.release(&Waiter::Hook(container)),
            Effect::Save(saved) => self.save(&saved),
            Effect::Report(report) => self.report(report),
        }
    }

    fn save(&self, saved: &Saved) {
        if let Some(files) = &self.files
            && let Err(error) = files.save(saved)
        {
            tracing::warn!("can't save the agent's state: {error}");
        }
    }

    fn report(&mut self, report: Report) {
        match report.verdict {
            Some(verdict) if verdict.is_clean() => tracing::info!(report = %serde_json::json!(report), "{verdict}"),
            Some(verdict) => tracing::warn!(report = %serde_json::json!(report), "{verdict}"),
            None if report.finished => tracing::info!(report = %serde_json::json!(report), "stopped"),
            None => {}
        }
        if let Some(files) = &self.files {
            // The termination message is read when the agent ends, and must not tell of an old restart.
            let written = if report.restart { files.erase_report() } else { files.write_report(&report) };
            if let Err(error) = written {
                tracing::warn!("can't write the report: {error}");
            }
        }
        self.last_stop = Some(report);
    }

    fn status(&self) -> Status {
        let blockers = self.lifecycle.blockers(self.handle.now());
        Status {
            policy: self.plan.policy.clone(),
            observing: self.lifecycle.is_only_observed(),
            phase: self.lifecycle.phase(),
            ready: blockers.is_empty(),
            out_of_service: self.lifecycle.is_out_of_service(),
            blockers,
            waiting_for: self.lifecycle.waiting_for(self.handle.now()),
            dropped: self.lifecycle.dropped(self.handle.now()),
            warnings: self.lifecycle.warnings().into_iter().chain(self.brief.problem.clone()).collect(),
            warmup: self.lifecycle.warmup(),
            weight_percent: self.lifecycle.weight_percent(),
            traffic: TrafficStatus::of(self.observer.traffic()),
            proxy: self.proxy.as_ref().map(|proxy| proxy.ledger.counts()),
            socket_errors: SocketErrorCounts { port: self.port_errors.counts(), hooks: self.hook_errors.counts() },
            last_stop: self.last_stop.clone(),
        }
    }
}

fn held_sidecars(plan: &Plan) -> impl Iterator<Item = &str> {
    plan.containers.iter().filter(|container| container.held).map(|container| container.name.as_str())
}

fn tick_period(phase: Phase) -> Duration {
    match phase {
        Phase::Checking => CHECKING_TICK,
        Phase::Warming | Phase::Registering | Phase::Serving => SERVING_TICK,
        Phase::Leaving | Phase::Waiting | Phase::Draining | Phase::Finishing | Phase::Released => STOPPING_TICK,
    }
}
