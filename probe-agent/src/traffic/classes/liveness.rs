//! Recognises the kubelet's liveness probes. Real traffic is often masqueraded to the kubelet's
//! address, so the address alone settles nothing. Only one connection per period is taken for a
//! probe, and since a probe does come once per period, the count is right even if the pick is wrong.

use crate::{
    Time,
    traffic::input::{arrival::CallerId, shape::Shape, socket::Socket},
};
use lull_plan::Liveness;
use std::net::IpAddr;

/// This many picks in a row that are alike show what a probe looks like.
const MIN_ALIKE_PROBES: u32 = 3;

#[derive(Debug)]
pub struct LivenessProbes {
    pub kubelet: Option<IpAddr>,
    /// Where the kubelet may be, for an agent that it never probes.
    guesses: Vec<IpAddr>,
    schedules: Vec<Schedule>,
}

#[derive(Debug)]
struct Schedule {
    probe: Liveness,
    next_due: Time,
    /// The shape of the latest picks, and how many in a row have had it.
    streak: (Shape, u32),
    usual_shape: Option<Shape>,
}

impl LivenessProbes {
    pub fn new(probes: impl Iterator<Item = Liveness>) -> Self {
        let mut known = Self { kubelet: None, guesses: Vec::new(), schedules: Vec::new() };
        known.expect(Vec::new(), probes);
        known
    }

    /// Adds probes, which may come from any of these addresses too.
    pub fn expect(&mut self, guesses: Vec<IpAddr>, probes: impl Iterator<Item = Liveness>) {
        self.guesses = guesses;
        let schedule = |probe| Schedule { probe, next_due: Time::ZERO, streak: Default::default(), usual_shape: None };
        self.schedules.extend(probes.map(schedule));
    }

    /// Whether a probe was due when this connection opened. If so, that probe is not due again for a period.
    pub fn claim_probe(&mut self, socket: &Socket, opened: Time) -> bool {
        if !self.may_come_from(socket.peer.ip()) {
            return false;
        }
        for schedule in &mut self.schedules {
            let Schedule { probe, next_due, .. } = schedule;
            // A probe may seem half a period early, because the one before it may have been late.
            let is_due = opened + probe.period / 2 >= *next_due;
            if probe.port == socket.local.port() && is_due {
                *next_due = opened.max(*next_due) + probe.period;
                schedule.note_pick(Shape::of(socket));
                return true;
            }
        }
        false
    }

    /// Whether a caller's calls of this shape are probes, which were counted because other calls were picked for them.
    pub(crate) fn are_probe_calls(&self, caller: CallerId, shape: Shape) -> bool {
        let mut on_its_port = self.schedules.iter().filter(|schedule| schedule.probe.port == caller.port);
        self.may_come_from(caller.address)
            && on_its_port.any(|schedule| schedule.usual_shape.is_some_and(|usual| usual.is_twin_of(shape)))
    }

    fn may_come_from(&self, address: IpAddr) -> bool {
        self.kubelet == Some(address) || self.guesses.contains(&address)
    }
}

impl Schedule {
    fn note_pick(&mut self, shape: Shape) {
        let (before, count) = self.streak;
        let count = if before.is_twin_of(shape) { MIN_ALIKE_PROBES.min(count + 1) } else { 1 };
        self.streak = (shape, count);
        if count == MIN_ALIKE_PROBES {
            self.usual_shape = Some(shape);
        }
    }
}
