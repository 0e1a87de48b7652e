//! What each input changes, and the order in which the parts of a look are taken.

use super::{
    messages::{Accepts, Input, Listing, Look, Output, ProxiedStream, Reading},
    state::Traffic,
};
use crate::{
    Time,
    traffic::{
        input::{
            arrival::{Arrival, Route},
            proxied::ProxiedArrivals,
            watch::Watch,
        },
        visibility::sampling::Sampling,
        work::subscriptions::Stream,
    },
};

impl Traffic {
    /// The only way to change the rule. `now` must be the time at which the input was observed.
    pub fn step(&mut self, input: Input, now: Time) -> Output {
        match input {
            Input::Watch(watch) => {
                self.change_watch(watch, now);
                return self.ask_for_close_feed();
            }
            Input::Tick(accepts) => {
                if let Some(accepts) = accepts {
                    self.record_accepts(accepts, now);
                }
                return self.ask_for_close_feed();
            }
            Input::Look(look) => return self.record_look(look, now),
            Input::Late(due) => self.hindrances.note_lateness(due..now),
            Input::CloseFeed { is_open } => self.kernel.note_close_feed(is_open, now),
            Input::Closed(socket) => self.record_close(socket, now),
            Input::ClosesLost => self.kernel.note_lost_closes(now),
            Input::KeepCloseFeedUntil(end) => self.sampling.open_until(end),
            Input::Datagrams(datagrams) => self.record_datagrams(datagrams),
            Input::ListenerOverflowed(port) => self.hindrances.note_overflow(port, now),
            Input::HalfOpen { peer, port } => {
                if !self.classifier.ignores(peer) {
                    self.hindrances.note_handshake(port, now);
                }
            }
            Input::UpstreamSocket(socket) => self.observe_upstream_socket(&socket, now),
            Input::ProxiedBatch(arrivals) => self.record_proxied_arrivals(arrivals, now),
            Input::PodListensOn(port) => self.classifier.add_pod_port(port),
            Input::ForeignListener(port) => self.classifier.remove_pod_port(port),
            Input::ProxyListensOn(port) => self.classifier.add_proxied_port(port),
            Input::AppListensOn(ports) => self.classifier.set_app_ports(ports),
            Input::KubeletAt(address) => {
                // No pod is Ready before the kubelet has reached its agent, which a mesh can put off for minutes.
                if !self.classifier.knows_kubelet_address() && self.watch == Watch::Learn {
                    self.sampling.begin_first_window(now);
                }
                self.classifier.set_kubelet_address(address);
            }
            Input::KubeletAtOneOf(guesses) => self.classifier.guess_kubelet_address(guesses),
        }
        Output::default()
    }

    fn record_look(&mut self, Look { due, listing, proxied, streams }: Look, now: Time) -> Output {
        // The listing may have been descheduled, and a drain must know that before it lets any connection go.
        if let Some(due) = due {
            self.hindrances.note_lateness(due..now);
        }
        let gives_reading = self.watch.is_stopping() && !matches!(listing, Listing::Skipped);
        self.record_listing(listing, now);
        if let Some(arrivals) = proxied {
            self.record_proxied_arrivals(arrivals, now);
        }
        // Streams come after arrivals, since a stream that turns out to be a subscription takes its arrival back.
        let hand_over = streams.and_then(|streams| self.judge_proxied_streams(streams, now));
        let reading = gives_reading.then(|| Reading { snapshot: self.snapshot(), details: self.details() });
        Output { wants_close_feed: None, hand_over, reading }
    }

    fn change_watch(&mut self, watch: Watch, now: Time) {
        if self.watch == Watch::Off {
            self.watching_since = now;
            self.sampling = Sampling::new(now);
        }
        if watch == Watch::Off {
            self.connections.by_id.clear();
            self.classifier.forget_app_ports();
        }
        self.stop_began = watch.is_stopping().then(|| self.stop_began.unwrap_or(now));
        self.watch = watch;
        self.drain = None;
    }

    fn ask_for_close_feed(&self) -> Output {
        let is_wanted = self.watch.is_stopping() || (self.watch == Watch::Learn && self.sampling.is_open());
        Output { wants_close_feed: Some(is_wanted), ..Output::default() }
    }

    fn record_accepts(&mut self, Accepts { count, wall_clock }: Accepts, now: Time) {
        self.sampling.record_accepts(count, wall_clock, now);
        let expects_a_call = self.audience.monitors.expects_a_call(self.sampling.missed_at, now);
        self.sampling.request_extra_sampling(expects_a_call);
    }

    fn record_proxied_arrivals(&mut self, arrivals: ProxiedArrivals, now: Time) {
        let learning_since = self.learning_since();
        for (at, caller, shape) in arrivals.kept {
            if self.classifier.claim_proxied_probe(caller, shape, at, learning_since) {
                continue;
            }
            if shape.request == 0 {
                self.has_other_callers = true;
                continue;
            }
            let route = Route::Proxied;
            let arrival = Arrival { at, caller, route, brief: false, is_reuse: false, is_one_of_several: false, shape };
            self.audience.record_arrival(&arrival, &self.classifier, &self.proxy);
        }
        self.proxy.until = now;
        self.proxy.lost_at = arrivals.lost_at.or(self.proxy.lost_at);
        self.note_lapse(Route::Proxied, self.proxy);
    }

    /// During a drain, returns the IDs of the open streams that are subscriptions.
    fn judge_proxied_streams(&mut self, streams: Vec<ProxiedStream>, now: Time) -> Option<Vec<u64>> {
        let subscriptions = &mut self.proxied_subscriptions;
        let keep_if_open = |ProxiedStream { stream, ended_by }| {
            let Some(by) = ended_by else { return Some(stream) };
            subscriptions.note_end(stream, by, now);
            None
        };
        let open: Vec<Stream> = streams.into_iter().filter_map(keep_if_open).collect();
        self.audience.forget_subscribers(&subscriptions.judge(&open, now), &[Route::Proxied]);
        let ids = open.iter().map(|stream| stream.id).filter(|&id| subscriptions.contains(id));
        (self.watch == Watch::Work).then(|| ids.collect())
    }
}
