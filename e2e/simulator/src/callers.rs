//! What one caller does: when it sends, on which connections, and how the app answers it.

use crate::random::Random;
use std::{net::Ipv4Addr, ops::Range};

pub(crate) const ROUND_TRIP: f64 = 0.0005;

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
    /// A client that leaves once its balancer hears of the stop. Only its requests can be saved by waiting.
    Client,
    /// A client that stays on its connections until the app closes them, and then goes to another pod.
    Pinned,
    /// A client whose balancer goes by the app's health page, which fails on SIGTERM while the app serves on.
    Announced,
    /// A subscriber's stream or poll outlasts any drain, so it has to ask again after any stop.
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
    /// All requests share one connection at the same time, as over HTTP/2.
    Shared,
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

impl Caller {
    /// When the caller sends its requests, in order.
    pub(crate) fn request_times(&self, random: &mut Random) -> Vec<f64> {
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
