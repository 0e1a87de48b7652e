//! Turns a pod's callers into the packets that they and the app exchange.

use crate::{
    callers::{Answer, Caller, Connections, ROUND_TRIP, Role},
    kernel::{Packet, Segment},
    mix::Pod,
    random::Random,
};
use std::{collections::HashMap, net::Ipv4Addr};

const HEAD_BYTES: u32 = 120;
const MESSAGE_BYTES: u32 = 60;
/// After a stall, the callers get a core this much later than the agent does.
const WAKING: f64 = 0.3;
/// No stop lasts this long, so later packets can't matter.
const HORIZON: f64 = 100.0;

/// All that happens on a pod's connections, if nothing ever stops the app.
#[derive(Default)]
pub struct Script {
    /// Every packet, in order of time.
    pub packets: Vec<Packet>,
    /// The address of each connection.
    pub peers: Vec<Ipv4Addr>,
    /// When the answer to the last request of a client ends. Stopping the app before then loses a request.
    pub last_answer: f64,
    /// The requests of all real callers, in no order.
    pub requests: Vec<Request>,
}

#[derive(Clone, Copy)]
pub struct Request {
    pub sent: f64,
    pub answered: f64,
    pub role: Role,
    pub connections: Connections,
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
            for request in &mut script.requests {
                (request.sent, request.answered) = (delayed(request.sent), delayed(request.answered));
            }
        }
        script
    }

    fn add_caller(&mut self, caller: &Caller, horizon: f64, random: &mut Random) {
        // For each address, its kept connections and when each is free again.
        let mut pools = HashMap::<Ipv4Addr, Vec<(usize, f64)>>::new();
        for at in caller.request_times(random) {
            let address = Ipv4Addr::from(caller.address.to_bits() + (random.whole(0..caller.addresses) << 10));
            let pool = pools.entry(address).or_default();
            let is_shared = caller.connections == Connections::Shared;
            let connection = match pool.iter().rposition(|&(_, free)| is_shared || free < at) {
                Some(place) => pool.remove(place).0,
                None => self.open(address, at - ROUND_TRIP),
            };
            self.send(connection, at, Segment::In(random.whole(caller.request_bytes.clone())));
            let ended = self.answer(connection, caller, at, horizon, random);
            if caller.role == Role::Client {
                self.last_answer = self.last_answer.max(ended);
            }
            if caller.role != Role::Monitor {
                let Caller { role, connections, .. } = *caller;
                self.requests.push(Request { sent: at, answered: ended, role, connections });
            }
            match caller.connections {
                Connections::Fresh => self.send(connection, ended + ROUND_TRIP, Segment::Close),
                Connections::Kept | Connections::Shared => pool.push((connection, ended + ROUND_TRIP)),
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
