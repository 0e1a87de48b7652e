//! Starts, readiness and crashes.

use crate::{inputs::*, pod::Pod};
use lull_agent_core::{
    lifecycle::{Effect, Event, Phase},
    traffic::{Arrivals, Watch},
};
use lull_plan::{Action, Timed};

const WHOLE_START: &str = "Stage(0) Stage(1) Warmup OnReady(0) In";

#[test]
fn a_crash_shows_in_the_listeners_and_leads_back_to_checking() {
    let mut pod = Pod::serving(plan());
    pod.crash(2);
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
        plan.containers[1].ports.insert(8080);
        if required { &mut plan.ports.required } else { &mut plan.ports.expected }.insert(9000);
        let mut pod = Pod::starting(plan, None);
        pod.send(listening(1)).probe(true).pass(seconds(59), &Arrivals::None, false);
        assert!(pod.lifecycle.blockers(pod.now)[0].starts_with("port 9000"));
        assert_eq!(pod.pass(seconds(2), &Arrivals::None, false).kubelet_hears_ready(), !required);
    }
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
fn an_app_whose_port_has_closed_is_probed_at_once() {
    let mut pod = Pod::serving(plan());
    let effects = pod.lifecycle.step(Event::Listening(Some(Vec::new())), pod.now);
    assert!(effects.contains(&Effect::Probe { container: "app".into(), delayed: false }));
}

#[test]
fn a_restarted_agent_does_not_wait_again_for_a_declared_port() {
    let mut plan = plan();
    plan.ports.expected.insert(9000);
    assert!(Pod::starting(plan, Pod::serving(self::plan()).saved).send(listening(1)).is_ready());
}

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
        .send(Event::Registry { listed: true, result: Err(registry_error("refused")) });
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
    assert!(pod.send(Event::Registry { listed: true, result: Err(registry_error("down")) }).kubelet_hears_ready());

    let mut pod = Pod::starting(with_steps(plan()), pod.saved);
    assert_eq!(pod.finish_start(1).take_asked(), "In");
    assert_eq!(pod.crash(2).finish_start(2).take_asked(), format!("Out {WHOLE_START}"));
}

#[test]
fn steps_in_the_container_wait_for_its_runner_which_also_tells_of_a_new_start() {
    let mut plan = plan();
    plan.startup.on_ready = vec![Timed { step: Action::Exec(Vec::new()), timeout: seconds(10) }];
    let mut pod = Pod::starting(plan, None);
    assert_eq!(pod.probe(true).take_asked(), "");
    for _ in 0..2 {
        pod.send(Event::StepRunner { new_start: true })
            .probe(true)
            .send(Event::StepRunner { new_start: false })
            .end_job(None);
        assert!(pod.take_asked() == "OnReady(0) Dismiss" && pod.is_ready());
    }
}
