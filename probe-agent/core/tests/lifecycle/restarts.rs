//! Stops whose cause is in doubt: restarts, and deletions whose hooks come late.

use crate::{
    inputs::*,
    pod::{Pod, TICK},
};
use lull_agent_core::{
    lifecycle::{Event, Phase, ProbeError},
    traffic::Arrivals,
};

#[test]
fn a_restart_drains_briefly_and_is_ready_again_only_when_the_new_process_passes() {
    let mut pod = Pod::serving(with_liveness(plan(), 0));
    pod.probe(false).probe(false).probe(false);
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
    let mut pod = Pod::serving(with_liveness(plan(), 1));
    pod.send(hook("helper")).pass(seconds(6), &arriving(), true);
    assert!(pod.released_at("helper") == Some(5) && pod.is_ready() && pod.reports.is_empty());
}

#[test]
fn an_app_that_dies_during_its_restarts_drain_is_ready_as_soon_as_its_successor_passes() {
    let mut pod = Pod::serving(plan());
    pod.send(hook("app")).pass(seconds(3), &arriving(), false).crash(2).pass(seconds(1), &silent(), false);
    assert!(pod.probe(true).is_ready());
}

#[test]
fn a_request_of_20s_is_drained_and_reported_however_late_the_agents_own_hook_is() {
    for plan in [plan(), with_liveness(plan(), 0)] {
        for late in [3, 8, 13, 19, 25] {
            let mut pod = Pod::serving(plan.clone());
            pod.send(hook("app"));
            for second in 0..30 {
                if second == late {
                    pod.send(Event::PodEnding);
                }
                pod.pass(seconds(1), &silent(), second < 20);
            }
            let report = pod.report();
            assert_eq!(pod.released_at("app"), Some(20), "{late} s late");
            assert!(report.finished && !report.restart && report.cut_off.is_empty(), "{late} s late: {report:?}");
            assert_eq!(pod.lifecycle.phase(), Phase::Released);
        }
    }
}

#[test]
fn a_stop_of_unknown_cause_is_reported_from_its_start_and_as_a_restart_once_the_app_is_back() {
    let mut pod = Pod::serving(plan());
    assert!(!pod.send(hook("app")).report().finished);
    pod.pass(seconds(3), &silent(), false).send(listening(1));
    assert!(pod.report().finished && !pod.report().restart);
    assert!(!pod.send(Event::Listening(Some(Vec::new()))).report().restart);
    assert!(pod.send(listening(2)).report().restart);
    // The end of a Job, say, is no reason to report that restart as the pod's drain.
    assert!(pod.probe(true).send(Event::PodEnding).send(Event::Terminated).report().restart);
}

#[test]
fn an_app_that_keeps_its_listener_through_a_slow_exit_is_not_taken_to_be_back() {
    let mut pod = Pod::serving(plan());
    pod.send(hook("app")).pass(seconds(3), &silent(), false);
    for _ in 0..90 {
        pod.send(listening(1)).pass(seconds(1), &silent(), false);
    }
    let report = pod.send(Event::Terminated).report();
    assert!(report.finished && !report.restart, "{report:?}");
}

#[test]
fn the_restart_of_an_app_with_no_listener_is_settled_when_a_deleted_pod_would_be_gone() {
    let mut pod = Pod::starting(plan(), None);
    pod.probe(true).send(hook("app")).pass(seconds(125), &Arrivals::None, false);
    assert!(!pod.report().restart);
    assert!(pod.pass(seconds(5), &Arrivals::None, false).report().restart);
}

#[test]
fn a_deletion_that_looked_like_a_restart_is_reported_when_the_agent_is_ended() {
    for ending in [Event::Terminated, Event::PodEnding] {
        let mut pod = Pod::serving(with_liveness(plan(), 0));
        pod.probe(false).probe(false).probe(false).send(hook("app")).pass(seconds(10), &silent(), true);
        assert!(pod.report().restart);
        let report = pod.send(ending).report();
        assert!(!report.restart && report.finished && report.shortened && !report.cut_off.is_empty(), "{report:?}");
    }
}

#[test]
fn the_pod_turns_unready_in_doubt_and_ready_again_when_it_turns_out_to_be_deleted() {
    let mut pod = Pod::serving(plan());
    assert!(pod.send(hook("app")).pass(seconds(1), &arriving(), false).kubelet_hears_ready());
    assert!(!pod.pass(seconds(1), &arriving(), false).kubelet_hears_ready());
    assert!(pod.send(Event::PodEnding).kubelet_hears_ready());
}

#[test]
fn a_stop_of_unknown_cause_has_a_deletions_limits_within_its_probes_grace_period() {
    // The kubelet itself enforces a grace period of 10 s, and only if the stop is a restart.
    for (grace, released) in [(None, 90), (Some(50), 45), (Some(600), 90), (Some(10), 90)] {
        let mut plan = plan();
        plan.containers[0].probe_grace_seconds = grace;
        let mut pod = Pod::serving(plan);
        pod.send(hook("app")).pass(seconds(100), &arriving(), true);
        assert_eq!((pod.released_at("app"), pod.report().shortened), (Some(released), released < 90), "{grace:?}");
    }
}

#[test]
fn a_long_wait_gives_way_so_that_the_drain_fits_in_the_probes_grace_period() {
    let mut plan = with_liveness(plan(), 0);
    plan.shutdown.limits.min_wait = seconds(95);
    plan.shutdown.limits.max_wait = seconds(95);
    let mut pod = Pod::serving(plan);
    pod.send(hook("app")).pass(seconds(100), &silent(), true);
    assert_eq!((pod.report().waiting.as_secs(), pod.report().draining.as_secs()), (40, 5));
}

#[test]
fn only_failures_from_before_the_hook_are_evidence_of_a_restart() {
    const RESTART: u64 = 7;
    const CAPPED: u64 = 45;
    const DELETION: u64 = 62;
    let failure = |began| Event::Probed {
        container: "app".into(),
        began: seconds(began),
        result: Err(ProbeError::Failed("no".into())),
    };
    let unanswered = |sent| Event::UnansweredProbe(Some(seconds(sent)));
    let probed = || with_liveness(plan(), 0);
    for (plan, before, after, held) in [
        (probed(), vec![failure(99); 3], vec![], RESTART),
        (probed(), vec![], vec![unanswered(98)], RESTART),
        (probed(), vec![failure(99); 2], vec![], CAPPED),
        (probed(), vec![], vec![failure(100); 3], CAPPED),
        (probed(), vec![], vec![unanswered(100)], CAPPED),
        (probed(), vec![], vec![unanswered(30)], CAPPED),
        (probed(), vec![], vec![unanswered(98), Event::UnansweredProbe(None)], CAPPED),
        (probed(), vec![failure(99); 3], vec![hook("helper")], CAPPED),
        (probed(), vec![failure(99); 3], vec![Event::PodEnding], DELETION),
        (plan(), vec![failure(99); 3], vec![], DELETION),
    ] {
        let case = format!("{before:?} {after:?}");
        let mut pod = Pod::serving(plan);
        pod.now = seconds(100);
        for event in before.into_iter().chain([hook("app")]).chain(after) {
            pod.send(event);
        }
        assert_eq!(pod.pass(seconds(100), &silent(), true).released_at("app"), Some(100 + held), "{case}");
    }
}

#[test]
fn a_restart_whose_hook_the_kubelet_has_killed_does_not_run_to_a_deletions_limits() {
    let mut pod = Pod::serving(plan());
    pod.send(hook("app")).pass(seconds(10), &silent(), true).send(Event::HookLost("app".into()));
    assert!(pod.send(listening(2)).pass(TICK, &silent(), true).probe(true).is_ready());
}

#[test]
fn a_helper_that_no_probe_restarts_waits_for_the_late_hooks_of_a_deletion() {
    let mut pod = Pod::serving(plan());
    pod.send(hook("helper")).pass(seconds(13), &arriving(), true);
    pod.send(hook("app")).pass(seconds(7), &silent(), true).pass(seconds(1), &silent(), false);
    assert_eq!([pod.released_at("app"), pod.released_at("helper")], [Some(20); 2]);

    let mut pod = Pod::serving(plan());
    assert_eq!(pod.send(hook("helper")).pass(seconds(40), &arriving(), true).released_at("helper"), Some(30));
}

#[test]
fn a_helper_stays_for_an_app_that_drains_itself_even_if_the_agents_own_hook_never_comes() {
    let mut plan = plan();
    plan.shutdown.app_drains = true;
    let mut pod = Pod::serving(plan);
    pod.send(hook("app")).send(hook("helper")).pass(seconds(20), &silent(), true).pass(seconds(1), &silent(), false);
    assert_eq!([pod.released_at("app"), pod.released_at("helper")], [Some(2), Some(20)]);
}

#[test]
fn a_hook_that_comes_after_the_release_runs_no_step_twice_but_a_new_app_is_drained() {
    let mut plan = plan();
    plan.stop_steps = with_steps(self::plan()).stop_steps;
    plan.stop_steps.until.clear();
    plan.shutdown.limits.leave = seconds(10);
    plan.shutdown.limits.finish = seconds(10);
    let mut pod = Pod::serving(plan);
    pod.send(hook("app")).end_job(None).pass(seconds(3), &silent(), false).end_job(None);
    assert_eq!(pod.send(Event::PodEnding).pass(seconds(5), &silent(), false).take_asked(), "OnStop(0) BeforeExit(0)");
    assert_eq!(pod.send(hook("app")).take_asked(), "OnStop(0)");
}

#[test]
fn a_report_names_an_app_whose_hook_never_came() {
    let mut pod = Pod::serving(plan());
    pod.send(Event::PodEnding).send(hook("helper")).pass(seconds(3), &silent(), false);
    assert_eq!(pod.report().unheld.as_deref(), Some("app"));
    assert_eq!(pod.send(hook("app")).report().unheld, None);
}

#[test]
fn probes_stop_with_the_hook_and_the_apps_begins_again_when_its_old_process_has_gone() {
    let mut pod = Pod::serving(plan());
    assert!(pod.send(hook("app")).probing.is_empty());
    pod.pass(seconds(3), &silent(), false).send(listening(1));
    assert_eq!(Vec::from_iter(&pod.probing), ["helper"]);
    assert_eq!(Vec::from_iter(&pod.send(listening(2)).probing), ["app", "helper"]);
}
