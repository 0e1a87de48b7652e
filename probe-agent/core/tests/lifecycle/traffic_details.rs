//! The floor for thin evidence, and what a report says of the traffic.

use crate::{
    inputs::*,
    pod::{Pod, TICK},
};
use lull_agent_core::{
    lifecycle::Event,
    traffic::{Arrivals, Awaited, Holder, TrafficDetails},
};
use lull_plan::{HoldReason, Plan, PortTraffic, Sample, ThinEvidence, WaitEnd};
use std::time::Duration;

fn with_thin_wait() -> Plan {
    let mut plan = plan();
    plan.shutdown.thin_wait = seconds(5);
    plan
}

fn thin() -> Event {
    Event::TrafficDetails(TrafficDetails { thin_evidence: Some(ThinEvidence::NoTraffic), ..TrafficDetails::default() })
}

fn held_by(holder: Holder, last_request: u64) -> Event {
    Event::TrafficDetails(TrafficDetails {
        holder: Some(holder),
        last_request: Some(seconds(last_request)),
        ..TrafficDetails::default()
    })
}

#[test]
fn thin_evidence_at_any_time_of_the_wait_holds_the_pod_to_the_longer_floor_and_no_longer() {
    let mut pod = Pod::serving(with_thin_wait());
    pod.delete().send(thin()).pass(TICK, &Arrivals::None, false);
    pod.send(Event::TrafficDetails(TrafficDetails::default())).pass(seconds(9), &Arrivals::None, false);
    // The drain takes one more look, which the agent makes at once.
    assert_eq!(pod.released["app"], seconds(5) + TICK);
    let report = pod.report();
    assert_eq!((report.wait_ended, report.thin_evidence), (Some(WaitEnd::NoTraffic), Some(ThinEvidence::NoTraffic)));
    assert_eq!(report.in_vain, Duration::ZERO);
}

#[test]
fn the_end_of_the_floor_is_known_for_as_long_as_the_wait_lasts() {
    let mut pod = Pod::serving(with_thin_wait());
    assert_eq!(pod.lifecycle.end_of_floor(), None);
    assert_eq!(pod.delete().lifecycle.end_of_floor(), Some(seconds(2)));
    assert_eq!(pod.send(thin()).pass(TICK, &silent(), false).lifecycle.end_of_floor(), Some(seconds(5)));
    assert_eq!(pod.pass(seconds(6), &silent(), true).lifecycle.end_of_floor(), None);
}

#[test]
fn the_longer_floor_needs_thin_evidence_a_plan_that_has_it_and_a_pod_that_served() {
    for (mut pod, event, released) in [
        (Pod::serving(with_thin_wait()), Event::Tick, 2),
        (Pod::serving(plan()), thin(), 2),
        (Pod::starting(with_thin_wait(), None), thin(), 0),
    ] {
        pod.delete().send(event).pass(seconds(9), &silent(), false);
        assert_eq!((pod.released_at("app"), pod.report().thin_evidence), (Some(released), None));
    }
    let mut hurried = Pod::serving(with_thin_wait());
    hurried.delete().send(thin()).pass(seconds(3), &silent(), false).send(Event::Hurry);
    assert_eq!((hurried.released_at("app"), hurried.report().thin_evidence), (Some(3), None));
}

#[test]
fn a_floor_as_long_as_max_wait_does_not_make_a_quiet_pod_look_busy() {
    let mut plan = with_thin_wait();
    plan.shutdown.limits.max_wait = seconds(4);
    let mut pod = Pod::serving(plan);
    pod.delete().send(thin()).pass(seconds(4) - TICK, &Arrivals::None, false);
    pod.now += TICK;
    pod.send(Event::Tick).pass(TICK, &Arrivals::None, false);
    assert_eq!((pod.released_at("app"), pod.report().wait_ended), (Some(4), Some(WaitEnd::NoTraffic)));
}

#[test]
fn a_restart_has_the_longer_floor_too() {
    let mut pod = Pod::serving(with_liveness(with_thin_wait(), 0));
    pod.probe(false).probe(false).probe(false).send(hook("app")).send(thin()).pass(seconds(9), &silent(), false);
    assert!(pod.released_at("app") == Some(5) && pod.report().restart);
}

#[test]
fn the_report_names_what_the_wait_last_awaited_after_its_floor() {
    let caller = Holder::Caller(client(8080));
    for (last, busy_for, expected) in [
        (caller, 8, (Some(client(8080)), None, None)),
        (caller, 40, (Some(client(8080)), None, None)),
        (Holder::Backlog(8080), 8, (None, Some(8080), None)),
        (caller, 2, (None, None, Some(ThinEvidence::NoTraffic))),
    ] {
        let mut pod = Pod::serving(with_thin_wait());
        pod.delete().send(thin()).pass(seconds(1), &arriving(), false);
        pod.send(held_by(last, 0)).pass(seconds(busy_for), &arriving(), false);
        pod.send(held_by(Holder::Caller(client(9000)), 0)).pass(seconds(9), &silent(), false);
        let report = pod.report();
        assert_eq!((report.held_by, report.backlog, report.thin_evidence), expected);
    }
}

#[test]
fn the_wait_is_in_vain_after_both_its_floor_and_the_last_request_unless_the_agent_was_blind() {
    let blind = Arrivals::Unseen(WaitEnd::NoSockDiag);
    for (arrivals, last_request, in_vain) in [(arriving(), 0, 28), (arriving(), 12, 18), (blind, 0, 0)] {
        let mut pod = Pod::serving(plan());
        pod.delete().send(held_by(Holder::Caller(client(8080)), last_request)).pass(seconds(31), &arrivals, false);
        assert_eq!(pod.report().in_vain, seconds(in_vain));
    }
}

#[test]
fn the_report_lists_what_was_not_waited_for_as_of_the_end_of_each_phase() {
    // The port tells in which phase a member was seen.
    let (wait, drain) = (1, 2);
    let all = |port: u16| {
        let passed_over = Sample::from_iter([client(port)]);
        let [taken_for_idle, handed_over] = [(); 2].map(|()| Sample::from_iter([connection(port)]));
        Event::TrafficDetails(TrafficDetails { passed_over, taken_for_idle, handed_over, ..TrafficDetails::default() })
    };
    for (app_drains, expected) in [
        (false, ["client 10.0.0.7 on port 1", "10.0.0.7:40000 to :2", "10.0.0.7:40000 to :2"]),
        (true, ["client 10.0.0.7 on port 1", "", "10.0.0.7:40000 to :1"]),
    ] {
        let mut plan = plan();
        plan.shutdown.app_drains = app_drains;
        plan.shutdown.no_successor = true;
        let mut pod = Pod::serving(plan);
        pod.delete().send(all(wait)).pass(seconds(3), &silent(), true);
        let report = pod.send(all(drain)).pass(TICK, &silent(), false).report();
        let lists = [&report.passed_over, &report.taken_for_idle, &report.handed_over];
        assert_eq!(lists.map(Sample::to_string), expected);
        assert!(report.no_successor);
    }
}

#[test]
fn a_wait_names_its_floor_and_then_its_holder() {
    let mut pod = Pod::serving(with_thin_wait());
    let says = |pod: &mut Pod| pod.lifecycle.waiting_for(pod.now).join("; ");
    assert_eq!(
        says(pod.delete().send(thin()).pass(seconds(3), &arriving(), false)),
        "the longer minimum wait (NoTraffic): 3.0s of 5s have passed"
    );
    assert_eq!(
        says(pod.send(held_by(Holder::Caller(client(8080)), 0)).pass(seconds(3), &arriving(), false)),
        "traffic from all callers, last from client 10.0.0.7 on port 8080: silent for 0.0s of the 1.0s needed"
    );
}

#[test]
fn the_lag_is_that_of_the_last_request_unless_a_pinned_client_never_left() {
    for (reason, arrivals, last_departure, lag) in [
        (HoldReason::NewConnections, arriving(), None, Some(seconds(20))),
        (HoldReason::OldConnections, silent(), Some(seconds(20)), Some(seconds(20))),
        (HoldReason::OldConnections, arriving(), None, None),
        (HoldReason::OldConnections, arriving(), Some(seconds(7)), Some(seconds(7))),
    ] {
        let traffic = PortTraffic { port: 80, reason };
        let last_call = seconds(20);
        let awaited = vec![Awaited {
            traffic,
            last_call,
            seen: TICK,
            needed: seconds(1),
            mean_gap: TICK,
            pause: TICK,
            goes_on: Some(true),
        }];
        let details =
            TrafficDetails { awaited, last_departure, last_request: Some(last_call), ..TrafficDetails::default() };
        let mut pod = Pod::serving(plan());
        pod.delete().send(Event::TrafficDetails(details)).pass(seconds(31), &arrivals, false);
        assert_eq!(pod.report().lag, lag, "{reason:?} {arrivals:?}");
    }
}
