//! The lifecycle, on a clock of the test's own.
#![cfg(test)]

use lull_agent::{
    lifecycle::{Effect, Event, Lifecycle, Phase, Saved},
    traffic::{Arrivals, Listener, Outlook, Watch, Work},
};
use lull_plan::{Address, Check, Container, Limits, OwnHook, Plan, Probe, Report, Shutdown, Silence, WaitEnd};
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
    let limits = Limits { leave: Duration::ZERO, min_wait: seconds(2), max_wait: seconds(30), timeout: seconds(60) };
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
        }
    }

    fn serving(plan: Plan) -> Self {
        let mut pod = Self::starting(plan, None);
        pod.send(listening(1)).probe(true).send(Event::Asked("app".into()));
        assert!(pod.lifecycle.is_ready(pod.now) && pod.watch == Watch::Learn);
        pod
    }

    fn send(&mut self, event: Event) -> &mut Self {
        for effect in self.lifecycle.step(event, self.now) {
            match effect {
                Effect::Release(container) => self.released.extend([(container, self.now)]),
                Effect::Watch(watch) => self.watch = watch,
                Effect::Save(saved) => self.saved = Some(saved),
                Effect::Report(report) => self.reports.push(report),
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
fn a_deletion_waits_for_traffic_then_for_work_and_then_releases_every_container() {
    let mut pod = Pod::serving(plan());
    pod.delete();
    assert!(!pod.lifecycle.is_ready(pod.now) && !pod.report().finished);
    pod.pass(seconds(8), &arriving(), true);
    assert!(pod.lifecycle.phase() == Phase::Waiting && pod.kubelet_hears_ready());
    pod.pass(seconds(4), &silent(), true);
    assert!(pod.lifecycle.phase() == Phase::Draining && !pod.kubelet_hears_ready() && pod.released.is_empty());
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
    assert!(pod.released_at("helper") == Some(5) && pod.lifecycle.is_ready(pod.now) && pod.reports.is_empty());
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
    (proptest::option::of(0..2_usize), any::<bool>(), 0..3_u64, 0..3_u64).prop_map(
        |(own_hook, app_drains, max_wait, timeout)| {
            let mut plan = own_hook.map_or_else(plan, |container| own_hooks_first(plan(), container));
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
        prop_assert!(!pod.lifecycle.is_ready(pod.now));
        prop_assert!(pod.reports.iter().all(|report| serde_json::to_string(report).unwrap().len() < 1024));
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
