//! Turns a pod's callers into the packets that they and the app exchange.

use crate::{
    kernel::{Packet, Segment},
    mix::Pod,
    random::Random,
};
use std::{collections::HashMap, net::Ipv4Addr, ops::Range};

const HEAD_BYTES: u32 = 120;
const MESSAGE_BYTES: u32 = 60;
const ROUND_TRIP: f64 = 0.0005;
/// After a stall, the callers get a core this much later than the agent does.
const WAKING: f64 = 0.3;
/// No stop lasts this long, so later packets can't matter.
const HORIZON: f64 = 100.0;

#[derive(Clone, Debug)]
pub struct Caller {
    pub role: Role,
    pub address: Ipv4Addr,
    /// Each request comes from one of this many addresses, counted from `address`.
    pub addresses: u32,
    pub active: Range<f64>,
    pub pace: Pace,
    pub connections: Connections,
    pub request_bytes: Range<u32>,
    pub answer_bytes: u32,
    pub answer: Answer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Only a client's requests can be lost.
    Client,
    /// Its stream never ends, so it has to connect again after any stop.
    Subscriber,
    Monitor,
}

#[derive(Clone, Copy, Debug)]
pub enum Pace {
    Random {
        mean_gap: f64,
    },
    /// The gaps between bursts vary by half.
    Bursts {
        mean_gap: f64,
        requests: u32,
    },
    /// Each call is up to `jitter` late. If it `drifts`, the next period counts from that call.
    Clockwork {
        period: f64,
        jitter: f64,
        drifts: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Connections {
    Fresh,
    /// An idle connection is used again, and none is ever closed.
    Kept,
}

#[derive(Clone, Debug)]
pub enum Answer {
    Whole {
        after: Range<f64>,
    },
    /// The head comes at once, and the body after the pause.
    Paused {
        pause: Range<f64>,
    },
    Trickle {
        gap: f64,
        length: Range<f64>,
    },
    Endless {
        gap: f64,
        client_stays: Range<f64>,
    },
}

/// All that happens on a pod's connections, if nothing ever stops the app.
#[derive(Default)]
pub struct Script {
    /// These are in order of time.
    pub packets: Vec<Packet>,
    /// The address of each connection.
    pub peers: Vec<Ipv4Addr>,
    /// When the answer to the last request of a client ends. Stopping the app before then loses a request.
    pub last_answer: f64,
}

impl Script {
    pub fn of(pod: &Pod) -> Self {
        let mut script = Self::default();
        let random = &mut Random::new(!pod.seed);
        for caller in &pod.callers {
            script.add_caller(caller, pod.age + HORIZON, random);
        }
        script.packets.sort_by(|one, other| one.at.total_cmp(&other.at));
        if let Some(stall) = &pod.stall {
            let delayed = |at: f64| if at < stall.start { at } else { at + stall.end - stall.start + WAKING };
            script.packets.iter_mut().for_each(|packet| packet.at = delayed(packet.at));
            script.last_answer = delayed(script.last_answer);
        }
        script
    }

    fn add_caller(&mut self, caller: &Caller, horizon: f64, random: &mut Random) {
        // For each address, its kept connections and when each is free again.
        let mut pools = HashMap::<Ipv4Addr, Vec<(usize, f64)>>::new();
        for at in caller.times(random) {
            let address = Ipv4Addr::from(caller.address.to_bits() + (random.whole(0..caller.addresses) << 10));
            let pool = pools.entry(address).or_default();
            let connection = match pool.iter().rposition(|&(_, free)| free < at) {
                Some(place) => pool.remove(place).0,
                None => self.open(address, at - ROUND_TRIP),
            };
            self.send(connection, at, Segment::In(random.whole(caller.request_bytes.clone())));
            let ended = self.answer(connection, caller, at, horizon, random);
            if caller.role == Role::Client {
                self.last_answer = self.last_answer.max(ended);
            }
            match caller.connections {
                Connections::Fresh => self.send(connection, ended + ROUND_TRIP, Segment::Close),
                Connections::Kept => pool.push((connection, ended + ROUND_TRIP)),
            }
        }
    }

    /// Returns when the answer ends, or its client leaves.
    fn answer(&mut self, connection: usize, caller: &Caller, asked: f64, horizon: f64, random: &mut Random) -> f64 {
        let (Answer::Whole { after: length }
        | Answer::Paused { pause: length }
        | Answer::Trickle { length, .. }
        | Answer::Endless { client_stays: length, .. }) = &caller.answer;
        let ended = asked + random.uniform(length.clone());
        if !matches!(caller.answer, Answer::Whole { .. }) {
            self.send(connection, asked + random.uniform(0.001..0.02), Segment::Out(HEAD_BYTES));
        }
        if let Answer::Trickle { gap, .. } | Answer::Endless { gap, .. } = caller.answer {
            let messages = (1..).map(|count| asked + gap * f64::from(count));
            for at in messages.take_while(|&at| at < ended.min(horizon)) {
                self.send(connection, at, Segment::Out(MESSAGE_BYTES));
            }
        }
        match caller.answer {
            Answer::Whole { .. } | Answer::Paused { .. } => {
                self.send(connection, ended, Segment::Out(caller.answer_bytes));
            }
            Answer::Trickle { .. } => self.send(connection, ended, Segment::Out(MESSAGE_BYTES)),
            Answer::Endless { .. } => {}
        }
        ended
    }

    fn open(&mut self, address: Ipv4Addr, at: f64) -> usize {
        let connection = self.peers.len();
        self.peers.push(address);
        self.send(connection, at, Segment::Open);
        connection
    }

    fn send(&mut self, connection: usize, at: f64, segment: Segment) {
        self.packets.push(Packet { at, connection, segment });
    }
}

impl Caller {
    /// When it sends its requests, in order.
    fn times(&self, random: &mut Random) -> Vec<f64> {
        let mut times = Vec::new();
        let mut next = self.active.start + ROUND_TRIP;
        next += match self.pace {
            Pace::Random { mean_gap } => random.exponential(mean_gap),
            Pace::Bursts { mean_gap: gap, .. } | Pace::Clockwork { period: gap, .. } => random.uniform(0.0..gap),
        };
        while next < self.active.end {
            match self.pace {
                Pace::Random { mean_gap } => {
                    times.push(next);
                    next += random.exponential(mean_gap);
                }
                Pace::Bursts { mean_gap, requests } => {
                    times.extend((0..requests).map(|request| next + 0.01 * f64::from(request)));
                    next += mean_gap * random.uniform(0.5..1.5);
                }
                Pace::Clockwork { period, jitter, drifts } => {
                    let late = random.uniform(0.0..jitter);
                    times.push(next + late);
                    next += if drifts { period + late } else { period };
                }
            }
        }
        times.retain(|&at| at < self.active.end);
        times
    }
}
