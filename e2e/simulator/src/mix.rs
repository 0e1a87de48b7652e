//! The pods that are simulated, and how often each kind is drawn. Times are seconds since the pod turned ready.

use crate::{
    callers::{Answer, Caller, Connections, Pace, Role},
    random::Random,
};
use std::{net::Ipv4Addr, ops::Range};

/// Monitors go on calling for longer than any stop lasts.
const MONITORS_GO_ON: f64 = 100.0;
const BALANCER: Ipv4Addr = Ipv4Addr::new(10, 0, 1, 1);
const SECOND_CALLER: Ipv4Addr = Ipv4Addr::new(10, 0, 1, 2);

/// The kind of real traffic that a pod has. Any of them may have monitors too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Busy,
    Pooled,
    Sparse,
    Rare,
    Bursty,
    Clockwork,
    Slow,
    Pausing,
    Trickling,
    Subscribed,
    BusyAndSparse,
    BusyAndClockwork,
    Idle,
}

/// How many of 100 pods have each kind.
const SHARES: [(Kind, u32); 13] = [
    (Kind::Busy, 25),
    (Kind::Pooled, 15),
    (Kind::Sparse, 12),
    (Kind::Rare, 3),
    (Kind::Bursty, 8),
    (Kind::Clockwork, 4),
    (Kind::Slow, 7),
    (Kind::Pausing, 5),
    (Kind::Trickling, 4),
    (Kind::Subscribed, 6),
    (Kind::BusyAndSparse, 5),
    (Kind::BusyAndClockwork, 3),
    (Kind::Idle, 3),
];

#[derive(Clone, Debug)]
pub struct Pod {
    pub seed: u64,
    pub kind: Kind,
    /// When the pod is deleted.
    pub age: f64,
    pub callers: Vec<Caller>,
    /// A time during the stop in which the node runs neither the agent nor the callers.
    pub stall: Option<Range<f64>>,
    /// The length of the kernel's jiffy, in milliseconds.
    pub jiffy: u32,
    /// The wall clock when the pod turned ready.
    pub wall_clock: f64,
}

impl Pod {
    pub fn draw(seed: u64) -> Self {
        let random = &mut Random::new(seed);
        let kind = kind(random);
        let age = if random.chance(0.01) { random.uniform(5.0..30.0) } else { random.log_uniform(30.0..1800.0) };
        let mut callers = clients(kind, age, random);
        callers.extend(scrapers(age, random));
        callers.extend(health_checks(age, random));
        let stall = random.chance(0.05).then(|| {
            let began = age + random.uniform(0.0..10.0);
            began..began + random.log_uniform(0.5..8.0)
        });
        Self {
            seed,
            kind,
            age,
            callers,
            stall,
            jiffy: random.pick([1, 4, 10]),
            wall_clock: random.uniform(0.0..3600.0),
        }
    }

    pub fn has_only_clients(&self) -> bool {
        self.callers.iter().all(|caller| caller.role == Role::Client)
    }
}

fn kind(random: &mut Random) -> Kind {
    let mut rest = random.whole(0..100);
    for (kind, share) in SHARES {
        match rest.checked_sub(share) {
            Some(less) => rest = less,
            None => return kind,
        }
    }
    Kind::Idle
}

/// When a balancer sends to the pod: it hears of both its start and its stop late. Half are as quick as kube-proxy.
fn routed(age: f64, random: &mut Random) -> Range<f64> {
    let lag = if random.chance(0.5) { random.uniform(0.0..1.5) } else { random.uniform(0.0..25.0) };
    lag..age + lag
}

fn clients(kind: Kind, age: f64, random: &mut Random) -> Vec<Caller> {
    let smallest_request = random.whole(150..900);
    let busy = Caller {
        role: Role::Client,
        address: BALANCER,
        addresses: random.pick([1, 1, 3, 200]),
        active: routed(age, random),
        pace: Pace::Random { mean_gap: 1.0 / random.log_uniform(15.0..50.0) },
        connections: Connections::Fresh,
        request_bytes: smallest_request..smallest_request + random.pick([1, 30, 1000]),
        answer_bytes: random.log_uniform(100.0..20_000.0) as u32,
        answer: Answer::Whole { after: 0.001..0.1 },
    };
    let at_random = |gaps: Range<f64>, random: &mut Random| Caller {
        pace: Pace::Random { mean_gap: random.log_uniform(gaps) },
        addresses: 1,
        connections: random.pick([Connections::Fresh, Connections::Kept]),
        ..busy.clone()
    };
    match kind {
        Kind::Busy => vec![busy],
        Kind::Pooled => vec![Caller { connections: Connections::Kept, addresses: random.pick([1, 3]), ..busy }],
        Kind::Sparse => vec![at_random(0.3..5.0, random)],
        Kind::Rare => vec![at_random(5.0..30.0, random)],
        Kind::Bursty => {
            let pace = Pace::Bursts { mean_gap: random.uniform(2.0..10.0), requests: random.whole(3..30) };
            vec![Caller { pace, ..at_random(1.0..2.0, random) }]
        }
        Kind::Clockwork => vec![poller(&busy, random)],
        Kind::Slow => {
            let answer = Answer::Whole { after: 1.0..random.uniform(2.0..20.0) };
            vec![Caller { answer, ..at_random(0.2..1.0, random) }]
        }
        Kind::Pausing => {
            let longest = random.uniform(3.0..20.0);
            vec![Caller { answer: Answer::Paused { pause: longest / 2.0..longest }, ..at_random(0.2..1.0, random) }]
        }
        Kind::Trickling => {
            let longest = random.uniform(10.0..50.0);
            let answer = Answer::Trickle { gap: random.uniform(0.5..3.0), length: longest / 2.0..longest };
            vec![Caller { answer, ..at_random(0.5..2.0, random) }]
        }
        Kind::Subscribed => {
            // Half of these pods keep their subscribers for good, and the others lose some all the time.
            let length = if random.chance(0.5) { 4000.0..5000.0 } else { 60.0..900.0 };
            let subscribers = Caller {
                role: Role::Subscriber,
                pace: Pace::Random { mean_gap: random.uniform(8.0..20.0) },
                request_bytes: 120..121,
                answer: Answer::Endless { gap: random.uniform(2.0..10.0), client_stays: length },
                ..busy.clone()
            };
            if random.chance(0.5) { vec![subscribers] } else { vec![subscribers, busy] }
        }
        Kind::BusyAndSparse => vec![beside(at_random(0.3..5.0, random), age, random), busy],
        Kind::BusyAndClockwork => vec![beside(poller(&busy, random), age, random), busy],
        Kind::Idle => Vec::new(),
    }
}

/// A real caller that sends one request like clockwork. One in ten gets an answer as large as a scrape's.
fn poller(busy: &Caller, random: &mut Random) -> Caller {
    let request_bytes = random.whole(150..900);
    Caller {
        addresses: 1,
        pace: Pace::Clockwork { period: random.pick([1.0, 2.0, 3.0, 5.0, 10.0, 15.0]), jitter: 0.02, drifts: false },
        connections: random.pick([Connections::Fresh, Connections::Kept]),
        request_bytes: request_bytes..request_bytes + 1,
        answer_bytes: if random.chance(0.1) { random.whole(1024..20_000) } else { random.whole(100..1024) },
        ..busy.clone()
    }
}

/// Gives a second caller an address of its own. One in four comes through a balancer of its own, too.
fn beside(caller: Caller, age: f64, random: &mut Random) -> Caller {
    let active = if random.chance(0.25) { routed(age, random) } else { caller.active.clone() };
    Caller { address: SECOND_CALLER, active, ..caller }
}

/// Six pods in ten are scraped, a third of them by a pair. A pair may be masqueraded to one address.
fn scrapers(age: f64, random: &mut Random) -> Vec<Caller> {
    let count = random.pick([0, 0, 0, 0, 1, 1, 1, 1, 2, 2]);
    let share_an_address = random.chance(0.2);
    let scraper = Caller {
        role: Role::Monitor,
        address: Ipv4Addr::new(10, 0, 2, 1),
        addresses: 1,
        active: random.uniform(0.0..5.0)..age + MONITORS_GO_ON,
        pace: Pace::Clockwork { period: random.pick([5.0, 10.0, 15.0, 30.0, 60.0]), jitter: 0.05, drifts: false },
        connections: if random.chance(0.8) { Connections::Kept } else { Connections::Fresh },
        request_bytes: 330..331,
        answer_bytes: random.whole(2000..60_000),
        answer: Answer::Whole { after: 0.002..0.05 },
    };
    let last_byte = |index: u8| if share_an_address { 1 } else { 1 + index };
    (0..count).map(|index| Caller { address: Ipv4Addr::new(10, 0, 2, last_byte(index)), ..scraper.clone() }).collect()
}

/// Four pods in ten have health checks, from up to three addresses. The first may be the balancer's own.
fn health_checks(age: f64, random: &mut Random) -> Vec<Caller> {
    let count = random.pick([0, 0, 0, 0, 0, 0, 1, 2, 3, 3]);
    let first = if random.chance(0.4) { BALANCER } else { Ipv4Addr::new(10, 0, 3, 1) };
    let period = random.pick([2.0, 5.0, 10.0, 10.0, 15.0, 30.0]);
    let request_bytes = random.whole(30..140);
    let check = Caller {
        role: Role::Monitor,
        address: first,
        addresses: 1,
        active: random.uniform(0.0..5.0)..age + MONITORS_GO_ON,
        pace: Pace::Clockwork { period, jitter: period * random.pick([0.002, 0.02, 0.1]), drifts: true },
        connections: Connections::Fresh,
        request_bytes: request_bytes..request_bytes + 1,
        answer_bytes: random.whole(80..300),
        answer: Answer::Whole { after: 0.0002..0.005 },
    };
    let address = |index: u8| if index == 0 { first } else { Ipv4Addr::new(10, 0, 3, 1 + index) };
    (0..count).map(|index| Caller { address: address(index), ..check.clone() }).collect()
}
