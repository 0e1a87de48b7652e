//! The order in which containers are released, and their own sleeps.

use crate::{
    inputs::*,
    pod::{Pod, TICK},
};
use lull_agent_core::{
    lifecycle::Event,
    traffic::{Arrivals, Holder, TrafficDetails},
};
use lull_plan::{Caller, Container, OwnHook, Plan, ThinEvidence};
use std::net::Ipv4Addr;

fn ordered() -> Plan {
    let mut plan = plan();
    plan.shutdown.helpers_outlive_app = true;
    plan.shutdown.helper_delay = plan.shutdown.exit_timeout;
    plan.shutdown.thin_wait = seconds(5);
    plan
}

/// Gives a container a sleep, as the operator would.
fn with_sleep(mut plan: Plan, container: usize, length: u64) -> Plan {
    plan.containers[container].own_hook = Some(OwnHook::Sleep(seconds(length)));
    plan.shutdown.raised_by_sleep = seconds(length) - plan.shutdown.limits.min_wait;
    plan.shutdown.limits.min_wait = seconds(length);
    plan
}

fn with_held_sidecar(mut plan: Plan) -> Plan {
    plan.containers.push(Container { name: "db".into(), sidecar: true, held: true, ..Container::default() });
    plan
}

fn deleted(plan: Plan) -> Pod {
    let mut pod = Pod::serving(plan);
    pod.send(Event::AppWatched).delete();
    pod
}

fn releases(pod: &Pod) -> [Option<u64>; 2] {
    [pod.released_at("app"), pod.released_at("helper")]
}

#[test]
fn a_helper_is_released_when_the_app_has_exited() {
    let mut pod = deleted(ordered());
    pod.pass(seconds(8), &silent(), false);
    assert!(
        pod.report().finished && pod.lifecycle.waiting_for(pod.now) == ["the app's exit, which its helpers stay for"]
    );
    assert_eq!(releases(pod.send(Event::AppExited)), [Some(2), Some(8)]);
}

#[test]
fn a_helper_waits_for_no_longer_than_the_apps_exit_timeout_or_the_grace_period_allows() {
    assert_eq!(releases(deleted(ordered()).pass(seconds(200), &silent(), false)), [Some(2), Some(32)]);
    let mut under_deadline = ordered();
    under_deadline.shutdown.helper_delay = seconds(10);
    assert_eq!(releases(deleted(under_deadline).pass(seconds(200), &arriving(), true)), [Some(90), Some(100)]);
}

#[test]
fn a_helper_goes_with_the_app_if_the_plan_says_so_or_the_app_is_dead_or_unwatched() {
    let mut unwatched = Pod::serving(ordered());
    unwatched.delete();
    let mut dead = deleted(ordered());
    dead.send(Event::AppExited);
    for mut pod in [deleted(plan()), unwatched, dead] {
        assert_eq!(releases(pod.pass(seconds(9), &silent(), false)), [Some(2); 2]);
    }
}

#[test]
fn a_helper_whose_hook_comes_after_the_apps_release_still_waits_for_its_exit() {
    let mut pod = Pod::serving(ordered());
    pod.send(Event::AppWatched).send(hook("app")).pass(seconds(4), &silent(), false);
    pod.send(hook("helper")).send(Event::PodEnding).pass(seconds(10), &silent(), false);
    assert_eq!(releases(pod.send(Event::AppExited)), [Some(2), Some(14)]);
}

#[test]
fn an_app_that_restarts_alone_is_awaited_by_nothing() {
    let mut pod = Pod::serving(ordered());
    pod.send(Event::AppWatched).send(hook("app")).pass(seconds(3), &silent(), false);
    assert!(pod.lifecycle.waiting_for(pod.now).is_empty());
    assert!(pod.send(Event::AppExited).send(Event::Listening(Some(Vec::new()))).finish_start(2).is_ready());
}

#[test]
fn a_helper_through_which_clients_still_call_goes_with_the_app() {
    let in_pod = |port| Caller { address: Ipv4Addr::LOCALHOST.into(), ..client(port) };
    for (plan, caller, last_request, helper) in [
        (ordered(), client(80), 30, 30),
        (ordered(), in_pod(8080), 30, 30),
        (ordered(), client(8080), 30, 60),
        (ordered(), in_pod(80), 30, 60),
        (ordered(), client(80), 20, 60),
        (with_sleep(ordered(), 1, 10), client(80), 30, 60),
    ] {
        let mut plan = plan;
        plan.containers[1].ports = [80].into();
        plan.callers.helper_ports = [80].into();
        let details = TrafficDetails {
            holder: Some(Holder::Caller(caller)),
            last_request: Some(seconds(last_request)),
            ..TrafficDetails::default()
        };
        let mut pod = deleted(plan);
        pod.send(Event::TrafficDetails(details)).pass(seconds(99), &arriving(), false);
        assert_eq!(releases(&pod), [Some(30), Some(helper)], "{caller} at {last_request}");
    }
}

#[test]
fn a_helpers_sleep_and_thin_evidence_hold_the_app_only_if_a_request_could_reach_it() {
    let sleeping = || with_sleep(ordered(), 1, 10);
    let mut with_port = sleeping();
    with_port.containers[0].ports = [8080].into();
    for (plan, seen, expected) in [
        (sleeping(), Event::AppListensOnNothing, [2, 10]),
        (ordered(), Event::AppListensOnNothing, [2, 5]),
        (with_sleep(ordered(), 0, 7), Event::AppListensOnNothing, [7, 7]),
        (sleeping(), Event::Tick, [10, 10]),
        (with_port, Event::AppListensOnNothing, [10, 10]),
        (with_sleep(plan(), 1, 10), Event::AppListensOnNothing, [10, 10]),
    ] {
        let thin = TrafficDetails { thin_evidence: Some(ThinEvidence::NoTraffic), ..TrafficDetails::default() };
        let mut pod = deleted(plan);
        pod.send(seen).send(Event::TrafficDetails(thin)).pass(seconds(3), &Arrivals::None, false);
        pod.send(Event::AppExited).pass(seconds(20), &Arrivals::None, false);
        assert_eq!(releases(&pod), expected.map(Some));
    }
}

#[test]
fn a_sleep_counts_from_the_start_of_the_stop_and_min_wait_from_that_of_the_wait() {
    for (leaving, released) in [(6, 15), (14, 16)] {
        let mut pod = deleted(with_sleep(own_hooks_first(plan(), 1), 0, 15));
        pod.pass(seconds(leaving), &arriving(), false);
        pod.send(Event::OwnHookEnded { container: "helper".into(), succeeded: true }).pass(
            seconds(30),
            &silent(),
            false,
        );
        assert_eq!(pod.released_at("app"), Some(released));
    }
}

#[test]
fn a_helper_that_restarts_alone_has_its_own_sleep() {
    let mut pod = Pod::serving(with_liveness(with_sleep(ordered(), 1, 12), 1));
    assert_eq!(pod.send(hook("helper")).pass(seconds(20), &silent(), false).released_at("helper"), Some(12));
}

#[test]
fn a_held_sidecar_waits_for_the_apps_exit_even_if_the_helpers_do_not() {
    let mut pod = deleted(with_held_sidecar(plan()));
    pod.send(hook("db")).pass(seconds(8), &silent(), false).send(Event::AppExited);
    assert_eq!((releases(&pod), pod.released_at("db")), ([Some(2); 2], Some(8)));
}

#[test]
fn the_agents_sigterm_releases_a_held_sidecar_only_if_no_regular_container_is_held() {
    let mut job = Pod::serving(with_held_sidecar(ordered()));
    job.send(hook("db")).send(Event::PodEnding).pass(TICK, &Arrivals::None, false).send(Event::Terminated);
    assert!(job.released_at("db") == Some(0) && job.reports.is_empty());

    let mut draining = deleted(with_held_sidecar(ordered()));
    assert!(draining.send(hook("db")).send(Event::Terminated).released.is_empty());
}
