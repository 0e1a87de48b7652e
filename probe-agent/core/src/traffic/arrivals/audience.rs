//! All who call the pod. Each arrival gets its class here, and only a client's goes into the rhythms.

use super::clients::Clients;
use crate::{
    Time,
    traffic::{
        classes::{
            classify::{Class, Classifier},
            monitors::{Classification, Monitors},
        },
        input::arrival::{Arrival, CallerId, Route},
        visibility::{coverage::Coverage, recent::MEMORY},
        work::subscriptions::Stream,
    },
};
use lull_plan::{CallerClass, CallerRules};
use std::{collections::BTreeMap, time::Duration};

/// Ignored and in-pod callers are remembered only so that a report can name them.
const MOST_SET_ASIDE: usize = 16;
/// Forgetting goes through every caller, so it is done only this often.
const FORGET_PERIOD: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub struct Audience {
    pub clients: Clients,
    pub monitors: Monitors,
    /// The ignored and in-pod callers, each with its last arrival.
    pub set_aside: BTreeMap<CallerId, (CallerClass, Time)>,
    last_forgot: Time,
}

impl Audience {
    pub fn new(rules: &CallerRules) -> Self {
        Self {
            clients: Clients::default(),
            monitors: Monitors::new(rules),
            set_aside: BTreeMap::new(),
            last_forgot: Time::ZERO,
        }
    }

    /// The arrivals of one route must come in order of time.
    pub fn record_arrival(&mut self, arrival: &Arrival, classifier: &Classifier, coverage: &Coverage) {
        match classifier.caller(arrival.caller, arrival.route == Route::Inside) {
            Class::Ignored => self.set_aside(arrival, CallerClass::Ignored),
            Class::InPod => self.set_aside(arrival, CallerClass::InPod),
            _ => match self.monitors.classify(arrival, coverage) {
                Classification::Client => self.clients.record_arrival(arrival, coverage),
                Classification::NoClient { retract } => {
                    for at in retract {
                        self.clients.retract(arrival.caller, arrival.route, at);
                    }
                }
            },
        }
    }

    /// A subscriber has to connect again after any stop, so no wait can save it anything.
    pub fn forget_subscribers(&mut self, subscriptions: &[Stream], routes: &[Route]) {
        for stream in subscriptions {
            let caller = CallerId { address: stream.caller, port: stream.port };
            if let Some(&route) = routes.iter().find(|&&route| self.clients.knows(caller, route)).or(routes.first()) {
                self.clients.retract(caller, route, stream.arrived);
            }
        }
    }

    /// Forgets those who have been silent for longer than `MEMORY`.
    pub fn forget(&mut self, now: Time) {
        if now < self.last_forgot + FORGET_PERIOD {
            return;
        }
        self.last_forgot = now;
        self.clients.forget(now);
        self.monitors.forget(now);
        self.set_aside.retain(|_, (_, last)| now <= *last + MEMORY);
    }

    fn set_aside(&mut self, arrival: &Arrival, class: CallerClass) {
        if self.set_aside.len() < MOST_SET_ASIDE || self.set_aside.contains_key(&arrival.caller) {
            self.set_aside.insert(arrival.caller, (class, arrival.at));
        }
    }
}
