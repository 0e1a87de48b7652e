//! The startup probes and `exec` readiness probes of a pod that 0.2.0 admitted, whose spec tells the agent of them.

use crate::{inputs::*, pod::Pod};
use lull_agent_core::{
    lifecycle::{Event, ProbeError},
    traffic::Arrivals,
};
use lull_plan::{ExecReadiness, Plan, WaitEnd};

const WAY_OUT: &str = "the steps wait for that: if it needs one, set startup.followProbes: false";

fn with_startup_probe(mut plan: Plan) -> Plan {
    plan.containers[0].has_startup_probe = true;
    plan
}

fn with_exec_probe(mut plan: Plan) -> Plan {
    let app = &mut plan.containers[0];
    app.readiness = None;
    app.delegated = false;
    app.exec_readiness = Some(ExecReadiness { success_threshold: 1, failure_threshold: 2 });
    plan
}

fn asking() -> Event {
    Event::KubeletAsking("app".into())
}

fn exec(pod: &mut Pod, passes: bool) -> &mut Pod {
    let result = if passes { Ok(()) } else { Err(ProbeError::Failed("exit status: 1".into())) };
    pod.send(Event::ExecProbed { container: "app".into(), began: pod.now, result })
}

#[test]
fn no_step_runs_before_the_startup_probe_has_passed() {
    let mut pod = Pod::starting(with_startup_probe(with_steps(plan())), None);
    assert_eq!(pod.send(listening(1)).probe(true).take_asked(), "Out");
    assert_eq!(pod.lifecycle.blockers(pod.now), ["container app: its startup probe has yet to pass", WAY_OUT]);
    assert_eq!(pod.send(asking()).take_asked(), "Stage(0)");
}

#[test]
fn after_a_crash_the_kubelets_last_questions_about_the_old_process_do_not_count() {
    let mut pod = Pod::starting(with_startup_probe(plan()), None);
    assert!(pod.send(asking()).send(listening(1)).probe(true).is_ready());
    pod.now += seconds(60);
    pod.send(Event::Listening(Some(Vec::new()))).send(asking());
    assert!(!pod.send(listening(2)).probe(true).is_ready());
    assert!(pod.send(asking()).is_ready());
}

#[test]
fn the_registry_follows_an_exec_probe_under_its_thresholds() {
    let mut pod = Pod::starting(with_exec_probe(with_steps(plan())), None);
    assert_eq!(exec(pod.send(listening(1)), false).take_asked(), "Out");
    assert_eq!(pod.lifecycle.blockers(pod.now), ["container app: its readiness probe failed: exit status: 1", WAY_OUT]);
    exec(&mut pod, true).end_job(None).end_job(None).end_job(None).end_job(None).confirm(true).take_asked();
    assert_eq!([false, false, true].map(|passes| exec(&mut pod, passes).take_asked()), ["", "Out", "In"]);
}

#[test]
fn neither_probe_fails_an_answer_to_the_kubelet_which_would_only_delay_the_start() {
    let mut pod = Pod::starting(with_startup_probe(plan()), None);
    assert!(pod.send(listening(1)).probe(true).send(asking()).kubelet_hears_ready());
    let mut pod = Pod::starting(with_exec_probe(plan()), None);
    assert!(!exec(&mut pod, false).is_ready() && pod.lifecycle.is_ready_for_kubelet(None, pod.now));
}

#[test]
fn a_pod_whose_exec_probe_the_agent_never_heard_of_may_have_callers_and_waits_for_them() {
    let mut pod = Pod::starting(with_exec_probe(plan()), None);
    pod.send(listening(1)).delete().pass(seconds(40), &arriving(), false);
    assert_eq!(pod.released_at("app"), Some(30));

    let mut pod = Pod::starting(with_startup_probe(plan()), None);
    pod.send(listening(1)).probe(true).delete().pass(seconds(1), &Arrivals::None, false);
    assert_eq!(pod.report().wait_ended, Some(WaitEnd::NeverServed));
}

#[test]
fn a_restarted_agent_keeps_the_pod_ready_until_it_hears_otherwise() {
    for plan in [with_startup_probe(plan()), with_exec_probe(plan())] {
        assert!(Pod::starting(plan, Pod::serving(self::plan()).saved).send(listening(1)).is_ready());
    }
}

#[test]
fn no_container_can_speak_for_a_probe_that_the_agent_runs() {
    assert!(!exec(Pod::starting(plan(), None).send(listening(1)), true).is_ready());
}

#[test]
fn a_restarted_agent_does_not_take_a_container_for_ready_whose_probe_was_failing() {
    let mut pod = Pod::starting(with_exec_probe(plan()), None);
    exec(exec(exec(pod.send(listening(1)), true), false), false);
    let mut pod = Pod::starting(with_exec_probe(plan()), pod.saved);
    assert!(!pod.send(listening(1)).is_ready() && exec(&mut pod, true).is_ready());

    let mut pod = Pod::serving(plan());
    pod.probe(false).probe(false).probe(false);
    let mut pod = Pod::starting(plan(), pod.saved);
    assert!(!pod.send(listening(1)).is_ready() && pod.probe(true).is_ready());
}

#[test]
fn a_container_that_never_listens_again_has_passed_its_startup_probe_if_the_kubelet_goes_on_asking() {
    let mut pod = Pod::starting(with_startup_probe(plan()), None);
    pod.send(asking()).send(listening(1)).probe(true).send(Event::Listening(Some(Vec::new())));
    pod.now += seconds(10);
    pod.probe(true).send(asking());
    assert!(!pod.lifecycle.blockers(pod.now).concat().contains("startup"));
}
