//! Feeds the verdict from the kernel and from the proxy, from just before SIGTERM until the app has ended.

use super::{Observer, unix::UnixApp};
use crate::{
    Time,
    kernel::{port_filter::PortFilter, proc},
    lifecycle::Event,
    traffic::{Reading, Socket, classify::Class},
    verdict::{Aftermath, Resets, Sighting},
};
use lull_plan::Verdict;
use std::{collections::HashSet, time::Duration};
use tokio::time::Instant;

const GAP_OF_UNWATCHED_CALLS: Duration = Duration::from_secs(2);

pub struct ExitWatch {
    aftermath: Aftermath,
    /// How many requests the app had failed the proxy by then.
    failed_before: u64,
    /// The unix connections that were open then, on any of which a request may have been.
    open_on_unix: usize,
    /// The ids of connections that are no client's, and that were seen waiting for the app to accept them.
    waiting_probes: HashSet<u64>,
    /// How many of those were reset as their port closed.
    reset_probes: u32,
}

impl Observer {
    pub fn watch_exit(&mut self, is_wanted: bool) {
        self.exit = is_wanted.then(|| ExitWatch {
            aftermath: self.begin_aftermath(),
            failed_before: self.failed_at_the_proxy(),
            open_on_unix: self.unix_app.as_ref().map_or(0, UnixApp::open_connections),
            waiting_probes: HashSet::new(),
            reset_probes: 0,
        });
        self.note_waiting_probes();
        self.filter_closes();
    }

    fn begin_aftermath(&mut self) -> Aftermath {
        if self.plan.observes {
            self.listeners();
        }
        let is_late = self.last_open.has_closed(&self.listening);
        if is_late {
            self.pace.look_at_once();
            self.look(Instant::now());
        }
        let listening = if is_late { &self.last_open.listening } else { &self.listening };
        let sighting = Sighting { listening, closed_by_the_pod: None, resets: self.resets() };
        let mut aftermath = Aftermath::begin(&sighting, self.now());
        if is_late {
            aftermath.add(0, self.last_open.count_gone(&self.traffic));
        }
        aftermath
    }

    pub fn wants_quick_looks(&self) -> bool {
        self.exit.as_ref().is_some_and(|exit| exit.aftermath.wants_quick_looks(self.now()))
    }

    /// How much longer the verdict would have the agent stay, now that the app has ended.
    pub fn time_for_verdict(&self) -> Duration {
        let now = self.now();
        let exit = self.exit.as_ref().filter(|_| self.has_own_network());
        exit.map_or(Duration::ZERO, |exit| exit.aftermath.needs_time_until(now).saturating_sub(now))
    }

    /// Call it once the app has ended. `None` if its exit was not watched, or the connections can't be seen.
    pub fn take_verdict(&mut self) -> Option<Event> {
        self.exit.as_ref()?;
        self.listeners();
        self.pace.look_at_once();
        self.look(Instant::now());
        let ExitWatch { mut aftermath, failed_before, open_on_unix, reset_probes, .. } = self.exit.take()?;
        if self.logged_failure.is_some() || !self.close_feed.is_open() {
            return None;
        }
        let failed = self.failed_at_the_proxy().saturating_sub(failed_before);
        aftermath.add(u32::try_from(failed).unwrap_or(u32::MAX), u32::try_from(open_on_unix).unwrap_or(u32::MAX));
        let now = self.now();
        let port_closed = aftermath.first_port_closed();
        let routine_calls =
            port_closed.map_or(0, |since| self.routine_calls_missed(since, now)).saturating_add(reset_probes);
        let began = aftermath.began;
        let still_open = self.traffic.open_connections().map(|socket| self.traffic.ending_of(socket, began, now));
        let closed = self.proxy.as_ref().map(|proxy| proxy.closables.take_closed()).unwrap_or_default();
        let verdict = Verdict {
            closed_streams: closed.websockets.saturating_add(closed.event_streams),
            cut_streams: closed.event_streams,
            ..aftermath.end(still_open, routine_calls, now)
        };
        Some(Event::Judged { verdict, port_closed })
    }

    /// The app's own connections to other servers cause resets as they end, so an exit needs to hear every close.
    pub(super) fn filter_closes(&mut self) {
        match self.exit {
            Some(_) if self.has_own_network() => self.close_feed.set_filter(&PortFilter::all()),
            Some(_) | None => self.close_feed.set_filter(&self.filter),
        }
    }

    pub(super) fn note_close_at_exit(&mut self, socket: Socket, class: Class) {
        let now = self.now();
        let Some(ExitWatch { aftermath, waiting_probes, reset_probes, .. }) = &mut self.exit else { return };
        // The kernel forgets the peer of a connection that it resets for a closed port.
        if class == Class::NoPeer {
            *reset_probes += u32::from(waiting_probes.remove(&socket.id));
        } else if class.is_followed() {
            aftermath.note_close(&self.traffic.ending_of(socket, aftermath.began, now), now);
        } else if socket.local.port() != self.plan.agent_port && socket.segments_in > 0 {
            aftermath.note_other_close(now);
        }
    }

    pub(super) fn look_at_exit(&mut self, reading: Option<&Reading>) {
        let Some(asks_who_closed) = self.exit.as_ref().map(|exit| exit.aftermath.asks_who_closed()) else { return };
        self.note_waiting_probes();
        let closed_by_the_pod =
            asks_who_closed.then(|| self.sockets.closed_first(&self.filter, &self.own).ok()).flatten();
        let (resets, now) = (self.resets(), self.now());
        let Some(ExitWatch { aftermath, .. }) = &mut self.exit else { return };
        if let Some(reading) = reading {
            aftermath.note_arrivals(&reading.details.awaited);
        }
        let sighting = Sighting { listening: &self.listening, closed_by_the_pod: closed_by_the_pod.as_ref(), resets };
        aftermath.note_look(&sighting, now);
    }

    fn note_waiting_probes(&mut self) {
        let now = self.now();
        let Some(ExitWatch { aftermath, waiting_probes, .. }) = &mut self.exit else { return };
        for (socket, class) in self.unaccepted.drain(..) {
            let is_clients = class.is_followed() && self.traffic.ending_of(socket, aftermath.began, now).is_clients;
            if !is_clients && class != Class::ToTheProxy {
                waiting_probes.insert(socket.id);
            }
        }
    }

    /// Callers that the policy sets aside are refused too, and nothing is known of their periods.
    fn routine_calls_missed(&self, since: Time, now: Time) -> u32 {
        let has_unwatched_callers =
            self.has_closed_another_port || self.traffic.has_other_callers() || !self.plan.callers.ignored.is_empty();
        let unwatched = now.saturating_sub(since).div_duration_f64(GAP_OF_UNWATCHED_CALLS) as u32;
        self.traffic.routine_calls_missed(since, now).saturating_add(if has_unwatched_callers { unwatched } else { 0 })
    }

    fn has_own_network(&self) -> bool {
        !self.plan.ports.shares_network
    }

    fn resets(&self) -> Option<Resets> {
        self.has_own_network().then(proc::resets).flatten()
    }

    fn failed_at_the_proxy(&self) -> u64 {
        self.proxy.as_ref().map_or(0, |proxy| proxy.ledger.failed_by_the_app())
    }
}
