//! What holds for any plan and any order of events.

use crate::{
    generators::{PORTS, any_event, any_plan},
    inputs::{hook, plan, seconds, silent},
    pod::{Pod, TICK},
};
use lull_agent_core::{
    lifecycle::Event,
    traffic::{Arrivals, Listener},
};
use lull_plan::{Brief, Plan};
use proptest::{
    collection::vec,
    prelude::*,
    test_runner::{Config, RngSeed},
};
use std::time::Duration;

/// Events, each with the ticks that pass before it.
type History = Vec<(u32, Event)>;

fn any_history(longest: usize, allowed: fn(&Event) -> bool) -> impl Strategy<Value = History> {
    vec((0..40_u32, any_event()), 0..longest).prop_map(move |mut history| {
        history.retain(|(_, event)| allowed(event));
        history
    })
}

fn any_deletion() -> impl Strategy<Value = Vec<Event>> {
    Just(vec![hook("app"), hook("helper"), Event::PodEnding]).prop_shuffle()
}

fn pod_lives_on(event: &Event) -> bool {
    !matches!(event, Event::PodEnding | Event::Terminated)
}

fn keeps_hooks(event: &Event) -> bool {
    !matches!(event, Event::HookLost(_))
}

/// The clock stops at `until`.
fn play(pod: &mut Pod, history: History, until: Duration) {
    for (ticks, event) in history {
        for _ in 0..ticks {
            pod.now = (pod.now + TICK).min(until);
            pod.send(Event::Tick);
        }
        pod.send(event);
        // None of these may panic, in any state.
        drop((
            pod.lifecycle.shedding(pod.now),
            pod.lifecycle.dropped(pod.now),
            pod.lifecycle.warnings(),
            pod.lifecycle.waiting_for(pod.now),
        ));
    }
}

/// Plays a healthy app whose listeners have IDs from `first_id`. It does only what the lifecycle asks for.
fn behave(pod: &mut Pod, first_id: u64) {
    let listeners: Vec<Listener> = (first_id..).zip(PORTS).map(|(id, port)| Listener { id, port }).collect();
    pod.send(Event::OutOfService(false)).send(Event::Listening(Some(listeners)));
    pod.send(Event::StepRunner { new_start: true });
    for _ in 0..10 {
        for container in pod.probing.clone() {
            pod.send(Event::StartupProbed { container: container.clone(), began: pod.now, result: Ok(()) });
            pod.send(Event::Probed { container, began: pod.now, result: Ok(()) });
        }
        let restarts = u32::try_from(first_id).unwrap() + 1;
        let ready = ["app", "helper"].map(|name| (name.to_owned(), restarts)).into();
        pod.send(Event::Briefed(Brief { ready: Some(ready), ..Brief::default() }));
        for container in ["app", "helper"] {
            pod.send(Event::KubeletAsking(container.into()));
            pod.send(Event::ExecProbed { container: container.into(), began: pod.now, result: Ok(()) });
        }
        if pod.job.is_some() {
            pod.end_job(None);
        }
        pod.confirm(true);
    }
}

fn serving(plan: Plan) -> Pod {
    let mut pod = Pod::starting(plan, None);
    behave(&mut pod, 1);
    assert!(pod.is_ready());
    pod
}

proptest! {
    #![proptest_config(Config { cases: 256, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    /// The grace period is the hold, the app's exit and a margin, so the hold is the bound.
    #[test]
    fn under_any_order_of_events_a_deletion_releases_every_hook_within_the_hold(
        plan in any_plan(),
        has_served in any::<bool>(),
        before in any_history(15, |_| true),
        hooks in any_deletion(),
        after in any_history(40, keeps_hooks),
    ) {
        // With no hold at all the app's stop is over before a helper's hook comes, which then waits as if alone.
        prop_assume!(!plan.shutdown.limits.hold().is_zero());
        let hold = plan.shutdown.limits.hold() + plan.shutdown.helper_delay;
        let mut pod = if has_served { serving(plan) } else { Pod::starting(plan, None) };
        play(&mut pod, before, Duration::MAX);
        pod.released.clear();
        let limit = pod.now + hold;
        let hooks = hooks.into_iter().map(|event| (0, event));
        play(&mut pod, hooks.chain(after).chain([(1200, Event::Tick)]).collect(), limit);

        prop_assert!(pod.now == limit && pod.released.contains_key("app") && pod.released.contains_key("helper"), "{:?}", pod.released);
        prop_assert!(!pod.is_ready() && pod.probing.is_empty());
        prop_assert!(pod.report().finished && !pod.report().restart);
        prop_assert!(pod.reports.iter().all(|report| serde_json::to_string(report).unwrap().len() < 2048));
    }

    #[test]
    fn a_pod_that_served_is_never_released_before_min_wait(
        hooks in any_deletion(),
        after in vec(any_event().prop_filter("these skip the wait", |event| !matches!(event, Event::Hurry | Event::Briefed(Brief { grace: Some(_), .. } | Brief { off: true, .. }))), 19),
    ) {
        let mut pod = Pod::serving(plan());
        for event in hooks {
            pod.send(event);
        }
        for event in after {
            pod.now += TICK;
            prop_assert!(pod.send(event).released.is_empty());
        }
    }

    #[test]
    fn however_late_the_agents_own_hook_is_an_app_that_no_probe_restarts_is_held_as_long(
        mut plan in any_plan(),
        late in 0..100_u64,
        work_ends in 0..60_u64,
    ) {
        plan.containers[0].liveness = None;
        plan.containers[0].probe_grace_seconds = None;
        let [on_time, delayed] = [0, late].map(|late| {
            let mut pod = serving(plan.clone());
            pod.send(hook("app")).send(hook("helper"));
            for second in 0..100 {
                if second == late {
                    pod.send(Event::PodEnding);
                }
                pod.pass(seconds(1), &silent(), second < work_ends);
            }
            pod.released
        });
        for container in ["app", "helper"] {
            prop_assert!(delayed[container] >= on_time[container], "{on_time:?} {delayed:?}");
        }
    }

    #[test]
    fn no_stop_goes_unreported_when_the_agent_is_ended_before_the_app_is_back(
        plan in any_plan(),
        before in any_history(15, pod_lives_on),
        after in any_history(15, |event| !matches!(event, Event::Listening(_) | Event::StepRunner { .. })),
    ) {
        let mut pod = serving(plan.clone());
        play(&mut pod, before, Duration::MAX);
        pod.pass(plan.shutdown.limits.hold() + seconds(1), &Arrivals::None, false);
        behave(&mut pod, 10);
        pod.reports.clear();
        // The kubelet ends a deleted pod within its grace period.
        let deadline = pod.now + plan.shutdown.longest();
        play(pod.send(hook("app")), after, deadline);
        prop_assert!(!pod.send(Event::Terminated).report().restart);
    }

    /// This fails if the lifecycle forgets to begin a probe, a job or a registration again.
    #[test]
    fn after_any_history_short_of_a_deletion_a_healthy_app_turns_ready_again(
        plan in any_plan(),
        history in any_history(40, pod_lives_on),
    ) {
        let mut pod = serving(plan.clone());
        play(&mut pod, history, Duration::MAX);
        pod.pass(plan.shutdown.limits.hold() + plan.shutdown.helper_delay + seconds(1), &Arrivals::None, false);
        behave(&mut pod, 10);
        prop_assert!(pod.is_ready() && pod.kubelet_hears_ready(), "{:?}", pod.lifecycle.blockers(pod.now));
    }
}
