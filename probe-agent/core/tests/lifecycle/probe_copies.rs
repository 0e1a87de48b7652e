//! The kubelet judges a container's probes. The agent's copies serve only /readyz, the start's steps and the registry.

use crate::{inputs::*, pod::Pod};
use lull_agent_core::{
    lifecycle::{Event, ProbeError},
    traffic::Listener,
};
use lull_plan::{Brief, Check, Plan};

fn undelegated(mut plan: Plan) -> Plan {
    plan.containers[0].delegated = false;
    plan
}

fn kubelet_finds(ready: bool) -> Event {
    let ready = ready.then(|| ("app".to_owned(), 0)).into_iter().collect();
    Event::Briefed(Brief { ready: Some(ready), ..Brief::default() })
}

fn cannot_read_the_answer(pod: &mut Pod) -> &mut Pod {
    let result = Err(ProbeError::Inconclusive("a folded header".into()));
    pod.send(Event::Probed { container: "app".into(), began: pod.now, result })
}

fn agent_is_ready(pod: &Pod) -> bool {
    pod.lifecycle.is_ready_for_kubelet(None, pod.now)
}

#[test]
fn a_copy_that_fails_keeps_no_pod_unready_and_leaves_none_unprotected() {
    let mut pod = Pod::starting(undelegated(plan()), None);
    assert!(agent_is_ready(cannot_read_the_answer(pod.send(listening(1)))));
    assert_eq!(pod.delete().pass(seconds(40), &arriving(), false).released_at("app"), Some(30));
}

#[test]
fn steps_begin_on_the_kubelets_verdict_where_the_copy_has_never_passed() {
    let mut pod = Pod::starting(undelegated(with_steps(plan())), None);
    assert_eq!(cannot_read_the_answer(pod.send(listening(1))).take_asked(), "Out");
    assert!(!agent_is_ready(&pod));
    assert_eq!(pod.send(kubelet_finds(true)).take_asked(), "Stage(0)");
}

#[test]
fn the_registry_follows_the_kubelets_verdict_on_an_exec_probe() {
    let mut plan = undelegated(with_steps(plan()));
    plan.containers[0].readiness = None;
    plan.containers[0].awaits_brief = true;
    let mut pod = Pod::starting(plan, None);
    assert_eq!(pod.send(listening(1)).take_asked(), "Out");
    pod.send(kubelet_finds(true)).end_job(None).end_job(None).end_job(None).end_job(None).confirm(true).take_asked();
    assert_eq!([false, true].map(|ready| pod.send(kubelet_finds(ready)).take_asked()), ["Out", "In"]);
}

#[test]
fn a_step_runner_that_runs_a_probe_stays_until_the_stop() {
    let mut plan = undelegated(with_steps(plan()));
    plan.containers[0].readiness.as_mut().unwrap().check = Check::Exec(Vec::new());
    let mut pod = Pod::starting(plan, None);
    assert!(!pod.send(Event::StepRunner { new_start: true }).finish_start(1).take_asked().contains("Dismiss"));
    assert!(pod.is_ready() && pod.delete().take_asked().contains("Dismiss"));
}

#[test]
fn a_worker_that_takes_the_port_over_is_no_restart() {
    let mut pod = Pod::serving(undelegated(with_steps(plan())));
    assert_eq!(pod.send(listening(2)).take_asked(), "");
    assert!(pod.is_ready());
    assert!(!pod.send(Event::Listening(Some(Vec::new()))).send(listening(3)).is_ready());
}

#[test]
fn an_app_that_listens_elsewhere_is_soon_taken_not_to_open_its_declared_port() {
    let mut plan = undelegated(plan());
    plan.containers[0].readiness = None;
    plan.containers[0].ports = [9000].into();
    plan.ports.expected = [9000].into();
    let mut pod = Pod::starting(plan, None);
    let elsewhere = || Event::Listening(Some(vec![Listener { id: 1, port: 8080 }]));
    assert!(!agent_is_ready(pod.send(elsewhere())));
    pod.now += seconds(5);
    assert!(agent_is_ready(pod.send(elsewhere())));
}

#[test]
fn after_a_drained_restart_the_agent_is_unready_until_its_copy_passes_or_the_kubelet_must_know() {
    let restarted = || {
        let mut pod = Pod::serving(undelegated(with_liveness(plan(), 0)));
        pod.probe(false).probe(false).probe(false);
        pod.send(hook("app")).pass(seconds(16), &arriving(), true).crash(2);
        assert!(pod.report().restart && !agent_is_ready(pod.probe(false)));
        pod
    };
    assert!(agent_is_ready(restarted().probe(true)));
    assert!(agent_is_ready(restarted().pass(seconds(10), &silent(), false)));
}
