//! Pods that Lull only watches: those admitted under `mode: Observe`, and those for which it has been switched off.

use crate::{inputs::*, pod::Pod};
use lull_agent_core::lifecycle::Event;
use lull_plan::{Brief, OwnHook, Plan, Verdict, WaitEnd};

fn switch(off: bool) -> Event {
    Event::Briefed(Brief { off, ..Brief::default() })
}

#[test]
fn a_pod_that_is_switched_off_is_held_only_for_its_own_sleep_and_one_switched_on_again_in_full() {
    let held = |plan: Plan, switches: &[bool]| {
        let mut pod = Pod::serving(plan);
        for &off in switches {
            pod.send(switch(off));
        }
        pod.delete().pass(seconds(100), &arriving(), true);
        (pod.released_at("app"), pod.released_at("helper"), pod.report().observed)
    };
    let mut sleeping = plan();
    sleeping.containers[0].own_hook = Some(OwnHook::Sleep(seconds(7)));
    assert_eq!(held(plan(), &[true]), (Some(0), Some(0), true));
    assert_eq!(held(sleeping, &[true]), (Some(7), Some(0), true));
    assert_eq!(held(plan(), &[true, false]), (Some(90), Some(90), false));
}

#[test]
fn switching_off_ends_a_hold_that_has_begun_and_switching_on_does_not_resume_it() {
    let mut pod = Pod::serving(plan());
    pod.delete().pass(seconds(10), &arriving(), true).send(switch(true)).send(switch(false));
    assert_eq!((pod.released_at("app"), pod.released_at("helper")), (Some(10), Some(10)));
    let report = pod.pass(seconds(1), &arriving(), true).report();
    assert!(report.finished && report.wait_ended == Some(WaitEnd::Skipped), "{report:?}");
}

#[test]
fn a_pod_that_is_switched_off_runs_no_stop_step_but_leaves_its_registry() {
    let mut pod = Pod::serving(with_steps(plan()));
    pod.send(switch(true)).delete().pass(seconds(1), &arriving(), true);
    assert_eq!((pod.take_asked().as_str(), pod.released_at("app")), ("Out", None));
    pod.confirm(false);
    assert_eq!((pod.take_asked().as_str(), pod.released_at("app")), ("", Some(1)));
    assert!(pod.report().failed_steps.is_empty());
}

#[test]
fn a_pod_that_is_switched_off_while_it_starts_is_ready_as_far_as_lull_is_concerned() {
    let mut pod = Pod::starting(with_steps(plan()), None);
    assert!(!pod.kubelet_hears_ready());
    assert!(pod.send(switch(true)).kubelet_hears_ready());
}

#[test]
fn an_observed_pods_stop_begins_with_whichever_news_comes_first_and_gets_a_verdict() {
    for news in [Event::Briefed(Brief { deleted: true, ..Brief::default() }), Event::PodEnding] {
        let mut pod = Pod::serving(Plan { observes: true, ..plan() });
        assert!(pod.send(news).watches_exit);
        pod.pass(seconds(3), &arriving(), true).send(Event::AppExited);
        pod.send(Event::Judged { verdict: Verdict { cut: 4, ..Verdict::default() }, port_closed: None });
        let report = pod.report();
        assert!(report.observed && report.finished && report.held().is_zero(), "{report:?}");
        assert_eq!(report.verdict.map(|verdict| (verdict.cut, verdict.exit)), Some((4, seconds(3))));
    }
}

#[test]
fn an_app_that_ends_before_the_agents_copy_of_its_sleep_still_gets_a_finished_report() {
    let mut plan = Plan { observes: true, ..plan() };
    plan.containers[0].own_hook = Some(OwnHook::Sleep(seconds(10)));
    let mut pod = Pod::serving(plan);
    pod.send(Event::PodEnding).pass(seconds(8), &arriving(), true).send(Event::AppExited);
    pod.send(Event::Judged { verdict: Verdict::default(), port_closed: None }).send(Event::Terminated);
    assert!(pod.report().finished && pod.report().verdict.is_some(), "{:?}", pod.report());
}

#[test]
fn a_meshs_proxy_that_may_be_draining_outlives_the_app_of_a_pod_that_is_switched_off() {
    let mut plan = plan();
    plan.containers[1].drain_request = Some(Default::default());
    let mut pod = Pod::serving(plan);
    pod.send(Event::AppWatched).delete().pass(seconds(1), &arriving(), true).send(switch(true));
    pod.pass(seconds(3), &arriving(), true).send(Event::AppExited);
    assert_eq!((pod.released_at("app"), pod.released_at("helper")), (Some(1), Some(4)));
}
