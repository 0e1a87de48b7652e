//! The pods that are simulated, and how often each kind is drawn. Times are seconds since the pod turned ready.

use crate::{
    callers::{Answer, Caller, Connections, Pace, Role},
    random::Random,
};
use std::{net::Ipv4Addr, ops::Range};

pub const STOPS_OF_A_WORKLOAD: usize = 10;
/// The place of the first stop after a workload's change.
const CHANGES_AT: usize = 5;
/// Monitors and callers that never leave go on for longer than any stop lasts.
const PAST_ANY_STOP: f64 = 100.0;
const POLL_LENGTH: f64 = 120.0;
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
    PinnedPool,
    Channel,
    LongPolls,
    Announced,
}

/// How many of 100 pods have each kind.
const SHARES: [(Kind, u32); 17] = [
    (Kind::Busy, 19),
    (Kind::Pooled, 11),
    (Kind::Sparse, 9),
    (Kind::Rare, 3),
    (Kind::Bursty, 6),
    (Kind::Clockwork, 3),
    (Kind::Slow, 5),
    (Kind::Pausing, 4),
    (Kind::Trickling, 3),
    (Kind::Subscribed, 4),
    (Kind::BusyAndSparse, 4),
    (Kind::BusyAndClockwork, 3),
    (Kind::Idle, 3),
    (Kind::PinnedPool, 10),
    (Kind::Channel, 8),
    (Kind::LongPolls, 3),
    (Kind::Announced, 2),
];

/// What the app does on SIGTERM. Either kind closes its port at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum App {
    /// It exits at once.
    Blunt,
    /// It finishes its requests, and answers its long polls at once.
    Graceful,
}

#[derive(Clone, Debug)]
pub struct Pod {
    pub seed: u64,
    pub kind: Kind,
    pub app: App,
    /// This is the first stop since the workload's balancer or app changed.
    pub follows_a_change: bool,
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

/// What stands between a workload's clients and one of its pods.
struct Balancers {
    age: f64,
    /// It draws the same usual lags for every stop, until the workload changes its balancer.
    usual: Random,
    /// This stop's lags as a multiple of the usual ones.
    variation: f64,
    have_changed: bool,
}

impl Pod {
    /// The pod of a workload's stop at this place, counted from 0. A workload keeps its callers from stop to stop.
    pub fn draw(workload: u64, place: usize) -> Self {
        let seed = workload.wrapping_mul(STOPS_OF_A_WORKLOAD as u64).wrapping_add(place as u64);
        let lasting = &mut Random::new(workload.rotate_left(32));
        let random = &mut Random::new(seed);
        let kind = kind(lasting);
        let has_changed = lasting.chance(0.1) && place >= CHANGES_AT;
        let changes_its_app = lasting.chance(0.5);
        let is_graceful = lasting.chance(0.5) != (has_changed && changes_its_app);
        let age = if random.chance(0.01) { random.uniform(5.0..30.0) } else { random.log_uniform(30.0..1800.0) };
        let have_changed = has_changed && !changes_its_app;
        let usual = Random::new(workload.rotate_left(if have_changed { 48 } else { 40 }));
        let balancers = &mut Balancers { age, usual, variation: random.uniform(5.0 / 6.0..7.0 / 6.0), have_changed };

        let monitors = [scrapers(age, lasting), health_checks(age, lasting)].concat();
        let callers = [clients(kind, balancers, lasting), monitors].concat();
        let stall = random.chance(0.05).then(|| {
            let began = age + random.uniform(0.0..10.0);
            began..began + random.log_uniform(0.5..8.0)
        });
        Self {
            seed,
            kind,
            app: if is_graceful { App::Graceful } else { App::Blunt },
            follows_a_change: has_changed && place == CHANGES_AT,
            age,
            callers,
            stall,
            jiffy: random.pick([1, 4, 10]),
            wall_clock: random.uniform(0.0..3600.0),
        }
    }

    pub fn has_only_clients(&self) -> bool {
        !self.callers.is_empty() && self.callers.iter().all(|caller| caller.role == Role::Client)
    }

    /// Whether some real caller sends less than once a second.
    pub fn has_a_rare_caller(&self) -> bool {
        self.callers.iter().filter(|caller| caller.role != Role::Monitor).any(|caller| {
            let (Pace::Random { mean_gap: gap }
            | Pace::Bursts { mean_gap: gap, .. }
            | Pace::Clockwork { period: gap, .. }) = caller.pace;
            gap > 1.0
        })
    }
}

impl Balancers {
    /// When the next balancer sends to the pod: it hears of both its start and its stop late. Half are as quick as
    /// kube-proxy.
    fn routed(&mut self) -> Range<f64> {
        let longest = self.usual.pick([1.5, 25.0]);
        let lag = self.usual.uniform(0.0..longest) * self.variation;
        lag..self.age + lag
    }

    /// Makes a caller stay until SIGTERM, unless its workload has moved behind a balancer that takes it away.
    fn keep(&self, caller: Caller, role: Role) -> Caller {
        if self.have_changed { caller } else { Caller { role, active: 0.0..self.age + PAST_ANY_STOP, ..caller } }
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

fn clients(kind: Kind, balancers: &mut Balancers, random: &mut Random) -> Vec<Caller> {
    let smallest_request = random.whole(150..900);
    let busy = Caller {
        role: Role::Client,
        address: BALANCER,
        addresses: random.pick([1, 1, 3, 200]),
        active: balancers.routed(),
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
        Kind::BusyAndSparse => vec![beside(at_random(0.3..5.0, random), balancers, random), busy],
        Kind::BusyAndClockwork => vec![beside(poller(&busy, random), balancers, random), busy],
        Kind::Idle => Vec::new(),
        Kind::PinnedPool => {
            let pool = Caller { connections: Connections::Kept, addresses: random.pick([1, 3]), ..busy };
            vec![balancers.keep(pool, Role::Pinned)]
        }
        Kind::Channel => {
            // Compressed headers can make a request as small as a control message.
            let request_bytes = random.pick([20, 200]);
            let request_bytes = request_bytes..request_bytes + 10;
            let channel =
                Caller { connections: Connections::Shared, addresses: random.pick([1, 3]), request_bytes, ..busy };
            vec![balancers.keep(channel, Role::Pinned)]
        }
        Kind::LongPolls => {
            let polls = Caller {
                role: Role::Subscriber,
                address: SECOND_CALLER,
                pace: Pace::Random { mean_gap: random.log_uniform(0.5..5.0) },
                answer: Answer::Whole { after: POLL_LENGTH..POLL_LENGTH + 0.1 },
                ..busy.clone()
            };
            if random.chance(0.5) { vec![polls] } else { vec![polls, busy] }
        }
        Kind::Announced => vec![balancers.keep(busy, Role::Announced)],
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
fn beside(caller: Caller, balancers: &mut Balancers, random: &mut Random) -> Caller {
    let active = if random.chance(0.25) { balancers.routed() } else { caller.active.clone() };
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
        active: random.uniform(0.0..5.0)..age + PAST_ANY_STOP,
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
        active: random.uniform(0.0..5.0)..age + PAST_ANY_STOP,
        pace: Pace::Clockwork { period, jitter: period * random.pick([0.002, 0.02, 0.1]), drifts: true },
        connections: Connections::Fresh,
        request_bytes: request_bytes..request_bytes + 1,
        answer_bytes: random.whole(80..300),
        answer: Answer::Whole { after: 0.0002..0.005 },
    };
    let address = |index: u8| if index == 0 { first } else { Ipv4Addr::new(10, 0, 3, 1 + index) };
    (0..count).map(|index| Caller { address: address(index), ..check.clone() }).collect()
}
