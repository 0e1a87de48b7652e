//! The rhythm of all traffic together, and of each regular caller, so that a busy caller can't mask
//! a sparse one.
//!
//! The kernel and the proxy feed the same callers, and a caller's occasions add up over both. Gaps are
//! measured on each route apart. The kernel's arrivals are a sample and are told late, while the proxy's
//! are complete, so in one sequence the busier route would hide the pauses of the other.

use super::{
    recent::MEMORY,
    rhythm::{Occasions, Rhythm},
    snapshot::slowness,
};
use crate::Time;
use lull_plan::Silence;
use std::{collections::HashMap, net::IpAddr, time::Duration};

/// The limit is for each route, so that a crowd on one can't push out the callers on the other.
const MOST_CALLERS: usize = 256;
const OCCASIONS_OF_A_REGULAR: u32 = 3;

/// How an arrival reached the app.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// It went straight to the app, and the kernel showed it.
    Direct,
    Proxied,
}

#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    pub at: Time,
    pub caller: IpAddr,
    pub route: Route,
    /// Only the close of its connection showed it.
    pub brief: bool,
}

/// How well the arrivals on one route are known.
#[derive(Clone, Copy, Debug, Default)]
pub struct Coverage {
    /// Nothing is known of the time after this.
    pub until: Time,
    /// When arrivals were last lost. They may have been any caller's.
    pub lost_at: Option<Time>,
    /// Since when every close has been heard, if that holds now. The proxy needs no subscription.
    pub subscribed_since: Option<Time>,
}

#[derive(Debug, Default)]
pub struct Callers {
    all: Rhythms,
    each: HashMap<IpAddr, Caller>,
}

#[derive(Debug)]
struct Caller {
    /// Its occasions on both routes together.
    occasions: Occasions,
    rhythms: Rhythms,
}

#[derive(Debug, Default)]
struct Rhythms {
    direct: Option<Rhythm>,
    proxied: Option<Rhythm>,
}

impl Callers {
    /// The arrivals of one route must come in order of time. One that is late is left out, which errs toward waiting.
    pub fn arrive(&mut self, arrival: Arrival, subscribed_since: Option<Time>) {
        self.all.arrive(arrival, subscribed_since);
        if !self.knows(arrival.caller, arrival.route) {
            self.make_room(arrival.route);
        }
        let new_caller = || Caller { occasions: Occasions::first(arrival.at), rhythms: Rhythms::default() };
        let caller = self.each.entry(arrival.caller).or_insert_with(new_caller);
        caller.occasions.note(arrival.at);
        caller.rhythms.arrive(arrival, subscribed_since);
    }

    pub fn knows(&self, caller: IpAddr, route: Route) -> bool {
        self.each.get(&caller).is_some_and(|caller| caller.rhythms.on(route).is_some())
    }

    pub fn knows_anyone(&self, route: Route) -> bool {
        self.all.on(route).is_some()
    }

    /// Forgets those who have been silent on this route for longer than `MEMORY`.
    pub fn forget(&mut self, route: Route, now: Time) {
        self.all.forget(route, now);
        self.each.retain(|_, caller| {
            caller.rhythms.forget(route, now);
            !caller.rhythms.is_empty()
        });
    }

    /// The silence on this route that has the longest still to run, if anyone has called by it.
    pub fn slowest(&self, route: Route, coverage: Coverage) -> Option<Silence> {
        let everyone = self.all.on(route).map(|rhythm| (None, rhythm));
        let regulars = self.each.iter().filter_map(|(address, caller)| {
            let rhythm = caller.rhythms.on(route)?;
            // The joint count can be the lower one, since it misses an occasion that is told late.
            let occasions = caller.occasions.count().max(rhythm.occasions.count());
            (occasions >= OCCASIONS_OF_A_REGULAR).then_some((Some(address), rhythm))
        });
        let (address, seen, needed) = everyone
            .into_iter()
            .chain(regulars)
            .map(|(address, rhythm)| (address, coverage.silence_seen(rhythm), rhythm.silence_needed()))
            .max_by_key(|&(_, seen, needed)| slowness(seen, needed))?;
        Some(Silence { caller: address.map(IpAddr::to_string), seen, needed })
    }

    /// If the route has all the callers that it may, drops the least regular, and of those the longest silent.
    fn make_room(&mut self, route: Route) {
        let on_route = || self.each.iter().filter_map(|(&address, caller)| Some((address, caller.rhythms.on(route)?)));
        if self.each.len() < MOST_CALLERS || on_route().count() < MOST_CALLERS {
            return;
        }
        let worth = |rhythm: &Rhythm| (rhythm.occasions.count().min(OCCASIONS_OF_A_REGULAR), rhythm.last);
        let Some((address, _)) = on_route().min_by_key(|(_, rhythm)| worth(rhythm)) else { return };
        let Some(caller) = self.each.get_mut(&address) else { return };
        *caller.rhythms.on_mut(route) = None;
        if caller.rhythms.is_empty() {
            self.each.remove(&address);
        }
    }
}

impl Coverage {
    pub fn has_recent_loss(&self) -> bool {
        self.lost_at.is_some_and(|at| self.until < at + MEMORY)
    }

    fn silence_seen(&self, rhythm: &Rhythm) -> Duration {
        let seen = rhythm.silence_seen(self.subscribed_since, self.until);
        match self.lost_at {
            Some(at) if self.has_recent_loss() => seen.min(self.until.saturating_sub(at)),
            _ => seen,
        }
    }
}

impl Rhythms {
    fn on(&self, route: Route) -> Option<&Rhythm> {
        match route {
            Route::Direct => self.direct.as_ref(),
            Route::Proxied => self.proxied.as_ref(),
        }
    }

    fn on_mut(&mut self, route: Route) -> &mut Option<Rhythm> {
        match route {
            Route::Direct => &mut self.direct,
            Route::Proxied => &mut self.proxied,
        }
    }

    fn is_empty(&self) -> bool {
        self.direct.is_none() && self.proxied.is_none()
    }

    fn arrive(&mut self, arrival: Arrival, subscribed_since: Option<Time>) {
        match self.on_mut(arrival.route) {
            Some(rhythm) => rhythm.arrive(arrival.at, arrival.brief, subscribed_since),
            unknown @ None => *unknown = Some(Rhythm::new(arrival.at, arrival.brief)),
        }
    }

    fn forget(&mut self, route: Route, now: Time) {
        if self.on(route).is_some_and(|rhythm| now > rhythm.last + MEMORY) {
            *self.on_mut(route) = None;
        }
    }
}
