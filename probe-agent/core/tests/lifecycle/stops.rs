//! Deletions.

use crate::{
    inputs::*,
    pod::{Pod, TICK},
};
use lull_agent_core::{
    lifecycle::{Event, Phase},
    traffic::Arrivals,
};
use lull_plan::{OwnHook, Plan, WaitEnd};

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
fn a_deleted_pod_whose_traffic_has_stopped_turns_unready_only_if_its_exit_is_slow() {
    let mut pod = Pod::serving(plan());
    pod.delete();
    pod.pass(seconds(4), &silent(), false);
    assert!(pod.released_at("app") == Some(2) && pod.kubelet_hears_ready());
    pod.pass(seconds(2), &silent(), false);
    assert!(!pod.kubelet_hears_ready());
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
fn a_pod_that_never_served_still_gets_its_own_sleep() {
    let mut plan = plan();
    plan.containers[0].own_hook = Some(OwnHook::Sleep(seconds(20)));
    plan.shutdown.limits.min_wait = seconds(25);
    assert_eq!(
        Pod::starting(plan, None).delete().pass(seconds(30), &Arrivals::None, false).released_at("app"),
        Some(20)
    );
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
    assert_eq!(pod.report().failed_steps.words(), ["onStop[0]: exit status: 1"]);
}

#[test]
fn steps_that_never_end_are_cut_off_at_their_limits_and_reported() {
    let mut pod = Pod::serving(with_steps(plan()));
    pod.delete().send(Event::Registry { listed: false, result: Err(registry_error("refused")) }).pass(
        seconds(200),
        &silent(),
        false,
    );
    assert_eq!(pod.released_at("app"), Some(20 + 2 + 60 + 10));
    let failed = &pod.report().failed_steps;
    assert_eq!(
        (failed.count, failed.words()[0].as_str(), failed.words()[2].as_str()),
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

#[test]
fn a_stop_says_what_it_waits_for_in_each_phase() {
    let mut pod = Pod::serving(with_steps(plan()));
    let says = |pod: &mut Pod| pod.lifecycle.waiting_for(pod.now).join("; ");
    assert_eq!(says(&mut pod), "");
    assert_eq!(
        says(pod.send(hook("app"))),
        "deregistration: no answer yet; the agent's own hook has not come (cause: Unknown, limit: 120s)"
    );
    assert_eq!(says(pod.delete().confirm(false)), "onStop[0]: not finished");
    assert_eq!(says(pod.end_job(None).pass(seconds(1), &arriving(), true)), "minWait: 1.0s of 2s have passed");
    assert_eq!(
        says(pod.pass(seconds(2), &arriving(), true)),
        "traffic from all callers: silent for 0.0s of the 1.0s needed"
    );
    assert_eq!(
        says(pod.pass(seconds(1), &silent(), true)),
        "until: not finished; work in flight on 10.0.0.7:40000 to :8080"
    );
}
