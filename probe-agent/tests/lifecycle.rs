//! The lifecycle, on a clock of the test's own.
#![cfg(test)]

use lull_agent::{
    lifecycle::{Effect, Event, Job, Lifecycle, Phase, Saved, Ticket},
    traffic::{Arrivals, Listener, Outlook, Watch, Work},
};
use lull_plan::{
    Action, Address, Check, Container, Entry, Limits, OwnHook, Plan, Probe, Registry, Report, Shutdown, Silence, Stage,
    Timed, WaitEnd, Warmup,
};
use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};
use std::{collections::BTreeMap, sync::Arc, time::Duration};

const TICK: Duration = Duration::from_millis(100);

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

fn plan() -> Plan {
    let probe = Probe {
        check: Check::TcpSocket(Address { host: None, port: 8080 }),
        initial_delay: Duration::ZERO,
        period: seconds(10),
        timeout: seconds(1),
        success_threshold: 1,
        failure_threshold: 3,
    };
    let limits = Limits { min_wait: seconds(2), max_wait: seconds(30), timeout: seconds(60), ..Limits::default() };
    Plan {
        app: "app".into(),
        containers: vec![
            Container { name: "app".into(), readiness: Some(probe), delegated: true, ..Container::default() },
            Container { name: "helper".into(), ..Container::default() },
        ],
        shutdown: Shutdown {
            limits,
            restart_limits: Limits { max_wait: seconds(10), timeout: seconds(5), ..limits },
            exit_timeout: seconds(30),
            keep_serving: true,
            ..Shutdown::default()
        },
        ..Plan::default()
    }
}

fn own_hooks_first(mut plan: Plan, container: usize) -> Plan {
    plan.containers[container].own_hook = Some(OwnHook::Exec(vec!["flush".into()]));
    (plan.shutdown.own_hooks_first, plan.shutdown.limits.leave, plan.shutdown.restart_limits.leave) =
        (true, seconds(20), seconds(20));
    plan
}

/// With a step of every kind, and a registry.
fn with_steps(mut plan: Plan) -> Plan {
    let action = || vec![Timed { step: Action::Http(Default::default()), timeout: seconds(10) }];
    plan.startup.stages =
        ["components", "middleware"].map(|name| Stage { name: name.into(), checks: Vec::new() }).into();
    plan.startup.warmup = Some(Warmup { requests: Vec::new(), concurrency: 1, timeout: seconds(60), required: false });
    (plan.startup.on_ready, plan.stop_steps.on_stop, plan.stop_steps.before_exit) = (action(), action(), action());
    plan.stop_steps.until = vec![Timed { step: Check::Exec(Vec::new()), timeout: seconds(5) }];
    plan.registry = Some(Registry::Consul(Entry::default()));
    for limits in [&mut plan.shutdown.limits, &mut plan.shutdown.restart_limits] {
        (limits.leave, limits.finish) = (seconds(20), seconds(10));
    }
    plan
}

fn arriving() -> Arrivals {
    Arrivals::Silent(Silence { caller: None, seen: Duration::ZERO, needed: seconds(1) })
}

fn silent() -> Arrivals {
    Arrivals::Silent(Silence { caller: None, seen: seconds(1), needed: seconds(1) })
}

fn listening(id: u64) -> Event {
    Event::Listening(Some(vec![Listener { id, port: 8080 }]))
}

fn hook(container: &str) -> Event {
    Event::Hook(container.into())
}

/// Plays the agent's loop, and keeps what the lifecycle asked of it.
struct Pod {
    lifecycle: Lifecycle,
    now: Duration,
    watch: Watch,
    /// When each container was last released.
    released: BTreeMap<String, Duration>,
    saved: Option<Saved>,
    reports: Vec<Report>,
    job: Option<(Ticket, Job)>,
    /// Every job begun and every change of listing, in order.
    asked: Vec<String>,
}

impl Pod {
    fn starting(plan: Plan, saved: Option<Saved>) -> Self {
        let (lifecycle, _) = Lifecycle::start(Arc::new(plan), saved);
        Self {
            lifecycle,
            now: Duration::ZERO,
            watch: Watch::Off,
            released: BTreeMap::new(),
            saved: None,
            reports: Vec::new(),
            job: None,
            asked: Vec::new(),
        }
    }

    fn serving(plan: Plan) -> Self {
        let mut pod = Self::starting(plan, None);
        pod.finish_start(1).take_asked();
        assert!(pod.is_ready() && pod.watch == Watch::Learn);
        pod
    }

    fn send(&mut self, event: Event) -> &mut Self {
        for effect in self.lifecycle.step(event, self.now) {
            match effect {
                Effect::Release(container) => self.released.extend([(container, self.now)]),
                Effect::Watch(watch) => self.watch = watch,
                Effect::Save(saved) => self.saved = Some(saved),
                Effect::Report(report) => self.reports.push(report),
                Effect::Run(job) => {
                    self.asked.extend(job.map(|(_, job)| format!("{job:?}")));
                    self.job = job;
                }
                Effect::List(listed) => self.asked.push(if listed { "In" } else { "Out" }.into()),
                Effect::Dismiss => self.asked.push("Dismiss".into()),
                Effect::Probe { .. } | Effect::StopProbing => {}
            }
        }
        self
    }

    fn probe(&mut self, passes: bool) -> &mut Self {
        let result = if passes { Ok(()) } else { Err("no".into()) };
        self.send(Event::Probed { container: "app".into(), began: self.now, result })
    }

    fn delete(&mut self) -> &mut Self {
        self.send(hook("helper")).send(hook("app")).send(Event::PodEnding)
    }

    fn pass(&mut self, time: Duration, arrivals: &Arrivals, in_flight: bool) -> &mut Self {
        let until = self.now + time;
        while self.now < until {
            self.now += TICK;
            let work = Work { in_flight: in_flight.then_some("a request").into_iter().collect(), ..Work::default() };
            self.send(Event::Traffic(Outlook {
                arrivals: arrivals.clone(),
                work: (self.watch == Watch::Work).then_some(work),
            }));
        }
        self
    }

    fn is_ready(&self) -> bool {
        self.lifecycle.blockers(self.now).is_empty()
    }

    fn end_job(&mut self, problem: Option<&str>) -> &mut Self {
        self.send(Event::JobEnded { ticket: self.job.unwrap().0, problem: problem.map(Into::into) })
    }

    fn confirm(&mut self, listed: bool) -> &mut Self {
        self.send(Event::Registry { listed, result: Ok(()) })
    }

    /// Does all that a start asks for.
    fn finish_start(&mut self, listener: u64) -> &mut Self {
        self.send(listening(listener)).probe(true);
        while self.job.is_some() {
            self.end_job(None);
        }
        self.confirm(true).send(Event::Asked("app".into()))
    }

    fn take_asked(&mut self) -> String {
        std::mem::take(&mut self.asked).join(" ")
    }

    fn released_at(&self, container: &str) -> Option<u64> {
        self.released.get(container).map(Duration::as_secs)
    }

    fn kubelet_hears_ready(&self) -> bool {
        [None, Some("app")].into_iter().all(|container| self.lifecycle.is_ready_for_kubelet(container, self.now))
    }

    fn report(&self) -> &Report {
        self.reports.last().unwrap()
    }
}

#[test]
fn traffic_that_outlasts_the_wait_is_turned_away_before_the_drain() {
    let mut pod = Pod::serving(plan());
    pod.delete();
    pod.pass(seconds(31), &arriving(), true);
    assert!(pod.lifecycle.phase() == Phase::Draining && !pod.kubelet_hears_ready());
}

#[test]
fn a_deletion_waits_for_traffic_then_for_work_and_then_releases_every_container() {
    let mut pod = Pod::serving(plan());
    pod.delete();
    assert!(!pod.is_ready() && !pod.report().finished);
    pod.pass(seconds(8), &arriving(), true);
    assert!(pod.lifecycle.phase() == Phase::Waiting && pod.kubelet_hears_ready());
    pod.pass(seconds(4), &silent(), true);
    assert!(pod.lifecycle.phase() == Phase::Draining && pod.kubelet_hears_ready() && pod.released.is_empty());
    pod.pass(seconds(1), &silent(), false);

    assert_eq!([pod.released_at("app"), pod.released_at("helper")], [Some(12); 2]);
    let report = pod.report();
    assert_eq!(
        (report.finished, report.wait_ended, report.waiting.as_secs(), report.draining.as_secs()),
        (true, Some(WaitEnd::Lull), 8, 4)
    );
}

#[test]
fn each_wait_ends_for_its_own_reason() {
    let fixed = |mut plan: Plan| {
        plan.shutdown.limits.min_wait = plan.shutdown.limits.max_wait;
        plan
    };
    for (plan, arrivals, in_flight, released, reason) in [
        (plan(), Arrivals::None, false, 2, WaitEnd::NoTraffic),
        (plan(), silent(), false, 2, WaitEnd::Lull),
        (plan(), arriving(), false, 30, WaitEnd::MaxWait),
        (plan(), arriving(), true, 90, WaitEnd::MaxWait),
        (plan(), silent(), true, 62, WaitEnd::Lull),
        (plan(), Arrivals::Unseen(WaitEnd::NoSockDiag), false, 30, WaitEnd::NoSockDiag),
        (fixed(plan()), Arrivals::None, false, 30, WaitEnd::FixedDelay),
    ] {
        let mut pod = Pod::serving(plan);
        pod.delete().pass(seconds(100), &arrivals, in_flight);
        assert_eq!((pod.released_at("app"), pod.report().wait_ended), (Some(released), Some(reason)));
        assert_eq!(pod.report().cut_off.is_empty(), !in_flight);
    }
}

#[test]
fn traffic_that_comes_back_during_the_drain_is_waited_for_again() {
    let mut pod = Pod::serving(plan());
    pod.delete().pass(seconds(3), &silent(), true).pass(seconds(5), &arriving(), false);
    assert!(pod.lifecycle.phase() == Phase::Waiting && pod.kubelet_hears_ready());
    pod.pass(seconds(1), &silent(), false);
    assert_eq!(pod.released_at("app"), Some(8));
}

#[test]
fn an_app_that_drains_itself_goes_first_and_its_helper_stays_for_the_work() {
    let mut plan = plan();
    plan.shutdown.app_drains = true;
    let mut pod = Pod::serving(plan);
    pod.delete().pass(seconds(7), &silent(), true).pass(seconds(1), &silent(), false);
    assert_eq!([pod.released_at("app"), pod.released_at("helper")], [Some(2), Some(7)]);
    assert!(pod.report().finished && pod.report().cut_off.is_empty());
}

#[test]
fn a_restart_drains_briefly_and_is_ready_again_only_when_the_new_process_passes() {
    let mut pod = Pod::serving(plan());
    pod.send(hook("app")).pass(seconds(2), &arriving(), true);
    assert!(!pod.kubelet_hears_ready());
    pod.pass(seconds(14), &arriving(), true);
    assert!(pod.released_at("app") == Some(15) && pod.report().restart && pod.lifecycle.phase() == Phase::Checking);

    let old_process_passes = Event::Probed { container: "app".into(), began: pod.now, result: Ok(()) };
    pod.send(listening(1))
        .send(old_process_passes.clone())
        .pass(TICK, &silent(), false)
        .send(listening(2))
        .send(old_process_passes);
    assert!(!pod.kubelet_hears_ready());
    assert!(pod.probe(true).kubelet_hears_ready());
}

#[test]
fn a_deletion_whose_own_hook_is_late_still_gets_the_full_limits() {
    let mut pod = Pod::serving(plan());
    pod.send(hook("app")).send(hook("helper")).pass(seconds(12), &arriving(), true).send(Event::PodEnding).pass(
        seconds(100),
        &arriving(),
        false,
    );
    assert_eq!([pod.released_at("app"), pod.released_at("helper")], [Some(30); 2]);
    assert!(!pod.report().restart);
}

#[test]
fn a_helpers_restart_leaves_the_pod_serving() {
    let mut pod = Pod::serving(plan());
    pod.send(hook("helper")).pass(seconds(6), &arriving(), true);
    assert!(pod.released_at("helper") == Some(5) && pod.is_ready() && pod.reports.is_empty());
}

#[test]
fn a_crash_shows_in_the_listeners_and_leads_back_to_checking() {
    let mut pod = Pod::serving(plan());
    pod.send(listening(2));
    assert!(pod.lifecycle.phase() == Phase::Checking && pod.watch == Watch::Off && !pod.kubelet_hears_ready());
    assert!(pod.probe(true).kubelet_hears_ready());
}

#[test]
fn a_probe_changes_readiness_only_at_its_thresholds() {
    let mut plan = plan();
    plan.containers[0].readiness.as_mut().unwrap().success_threshold = 2;
    let mut pod = Pod::starting(plan, None);
    let results = [true, false, true, true, false, false, true, false, false, false, true, true];
    let ready = [false, false, false, true, true, true, true, true, true, false, false, true];
    assert_eq!(results.map(|passes| pod.probe(passes).kubelet_hears_ready()), ready);
}

#[test]
fn a_required_port_blocks_for_good_and_a_merely_declared_one_for_a_minute() {
    for required in [true, false] {
        let mut plan = plan();
        if required { &mut plan.ports.required } else { &mut plan.ports.expected }.insert(9000);
        let mut pod = Pod::starting(plan, None);
        pod.send(listening(1)).probe(true).pass(seconds(59), &Arrivals::None, false);
        assert!(pod.lifecycle.blockers(pod.now)[0].starts_with("port 9000"));
        assert_eq!(pod.pass(seconds(2), &Arrivals::None, false).kubelet_hears_ready(), !required);
    }
}

#[test]
fn a_pod_that_never_served_leaves_at_once_and_a_job_leaves_no_report() {
    let mut starting = Pod::starting(plan(), None);
    starting.delete().pass(TICK, &Arrivals::None, false);
    assert_eq!((starting.released_at("app"), starting.report().wait_ended), (Some(0), Some(WaitEnd::NeverServed)));

    let mut job = Pod::serving(plan());
    assert!(job.send(Event::PodEnding).pass(seconds(5), &Arrivals::None, false).reports.is_empty());
}

#[test]
fn the_wait_begins_when_the_hooks_that_run_first_have_ended_or_run_out_of_time() {
    let mut pod = Pod::serving(own_hooks_first(plan(), 1));
    pod.delete()
        .pass(seconds(7), &silent(), false)
        .send(Event::OwnHookEnded { container: "helper".into(), succeeded: true });
    pod.pass(seconds(5), &silent(), false);
    assert!(pod.released_at("app") == Some(9) && pod.report().failed_hooks.is_empty());

    let mut pod = Pod::serving(own_hooks_first(plan(), 1));
    pod.delete().pass(seconds(30), &silent(), false);
    assert_eq!((pod.released_at("app"), &pod.report().failed_hooks.first[..]), (Some(22), &["helper".to_owned()][..]));
}

#[test]
fn a_restarted_agent_takes_up_the_phase_unless_the_app_has_restarted_too() {
    for (listener, phase) in [(1, Phase::Serving), (2, Phase::Checking)] {
        let mut pod = Pod::starting(plan(), Pod::serving(plan()).saved);
        assert_eq!(pod.send(listening(listener)).lifecycle.phase(), phase);
        assert_eq!(pod.delete().pass(seconds(40), &arriving(), false).released_at("app"), Some(30));
    }
}

#[test]
fn a_port_that_is_opened_anew_is_probed_at_once() {
    let mut pod = Pod::serving(plan());
    assert!(
        pod.lifecycle.step(listening(2), pod.now).contains(&Effect::Probe { container: "app".into(), delayed: false })
    );
}

#[test]
fn an_app_that_dies_during_its_restarts_drain_is_ready_as_soon_as_its_successor_passes() {
    let mut pod = Pod::serving(plan());
    pod.send(hook("app")).pass(seconds(3), &arriving(), false).send(listening(2)).pass(seconds(1), &silent(), false);
    assert!(pod.probe(true).is_ready());
}

#[test]
fn a_pod_that_never_served_still_gets_its_own_sleep() {
    let mut plan = plan();
    (plan.containers[0].own_hook, plan.shutdown.limits.min_wait) = (Some(OwnHook::Sleep(seconds(20))), seconds(25));
    assert_eq!(
        Pod::starting(plan, None).delete().pass(seconds(30), &Arrivals::None, false).released_at("app"),
        Some(20)
    );
}

#[test]
fn a_restarted_agent_does_not_wait_again_for_a_declared_port() {
    let mut plan = plan();
    plan.ports.expected.insert(9000);
    assert!(Pod::starting(plan, Pod::serving(self::plan()).saved).send(listening(1)).is_ready());
}

const WHOLE_START: &str = "Stage(0) Stage(1) Warmup OnReady(0) In";

#[test]
fn a_start_goes_through_its_steps_in_order_and_names_what_blocks_it() {
    let mut pod = Pod::starting(with_steps(plan()), None);
    assert_eq!(pod.send(listening(1)).probe(false).take_asked(), "Out");
    let ticket = pod.probe(true).end_job(None).job.unwrap().0;
    pod.send(Event::JobStuck { ticket, problem: "db is down".into() })
        .send(Event::JobEnded { ticket: ticket - 1, problem: None });
    assert_eq!(pod.lifecycle.blockers(pod.now), ["stage middleware: db is down"]);
    assert_eq!(pod.end_job(None).lifecycle.phase(), Phase::Warming);
    pod.end_job(Some("at its limit"))
        .end_job(None)
        .confirm(false)
        .send(Event::Registry { listed: true, result: Err("refused".into()) });
    assert_eq!((pod.lifecycle.phase(), pod.lifecycle.blockers(pod.now)), (Phase::Registering, vec!["refused".into()]));
    assert!(!pod.kubelet_hears_ready() && pod.watch == Watch::Off && pod.confirm(true).kubelet_hears_ready());
    assert_eq!(
        (pod.take_asked().as_str(), pod.lifecycle.warnings()),
        (WHOLE_START, vec!["warm-up: at its limit".into()])
    );
}

#[test]
fn the_steps_run_again_for_a_new_start_of_the_app_and_for_nothing_else() {
    let mut pod = Pod::serving(with_steps(plan()));
    assert_eq!(pod.probe(false).probe(false).probe(false).probe(true).take_asked(), "Out In");
    assert!(!pod.send(Event::OutOfService(true)).kubelet_hears_ready());
    assert_eq!(pod.send(Event::OutOfService(false)).take_asked(), "Out In");
    assert!(pod.send(Event::Registry { listed: true, result: Err("down".into()) }).kubelet_hears_ready());

    let mut pod = Pod::starting(with_steps(plan()), pod.saved);
    assert_eq!(pod.finish_start(1).take_asked(), "In");
    assert_eq!(pod.finish_start(2).take_asked(), format!("Out {WHOLE_START}"));
}

#[test]
fn steps_in_the_container_wait_for_its_helper_which_also_tells_of_a_new_start() {
    let mut plan = plan();
    plan.startup.on_ready = vec![Timed { step: Action::Exec(Vec::new()), timeout: seconds(10) }];
    let mut pod = Pod::starting(plan, None);
    assert_eq!(pod.probe(true).take_asked(), "");
    for _ in 0..2 {
        pod.send(Event::Helper { new_start: true }).probe(true).send(Event::Helper { new_start: false }).end_job(None);
        assert!(pod.take_asked() == "OnReady(0) Dismiss" && pod.is_ready());
    }
}

#[test]
fn a_stop_deregisters_first_and_runs_each_step_at_its_place() {
    let mut pod = Pod::serving(with_steps(plan()));
    assert_eq!(pod.delete().confirm(true).pass(seconds(3), &silent(), false).take_asked(), "Out");
    assert_eq!(
        pod.confirm(false).end_job(Some("exit status: 1")).pass(seconds(9), &silent(), false).take_asked(),
        "OnStop(0) Until"
    );
    assert!(pod.end_job(None).pass(TICK, &silent(), false).take_asked() == "BeforeExit(0)" && pod.released.is_empty());
    assert_eq!(pod.end_job(None).released_at("app"), Some(12));
    assert_eq!(pod.report().failed_steps.first, ["onStop[0]: exit status: 1"]);
}

#[test]
fn steps_that_never_end_are_cut_off_at_their_limits_and_reported() {
    let mut pod = Pod::serving(with_steps(plan()));
    pod.delete().send(Event::Registry { listed: false, result: Err("refused".into()) }).pass(
        seconds(200),
        &silent(),
        false,
    );
    assert_eq!(pod.released_at("app"), Some(20 + 2 + 60 + 10));
    let failed = &pod.report().failed_steps;
    assert_eq!(
        (failed.count, failed.first[0].as_str(), failed.first[2].as_str()),
        (4, "deregistration: refused", "until: it ran out of time")
    );
}

#[test]
fn a_pod_that_is_deleted_in_a_stage_is_never_registered_and_runs_only_before_exit() {
    let mut pod = Pod::starting(with_steps(plan()), None);
    let ticket = pod.send(listening(1)).probe(true).job.unwrap().0;
    pod.delete().send(Event::JobEnded { ticket, problem: None }).pass(TICK, &Arrivals::None, false).end_job(None);
    assert_eq!((pod.take_asked().as_str(), pod.released_at("app")), ("Out Stage(0) BeforeExit(0)", Some(0)));
}

fn any_event() -> impl Strategy<Value = Event> {
    let container = || select(vec!["app".to_owned(), "helper".to_owned(), "stranger".to_owned()]);
    let arrivals = select(vec![Arrivals::None, arriving(), silent(), Arrivals::Unseen(WaitEnd::NoSockDiag)]);
    let work = select(vec![
        None,
        Some(Work::default()),
        Some(Work { in_flight: ["a"].into_iter().collect(), ..Work::default() }),
    ]);
    prop_oneof![
        2 => container().prop_map(Event::Hook),
        1 => Just(Event::PodEnding),
        1 => any::<bool>().prop_map(Event::OutOfService),
        1 => any::<bool>().prop_map(|new_start| Event::Helper { new_start }),
        1 => any::<bool>().prop_map(|listed| Event::Registry { listed, result: Ok(()) }),
        4 => (0..12_u64).prop_map(|ticket| Event::JobEnded { ticket, problem: None }),
        1 => container().prop_map(Event::Asked),
        1 => (container(), any::<bool>()).prop_map(|(container, succeeded)| Event::OwnHookEnded { container, succeeded }),
        2 => (container(), 0..200_u64, any::<bool>()).prop_map(|(container, began, passes)| {
            Event::Probed { container, began: seconds(began), result: passes.then_some(()).ok_or("no".into()) }
        }),
        1 => proptest::option::of(1..3_u64).prop_map(|id| id.map_or(Event::Listening(None), listening)),
        6 => (arrivals, work).prop_map(|(arrivals, work)| Event::Traffic(Outlook { arrivals, work })),
    ]
}

fn any_plan() -> impl Strategy<Value = Plan> {
    (proptest::option::of(0..2_usize), any::<[bool; 2]>(), 0..3_u64, 0..3_u64).prop_map(
        |(own_hook, [app_drains, steps], max_wait, timeout)| {
            let plan = own_hook.map_or_else(plan, |container| own_hooks_first(plan(), container));
            let mut plan = if steps { with_steps(plan) } else { plan };
            let limits = Limits {
                min_wait: seconds(max_wait),
                max_wait: seconds(max_wait * max_wait * 7),
                timeout: seconds(timeout * 9),
                ..plan.shutdown.limits
            };
            let restart_limits = Limits {
                max_wait: limits.max_wait.min(seconds(10)),
                timeout: limits.timeout.min(seconds(5)),
                ..limits
            };
            plan.shutdown = Shutdown { limits, restart_limits, app_drains, ..plan.shutdown };
            plan
        },
    )
}

proptest! {
    #![proptest_config(Config { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    /// The grace period is the hold, the app's exit and a margin, so the hold is the bound.
    #[test]
    fn under_any_order_of_events_a_deletion_releases_every_hook_within_the_hold(
        plan in any_plan(),
        serving in any::<bool>(),
        before in proptest::collection::vec((0..40_u32, any_event()), 0..15),
        hooks in Just(vec![hook("app"), hook("helper"), Event::PodEnding]).prop_shuffle(),
        after in proptest::collection::vec((0..40_u32, any_event()), 0..40),
    ) {
        let hold = plan.shutdown.limits.hold();
        let mut pod = if serving { Pod::serving(plan) } else { Pod::starting(plan, None) };
        let play = |pod: &mut Pod, events: Vec<(u32, Event)>, until: Duration| {
            for (ticks, event) in events {
                for _ in 0..ticks {
                    pod.now = (pod.now + TICK).min(until);
                    pod.send(Event::Tick);
                }
                pod.send(event);
            }
        };
        play(&mut pod, before, Duration::MAX);
        pod.released.clear();
        let limit = pod.now + hold;
        play(&mut pod, hooks.into_iter().map(|event| (0, event)).chain(after).chain([(1000, Event::Tick)]).collect(), limit);

        prop_assert!(pod.now == limit && pod.released.contains_key("app") && pod.released.contains_key("helper"), "{:?}", pod.released);
        prop_assert!(!pod.is_ready());
        prop_assert!(pod.reports.iter().all(|report| serde_json::to_string(report).unwrap().len() < 2048));
    }

    #[test]
    fn a_pod_that_served_is_never_released_before_min_wait(
        hooks in Just(vec![hook("app"), hook("helper"), Event::PodEnding]).prop_shuffle(),
        after in proptest::collection::vec(any_event(), 19),
    ) {
        let mut pod = Pod::serving(plan());
        hooks.into_iter().for_each(|event| _ = pod.send(event));
        for event in after {
            pod.now += TICK;
            prop_assert!(pod.send(event).released.is_empty());
        }
    }
}
