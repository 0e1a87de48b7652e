//! What a drain waits for.

use crate::*;

fn pausing(age: f64, connections: Connections) -> Caller {
    let answer = Answer::Paused { pause: 15.0..15.1 };
    Caller { answer, connections, pace: Pace::Random { mean_gap: 0.1 }, ..busy(age, 0.0) }
}

fn subscribers(age: f64, client_stays: std::ops::Range<f64>) -> Caller {
    Caller {
        role: Role::Subscriber,
        pace: Pace::Random { mean_gap: 8.0 },
        request_bytes: 120..121,
        answer: Answer::Endless { gap: 2.0, client_stays },
        ..busy(age, 0.0)
    }
}

#[test]
fn a_pause_that_the_app_has_made_before_is_waited_out() {
    // A kept connection doesn't show that its answer is over, so it may be in doubt for two more pauses.
    for (connections, age, longest) in [(Connections::Fresh, 40.0, 17.0), (Connections::Kept, 200.0, 46.0)] {
        let pod = pod(age, &[pausing(age, connections)]);
        assert_held(&default_policy(), &pod, 14.0..=longest);
        assert_loses(&policy(&json!({"shutdown": {"pauses": "Ignore"}})), &pod);
    }
}

#[test]
fn pauses_that_begin_between_sampling_windows_are_learned_too() {
    let quick_at_first = Caller { active: 0.0..100.0, pace: Pace::Random { mean_gap: 0.1 }, ..busy(0.0, 0.0) };
    let slow_later = Caller { active: 100.0..200.0, ..pausing(0.0, Connections::Fresh) };
    assert_held(&default_policy(), &pod(200.0, &[quick_at_first, slow_later]), 14.0..=17.0);
}

#[test]
fn an_idle_pool_is_not_waited_for_and_the_report_says_that_it_was_taken_for_idle() {
    let pool = Caller { connections: Connections::Kept, ..busy(30.0, 0.0) };
    for Stop { held, report, .. } in stops(&default_policy(), &pod(30.0, &[pool])) {
        assert!(held <= AS_SLEEP_5 && !report.taken_for_idle.is_empty(), "{held} {report:?}");
    }
}

#[test]
fn endless_streams_are_handed_over_young_and_old_unless_the_policy_waits_for_them() {
    let subscribed = pod(240.0, &[subscribers(240.0, 4000.0..5000.0)]);
    for Stop { held, report, .. } in stops(&default_policy(), &subscribed) {
        assert!(held <= AS_SLEEP_5 && report.handed_over.count > 10 && report.cut_off.is_empty(), "{held} {report:?}");
    }
    assert_held(&policy(&json!({"shutdown": {"subscriptions": "Wait"}})), &subscribed, 89.0..=91.0);
}

#[test]
fn subscribers_that_leave_are_not_taken_for_answers_that_end_once_a_window_has_heard_some() {
    assert_held(&default_policy(), &pod(700.0, &[subscribers(700.0, 60.0..900.0)]), 5.0..=AS_SLEEP_5);
}

#[test]
fn an_answer_that_trickles_and_will_end_is_waited_for() {
    let trickling = |gap: f64, since: f64| Caller {
        active: since..240.0,
        pace: Pace::Random { mean_gap: 1.0 },
        answer: Answer::Trickle { gap, length: 40.0..41.0 },
        ..busy(0.0, 0.0)
    };
    let endless = subscribers(240.0, 4000.0..5000.0);
    let one_old = Caller {
        pace: Pace::Clockwork { period: 10.0, jitter: 0.1, drifts: false },
        active: 0.0..10.0,
        ..endless.clone()
    };
    for callers in [
        vec![trickling(2.0, 0.0)],
        vec![trickling(2.0, 215.0), one_old],
        // The app has been seen to end streams like the endless ones, or these pour out much faster.
        vec![trickling(2.0, 0.0), endless.clone()],
        vec![trickling(0.1, 215.0), endless],
    ] {
        assert_held(&default_policy(), &pod(240.0, &callers), 30.0..=91.0);
    }
}

#[test]
fn the_answer_to_a_caller_that_passes_for_a_monitor_is_drained_like_any_other() {
    for answer in [Answer::Paused { pause: 15.0..15.1 }, Answer::Trickle { gap: 2.0, length: 20.0..21.0 }] {
        for connections in [Connections::Fresh, Connections::Kept] {
            let regular = Caller { role: Role::Client, active: 0.0..60.0, ..health_check(7, 4.0) };
            let regular = Caller { answer: answer.clone(), connections, ..regular };
            assert_held(&default_policy(), &pod(60.0, &[regular, busy(60.0, 0.0)]), 10.0..=66.0);
        }
    }
}

#[test]
fn a_connection_with_tiny_requests_is_no_stream_and_has_no_pauses() {
    let pings = Caller {
        connections: Connections::Kept,
        pace: Pace::Random { mean_gap: 4.0 },
        request_bytes: 14..15,
        ..busy(240.0, 0.0)
    };
    let other = Caller { address: Ipv4Addr::new(10, 0, 1, 2), ..pings.clone() };
    for Stop { report, .. } in stops(&default_policy(), &pod(240.0, &[pings, other])) {
        assert!(report.handed_over.is_empty() && report.draining.as_secs() == 0, "{report:?}");
    }
}
