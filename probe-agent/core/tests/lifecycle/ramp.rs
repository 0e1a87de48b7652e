//! The weight of the pod's entry, and what else of a start outlives the agent.

use crate::{inputs::*, pod::Pod};
use lull_agent_core::{lifecycle::Event, traffic::Arrivals};
use lull_plan::{Entry, Plan, Registry};

fn ramped() -> Plan {
    Plan { registry: Some(Registry::Consul(Entry { ramp: seconds(120), ..Entry::default() })), ..plan() }
}

fn weight_after(pod: &mut Pod, more_seconds: u64) -> u8 {
    pod.pass(seconds(more_seconds), &Arrivals::None, false).weight.unwrap()
}

#[test]
fn the_weight_rises_from_the_first_listing_and_is_full_only_at_the_end() {
    let mut pod = Pod::starting(ramped(), None);
    assert_eq!(weight_after(pod.send(listening(1)).probe(true), 200), 1);
    pod.confirm(true);
    assert_eq!([5, 1, 54, 59, 1, 900].map(|more| weight_after(&mut pod, more)), [1, 5, 50, 95, 100, 100]);
    assert_eq!(Pod::serving(with_steps(plan())).weight, None);
}

#[test]
fn it_begins_again_after_a_restart_of_the_app_and_after_nothing_else() {
    let mut pod = Pod::serving(ramped());
    assert_eq!(weight_after(&mut pod, 60), 50);

    let mut pod = Pod::starting(ramped(), pod.saved);
    assert_eq!(pod.finish_start(1).weight, Some(50));
    assert_eq!(weight_after(&mut pod, 60), 100);
    assert_eq!(pod.probe(false).probe(false).probe(false).probe(true).confirm(true).weight, Some(100));

    assert_eq!(Pod::starting(ramped(), pod.saved.clone()).finish_start(2).weight, Some(1));
    assert_eq!(pod.finish_start(2).weight, Some(1));
    assert_eq!(weight_after(&mut pod, 30), 25);
}

#[test]
fn a_warm_ups_result_is_kept_for_as_long_as_the_process_that_it_warmed() {
    let mut pod = Pod::starting(with_steps(plan()), None);
    let ticket = pod.send(listening(1)).probe(true).end_job(None).end_job(None).job.unwrap().0;
    pod.send(Event::Warmed { ticket, result: warm() }).finish_start(1);

    let mut pod = Pod::starting(with_steps(plan()), pod.saved);
    assert_eq!(pod.send(listening(1)).lifecycle.warmup(), Some(warm()));
    assert_eq!(pod.crash(2).lifecycle.warmup(), None);
}
