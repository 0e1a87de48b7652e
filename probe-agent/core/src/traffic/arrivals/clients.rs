//! The rhythm of all clients together, and of each regular one, so that a busy client can't mask a sparse one.
//!
//! The kernel and the proxy feed the same callers, and a caller's occasions add up over both. Gaps are
//! measured on each route apart. The kernel's arrivals are a sample and are told late, while the proxy's
//! are complete, so in one sequence the busier route would hide the pauses of the other.

use super::rhythm::{Occasions, Rhythm};
use crate::{
    Time,
    traffic::{
        input::arrival::{Arrival, CallerId, MOST_CALLERS, Route},
        visibility::{coverage::Coverage, recent::MEMORY},
    },
};
use std::{collections::BTreeMap, time::Duration};

const MIN_OCCASIONS_TO_BE_REGULAR: u32 = 3;
/// A caller is pinned when it has sent this many requests, and let this much time pass, since its last new connection.
const MIN_REUSES_TO_BE_PINNED: u32 = 3;
const PINNED_AFTER: Duration = Duration::from_secs(4);
/// A caller that has opened this many connections and used none twice is known never to reuse one.
const MIN_CONNECTIONS_WITHOUT_REUSE: u32 = 8;

#[derive(Debug, Default)]
pub struct Clients {
    all: Joint,
    /// Only the arrivals that opened a connection.
    opening: Joint,
    each: BTreeMap<CallerId, Client>,
}

/// The arrivals of all clients together.
#[derive(Debug, Default)]
struct Joint {
    rhythms: Rhythms,
    /// Which routes were seen to fall silent while the pod served, and have had no arrival since.
    lapsed: [bool; Route::ALL.len()],
}

#[derive(Debug)]
pub struct Client {
    /// The client's occasions on all routes together.
    occasions: Occasions,
    rhythms: Rhythms,
    opened: u32,
    last_opened: Time,
    reuses: u32,
    reuses_since_opened: u32,
}

#[derive(Debug, Default)]
struct Rhythms([Option<Box<Rhythm>>; Route::ALL.len()]);

impl Clients {
    /// The arrivals of one route must come in order of time.
    pub fn record_arrival(&mut self, arrival: &Arrival, coverage: &Coverage) {
        self.all.record_arrival(arrival, coverage);
        if !arrival.is_reuse {
            self.opening.record_arrival(arrival, coverage);
        }
        if !self.knows(arrival.caller, arrival.route) {
            self.make_room(arrival.route);
        }
        let caller = self.each.entry(arrival.caller).or_insert_with(|| Client::new(arrival.at));
        caller.occasions.note(arrival.at);
        caller.rhythms.record_arrival(arrival, coverage);
        if arrival.is_reuse {
            caller.note_reuses(1);
        } else {
            caller.note_new_connection(arrival.at);
        }
    }

    /// Takes back an arrival that has turned out not to be a client's.
    pub fn retract(&mut self, id: CallerId, route: Route, at: Time) {
        self.all.rhythms.retract(route, at);
        self.opening.rhythms.retract(route, at);
        let Some(caller) = self.each.get_mut(&id) else { return };
        caller.rhythms.retract(route, at);
        match caller.rhythms.iter().map(|rhythm| rhythm.occasions).max_by_key(|occasions| occasions.count()) {
            Some(occasions) => caller.occasions = occasions,
            None => drop(self.each.remove(&id)),
        }
    }

    /// Takes requests on an old connection that are no arrivals, because the app drains itself.
    pub fn note_reuses(&mut self, id: CallerId, count: u32) {
        if let Some(caller) = self.each.get_mut(&id) {
            caller.note_reuses(count);
        }
    }

    /// Notes whether this route has fallen silent. Call it only while the pod serves.
    pub fn note_lapse(&mut self, route: Route, coverage: &Coverage) {
        self.all.note_lapse(route, coverage);
        self.opening.note_lapse(route, coverage);
    }

    /// Forgets those who have been silent for longer than `MEMORY`.
    pub fn forget(&mut self, now: Time) {
        self.all.rhythms.forget(now);
        self.opening.rhythms.forget(now);
        self.each.retain(|_, caller| {
            caller.rhythms.forget(now);
            !caller.rhythms.is_empty()
        });
    }

    pub fn get(&self, id: CallerId) -> Option<&Client> {
        self.each.get(&id)
    }

    pub fn knows(&self, caller: CallerId, route: Route) -> bool {
        self.each.get(&caller).is_some_and(|caller| caller.rhythms.on(route).is_some())
    }

    pub fn never_reuses(&self, id: CallerId) -> bool {
        self.each.get(&id).is_some_and(|caller| caller.reuses == 0 && caller.opened >= MIN_CONNECTIONS_WITHOUT_REUSE)
    }

    /// The rhythm of all the clients on this route together.
    pub fn joint_rhythm(&self, route: Route) -> Option<&Rhythm> {
        self.all.rhythms.on(route)
    }

    /// The rhythm in which the clients on this route open connections, and whether they are lively in that.
    pub fn opening_rhythm(&self, route: Route) -> Option<(&Rhythm, bool)> {
        Some((self.opening.rhythms.on(route)?, self.opening.is_lively(route)))
    }

    /// Whether clients have called by this route time and again, and had not fallen silent before any stop.
    pub fn is_lively(&self, route: Route) -> bool {
        self.all.is_lively(route)
    }

    pub fn on(&self, route: Route) -> impl Iterator<Item = (CallerId, &Client, &Rhythm)> {
        self.each.iter().filter_map(move |(&id, caller)| Some((id, caller, caller.rhythms.on(route)?)))
    }

    /// If the route has all the callers that it may, drops the least regular, and of those the longest silent.
    fn make_room(&mut self, route: Route) {
        if self.each.len() < MOST_CALLERS || self.on(route).count() < MOST_CALLERS {
            return;
        }
        let worth = |rhythm: &Rhythm| (rhythm.occasions.count().min(MIN_OCCASIONS_TO_BE_REGULAR), rhythm.last);
        let Some((id, ..)) = self.on(route).min_by_key(|(.., rhythm)| worth(rhythm)) else { return };
        let Some(caller) = self.each.get_mut(&id) else { return };
        caller.rhythms.0[route as usize] = None;
        if caller.rhythms.is_empty() {
            self.each.remove(&id);
        }
    }
}

impl Joint {
    fn record_arrival(&mut self, arrival: &Arrival, coverage: &Coverage) {
        self.rhythms.record_arrival(arrival, coverage);
        self.lapsed[arrival.route as usize] = false;
    }

    fn note_lapse(&mut self, route: Route, coverage: &Coverage) {
        self.lapsed[route as usize] |= self.rhythms.on(route).is_some_and(|rhythm| rhythm.has_fallen_silent(coverage));
    }

    fn is_lively(&self, route: Route) -> bool {
        let is_regular = |rhythm: &Rhythm| rhythm.occasions.count() >= MIN_OCCASIONS_TO_BE_REGULAR;
        self.rhythms.on(route).is_some_and(is_regular) && !self.lapsed[route as usize]
    }
}

impl Client {
    fn new(at: Time) -> Self {
        Self {
            occasions: Occasions::first(at),
            rhythms: Rhythms::default(),
            opened: 0,
            last_opened: Time::ZERO,
            reuses: 0,
            reuses_since_opened: 0,
        }
    }

    /// `rhythm` is this client's on one route. The joint count can be the lower one, since it misses an
    /// occasion that is told late.
    pub fn is_regular(&self, rhythm: &Rhythm) -> bool {
        self.occasions.count().max(rhythm.occasions.count()) >= MIN_OCCASIONS_TO_BE_REGULAR
    }

    /// Whether the client goes on using its old connections, and opens no new one.
    pub fn is_pinned(&self, now: Time) -> bool {
        self.reuses_since_opened >= MIN_REUSES_TO_BE_PINNED && now >= self.last_opened + PINNED_AFTER
    }

    /// Whether most of its requests come on old connections. A TLS handshake can look like one reuse of each.
    pub fn keeps_alive(&self) -> bool {
        self.reuses >= MIN_REUSES_TO_BE_PINNED && self.reuses > self.opened
    }

    pub fn per_second(&self, route: Route) -> Option<f64> {
        self.rhythms.on(route)?.per_second()
    }

    fn note_new_connection(&mut self, at: Time) {
        self.opened = self.opened.saturating_add(1);
        self.last_opened = self.last_opened.max(at);
        self.reuses_since_opened = 0;
    }

    fn note_reuses(&mut self, count: u32) {
        self.reuses = self.reuses.saturating_add(count);
        self.reuses_since_opened = self.reuses_since_opened.saturating_add(count);
    }
}

impl Rhythms {
    fn on(&self, route: Route) -> Option<&Rhythm> {
        self.0[route as usize].as_deref()
    }

    fn iter(&self) -> impl Iterator<Item = &Rhythm> {
        self.0.iter().filter_map(Option::as_deref)
    }

    fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    fn record_arrival(&mut self, arrival: &Arrival, coverage: &Coverage) {
        match &mut self.0[arrival.route as usize] {
            Some(rhythm) => rhythm.record_arrival(arrival.at, arrival.brief, coverage),
            unknown @ None => *unknown = Some(Box::new(Rhythm::new(arrival.at, arrival.brief))),
        }
    }

    fn retract(&mut self, route: Route, at: Time) {
        let rhythm = &mut self.0[route as usize];
        *rhythm = rhythm.take().and_then(|rhythm| rhythm.without_arrival(at)).map(Box::new);
    }

    fn forget(&mut self, now: Time) {
        for rhythm in &mut self.0 {
            rhythm.take_if(|rhythm| now > rhythm.last + MEMORY);
        }
    }
}
