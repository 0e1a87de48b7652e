//! What a stop does with its workload's history, and what it tells of its end.

use crate::{inputs::*, pod::Pod};
use lull_agent_core::{
    lifecycle::Event,
    traffic::{Arrivals, Listener, RequestKind, Work},
};
use lull_plan::{Brief, HoldReason, Irreplaceable, Lessons, Plan, PortTraffic, Verdict};

fn briefed(plan: Plan, history: Lessons, irreplaceable: Option<Irreplaceable>) -> Pod {
    let mut pod = Pod::serving(plan);
    pod.send(Event::Briefed(Brief { history, irreplaceable, ..Brief::default() })).delete();
    pod
}

#[test]
fn an_earlier_lag_holds_a_quiet_pod_within_its_limit_unless_that_helps_nobody_or_the_policy_ignores_it() {
    let held = |lag: u64, plan: Plan, irreplaceable| {
        let mut pod = briefed(plan, Lessons { lag: seconds(lag), ..Lessons::default() }, irreplaceable);
        pod.pass(seconds(100), &Arrivals::None, false).released_at("app")
    };
    let mut ignoring = plan();
    ignoring.shutdown.ignores_history = true;
    assert_eq!(held(10, plan(), None), Some(15));
    assert_eq!(held(u64::MAX, plan(), None), Some(30));
    assert_eq!(held(10, plan(), Some(Irreplaceable::ForAllServices)), Some(2));
    assert_eq!(held(10, ignoring, None), Some(2));
}

#[test]
fn long_work_is_left_to_an_app_that_has_ended_it_cleanly_but_short_requests_and_other_ports_are_drained() {
    let long_work = PortTraffic { port: 8080, reason: HoldReason::LongWork };
    let stop = |port: u16, kind: RequestKind| {
        let mut work = Work::default();
        work.add(connection(port), kind);
        let mut pod = briefed(plan(), Lessons { never_ends: [long_work].into(), ..Lessons::default() }, None);
        pod.pass_with(seconds(100), &silent(), &work);
        (pod.released_at("app"), pod.report().shortcuts.len(), pod.report().waited_in_vain_for.len())
    };
    assert_eq!(stop(8080, RequestKind::Ordinary), (Some(2), 1, 0));
    assert_eq!(stop(8080, RequestKind::Short), (Some(62), 0, 0));
    assert_eq!(stop(9090, RequestKind::Old), (Some(62), 0, 1));
}

#[test]
fn the_last_report_has_the_verdict_with_the_time_that_the_app_took() {
    let mut pod = briefed(plan(), Lessons::default(), None);
    assert!(!pod.pass(seconds(1), &silent(), false).watches_exit);
    assert!(pod.pass(seconds(86), &silent(), false).watches_exit && pod.report().verdict.is_none());
    let released = pod.released["app"];
    let exited = pod.now;
    pod.send(Event::AppExited).pass(seconds(3), &silent(), false);
    pod.send(Event::Judged {
        verdict: Verdict { cut: 2, ..Verdict::default() },
        port_closed: Some(released + seconds(8)),
    });
    let expected = Verdict { cut: 2, listened: seconds(8), exit: exited - released, ..Verdict::default() };
    assert_eq!(pod.report().verdict, Some(expected));
}

#[test]
fn a_declared_port_that_never_listened_is_reported_and_not_waited_for_again() {
    let mut plan = plan();
    plan.containers[0].readiness = None;
    plan.containers[0].delegated = false;
    plan.ports.expected = [8080].into();
    let stop_after = |history: Lessons, listeners: Vec<Listener>, age: u64| {
        let mut pod = Pod::starting(plan.clone(), None);
        pod.send(Event::Briefed(Brief { history, ..Brief::default() })).send(Event::Listening(Some(listeners)));
        let is_ready = pod.pass(seconds(age), &Arrivals::None, false).is_ready();
        (is_ready, pod.delete().pass(seconds(10), &Arrivals::None, false).report().unused_ports.len())
    };
    let known = || Lessons { unused_ports: [8080].into(), ..Lessons::default() };
    assert_eq!(stop_after(Lessons::default(), Vec::new(), 10), (false, 0));
    assert_eq!(stop_after(Lessons::default(), Vec::new(), 70), (true, 1));
    assert_eq!(stop_after(known(), Vec::new(), 1), (true, 1));
    assert_eq!(stop_after(known(), vec![Listener { id: 1, port: 8080 }], 1), (true, 0));
}
