//! The lull rule, on simulated sockets and a clock of the test's own.
#![cfg(test)]

use lull_agent_core::traffic::{
    Accepts, Arrivals, Input, Listing, Look, ProxiedArrivals, Shape, Socket, Traffic, Watch, Work,
    classify::{self, Class, Classifier},
};
use lull_plan::{Address, Check, Container, HoldReason, Liveness, Party, Plan, Probe, ProxiedPort, Silence, WaitEnd};
use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    time::Duration,
};

const KUBELET: u8 = 1;
const MAX_WAIT: u64 = 30_000;
const REQUEST: Shape = Shape { request: 100, answer: 0, is_scrape: false };

fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// A connection whose one request came and was answered this many milliseconds ago.
fn answered(id: u64, caller: u8, since_in: u64, since_out: u64) -> Socket {
    Socket {
        id,
        local: SocketAddr::from(([10, 0, 0, 100], 8080)),
        peer: SocketAddr::from(([10, 0, 0, caller], 40_000)),
        queued: false,
        bytes_in: 100,
        bytes_out: 100,
        segments_in: 1,
        segments_out: 1,
        since_in: millis(since_in),
        since_out: millis(since_out),
        since_ack: millis(since_out),
        reply_overdue: false,
        peer_has_closed: false,
    }
}

/// The same connection after this many requests and responses.
fn exchanged(socket: Socket, requests: u32, responses: u32) -> Socket {
    Socket {
        segments_in: requests,
        segments_out: responses,
        bytes_in: 100 * u64::from(requests),
        bytes_out: 100 * u64::from(responses),
        ..socket
    }
}

fn look(traffic: &mut Traffic, open: impl IntoIterator<Item = Socket>, now: Duration) {
    traffic.step(Input::Look(Look::at_sockets(open)), now);
}

/// Short connections: who calls, and at which millisecond.
type Calls = Vec<(u64, u8)>;

fn every(gap: u64, caller: u8, times: std::ops::Range<u64>) -> Calls {
    times.step_by(gap as usize).map(|at| (at, caller)).collect()
}

struct Run {
    /// Milliseconds from the stop until the rule saw a lull, at most `MAX_WAIT`.
    waited: u64,
    /// The share of the time before the stop in which the close feed was open.
    feed_share: f64,
}

/// Plays the observer: closes are heard only while wanted, and the counter always counts.
fn run(plan: &Plan, calls: Calls, stop: u64) -> Run {
    run_with_sizes(plan, calls, stop, |_| 100)
}

/// `size` gives the bytes of the request that is made at a millisecond.
fn run_with_sizes(plan: &Plan, mut calls: Calls, stop: u64, size: impl Fn(u64) -> u64) -> Run {
    calls.sort_unstable();
    let mut calls = calls.into_iter().zip(0..).peekable();
    let mut traffic = Traffic::new(plan, false);
    traffic.step(Input::KubeletAt(IpAddr::from([10, 0, 0, KUBELET])), Duration::ZERO);
    let mut wants_feed = traffic.step(Input::Watch(Watch::Learn), Duration::ZERO).wants_close_feed;
    let mut now = 0;
    let mut feed_millis = 0;
    loop {
        if now == stop {
            wants_feed = traffic.step(Input::Watch(Watch::Arrivals), millis(now)).wants_close_feed;
        }
        let is_open = wants_feed.unwrap();
        traffic.step(Input::CloseFeed { is_open }, millis(now));
        let step = if now < stop { 1000 } else { 100 };
        if now < stop && is_open {
            feed_millis += step;
        }
        now += step;
        let mut count = 0.0;
        while let Some(((at, caller), id)) = calls.next_if(|((at, _), _)| *at < now) {
            count += 1.0;
            if is_open {
                traffic.step(Input::Closed(Socket { bytes_in: size(at), ..answered(id, caller, 0, 0) }), millis(at));
            }
        }
        let accepts = (now <= stop).then_some(Accepts { count, wall_clock: millis(now) });
        wants_feed = traffic.step(Input::Tick(accepts), millis(now)).wants_close_feed;
        look(&mut traffic, [], millis(now));
        let lull = !matches!(traffic.snapshot().arrivals, Arrivals::Silent(silence) if silence.seen < silence.needed);
        if now > stop && (lull || now - stop == MAX_WAIT) {
            return Run { waited: now - stop, feed_share: feed_millis as f64 / stop as f64 };
        }
    }
}

fn waited(calls: impl IntoIterator<Item = Calls>, stop: u64) -> u64 {
    run(&Plan::default(), calls.into_iter().flatten().collect(), stop).waited
}

#[test]
fn busy_traffic_ends_a_second_after_its_last_request_however_late_that_is() {
    assert_eq!(waited([every(20, 2, 0..20_001)], 20_000), 1000);
    assert_eq!(waited([every(20, 2, 0..28_001)], 20_000), 9000);
    assert_eq!(waited([every(20, 2, 0..100_000)], 20_000), MAX_WAIT);
}

#[test]
fn a_slower_caller_needs_about_fourteen_of_its_gaps() {
    assert!((2800..=3400).contains(&waited([every(200, 2, 0..20_001)], 20_000)));
}

#[test]
fn one_early_gap_does_not_set_the_silence_and_a_recurring_one_does() {
    assert_eq!(waited([vec![(0, 2)], every(20, 2, 9000..10_001)], 10_000), 1000);
    let bursts = (0..5).map(|burst| every(1, 2, burst * 5000..burst * 5000 + 101));
    assert_eq!(waited(bursts, 21_000), 2 * 4900 - 900);
}

#[test]
fn a_busy_caller_does_not_mask_a_sparse_one_even_between_sampling_windows() {
    for stop in [25_000, 200_000, 2_000_000] {
        let waited = waited([every(20, 2, 0..stop), every(3000, 3, 0..stop + 8000)], stop);
        assert!(waited > 8000, "{stop}: {waited}");
    }
}

#[test]
fn one_off_visitors_do_not_hold_a_busy_pod() {
    let visitors = (10..250).map(|caller| every(30, caller, u64::from(caller) * 70..u64::from(caller) * 70 + 200));
    assert_eq!(waited(visitors.chain([every(20, 2, 0..20_001)]), 20_000), 1000);
}

#[test]
fn no_traffic_needs_no_silence_and_a_single_request_ten_seconds() {
    assert_eq!(waited([], 20_000), 100);
    assert_eq!(waited([vec![(16_000, 2)]], 20_000), 6000);
}

#[test]
fn a_change_between_windows_is_noticed_by_the_counter() {
    let sparse_from_100s = every(2000, 2, 100_000..128_000);
    assert!(waited([sparse_from_100s.clone()], 120_000) > 8000);
    assert!(waited([every(20, 2, 0..100_000), sparse_from_100s], 120_000) > 8000);
    assert_eq!(waited([vec![(100_000, 2)]], 104_000), 8000);
}

#[test]
fn the_close_feed_is_open_a_twentieth_of_the_time_under_steady_traffic_and_hardly_at_all_without() {
    let feed_share = |calls: Calls| run(&Plan::default(), calls, 3_000_000).feed_share;
    for gap in [50, 10_000] {
        assert!((0.045..0.07).contains(&feed_share(every(gap, 2, 0..3_000_000))), "{gap}");
    }
    assert!(feed_share(Vec::new()) < 0.011);
}

#[test]
fn liveness_probes_are_discounted_and_real_traffic_from_the_kubelets_address_is_not() {
    let liveness = Some(Liveness { port: 8080, period: millis(5000) });
    let plan = Plan { containers: vec![Container { liveness, ..Container::default() }], ..Plan::default() };
    let probes: Calls = every(5000, KUBELET, 0..25_000)
        .into_iter()
        .zip([0, 900, 0, 1500, 0])
        .map(|((at, from), late)| (at + late, from))
        .collect();
    let waited = |others: Calls| run(&plan, [probes.clone(), others].concat(), 25_000).waited;
    assert_eq!(waited(Vec::new()), 100);
    assert_eq!(waited(every(20, 2, 0..25_001)), 1000);
    assert!(waited(every(5000, KUBELET, 2500..33_000)) > 8000);
}

/// A client from the kubelet's address takes the places of some probes, which then pass for a caller of their own.
#[test]
fn displaced_liveness_probes_are_no_monitor_to_wait_for_and_a_real_poller_still_is() {
    let liveness = Some(Liveness { port: 8080, period: millis(2000) });
    let plan = Plan { containers: vec![Container { liveness, ..Container::default() }], ..Plan::default() };
    let size = |at: u64| if at.is_multiple_of(2000) { 100 } else { 200 };
    let waited =
        |others: Calls| run_with_sizes(&plan, [every(2000, KUBELET, 0..28_000), others].concat(), 28_000, size).waited;
    assert_eq!(waited(every(20, KUBELET, 1..12_000)), 100);
    for phase in [500, 1500] {
        assert!(waited(every(2000, KUBELET, phase..36_000)) > 8000, "{phase}");
    }
}

fn probed_each_second() -> Plan {
    let check = Check::TcpSocket(Address { host: None, port: 8080 });
    let second = millis(1000);
    let probe = Probe {
        check,
        initial_delay: Duration::ZERO,
        period: second,
        timeout: second,
        success_threshold: 1,
        failure_threshold: 3,
    };
    Plan { containers: vec![Container { readiness: Some(probe), ..Container::default() }], ..Plan::default() }
}

#[test]
fn readiness_probes_go_on_in_a_stop_and_hold_nothing_while_callers_from_their_address_do() {
    let probes = || every(1000, KUBELET, 503..100_000);
    let waited = |calls: Calls| {
        let size = |at| if at % 1000 == 503 { 90 } else { 100 };
        run_with_sizes(&probed_each_second(), [probes(), calls].concat(), 60_000, size).waited
    };
    assert_eq!(waited(Vec::new()), 100);
    assert!((9000..10_000).contains(&waited(every(20, KUBELET, 0..68_000))));
    assert!((8000..MAX_WAIT).contains(&waited(every(700, KUBELET, 0..68_000))));
    assert_eq!(run(&Plan::default(), probes(), 60_000).waited, MAX_WAIT);
}

#[test]
fn probes_that_come_in_bunches_or_before_their_address_is_known_or_that_are_seen_half_sent_are_no_traffic() {
    let mut traffic = Traffic::new(&probed_each_second(), false);
    traffic.step(Input::Watch(Watch::Learn), Duration::ZERO);
    for second in 1..200 {
        if second == 3 {
            traffic.step(Input::KubeletAt(IpAddr::from([10, 0, 0, KUBELET])), millis(2500));
        }
        // Of each 40 probes, four are held up until the fifth.
        let now = millis(1000 * if (20..24).contains(&(second % 40)) { second / 40 * 40 + 24 } else { second });
        let probe = answered(second, KUBELET, 0, 0);
        if second % 7 == 0 {
            look(&mut traffic, [exchanged(probe, 0, 0)], now);
        }
        traffic.step(Input::Closed(probe), now);
        look(&mut traffic, [], now);
    }
    assert_eq!(traffic.snapshot().arrivals, Arrivals::None);
}

#[test]
fn probes_that_have_piled_up_between_two_listings_are_no_traffic_in_whatever_order_they_are_listed() {
    let mut traffic = Traffic::new(&probed_each_second(), false);
    traffic.step(Input::KubeletAt(IpAddr::from([10, 0, 0, KUBELET])), Duration::ZERO);
    traffic.step(Input::Watch(Watch::Learn), Duration::ZERO);
    let newest_first = (0..10).map(|age| exchanged(answered(age, KUBELET, 1000 * age, 1000 * age), 1, 0));
    look(&mut traffic, newest_first, millis(30_000));
    assert_eq!(traffic.snapshot().arrivals, Arrivals::None);
}

#[test]
fn a_probe_that_a_helper_passes_on_to_the_app_is_no_traffic_and_its_other_calls_are() {
    let mut plan = Plan { app: "app".into(), ..probed_each_second() };
    plan.containers.push(Container { name: "app".into(), ports: [9000].into(), ..Container::default() });
    let mut classifier = Classifier::new(&plan);
    classifier.set_kubelet_address([10, 0, 0, KUBELET].into());
    let probe = answered(1, KUBELET, 0, 0);
    let inner = Socket { local: ([127, 0, 0, 1], 9000).into(), peer: ([127, 0, 0, 1], 40_000).into(), ..probe };
    for (socket, at, class) in [
        (probe, 1000, Class::Kubelet),
        (inner, 1500, Class::Client),
        (inner, 2002, Class::Kubelet),
        (inner, 2010, Class::Client),
    ] {
        assert_eq!(classifier.new_connection(&socket, millis(at), true, None), class, "at {at}");
    }
}

#[test]
fn the_first_window_begins_anew_when_the_kubelet_first_reaches_the_agent() {
    let mut traffic = Traffic::new(&probed_each_second(), false);
    traffic.step(Input::Watch(Watch::Learn), Duration::ZERO);
    for (second, is_asked, is_open) in [(70, false, false), (71, true, true), (110, true, false)] {
        let now = Duration::from_secs(second);
        if is_asked {
            traffic.step(Input::KubeletAt(IpAddr::from([10, 0, 0, KUBELET])), now);
        }
        let wanted = traffic.step(Input::Tick(Some(Accepts { count: 0.0, wall_clock: now })), now).wants_close_feed;
        assert_eq!(wanted, Some(is_open), "at {second}");
    }
}

#[test]
fn traffic_is_a_sure_reason_only_while_clients_open_connections() {
    for (opens_connections, doubt) in [(true, None), (false, Some(HoldReason::OldConnections))] {
        let mut traffic = stopping(&Plan::default(), false);
        let mut details = None;
        for round in 1..=100 {
            let id = if opens_connections { round.into() } else { 0 };
            let count = if opens_connections { 1 } else { round };
            let sockets = Look::at_sockets([exchanged(answered(id, 2, 5, 5), count, count)]);
            details = traffic.step(Input::Look(sockets), millis(u64::from(round) * 100)).reading.map(|it| it.details);
        }
        assert_eq!(details.unwrap().doubt, doubt);
    }
}

#[test]
fn random_callers_that_lag_are_never_left_behind() {
    let mut random = fastrand::Rng::with_seed(1);
    for mean_gap in [5.0, 50.0, 300.0, 1000.0] {
        for _ in 0..40 {
            let gaps = std::iter::successors(Some(0.0), |at| Some(at - mean_gap * random.f64().ln()));
            let calls: Calls = gaps.map(|at: f64| (at as u64, 2)).take_while(|(at, _)| *at < 28_000).collect();
            let last = calls.last().unwrap().0;
            assert!(20_000 + waited([calls], 20_000) > last, "{mean_gap}");
        }
    }
}

fn stopping(plan: &Plan, restarted: bool) -> Traffic {
    let mut traffic = Traffic::new(plan, restarted);
    traffic.step(Input::Watch(Watch::Arrivals), Duration::ZERO);
    traffic.step(Input::CloseFeed { is_open: true }, Duration::ZERO);
    traffic
}

fn silence_seen(traffic: &Traffic) -> Duration {
    let Arrivals::Silent(silence) = traffic.snapshot().arrivals else { panic!("{traffic:?}") };
    silence.seen
}

#[test]
fn a_slow_request_arrives_when_it_begins_and_not_again_when_it_closes() {
    let mut traffic = stopping(&Plan::default(), false);
    look(&mut traffic, [exchanged(answered(1, 2, 500, 500), 1, 0)], millis(1000));
    traffic.step(Input::Closed(answered(1, 2, 1300, 0)), millis(1800));
    look(&mut traffic, [], millis(2000));
    assert_eq!((traffic.counts().arrivals_seen, silence_seen(&traffic)), (1, millis(1500)));
}

#[test]
fn a_request_on_an_old_connection_is_an_arrival_unless_the_app_drains_itself() {
    for (app_drains, seen) in [(false, 100), (true, 5000)] {
        let mut plan = Plan::default();
        plan.shutdown.app_drains = app_drains;
        let mut traffic = stopping(&plan, false);
        look(&mut traffic, [answered(1, 2, 0, 0)], millis(1000));
        look(&mut traffic, [exchanged(answered(1, 2, 100, 100), 2, 2)], millis(6000));
        assert_eq!(silence_seen(&traffic), millis(seen));
    }
}

#[test]
fn many_busy_connections_cost_about_an_arrival_each_and_need_no_longer_a_silence() {
    const CONNECTIONS: u32 = 10_000;
    for callers in [1, 200, CONNECTIONS] {
        let mut traffic = Traffic::new(&Plan::default(), false);
        traffic.step(Input::Watch(Watch::Learn), Duration::ZERO);
        for round in 1..=5 {
            let busy = |id: u32| Socket {
                peer: SocketAddr::from((Ipv4Addr::from(id % callers + 1), 40_000)),
                ..exchanged(answered(id.into(), 0, 0, 0), round * 1000, round * 1000)
            };
            let before = traffic.counts().arrivals_seen;
            look(&mut traffic, (0..CONNECTIONS).map(busy), millis(u64::from(round) * 3000));
            assert!(traffic.counts().arrivals_seen - before <= u64::from(CONNECTIONS) + 257 * (64 + 61), "{callers}");
        }
        let Arrivals::Silent(silence) = traffic.snapshot().arrivals else { panic!("{callers}") };
        assert_eq!(silence.needed, millis(1000), "{callers}");
    }
}

/// The silence needed after looks 5 s apart at one caller's connections. Each connection is given as its number of
/// requests between two looks, and the milliseconds from the last of them to the look.
fn silence_needed_after(looks: u32, connections: &[(u32, u64)]) -> Duration {
    let mut traffic = Traffic::new(&Plan::default(), false);
    traffic.step(Input::Watch(Watch::Learn), Duration::ZERO);
    for round in 0..=looks {
        let sockets = connections.iter().zip(0..).map(|(&(requests, since), id)| {
            let since = if round == 0 { 0 } else { since };
            exchanged(answered(id, 2, since, since), 1 + round * requests, 1 + round * requests)
        });
        look(&mut traffic, sockets, millis(u64::from(round + 1) * 5000));
    }
    let Arrivals::Silent(silence) = traffic.snapshot().arrivals else { panic!("{traffic:?}") };
    silence.needed
}

#[test]
fn connections_that_were_busy_early_in_a_look_hide_neither_a_sparse_nor_a_busy_one() {
    let early = [(64, 4900); 2];
    assert!(silence_needed_after(1, &[&early[..], &[(3, 200)]].concat()) >= millis(3200));
    assert_eq!(silence_needed_after(3, &[&early[..], &[(1000, 0); 100]].concat()), millis(1000));
}

#[test]
fn lost_events_count_as_traffic_and_an_agent_that_cannot_know_says_so() {
    let mut traffic = stopping(&Plan::default(), false);
    look(&mut traffic, [answered(1, 2, 0, 0)], millis(1000));
    traffic.step(Input::ClosesLost, millis(8000));
    look(&mut traffic, [], millis(8300));
    assert_eq!(silence_seen(&traffic), millis(300));
    traffic.step(Input::CloseFeed { is_open: false }, millis(8300));
    assert_eq!(traffic.snapshot().arrivals, Arrivals::Unseen(WaitEnd::NoSockDiag));

    let mut restarted = Traffic::new(&Plan::default(), true);
    restarted.step(Input::Watch(Watch::Learn), Duration::ZERO);
    for (now, arrivals) in [(29_000, Arrivals::Unseen(WaitEnd::AgentRestarted)), (30_000, Arrivals::None)] {
        look(&mut restarted, [], millis(now));
        assert_eq!(restarted.snapshot().arrivals, arrivals);
    }
}

#[test]
fn only_a_listing_in_a_stop_gives_a_reading() {
    for (watch, look, gives_reading) in [
        (Watch::Learn, Look::at_sockets([]), false),
        (Watch::Arrivals, Look::default(), false),
        (Watch::Arrivals, Look::at_sockets([]), true),
        (Watch::Work, Look::at_sockets([]), true),
    ] {
        let mut traffic = Traffic::new(&Plan::default(), false);
        traffic.step(Input::Watch(watch), Duration::ZERO);
        assert_eq!(traffic.step(Input::Look(look), millis(100)).reading.is_some(), gives_reading, "{watch:?}");
    }
}

#[test]
fn a_failed_listing_leaves_the_work_unknown_unless_the_kernel_can_never_list() {
    for (has_listed, reason, work) in [
        (true, WaitEnd::NoSockDiag, None),
        (false, WaitEnd::TooManyConnections, None),
        (false, WaitEnd::NoSockDiag, Some(Work::default())),
    ] {
        let mut traffic = stopping(&Plan::default(), false);
        traffic.step(Input::Watch(Watch::Work), Duration::ZERO);
        if has_listed {
            look(&mut traffic, [], millis(100));
        }
        let failed = Look { listing: Listing::Failed(reason), ..Look::default() };
        let snapshot = traffic.step(Input::Look(failed), millis(200)).reading.unwrap().snapshot;
        assert_eq!((snapshot.arrivals, snapshot.work), (Arrivals::Unseen(reason), work));
        look(&mut traffic, [], millis(300));
        assert_eq!(traffic.snapshot().arrivals, Arrivals::None);
    }
}

/// The work that is left after these looks at one connection, a second apart, during a drain.
fn work_after(looks: &[Socket]) -> Work {
    let mut traffic = stopping(&Plan::default(), false);
    traffic.step(Input::Watch(Watch::Work), Duration::ZERO);
    for (socket, second) in looks.iter().zip(100..) {
        look(&mut traffic, [*socket], Duration::from_secs(second));
    }
    traffic.snapshot().work.unwrap()
}

#[test]
fn a_connection_is_busy_idle_or_given_five_seconds() {
    let tie = |since: u64| exchanged(answered(1, 2, since, since), 20, 20);
    for (what, socket, held) in [
        ("a first request", exchanged(answered(1, 2, 50_000, 50_000), 1, 0), true),
        ("the client spoke last", exchanged(answered(1, 2, 50_000, 50_004), 21, 20), true),
        ("bytes in a queue", Socket { queued: true, ..answered(1, 2, 60_000, 50_000) }, true),
        ("a response that flows", answered(1, 2, 9000, 500), true),
        ("a response that ended", answered(1, 2, 9000, 1500), false),
        ("a tie on a first request", answered(1, 2, 1500, 1500), false),
        ("a tie with an overdue reply", Socket { reply_overdue: true, since_ack: millis(49_960), ..tie(50_000) }, true),
        ("a tie that the client acknowledged", Socket { since_ack: millis(1460), ..tie(1500) }, false),
        ("a fresh tie", tie(4900), true),
        ("an old tie", tie(5000), false),
        ("a TLS handshake and its tickets", exchanged(answered(1, 2, 4000, 3996), 3, 2), true),
        ("a new connection with no request yet", exchanged(answered(1, 2, 2000, 2000), 0, 0), true),
        ("an old one", exchanged(answered(1, 2, 5000, 5000), 0, 0), false),
    ] {
        assert_eq!(work_after(&[socket]).in_flight.count, usize::from(held), "{what}");
    }
}

#[test]
fn a_drain_waits_for_a_half_closed_client_and_not_for_a_probe_that_the_kubelet_gave_up_on() {
    let unanswered = |id, caller| Socket { queued: true, ..exchanged(answered(id, caller, 0, 0), 1, 0) };
    let given_up = |caller| Socket { peer_has_closed: true, bytes_in: 101, ..unanswered(9, caller) };
    for (what, socket, held) in [
        ("a probe that was given up", given_up(KUBELET), false),
        ("a probe that may yet be answered", unanswered(9, KUBELET), true),
        ("a request of another size from that address", Socket { bytes_in: 200, ..given_up(KUBELET) }, true),
        ("a request from another address", given_up(2), true),
    ] {
        let mut traffic = stopping(&probed_each_second(), false);
        traffic.step(Input::KubeletAt(IpAddr::from([10, 0, 0, KUBELET])), Duration::ZERO);
        for second in 1..4 {
            traffic.step(Input::Closed(answered(second, KUBELET, 0, 0)), millis(1000 * second));
        }
        traffic.step(Input::Watch(Watch::Work), millis(4000));
        look(&mut traffic, [socket], millis(4000));
        assert_eq!(traffic.snapshot().work.unwrap().in_flight.count, usize::from(held), "{what}");
    }
}

#[test]
fn doubt_lasts_twice_the_longest_request_seen() {
    for (still, held) in [(15_000, 1), (17_000, 0)] {
        let mut traffic = stopping(&Plan::default(), false);
        look(&mut traffic, [exchanged(answered(1, 2, 7500, 7500), 1, 0)], millis(20_000));
        traffic.step(Input::Closed(answered(1, 2, 8000, 0)), millis(20_500));
        traffic.step(Input::Watch(Watch::Work), millis(21_000));
        look(&mut traffic, [exchanged(answered(2, 2, still, still), 20, 20)], millis(21_000));
        assert_eq!(traffic.snapshot().work.unwrap().in_flight.count, held);
    }
}

#[test]
fn a_connection_is_held_to_the_end_of_its_current_request_and_no_further() {
    let asked = exchanged(answered(1, 2, 10, 900), 20, 19);
    let next_request = work_after(&[asked, exchanged(asked, 21, 20)]);
    assert_eq!(
        (next_request.in_flight.count, next_request.stayed_busy.words()),
        (0, vec!["10.0.0.2:40000 to :8080".to_owned()])
    );

    let responding = |requests, responses| exchanged(answered(1, 2, 500, 10), requests, responses);
    let upload_then_download = work_after(&[asked, exchanged(asked, 30, 19), responding(40, 30), responding(40, 60)]);
    let window_updates =
        work_after(&[responding(20, 20), responding(20, 30), Socket { bytes_in: 2026, ..exchanged(asked, 22, 40) }]);
    let paused_stream = work_after(&[
        responding(20, 20),
        responding(20, 21),
        responding(20, 22),
        exchanged(answered(1, 2, 9000, 3000), 20, 22),
    ]);
    for work in [upload_then_download, window_updates, paused_stream] {
        assert_eq!((work.in_flight.count, work.stayed_busy.count), (1, 0));
    }
}

/// What the rule makes of calls that go straight to the app and calls through the proxy, with a look each second.
fn silence_at(end: u64, mut direct: Calls, mut proxied: Calls) -> Option<Silence> {
    direct.sort_unstable();
    proxied.sort_unstable();
    let mut direct = direct.into_iter().zip(0..).peekable();
    let mut proxied = proxied.into_iter().peekable();
    // These callers are all clockwork, and stand for real ones.
    let mut plan = Plan::default();
    plan.callers.monitors_are_traffic = true;
    let mut traffic = stopping(&plan, false);
    for now in (1000..=end).step_by(1000) {
        while let Some(((at, caller), id)) = direct.next_if(|((at, _), _)| *at < now) {
            traffic.step(Input::Closed(answered(id, caller, 0, 0)), millis(at));
        }
        let mut arrivals = ProxiedArrivals::default();
        while let Some((at, caller)) = proxied.next_if(|(at, _)| *at < now) {
            arrivals.push_request(millis(at), IpAddr::from([10, 0, 0, caller]), 8080, REQUEST);
        }
        traffic.step(Input::Look(Look { proxied: Some(arrivals), ..Look::at_sockets([]) }), millis(now));
    }
    match traffic.snapshot().arrivals {
        Arrivals::Silent(silence) => Some(silence),
        Arrivals::None => None,
        Arrivals::Unseen(reason) => panic!("{reason:?}"),
    }
}

fn still_to_run(silence: Option<Silence>) -> Duration {
    silence.map_or(Duration::ZERO, |silence| silence.needed.saturating_sub(silence.seen))
}

#[test]
fn a_caller_that_is_seen_by_the_kernel_and_by_the_proxy_is_one_caller() {
    let busy = every(20, 2, 0..20_000);
    // Two occasions on one route make no regular, so the busy caller masks them. A third does, on either route.
    let slowest = |proxied_caller: u8| {
        let direct = [busy.clone(), vec![(5000, 3), (15_000, 3)]].concat();
        let proxied = [busy.clone(), vec![(10_000, proxied_caller)]].concat();
        silence_at(20_000, direct, proxied).unwrap()
    };
    assert_eq!(slowest(4).needed, millis(1000));
    assert_eq!(slowest(3).caller, Some(Party::Host { address: [10, 0, 0, 3].into() }));
    assert!(slowest(3).needed > millis(10_000));
}

#[test]
fn busy_traffic_on_one_route_does_not_mask_sparse_traffic_on_the_other() {
    let busy = every(20, 2, 0..30_000);
    let from_the_same_address = every(3000, 2, 0..30_000);
    let from_one_off_visitors: Calls = (0..10).map(|visitor| (u64::from(visitor) * 3000, 10 + visitor)).collect();
    for sparse in [from_the_same_address, from_one_off_visitors] {
        assert!(still_to_run(silence_at(30_000, busy.clone(), sparse.clone())) > millis(30_000));
        assert!(still_to_run(silence_at(30_000, sparse, busy.clone())) > millis(30_000));
    }
}

#[test]
fn traffic_on_one_route_never_shortens_the_wait_for_the_other() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut some_calls = || -> Calls {
        let mut calls = Vec::new();
        for _ in 0..random.usize(1..4) {
            let gap = random.choice([50, 300, 2000, 9000]).unwrap();
            calls.extend(every(gap, random.u8(2..5), random.u64(0..10_000)..random.u64(10_000..20_000)));
        }
        calls
    };
    for _ in 0..200 {
        let direct = some_calls();
        let proxied = some_calls();
        let direct_alone = still_to_run(silence_at(20_000, direct.clone(), Vec::new()));
        let proxied_alone = still_to_run(silence_at(20_000, Vec::new(), proxied.clone()));
        assert!(still_to_run(silence_at(20_000, direct, proxied)) >= direct_alone.max(proxied_alone));
    }
}

#[test]
fn a_crowd_at_the_proxy_pushes_out_no_caller_that_the_kernel_has_seen() {
    let mut traffic = stopping(&Plan::default(), false);
    for ((at, caller), id) in [every(20, 2, 0..10_000), every(3000, 3, 0..9000)].concat().into_iter().zip(0..) {
        traffic.step(Input::Closed(answered(id, caller, 0, 0)), millis(at));
    }
    look(&mut traffic, [], millis(10_000));
    let mut crowd = ProxiedArrivals::default();
    for at in (10_000..14_000).step_by(50) {
        for member in 0..256 {
            crowd.push_request(millis(at), Ipv4Addr::from(1000 + member).into(), 8080, REQUEST);
        }
    }
    traffic.step(Input::ProxiedBatch(crowd), millis(14_000));
    let Arrivals::Silent(silence) = traffic.snapshot().arrivals else { panic!("{traffic:?}") };
    assert_eq!(silence.caller, Some(Party::Host { address: [10, 0, 0, 3].into() }));
}

#[test]
fn arrivals_that_the_proxy_has_no_room_for_still_end_a_silence() {
    let mut traffic = stopping(&Plan::default(), false);
    let caller = IpAddr::from([10, 0, 0, 2]);
    let mut arrivals = ProxiedArrivals::default();
    for _ in 0..ProxiedArrivals::CAPACITY {
        arrivals.push_request(millis(1000), caller, 8080, REQUEST);
    }
    arrivals.push_request(millis(8000), caller, 8080, REQUEST);
    traffic.step(Input::ProxiedBatch(arrivals), millis(8100));
    traffic.step(Input::ProxiedBatch(ProxiedArrivals::default()), millis(8300));
    assert_eq!(silence_seen(&traffic), millis(300));
}

#[test]
fn an_http2_connection_that_goes_on_to_new_calls_is_let_go_and_a_stream_with_pings_is_not() {
    // For each look: the client's segments, and the app's. Each has 30 bytes, which is no more than a control message.
    for (from_client, from_app, is_held) in [(2, 2, false), (1, 3, true)] {
        let mut traffic = stopping(&Plan::default(), false);
        traffic.step(Input::Watch(Watch::Work), Duration::ZERO);
        for round in 1..=20 {
            let socket = exchanged(answered(1, 2, 5, 20), from_client * round, from_app * round);
            let socket =
                Socket { bytes_in: 300 + socket.bytes_in * 3 / 10, bytes_out: socket.bytes_out * 3 / 10, ..socket };
            look(&mut traffic, [socket], millis(u64::from(round) * 100));
        }
        assert_eq!(!traffic.snapshot().work.unwrap().in_flight.is_empty(), is_held, "{from_client} to {from_app}");
    }
}

#[test]
fn a_socket_is_classed_by_its_ends() {
    let mut plan = Plan::default();
    plan.ports.ignored = [9090, 5856].into();
    let mut classifier = Classifier::new(&plan);
    classifier.add_proxied_port(5856);
    for port in [8080, 9090, 5856] {
        classifier.add_pod_port(port);
    }
    for (local_port, peer_port, is_own, class) in [
        (8080, 40_000, false, Class::Client),
        (8080, 40_000, true, Class::Own),
        (8080, 0, false, Class::NoPeer),
        (9090, 40_000, false, Class::NotATrafficPort),
        (41_000, 5432, false, Class::NotATrafficPort),
        (5856, 40_000, false, Class::ToTheProxy),
    ] {
        let mut socket = answered(1, 2, 0, 0);
        socket.local.set_port(local_port);
        socket.peer.set_port(peer_port);
        assert_eq!(classifier.socket(&mut socket, |_| is_own), class);
    }
}

#[test]
fn a_new_connection_is_let_off_only_while_the_pod_serves() {
    let liveness = Some(Liveness { port: 8080, period: millis(5000) });
    let plan = Plan { containers: vec![Container { liveness, ..Container::default() }], ..Plan::default() };
    let probe = answered(1, KUBELET, 0, 0);
    let mute = exchanged(answered(2, 2, 0, 0), 0, 0);
    for (socket, closed, watch, class) in [
        (probe, true, Watch::Learn, Class::Kubelet),
        (probe, true, Watch::Arrivals, Class::Client),
        (mute, false, Watch::Learn, Class::NoRequestYet),
        (mute, true, Watch::Learn, Class::Client),
        (mute, false, Watch::Work, Class::Client),
    ] {
        let mut classifier = Classifier::new(&plan);
        classifier.set_kubelet_address(probe.peer.ip());
        let learning_since = (watch == Watch::Learn).then_some(Duration::ZERO);
        assert_eq!(classifier.new_connection(&socket, Duration::ZERO, closed, learning_since), class, "{watch:?}");
    }
}

#[test]
fn at_the_proxy_all_but_a_listed_path_is_a_client() {
    let port = ProxiedPort { ignore_paths: vec!["/health".into()], ..ProxiedPort::default() };
    assert_eq!(classify::proxied("/health", &port), Class::IgnoredPath);
    assert_eq!(classify::proxied("/", &port), Class::Client);
}

#[test]
fn a_stream_whose_client_closes_soon_after_its_last_part_is_taken_to_have_ended() {
    let mut plan = Plan::default();
    plan.shutdown.limits.timeout = millis(8000);
    for (closes_after, subscriptions) in [(80, 2), (700, 3)] {
        let mut traffic = stopping(&plan, false);
        // Each stream has a part a second since it began, the last of them `quiet` milliseconds ago.
        let stream =
            |id: u64, age: u32, quiet: u64| exchanged(answered(id, 2, u64::from(age) * 1000 + 900, quiet), 1, age + 1);
        for second in 0..=34 {
            let now = millis(u64::from(second) * 1000 + 900);
            let mut open = vec![stream(1, second, 800), stream(2, second, 800)];
            match second {
                20..27 => open.push(stream(3, second - 20, 800)),
                27 => drop(traffic.step(Input::Closed(stream(3, 7, closes_after)), now)),
                30.. => open.push(stream(4, second - 30, 800)),
                _ => {}
            }
            look(&mut traffic, open, now);
        }
        assert_eq!(traffic.counts().subscriptions, subscriptions, "{closes_after}");
    }
}

#[test]
fn a_probe_that_the_apps_exit_cuts_is_no_clients_unless_its_address_has_had_other_calls() {
    let is_clients = |earlier_calls: u64, caller: u8| {
        let mut traffic = Traffic::new(&probed_each_second(), false);
        traffic.step(Input::KubeletAt(IpAddr::from([10, 0, 0, KUBELET])), Duration::ZERO);
        traffic.step(Input::Watch(Watch::Arrivals), Duration::ZERO);
        for id in 0..earlier_calls {
            traffic.step(Input::Closed(Socket { bytes_in: 900 + id, ..answered(id, KUBELET, 0, 0) }), millis(500));
        }
        look(&mut traffic, [], millis(600));
        traffic.ending_of(exchanged(answered(99, caller, 0, 0), 1, 0), millis(1000), millis(1010)).is_clients
    };
    assert_eq!([is_clients(0, KUBELET), is_clients(20, KUBELET), is_clients(0, 2)], [false, true, true]);
}

#[test]
fn a_probe_that_a_stalled_app_has_kept_waiting_is_no_clients_but_a_connection_from_before_the_stop_is() {
    let is_clients = |opened_in_the_stop: bool| {
        let mut traffic = Traffic::new(&probed_each_second(), false);
        traffic.step(Input::KubeletAt(IpAddr::from([10, 0, 0, KUBELET])), Duration::ZERO);
        let waiting = |since_in| exchanged(answered(1, KUBELET, since_in, since_in), 1, 0);
        look(&mut traffic, (!opened_in_the_stop).then(|| waiting(0)), millis(100));
        traffic.step(Input::Watch(Watch::Arrivals), millis(200));
        look(&mut traffic, [waiting(if opened_in_the_stop { 0 } else { 500 })], millis(600));
        traffic.ending_of(waiting(900), millis(1000), millis(1500)).is_clients
    };
    assert_eq!([true, false].map(is_clients), [false, true]);
}
