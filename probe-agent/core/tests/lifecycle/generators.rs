//! Arbitrary events and plans. Structs are written out whole, so that a new field must be added here.

use crate::inputs::{connection, seconds, warm, with_steps};
use lull_agent_core::{
    lifecycle::{Event, ProbeError, RegistryError},
    traffic::{Arrivals, Awaited, Holder, Listener, RequestKind, Snapshot, TrafficDetails, Work},
};
use lull_plan::{
    Action, Brief, Caller, CallerRules, ClientConnection, Container, ExecReadiness, HoldReason, Irreplaceable, Lessons,
    Limits, Liveness, LogLevel, OwnHook, Party, Plan, PortTraffic, Ports, Probe, ProxiedPort, Sample, Shutdown,
    Silence, ThinEvidence, Verdict, Version, WaitEnd,
};
use proptest::{
    bool::weighted,
    collection::{btree_map, btree_set, vec},
    option,
    prelude::*,
    sample::select,
    strategy::ValueTree,
    test_runner::TestRunner,
};
use std::{collections::BTreeSet, net::IpAddr, time::Duration};

pub const PORTS: [u16; 2] = [8080, 9000];

fn any_seconds(most: u64) -> impl Strategy<Value = Duration> + Clone {
    (0..=most).prop_map(seconds)
}

fn any_container_name() -> impl Strategy<Value = String> {
    select(vec!["app".to_owned(), "helper".to_owned(), "stranger".to_owned()])
}

/// A long one shows whether a report keeps to its size.
fn any_problem() -> impl Strategy<Value = String> {
    select(vec!["no".to_owned(), "é".repeat(500)])
}

fn any_result<E: std::fmt::Debug>(error: fn(String) -> E) -> impl Strategy<Value = Result<(), E>> {
    option::of(any_problem()).prop_map(move |problem| problem.map(error).map_or(Ok(()), Err))
}

/// A long address shows whether a report keeps to its size.
fn any_sample<T: std::fmt::Debug>(member: fn(IpAddr) -> T) -> impl Strategy<Value = Sample<T>> {
    let address = select(vec![IpAddr::from([10, 0, 0, 7]), IpAddr::from([0xffff_u16; 8])]);
    vec(address.prop_map(member), 0..4).prop_map(Sample::from_iter)
}

fn any_snapshot() -> impl Strategy<Value = Snapshot> {
    let silence = (option::of(Just(Party::Host { address: [10, 0, 0, 7].into() })), any_seconds(3), any_seconds(3))
        .prop_map(|(caller, seen, needed)| Silence { caller, seen, needed });
    let blindness = select(vec![WaitEnd::NoSockDiag, WaitEnd::AgentRestarted, WaitEnd::TooManyConnections]);
    let arrivals =
        prop_oneof![Just(Arrivals::None), silence.prop_map(Arrivals::Silent), blindness.prop_map(Arrivals::Unseen)];
    let sockets = || vec(Just(connection(8080)), 0..3).prop_map(Sample::from_iter);
    let kinds =
        vec(select(vec![RequestKind::Short, RequestKind::Ordinary, RequestKind::Old, RequestKind::Unclear]), 0..3);
    let work = (kinds, sockets()).prop_map(|(kinds, stayed_busy)| {
        let mut work = Work { stayed_busy, ..Work::default() };
        kinds.into_iter().for_each(|kind| work.add(connection(8080), kind));
        work
    });
    (arrivals, option::of(work)).prop_map(|(arrivals, work)| Snapshot { arrivals, work })
}

fn any_traffic_details() -> impl Strategy<Value = TrafficDetails> {
    let connections = || any_sample(|address| ClientConnection { peer: (address, 40_000).into(), port: 8080 });
    let callers = any_sample(|address| Caller { address, ..crate::inputs::client(8080) });
    let holder = select(vec![Holder::Caller(crate::inputs::client(PORTS[1])), Holder::Backlog(PORTS[0])]);
    let thin_evidence = option::of(Just(ThinEvidence::NoTraffic));
    let doubt = option::of(select(vec![HoldReason::OldConnections, HoldReason::SparseCallers]));
    let awaited = (any_port_traffic(), any_seconds(200), any_seconds(20), option::of(any::<bool>())).prop_map(
        |(traffic, last_call, gap, goes_on)| Awaited {
            traffic,
            last_call,
            seen: gap,
            needed: 14 * gap,
            mean_gap: gap,
            pause: gap,
            goes_on,
        },
    );
    let times = (option::of(any_seconds(200)), option::of(any_seconds(200)));
    (thin_evidence, doubt, vec(awaited, 0..3), option::of(holder), times, (callers, connections(), connections()))
        .prop_map(
            |(
                thin_evidence,
                doubt,
                awaited,
                holder,
                (last_request, last_departure),
                (passed_over, taken_for_idle, handed_over),
            )| {
                TrafficDetails {
                    is_coarse: awaited.is_empty(),
                    thin_evidence,
                    doubt,
                    awaited,
                    last_departure,
                    holder,
                    last_request,
                    passed_over,
                    taken_for_idle,
                    handed_over,
                }
            },
        )
}

fn any_port_traffic() -> impl Strategy<Value = PortTraffic> {
    select(HoldReason::ALL.to_vec()).prop_map(|reason| PortTraffic { port: 8080, reason })
}

/// Some are absurd, and must still lift no limit.
fn any_lessons() -> impl Strategy<Value = Lessons> {
    let lag = prop_oneof![any_seconds(40), Just(Duration::MAX)];
    (lag, vec(any_port_traffic(), 0..3), option::of(any::<u8>())).prop_map(|(lag, never_ends, silent_stops)| Lessons {
        lag,
        never_ends: never_ends.into_iter().collect(),
        silent_stops: silent_stops.map(|stops| (8080, stops)).into_iter().collect(),
        ..Lessons::default()
    })
}

fn any_brief() -> impl Strategy<Value = Brief> {
    let irreplaceable = select(vec![Irreplaceable::ForSomeServices, Irreplaceable::ForAllServices]);
    let ready = btree_map(any_container_name(), 0..2_u32, 0..3);
    let switches = (weighted(0.2), any::<bool>());
    (option::of(irreplaceable), option::of(ready), option::of(any_seconds(40)), option::of(any_lessons()), switches)
        .prop_map(|(irreplaceable, ready, grace, history, (off, deleted))| Brief {
            off,
            deleted,
            history: history.unwrap_or_default(),
            version: Version::default(),
            pod: String::new(),
            irreplaceable,
            ready,
            grace,
        })
}

pub fn any_event() -> impl Strategy<Value = Event> {
    let listener = (1..4_u64, select(&PORTS)).prop_map(|(id, port)| Listener { id, port });
    prop_oneof![
        3 => any_container_name().prop_map(Event::Hook),
        1 => any_container_name().prop_map(Event::HookLost),
        1 => Just(Event::PodEnding),
        1 => Just(Event::Terminated),
        1 => Just(Event::Judged { verdict: Verdict::default(), port_closed: None }),
        1 => Just(Event::Hurry),
        1 => any_container_name().prop_map(Event::Killing),
        2 => Just(Event::AppWatched),
        1 => Just(Event::AppExited),
        1 => Just(Event::AppListensOnNothing),
        1 => Just(Event::Tick),
        1 => option::of(any_seconds(60)).prop_map(Event::UnansweredProbe),
        1 => any::<bool>().prop_map(Event::OutOfService),
        1 => any::<bool>().prop_map(|new_start| Event::StepRunner { new_start }),
        2 => (any::<bool>(), any_result(|message| RegistryError { message })).prop_map(|(listed, result)| Event::Registry { listed, result }),
        1 => (0..16_u64, any_problem()).prop_map(|(ticket, problem)| Event::JobStuck { ticket, problem }),
        4 => (0..16_u64, option::of(any_problem())).prop_map(|(ticket, problem)| Event::JobEnded { ticket, problem }),
        1 => (0..16_u64).prop_map(|ticket| Event::Warmed { ticket, result: warm() }),
        1 => any_brief().prop_map(Event::Briefed),
        1 => (any_container_name(), any_seconds(200), any_result(ProbeError::Inconclusive))
            .prop_map(|(container, began, result)| Event::StartupProbed { container, began, result }),
        1 => any_container_name().prop_map(Event::KubeletAsking),
        2 => (any_container_name(), any_seconds(200), any_result(ProbeError::Failed))
            .prop_map(|(container, began, result)| Event::ExecProbed { container, began, result }),
        1 => (any_container_name(), any::<bool>())
            .prop_map(|(container, succeeded)| Event::OwnHookEnded { container, succeeded }),
        3 => (any_container_name(), any_seconds(200), any_result(ProbeError::Failed))
            .prop_map(|(container, began, result)| Event::Probed { container, began, result }),
        2 => option::of(vec(listener, 0..3)).prop_map(Event::Listening),
        3 => any_traffic_details().prop_map(Event::TrafficDetails),
        8 => any_snapshot().prop_map(Event::Traffic),
    ]
}

fn any_container(name: &'static str, port: u16) -> impl Strategy<Value = Container> {
    let template = crate::inputs::plan().containers[0].readiness.clone().unwrap();
    let probe = (1..3_u32, 1..4_u32).prop_map(move |(success_threshold, failure_threshold)| Probe {
        success_threshold,
        failure_threshold,
        ..template.clone()
    });
    let own_hooks = vec![OwnHook::Exec(Vec::new()), OwnHook::HttpGet(Default::default()), OwnHook::Sleep(seconds(3))];
    (any::<[bool; 6]>(), option::of(probe), option::of(1..120_u32), option::of(select(own_hooks))).prop_map(
        move |(
            [declares, delegated, has_liveness, has_exec, has_startup, awaits_brief],
            readiness,
            probe_grace_seconds,
            own_hook,
        )| Container {
            name: name.into(),
            sidecar: false,
            held: false,
            ports: if declares { [port].into() } else { BTreeSet::new() },
            delegated,
            exec_readiness: (has_exec && !delegated && readiness.is_none())
                .then_some(ExecReadiness { success_threshold: 2, failure_threshold: 2 }),
            has_startup_probe: has_startup && delegated,
            startup: readiness.clone().filter(|_| has_startup && !delegated),
            awaits_brief: awaits_brief && !delegated,
            readiness,
            liveness: has_liveness.then_some(Liveness { port, period: seconds(10) }),
            probe_grace_seconds,
            own_start_hook: own_hook.clone(),
            own_hook_quits: has_liveness && own_hook.is_some(),
            own_hook,
            drain_request: None,
            sleep_command: Vec::new(),
        },
    )
}

fn any_ports() -> impl Strategy<Value = Ports> {
    let some = || btree_set(select(&PORTS), 0..2);
    (any::<[bool; 3]>(), some(), some()).prop_map(|([restricts, ignores, expects_any], required, expected)| Ports {
        only: restricts.then(|| PORTS.into()),
        ignored: if ignores { [PORTS[1]].into() } else { BTreeSet::new() },
        required,
        expected,
        expects_any,
        counts_datagrams: true,
        shares_network: false,
    })
}

fn any_shutdown() -> impl Strategy<Value = Shutdown> {
    let times = |choices: &[u64]| select(choices.to_vec()).prop_map(seconds);
    let limits = (times(&[0, 20]), times(&[0, 1, 2, 12]), times(&[0, 7, 28]), times(&[0, 9, 18]), times(&[0, 10]))
        .prop_map(|(leave, min_wait, more, timeout, finish)| Limits {
            leave,
            min_wait,
            max_wait: min_wait + more,
            timeout,
            close_streams: Duration::ZERO,
            finish,
        });
    (limits, times(&[0, 30]), times(&[0, 5]), any::<[bool; 8]>()).prop_map(
        |(
            limits,
            exit_timeout,
            thin_wait,
            [
                app_drains,
                keep_serving,
                own_hooks_first,
                no_successor,
                helpers_outlive_app,
                hooks_wait,
                knows_exit,
                waits_if_irreplaceable,
            ],
        )| Shutdown {
            limits,
            restart_limits: Limits {
                min_wait: limits.min_wait.min(seconds(10)),
                max_wait: limits.max_wait.min(seconds(10)),
                timeout: limits.timeout.min(seconds(5)),
                ..limits
            },
            exit_timeout,
            app_drains,
            keep_serving,
            own_hooks_first,
            own_hooks_last: hooks_wait && !own_hooks_first,
            known_exit: knows_exit.then_some(exit_timeout),
            waits_if_irreplaceable,
            thin_wait,
            waits_for_subscriptions: false,
            ignores_pauses: false,
            ignores_history: false,
            short_grace: None,
            no_successor,
            raised_by_sleep: limits.min_wait / 2,
            helpers_outlive_app,
            helper_delay: if helpers_outlive_app { exit_timeout / 3 } else { Duration::ZERO },
        },
    )
}

pub fn any_plan() -> impl Strategy<Value = Plan> {
    let containers = (any_container("app", PORTS[0]), any_container("helper", PORTS[1]));
    let log_level = option::of(Just(LogLevel::Debug));
    (containers, any_ports(), any_shutdown(), any::<[bool; 6]>(), log_level).prop_map(
        |((app, helper), ports, shutdown, choices, log_level)| {
            let [start_steps, in_container, registry, stop_steps, proxy, native_sidecar] = choices;
            let mut full = with_steps(Plan::default());
            if in_container {
                full.startup.on_ready[0].step = Action::Exec(Vec::new());
            }
            let mut containers = vec![app, helper];
            if native_sidecar {
                containers.push(Container { name: "mesh".into(), sidecar: true, ..Container::default() });
            }
            Plan {
                version: Version::default(),
                policy: "any".into(),
                // An observed pod has no hooks, which these properties are about.
                observes: false,
                agent_port: 5855,
                app: "app".into(),
                ports,
                callers: CallerRules::default(),
                containers,
                startup: if start_steps { full.startup } else { Default::default() },
                registry: if registry { full.registry } else { None },
                stop_steps: if stop_steps { full.stop_steps } else { Default::default() },
                proxy: if proxy { vec![ProxiedPort { app_port: PORTS[0], ..Default::default() }] } else { Vec::new() },
                shutdown,
                own_grace: shutdown.exit_timeout,
                log_level,
            }
        },
    )
}

/// A new kind of event fails to compile here, and then fails this test until it is generated.
#[test]
fn every_kind_of_event_is_generated() {
    macro_rules! kinds {
        ($($pattern:pat),+ $(,)?) => {
            (|event: &Event| match event { $($pattern => stringify!($pattern)),+ }, [$(stringify!($pattern)),+])
        };
    }
    use Event::*;
    let (kind_of, every_kind) = kinds![
        Listening(_),
        Probed { .. },
        ExecProbed { .. },
        KubeletAsking(_),
        StartupProbed { .. },
        Briefed(_),
        Warmed { .. },
        OutOfService(_),
        StepRunner { .. },
        JobStuck { .. },
        JobEnded { .. },
        Registry { .. },
        Hook(_),
        HookLost(_),
        UnansweredProbe(_),
        OwnHookEnded { .. },
        PodEnding,
        Judged { .. },
        Terminated,
        Hurry,
        Killing(_),
        AppWatched,
        AppExited,
        AppListensOnNothing,
        TrafficDetails(_),
        Traffic(_),
        Tick,
    ];
    let events = vec(any_event(), 1000).new_tree(&mut TestRunner::deterministic()).unwrap().current();
    assert_eq!(events.iter().map(kind_of).collect::<BTreeSet<_>>(), every_kind.into());
}
