//! When the proxy is told to close WebSockets and event streams, and what the verdict makes of that.

use crate::{inputs::*, pod::Pod};
use lull_agent_core::{
    lifecycle::Event,
    traffic::{ClosableStreams, RequestKind, Work},
};
use lull_plan::{Brief, HoldReason, Irreplaceable, Lessons, PortTraffic, Verdict};

const LONG_WORK: PortTraffic = PortTraffic { port: 8080, reason: HoldReason::LongWork };

fn deleted(brief: Brief) -> Pod {
    let mut plan = plan();
    plan.shutdown.limits.close_streams = seconds(30);
    let mut pod = Pod::serving(plan);
    pod.send(Event::Briefed(brief)).delete();
    pod
}

fn knowing_that_streams_never_end() -> Brief {
    Brief { history: Lessons { never_ends: [LONG_WORK].into(), ..Lessons::default() }, ..Brief::default() }
}

fn idle(open: usize) -> Work {
    Work { streams: ClosableStreams { open, app_ends_some: false }, ..Work::default() }
}

fn streaming(open: usize) -> Work {
    let mut work = idle(open);
    work.add(connection(8080), RequestKind::Old);
    work
}

/// The whole seconds at which the closing begins and ends, if it begins before SIGTERM.
fn window(pod: &mut Pod, work: &Work) -> Option<(u64, u64)> {
    while pod.released_at("app").is_none() {
        if let Some((from, to)) = pod.lifecycle.shedding(pod.now).closes_streams() {
            return Some((from.as_secs(), to.as_secs()));
        }
        pod.pass_with(crate::pod::TICK, &silent(), work);
    }
    pod.lifecycle.shedding(pod.now).closes_streams().map(|(from, to)| (from.as_secs(), to.as_secs()))
}

#[test]
fn streams_have_their_whole_timeout_unless_earlier_stops_have_shown_that_they_never_end() {
    assert_eq!(window(&mut deleted(Brief::default()), &streaming(10)), Some((62, 62)));
    assert_eq!(window(&mut deleted(knowing_that_streams_never_end()), &streaming(10)), Some((2, 2)));
}

#[test]
fn the_time_over_which_streams_are_closed_grows_with_their_number_up_to_half_of_the_timeout() {
    for (open, end) in [(10, 2), (2000, 22), (50_000, 32)] {
        assert_eq!(window(&mut deleted(Brief::default()), &idle(open)), Some((2, end)), "{open}");
    }
}

#[test]
fn there_is_time_to_close_them_even_after_a_full_wait_and_a_full_drain() {
    let mut pod = deleted(Brief::default());
    pod.pass_with(seconds(89), &arriving(), &streaming(2000));
    assert_eq!(window(&mut pod, &streaming(2000)), Some((90, 110)));
}

#[test]
fn the_app_has_sigterm_once_they_have_closed_or_soon_after_their_time() {
    for (left, released) in [(0, 10), (1, 24)] {
        let mut pod = deleted(Brief::default());
        pod.pass_with(seconds(10), &silent(), &idle(2000)).pass_with(seconds(60), &silent(), &idle(left));
        assert_eq!(pod.released_at("app"), Some(released));
    }
}

#[test]
fn an_irreplaceable_pod_closes_idle_streams_at_once_and_leaves_busy_ones_to_the_app() {
    let alone = || deleted(Brief { irreplaceable: Some(Irreplaceable::ForAllServices), ..Brief::default() });
    assert!(window(&mut alone(), &idle(2000)).is_some_and(|(from, to)| from == to));
    assert_eq!(window(&mut alone(), &streaming(2000)), None);
}

#[test]
fn an_event_stream_counts_as_cut_unless_it_is_known_to_be_endless() {
    let stop = |brief: Brief, app_ends_some: bool| {
        let mut pod = deleted(brief);
        let mut work = streaming(3);
        work.streams.app_ends_some = app_ends_some;
        window(&mut pod, &work);
        pod.pass_with(seconds(1), &silent(), &Work::default());
        let verdict = Verdict { closed_streams: 3, cut_streams: 3, ..Verdict::default() };
        pod.send(Event::Judged { verdict, port_closed: None });
        let report = pod.report();
        (report.verdict.unwrap().cut_streams, report.waited_in_vain_for.contains(&LONG_WORK))
    };
    assert_eq!(stop(Brief::default(), false), (3, true));
    assert_eq!(stop(knowing_that_streams_never_end(), false), (0, false));
    assert_eq!(stop(Brief::default(), true), (3, false), "an app that ends some may have ended these");
    assert_eq!(stop(knowing_that_streams_never_end(), true), (3, false));
}
