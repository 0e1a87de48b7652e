//! Moves the lifecycle from state to state. Each step records an event, takes every transition
//! that is due, and tells the adapters what has changed.

use super::{
    app_process::AppProcess,
    cause::{Cause, Clue},
    held_hooks::App,
    messages::{Effect, Event, Shedding, Ticket},
    phase::Phase,
    pod::Pod,
    ramp::Ramp,
    report_size,
    saved::Saved,
    start::Start,
    state::State,
    stop::Stop,
};
use crate::{
    Time,
    traffic::{Listener, Snapshot, Watch},
};
use lull_plan::{Dropped, Harm, Plan, Report, WarmupResult};
use std::{collections::BTreeSet, sync::Arc};

#[derive(Clone, Debug)]
pub struct Lifecycle {
    state: State,
    pod: Pod,
    stop_of_unknown_cause: Option<StopOfUnknownCause>,
    last_sent: LastSent,
    effects: Vec<Effect>,
}

/// A stop that ended before the agent's own hook came. It was a restart if the app comes back, and
/// a deletion if the pod ends first.
#[derive(Clone, Debug)]
struct StopOfUnknownCause {
    report: Report,
    /// The released process may keep these for as long as its exit takes, so they don't show that the app is back.
    old_listeners: BTreeSet<u64>,
    /// A deleted pod would be gone by then. This settles it for an app that shows no listeners.
    expires: Time,
}

/// What the adapters were last told, so that they hear only of changes.
#[derive(Clone, Debug, Default)]
struct LastSent {
    watch: Watch,
    watches_exit: bool,
    weight_percent: Option<u8>,
    saved: Option<Saved>,
    /// The last report, with the phase that it was written in.
    report: Option<(Phase, Report)>,
}

impl Lifecycle {
    /// `saved` is what an earlier agent of this pod left.
    pub fn start(plan: Arc<Plan>, saved: Option<Saved>) -> (Self, Vec<Effect>) {
        let Saved { served, start, app_listeners, unready } = saved.unwrap_or_default();
        let mut pod = Pod {
            served,
            start_warning: start.warning.clone(),
            warmup: start.warmup,
            ramp: start.weight_percent.map_or(Ramp::BEGINNING, Ramp::resume),
            ..Pod::new(plan)
        };
        pod.readiness.resume(start.serving, &unready, app_listeners);
        let probe = |name: &str| Effect::Probe { container: name.into(), delayed: !start.serving };
        let probes = pod.readiness.containers().map(probe).collect();
        let state = State::resume(&start);
        (Self { state, pod, stop_of_unknown_cause: None, last_sent: LastSent::default(), effects: Vec::new() }, probes)
    }

    #[must_use]
    pub fn step(&mut self, event: Event, now: Time) -> Vec<Effect> {
        match event {
            Event::Traffic(traffic) => self.advance(Some(&traffic), now),
            // A step between the details and their snapshot could end the wait on the snapshot before.
            event @ Event::TrafficDetails(_) => self.record(event, now),
            event => {
                self.record(event, now);
                self.advance(None, now);
            }
        }
        self.tell_adapters(now);
        std::mem::take(&mut self.effects)
    }

    pub fn phase(&self) -> Phase {
        self.state.phase(&self.pod)
    }

    /// Whether the pod has been ready or registered at some time.
    pub fn has_served(&self) -> bool {
        self.pod.served
    }

    /// How the warm-up of the app's latest start went, once it has ended.
    pub fn warmup(&self) -> Option<WarmupResult> {
        self.pod.warmup
    }

    /// How many hundredths of its full weight the pod's entry should have, if the plan has a ramp.
    pub fn weight_percent(&self) -> Option<u8> {
        self.pod.weight_percent()
    }

    pub fn is_only_observed(&self) -> bool {
        self.pod.is_only_observed()
    }

    pub fn is_out_of_service(&self) -> bool {
        self.pod.out_of_service || !self.state.is_up()
    }

    /// What keeps the pod from being ready, for balancers and people.
    pub fn blockers(&self, now: Time) -> Vec<String> {
        self.state.blockers(&self.pod, now)
    }

    /// What is wrong, but keeps no traffic away.
    pub fn warnings(&self) -> Vec<String> {
        self.state.warnings(&self.pod)
    }

    /// Why a stop has not moved on. It is empty outside a stop.
    pub fn waiting_for(&self, now: Time) -> Vec<String> {
        match &self.state {
            State::Stopping(stop) => stop.waiting_for(&self.pod, now),
            State::Starting(_) | State::Serving | State::Ended(_) => Vec::new(),
        }
    }

    /// The reasons that may not hold the pod: in the stop that is under way, or else in one that began now.
    pub fn dropped(&self, now: Time) -> Vec<Dropped> {
        let harm = match &self.state {
            State::Stopping(stop) => stop.harm,
            State::Starting(_) | State::Serving | State::Ended(_) => {
                Stop::begin(self.pod.plan.clone(), self.state.state_at_stop(&self.pod, now), now).find_harm(&self.pod)
            }
        };
        harm.into_iter().flat_map(Harm::dropped).collect()
    }

    /// Whether a stop is under way that `Event::UnansweredProbe` could show to be a restart.
    pub fn wants_clues(&self) -> bool {
        matches!(&self.state, State::Stopping(stop) if stop.cause() != Cause::Deletion)
    }

    /// The time before which the wait that is under way can't end.
    pub fn end_of_floor(&self) -> Option<Time> {
        let State::Stopping(stop) = &self.state else { return None };
        stop.end_of_floor()
    }

    /// Whether nothing waits for the pod's end, so that the agent may outlive the app by a moment.
    pub fn may_linger(&self) -> bool {
        matches!(&self.state, State::Stopping(stop) if stop.harm.is_none() && stop.phase() == Phase::Released)
    }

    pub fn holds_a_regular_container(&self) -> bool {
        self.pod.hooks.holds_a_regular_container(&self.pod.plan)
    }

    pub fn shedding(&self, now: Time) -> Shedding {
        self.state.shedding(&self.pod, now)
    }

    /// The answer to the kubelet's probe of one container, or with `None` of the agent.
    pub fn is_ready_for_kubelet(&self, container: Option<&str>, now: Time) -> bool {
        self.state.is_ready_for_kubelet(&self.pod, container, now)
    }
}

/// The transitions that follow from what is known.
impl Lifecycle {
    fn advance(&mut self, traffic: Option<&Snapshot>, now: Time) {
        self.update_registration(now);
        if matches!(self.state, State::Stopping(_)) {
            self.advance_stop(traffic, now);
        }
        if let State::Starting(start) = &mut self.state
            && start.advance(&self.pod, now)
        {
            self.state = State::Serving;
            self.pod.served = true;
        }
        self.pod.served = self.pod.served || self.state.may_take_traffic(&self.pod, now);
        if !matches!(self.state, State::Stopping(_)) {
            self.advance_outside_stop(now);
        }
    }

    fn update_registration(&mut self, now: Time) {
        let belongs = self.state.belongs_in_registry(&self.pod, now);
        self.pod.registration.ask_for(belongs, &mut self.effects);
        self.pod.served |= self.pod.registration.is_asked_in();
        self.pod.ramp.advance(self.pod.plan.ramp(), self.pod.registration.is_confirmed_in(), now);
    }

    fn advance_stop(&mut self, traffic: Option<&Snapshot>, now: Time) {
        let State::Stopping(stop) = &mut self.state else { return };
        stop.advance(&mut self.pod, traffic, now);
        // The report comes before any release, since SIGTERM may end the agent soon after.
        if let Some(report) = stop.report() {
            self.last_sent.report(stop.phase(), report, &mut self.effects);
        }
        if stop.is_only_observed() {
            if stop.phase() > Phase::Leaving {
                self.pod.hooks.release_as_without_lull(&self.pod.plan, self.pod.app_process, now, &mut self.effects);
            }
        } else {
            release_in_order(stop, &mut self.pod, now, &mut self.effects);
        }
        if stop.is_over() && stop.cause() != Cause::Deletion {
            let stop = stop.clone();
            self.await_restart(&stop, now);
        }
    }

    /// Leaves a stop that is not known to end the pod, and prepares for the app's next process.
    fn await_restart(&mut self, stop: &Stop, now: Time) {
        if let Some(report) = stop.report() {
            let expires = now + self.pod.plan.shutdown.longest() + lull_crds::MARGIN;
            let old_listeners = if stop.app_has_gone { BTreeSet::new() } else { self.pod.readiness.app_listeners() };
            self.stop_of_unknown_cause = Some(StopOfUnknownCause { report, old_listeners, expires });
        }
        if !stop.app_has_gone {
            self.pod.readiness.retire_app(&self.pod.plan, now);
        }
        // The app's probe begins when its old process has gone, as that could still pass.
        for name in self.pod.readiness.containers() {
            if stop.app_has_gone || name != self.pod.plan.app {
                self.effects.push(Effect::Probe { container: name.into(), delayed: false });
            }
        }
        self.start_over();
        self.update_registration(now);
    }

    fn advance_outside_stop(&mut self, now: Time) {
        if let Some(stop) = &self.stop_of_unknown_cause {
            let app_is_back = self.pod.readiness.app_listens_anew(&stop.old_listeners) || self.pod.step_runner_waits;
            if app_is_back || now >= stop.expires {
                self.report_cause(Cause::Restart);
            }
        }
        if self.pod.is_only_observed() {
            return self.pod.hooks.release_as_without_lull(
                &self.pod.plan,
                self.pod.app_process,
                now,
                &mut self.effects,
            );
        }
        let app = if self.pod.app_process.is_exiting(now) {
            App::Exiting
        } else if self.state.is_up() && self.stop_of_unknown_cause.is_none() {
            App::Running
        } else {
            App::Released
        };
        self.pod.hooks.release_lone_helpers(&self.pod.plan, app, now, &mut self.effects);
    }

    /// Reports a stop whose cause was unknown as what it has turned out to be.
    fn report_cause(&mut self, cause: Cause) {
        let Some(StopOfUnknownCause { report, .. }) = self.stop_of_unknown_cause.take() else { return };
        let report = Report { restart: cause == Cause::Restart, ..report };
        self.last_sent.report(Phase::Released, report, &mut self.effects);
    }

    /// The one place where a new process of the app makes the start begin again.
    fn start_over(&mut self) {
        self.state = State::Starting(Start::BEGINNING);
        self.pod.start_warning = None;
        self.pod.warmup = None;
        self.pod.ramp = Ramp::BEGINNING;
        // A job that runs was for the process before.
        self.pod.job.change_to(None, &mut self.effects);
    }

    fn tell_adapters(&mut self, now: Time) {
        let job = self.state.job(&self.pod);
        self.pod.job.change_to(job, &mut self.effects);

        if self.pod.step_runner_waits && !self.state.needs_step_runner(&self.pod) {
            self.pod.step_runner_waits = false;
            self.effects.push(Effect::DismissStepRunner);
        }

        if let Some(percent) = self.pod.weight_percent()
            && self.last_sent.weight_percent != Some(percent)
        {
            self.last_sent.weight_percent = Some(percent);
            self.effects.push(Effect::SetWeight(percent));
        }

        let watch = self.state.watch(&self.pod, now);
        if self.last_sent.watch != watch {
            self.last_sent.watch = watch;
            self.effects.push(Effect::Watch(watch));
        }

        let watches_exit = self.state.watches_exit();
        if self.last_sent.watches_exit != watches_exit {
            self.last_sent.watches_exit = watches_exit;
            self.effects.push(Effect::WatchExit(watches_exit));
        }

        if let Some(start) = self.state.to_save(&self.pod) {
            let unready = if start.serving { self.pod.readiness.unready(now) } else { BTreeSet::new() };
            let app_listeners = self.pod.readiness.app_listeners();
            let saved = Saved { served: self.pod.served, start, app_listeners, unready };
            if self.last_sent.saved.as_ref() != Some(&saved) {
                self.last_sent.saved = Some(saved.clone());
                self.effects.push(Effect::Save(saved));
            }
        }
    }
}

/// What each event changes.
impl Lifecycle {
    fn record(&mut self, event: Event, now: Time) {
        match event {
            Event::Hook(container) => self.on_hook(container, now),
            Event::HookLost(container) => self.on_hook_lost(&container),
            Event::OwnHookEnded { container, succeeded } => self.pod.hooks.note_own_hook(container, succeeded),
            Event::PodEnding => self.on_pod_ending(now),
            Event::Terminated => self.on_terminated(),
            Event::AppWatched => self.pod.app_process = AppProcess::Watched,
            Event::AppExited => {
                self.pod.app_process = AppProcess::Unwatched;
                if let State::Stopping(stop) = &mut self.state {
                    stop.note_exit(now);
                }
            }
            Event::Judged { verdict, port_closed } => {
                if let State::Stopping(stop) = &mut self.state {
                    stop.note_verdict(verdict, port_closed, now);
                }
            }
            Event::AppListensOnNothing => {
                if let State::Stopping(stop) = &mut self.state {
                    stop.app_listens_on_nothing = true;
                }
            }
            Event::Killing(container) => {
                if let State::Stopping(stop) = &mut self.state {
                    stop.note_kill(container);
                }
            }
            Event::Hurry => self.on_hurry(now),
            Event::UnansweredProbe(sent) => {
                if let State::Stopping(stop) = &mut self.state {
                    stop.clues.note_unanswered_probe(sent, stop.began);
                }
            }
            Event::TrafficDetails(details) => {
                if let State::Stopping(stop) = &mut self.state {
                    stop.traffic_details = details;
                }
            }
            Event::Listening(listeners) => self.on_listeners(listeners.as_deref(), now),
            Event::StepRunner { new_start } => self.on_step_runner(new_start, now),
            // From the first instant of a stop, the probes' verdict stands as it was.
            Event::Probed { container, began, result } if self.state.is_up() => {
                self.pod.readiness.note_probe(&container, began, result);
            }
            Event::StartupProbed { container, began, result } if self.state.is_up() => {
                self.pod.readiness.note_startup_probe(&container, began, result);
            }
            // Any container can send this, so it must not speak for a probe that the agent runs itself.
            Event::ExecProbed { container, began, result } => {
                let has_exec_probe = self.pod.plan.container(&container).is_some_and(|it| it.exec_readiness.is_some());
                if has_exec_probe && self.state.is_up() {
                    self.pod.readiness.note_probe(&container, began, result);
                }
            }
            Event::KubeletAsking(container) => self.pod.readiness.note_kubelet_asking(&container, now),
            Event::Briefed(brief) => {
                self.pod.note_brief(&brief, now);
                if brief.deleted && self.pod.plan.observes {
                    self.on_pod_ending(now);
                }
            }
            Event::OutOfService(out) => self.pod.out_of_service = out,
            Event::JobStuck { ticket, problem } => self.pod.job.note_problem(ticket, problem),
            Event::Warmed { ticket, result } => {
                if self.pod.job.with_ticket(ticket).is_some() {
                    self.pod.warmup = Some(result);
                }
            }
            Event::JobEnded { ticket, problem } => self.on_job_ended(ticket, problem.as_deref()),
            Event::Registry { listed, result } => self.pod.registration.note_result(listed, result),
            Event::Probed { .. } | Event::StartupProbed { .. } | Event::Traffic(_) | Event::Tick => {}
        }
    }

    fn on_hook(&mut self, container: String, now: Time) {
        if container == self.pod.plan.app {
            self.begin_stop(now);
            // This stop's report takes the place of the last one's.
            self.stop_of_unknown_cause = None;
        }
        self.pod.hooks.hold(container, now);
    }

    fn on_hook_lost(&mut self, container: &str) {
        if let State::Stopping(stop) = &mut self.state
            && container == self.pod.plan.app
        {
            stop.clues.add(Clue::AppHookLost);
        }
        self.pod.hooks.forget(container);
    }

    fn on_pod_ending(&mut self, now: Time) {
        if self.state.is_up() {
            match self.stop_of_unknown_cause {
                Some(_) => self.leave_service(State::Ended(self.state.state_at_stop(&self.pod, now))),
                None => self.begin_stop(now),
            }
        }
        self.note_deletion();
    }

    /// The kubelet signals a sidecar only as the pod ends, so this stands in for a hook that never came.
    fn on_terminated(&mut self) {
        self.note_deletion();
        // The regular containers have exited, so a native sidecar has nothing left to wait for.
        if !self.holds_a_regular_container() {
            self.pod.hooks.release_all(&mut self.effects);
        }
    }

    fn note_deletion(&mut self) {
        self.report_cause(Cause::Deletion);
        if let State::Stopping(stop) = &mut self.state {
            stop.clues.add(Clue::PodEnding);
        }
    }

    fn on_hurry(&mut self, now: Time) {
        self.begin_stop(now);
        if let State::Stopping(stop) = &mut self.state {
            stop.hurried = true;
        }
    }

    fn on_listeners(&mut self, listeners: Option<&[Listener]>, now: Time) {
        for gone in self.pod.readiness.note_listeners(&self.pod.plan, listeners, now) {
            let is_app = gone.container == self.pod.plan.app;
            // A process that was not released may only have opened its port anew, so it is probed at once.
            self.on_process_gone(gone.container, gone.was_released);
            // Where there is a step runner, only its coming proves a new start.
            if is_app && self.state.is_up() && !self.pod.plan.has_step_runner() {
                self.start_over();
            }
        }
    }

    fn on_step_runner(&mut self, new_start: bool, now: Time) {
        self.pod.step_runner_waits = true;
        if new_start {
            self.pod.readiness.note_new_app(now);
            self.on_process_gone(self.pod.plan.app.clone(), true);
            if self.state.is_up() {
                self.start_over();
            }
        }
    }

    /// `delayed` is whether the next process's probe waits for its initial delay.
    fn on_process_gone(&mut self, container: String, delayed: bool) {
        match &mut self.state {
            State::Starting(_) | State::Serving => self.effects.push(Effect::Probe { container, delayed }),
            State::Stopping(stop) => stop.app_has_gone |= container == self.pod.plan.app,
            State::Ended(_) => {}
        }
    }

    fn on_job_ended(&mut self, ticket: Ticket, problem: Option<&str>) {
        let Some(job) = self.pod.job.with_ticket(ticket) else { return };
        match &mut self.state {
            State::Starting(start) => {
                start.end_job();
                if problem.is_some() {
                    self.pod.start_warning = Some(job.describe(&self.pod.plan, problem));
                }
            }
            State::Stopping(stop) => stop.end_job(problem),
            State::Serving | State::Ended(_) => {}
        }
    }

    /// Does nothing if a stop is under way already.
    fn begin_stop(&mut self, now: Time) {
        let plan = &self.pod.plan;
        let mut stop = Stop::begin(plan.clone(), self.state.state_at_stop(&self.pod, now), now);
        match self.state {
            State::Stopping(_) => return,
            State::Ended(_) => stop.clues.add(Clue::PodEnding),
            State::Starting(_) | State::Serving => {
                if plan.probe_grace(&plan.app).is_some() && self.pod.readiness.app_fails_its_probe() {
                    stop.clues.add(Clue::ReadinessFailed);
                }
            }
        }
        self.last_sent.report = None;
        self.leave_service(State::Stopping(Box::new(stop)));
    }

    fn leave_service(&mut self, next: State) {
        // Behind a mesh or the proxy, the agent's probes could pass for traffic.
        if self.state.is_up() {
            self.effects.push(Effect::StopProbing);
        }
        self.pod.job.change_to(None, &mut self.effects);
        self.state = next;
    }
}

fn release_in_order(stop: &Stop, pod: &mut Pod, now: Time, effects: &mut Vec<Effect>) {
    if stop.own_hooks_are_due {
        pod.hooks.cue_own_hooks(&pod.plan, effects);
    }
    if stop.phase() == Phase::Released {
        pod.hooks.release(&pod.plan.app, effects);
    }
    for helper in stop.helpers_to_release(now) {
        pod.hooks.release(helper, effects);
    }
    if stop.is_over() {
        pod.hooks.release_all(effects);
    }
}

impl LastSent {
    /// A report is written once in each phase, with its verdict, and again if the stop turns out to be of another kind.
    fn report(&mut self, phase: Phase, report: Report, effects: &mut Vec<Effect>) {
        let is_sent = self.report.as_ref().is_some_and(|(sent_phase, sent)| {
            *sent_phase == phase
                && (sent.restart, &sent.unheld, &sent.killed) == (report.restart, &report.unheld, &report.killed)
                && sent.verdict == report.verdict
        });
        if !is_sent {
            self.report = Some((phase, report.clone()));
            effects.push(Effect::Report(report_size::fit(report)));
        }
    }
}
