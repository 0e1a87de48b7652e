//! What may hold a pod that is irreplaceable, has hooks of its own, or is short of time.

use crate::{inputs::*, pod::Pod};
use lull_agent_core::{
    lifecycle::Event,
    traffic::{Arrivals, RequestKind, TrafficDetails, Work},
};
use lull_plan::{Brief, Dropped, Harm, HoldReason, Irreplaceable, OwnHook, Plan, WaitEnd};

fn irreplaceable(extent: Irreplaceable) -> Event {
    Event::Briefed(Brief { irreplaceable: Some(extent), ..Brief::default() })
}

fn deadline(grace: u64) -> Event {
    Event::Briefed(Brief { grace: Some(seconds(grace)), ..Brief::default() })
}

/// Says that the traffic which still arrives is all on old connections.
fn only_pools() -> Event {
    Event::TrafficDetails(TrafficDetails { doubt: Some(HoldReason::OldConnections), ..TrafficDetails::default() })
}

fn work(is_sure: bool) -> Work {
    let mut work = Work::default();
    work.add(connection(8080), if is_sure { RequestKind::Ordinary } else { RequestKind::Old });
    work
}

fn with_own_hooks() -> Plan {
    let mut plan = plan();
    for container in &mut plan.containers {
        container.own_hook = Some(OwnHook::Exec(vec!["hand-over".into()]));
    }
    plan
}

fn pooled_and_blocked(pod: &mut Pod) -> &mut Pod {
    pod.delete().send(only_pools()).pass_with(seconds(100), &arriving(), &work(false))
}

#[test]
fn doubts_hold_a_pod_only_while_its_brief_leaves_that_harmless() {
    assert_eq!(pooled_and_blocked(&mut Pod::serving(plan())).released_at("app"), Some(90));

    let mut primary = Pod::serving(plan());
    pooled_and_blocked(primary.send(irreplaceable(Irreplaceable::ForSomeServices)));
    let dropped = [HoldReason::OldConnections, HoldReason::LongWork]
        .map(|reason| Dropped { reason, because: Harm::Irreplaceable });
    assert_eq!((primary.released_at("app"), &primary.report().dropped), (Some(2), &dropped.into()));

    let mut scaled_up = Pod::serving(plan());
    scaled_up.send(irreplaceable(Irreplaceable::ForAllServices)).send(Event::Briefed(Brief::default()));
    assert_eq!(pooled_and_blocked(&mut scaled_up).released_at("app"), Some(90));

    let mut told_to_wait = plan();
    told_to_wait.shutdown.waits_if_irreplaceable = true;
    let mut pod = Pod::serving(told_to_wait);
    assert_eq!(pooled_and_blocked(pod.send(irreplaceable(Irreplaceable::ForAllServices))).released_at("app"), Some(90));
}

#[test]
fn an_irreplaceable_pod_stays_ready_while_sure_reasons_hold_it() {
    let mut pod = Pod::serving(plan());
    pod.send(irreplaceable(Irreplaceable::ForSomeServices)).delete().pass(seconds(8), &arriving(), false);
    pod.pass_with(seconds(12), &silent(), &work(true));
    assert!(pod.released.is_empty() && pod.kubelet_hears_ready());
    assert_eq!(pod.pass(seconds(1), &silent(), false).released_at("app"), Some(20));
}

#[test]
fn new_connections_do_not_hold_the_only_pod_and_nothing_holds_an_unready_one() {
    let mut only = Pod::serving(plan());
    only.send(irreplaceable(Irreplaceable::ForAllServices)).delete().pass(seconds(40), &arriving(), false);
    assert_eq!((only.released_at("app"), only.report().wait_ended), (Some(2), Some(WaitEnd::Dropped)));

    let mut with_default_floor = plan();
    with_default_floor.shutdown.thin_wait = seconds(5);
    let mut unready = Pod::serving(with_default_floor);
    unready.send(irreplaceable(Irreplaceable::ForSomeServices)).probe(false).probe(false).probe(false);
    assert_eq!(unready.delete().pass(seconds(40), &arriving(), true).released_at("app"), Some(0));
}

#[test]
fn own_hooks_start_together_once_the_sure_reasons_are_over_and_doubts_then_hold_sigterm() {
    let mut pod = Pod::serving(with_own_hooks());
    pod.delete().pass(seconds(8), &arriving(), false);
    assert!(pod.cued.is_empty());
    pod.send(only_pools()).pass_with(seconds(10), &arriving(), &work(false));
    assert_eq!(Vec::from_iter(pod.cued.values().map(|at| at.as_secs())), [8, 8]);
    assert!(pod.released.is_empty());

    // The hook has sent the clients away.
    assert_eq!(pod.pass(seconds(5), &silent(), false).released_at("app"), Some(18));
}

#[test]
fn own_hooks_wait_for_doubts_if_the_policy_says_after() {
    let mut plan = with_own_hooks();
    plan.shutdown.own_hooks_last = true;
    assert_eq!(pooled_and_blocked(&mut Pod::serving(plan)).cued["app"].as_secs(), 90);
}

#[test]
fn a_hook_that_is_known_to_end_its_container_has_no_cue_and_waits_for_doubts() {
    let mut plan = with_own_hooks();
    plan.containers.iter_mut().for_each(|container| container.own_hook_quits = true);
    let mut pod = Pod::serving(plan);
    assert_eq!(pooled_and_blocked(&mut pod).released_at("app"), Some(90));
    assert!(pod.cued.is_empty());
}

#[test]
fn a_hook_that_ends_the_app_ends_the_stop() {
    let mut pod = Pod::serving(with_own_hooks());
    pod.delete().send(only_pools()).pass_with(seconds(4), &arriving(), &work(false));
    pod.send(Event::HookLost("app".into())).pass_with(seconds(1), &arriving(), &work(false));
    assert!(pod.report().finished && pod.report().cut_off.is_empty(), "{:?}", pod.report());
    assert_eq!(pod.released_at("helper"), Some(4));
}

#[test]
fn under_a_short_deadline_sure_reasons_get_half_of_it_or_what_the_exit_does_not_need() {
    for (known_exit, has_only_doubts, released) in
        [(None, true, 2), (None, false, 10), (Some(4), false, 16), (Some(30), false, 10)]
    {
        let mut plan = plan();
        plan.shutdown.known_exit = known_exit.map(seconds);
        let mut pod = Pod::serving(plan);
        pod.delete().send(deadline(20));
        if has_only_doubts {
            pod.send(only_pools());
        }
        pod.pass_with(seconds(30), &arriving(), &work(!has_only_doubts));
        assert_eq!([pod.released_at("app"), pod.released_at("helper")], [Some(released); 2], "{known_exit:?}");
    }
}

#[test]
fn a_stale_brief_cannot_put_a_deadline_off() {
    let mut pod = Pod::serving(plan());
    pod.delete().send(deadline(10)).send(deadline(60)).send(Event::Briefed(Brief::default()));
    assert_eq!(pod.pass(seconds(30), &Arrivals::None, true).released_at("app"), Some(5));
}
