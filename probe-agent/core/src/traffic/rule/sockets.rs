//! Turns the kernel's listings and closes into arrivals and work.

use super::{
    messages::{Datagrams, Listing},
    state::Traffic,
};
use crate::{
    Time,
    traffic::{
        arrivals::{audience::Audience, rhythm::GAPS_KEPT},
        classes::classify::{Class, Classifier},
        input::{
            arrival::{Arrival, CallerId, Route},
            shape::Shape,
            socket::Socket,
            watch::Watch,
        },
        visibility::sampling::WINDOW,
        work::{
            activity::awaits_output,
            connection::{Connection, Requests},
            connections::Sighting,
            drain::{Drain, Peer},
        },
    },
};
use std::{cmp::Reverse, net::Ipv4Addr, time::Duration};

/// What a probe sends this soon after connecting is its handshake and its request.
const PROBE_LENGTH: Duration = Duration::from_secs(1);

impl Traffic {
    pub(super) fn record_listing(&mut self, listing: Listing, now: Time) {
        match listing {
            Listing::Skipped => {}
            Listing::Open(open) => {
                self.blind = None;
                self.has_ever_listed = true;
                self.record_open_sockets(open, now);
            }
            Listing::Failed(reason) => {
                self.blind = Some(reason);
                if self.has_ever_listed {
                    // The work that was seen before stays as it is, but closes must not pile up meanwhile.
                    self.record_arrivals();
                } else {
                    self.record_open_sockets(Vec::new(), now);
                }
            }
        }
    }

    pub(super) fn record_close(&mut self, socket: Socket, now: Time) {
        self.sampling.note_close();
        if !self.follow(socket, true, now) {
            self.note_new_connection(socket, true, now);
        }
    }

    /// The datagrams are taken to be evenly spread, and to come from one caller that has no address.
    pub(super) fn record_datagrams(&mut self, Datagrams { port, count, during }: Datagrams) {
        let caller = CallerId { address: Ipv4Addr::UNSPECIFIED.into(), port };
        let count = count.min(GAPS_KEPT as u64) as u32;
        for back in 0..count {
            let at = during.end - during.end.saturating_sub(during.start) * back / count;
            let (route, shape) = (Route::Direct, Shape::default());
            self.unsorted.push(Arrival {
                at,
                caller,
                route,
                brief: true,
                is_reuse: false,
                is_one_of_several: true,
                shape,
            });
        }
    }

    pub(super) fn observe_upstream_socket(&mut self, socket: &Socket, now: Time) {
        if self.watch == Watch::Learn && awaits_output(socket) {
            self.effort.note_request(socket.local.port(), socket.since_in, now);
        }
    }

    fn record_open_sockets(&mut self, mut open: Vec<Socket>, now: Time) {
        open.retain(|&socket| !self.follow(socket, false, now));
        // Probes are told by their period, so they must be taken in the order in which they came.
        open.sort_unstable_by_key(|socket| Reverse(socket.since_in));
        for socket in open {
            self.note_new_connection(socket, false, now);
        }
        // A connection that has just gone stays for one more look, since word of its close may be on its way.
        self.connections.keep_seen_since(self.kernel.until);
        self.kernel.until = now;

        self.record_arrivals();
        let found = self.connections.find_subscriptions(now);
        self.audience.forget_subscribers(&found, &[Route::Direct, Route::Inside]);
        self.audience.forget(now);
        self.note_lapse(Route::Direct, self.kernel);
        self.note_lapse(Route::Inside, self.kernel);
        if self.watch == Watch::Learn && now >= self.watching_since + WINDOW {
            self.restarted = false;
        }
        if self.watch == Watch::Learn {
            self.note_effort(now);
        }
        if self.watch == Watch::Work {
            let peer_of = |connection: &Connection| peer_of(connection, &self.classifier, &self.audience);
            let (before, stop_began) = (self.drain.take(), self.stop_began.unwrap_or(now));
            self.drain =
                Some(Drain::after_look(before, &mut self.connections, peer_of, &self.hindrances, stop_began, now));
        }
    }

    fn note_effort(&mut self, now: Time) {
        let mut in_flight = 0;
        for connection in self.connections.by_id.values().filter(|connection| connection.last_seen == now) {
            let socket = &connection.socket;
            let is_streaming = connection.response.is_streaming();
            let is_busy = is_streaming || awaits_output(socket);
            if !is_busy
                || self.connections.habits.subscriptions.contains(socket.id)
                || !peer_of(connection, &self.classifier, &self.audience).is_client()
            {
                continue;
            }
            in_flight += 1;
            // An open stream may yet turn out to be a subscription, so only its end tells its length.
            if !is_streaming {
                self.effort.note_request(socket.local.port(), socket.since_in, now);
            }
        }
        for (port, length) in std::mem::take(&mut self.connections.habits.ended_streams) {
            self.effort.note_request(port, length, now);
        }
        self.effort.note_look(in_flight);
    }

    /// Returns whether the connection was known.
    fn follow(&mut self, socket: Socket, closed: bool, now: Time) -> bool {
        self.note_protocol(&socket, closed);
        match self.connections.update(socket, closed, now) {
            Sighting::New => return false,
            Sighting::Requests(requests) => self.note_requests(&socket, &requests),
            Sighting::NoRequest => {}
        }
        true
    }

    fn note_new_connection(&mut self, socket: Socket, closed: bool, now: Time) {
        // The arrival is when the client sent, and not when the connection was noticed or closed.
        let at = now.saturating_sub(socket.since_in);
        let class = self.classifier.new_connection(&socket, at, closed, self.learning_since());
        if class.is_traffic() {
            let route = route_of(&socket, &self.classifier);
            let shape = Shape::of(&socket);
            self.unsorted.push(Arrival {
                at,
                caller: CallerId::of(&socket),
                route,
                brief: closed,
                is_reuse: false,
                is_one_of_several: false,
                shape,
            });
        }
        if closed {
            return;
        }
        // A connection that goes on for longer than a probe does was a client's after all.
        let counts_from = if class == Class::Kubelet { at + PROBE_LENGTH } else { Time::ZERO };
        self.connections.insert(socket, counts_from, now);
    }

    fn note_requests(&mut self, socket: &Socket, requests: &Requests) {
        let caller = CallerId::of(socket);
        let learning_since = self.learning_since();
        let is_probe = if requests.is_reuse {
            requests.count() == 1
                && self.classifier.claim_passed_on_probe(caller, requests.shape, requests.last, learning_since)
        } else {
            self.classifier.claim_first_request(socket, requests.last, learning_since)
        };
        if is_probe {
            return;
        }
        if !self.classifier.further_request().is_traffic() {
            self.audience.clients.note_reuses(caller, requests.count());
            return;
        }
        let route = route_of(socket, &self.classifier);
        let Requests { last: at, is_reuse, shape, .. } = *requests;
        let is_one_of_several = requests.count() > 1;
        let last = Arrival { at, caller, route, brief: false, is_reuse, is_one_of_several, shape };
        let known_caller = self.audience.clients.knows(caller, route).then_some(caller);
        let guesses = self.guesses.entry(known_caller).or_default();
        for at in requests.guessed().filter(|&at| guesses.keep(at)) {
            self.unsorted.push(Arrival { at, ..last });
        }
        self.unsorted.push(last);
    }

    pub(super) fn learning_since(&self) -> Option<Time> {
        (self.watch == Watch::Learn).then_some(self.watching_since)
    }

    fn record_arrivals(&mut self) {
        self.guesses.clear();
        self.unsorted.sort_unstable_by_key(|arrival| arrival.at);
        for arrival in self.unsorted.drain(..) {
            if arrival.at >= self.watching_since {
                self.arrivals_seen += 1;
                self.audience.record_arrival(&arrival, &self.classifier, &self.kernel);
            }
        }
    }
}

fn route_of(socket: &Socket, classifier: &Classifier) -> Route {
    if classifier.is_inside(socket) { Route::Inside } else { Route::Direct }
}

pub(super) fn peer_of(connection: &Connection, classifier: &Classifier, audience: &Audience) -> Peer {
    let caller = CallerId::of(&connection.socket);
    let route = route_of(&connection.socket, classifier);
    if !classifier.caller(caller, route == Route::Inside).is_traffic() {
        Peer::PassedOver
    } else if classifier.is_abandoned_probe(&connection.socket) {
        Peer::Gone
    } else if audience.monitors.is_monitor_request(caller, route, connection.response.shape) {
        Peer::Monitor
    } else if audience.clients.never_reuses(caller) {
        Peer::NeverReuses
    } else {
        Peer::Client
    }
}
