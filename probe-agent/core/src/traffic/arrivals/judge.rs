//! Goes through the pod's callers, and makes a judgement of each.

use super::{
    audience::Audience,
    clients::Client,
    judgement::{Judgement, STILL_SENDING, Wait},
    rhythm::{Rhythm, SILENCE_AFTER_ONE_OCCASION, SILENCE_IN_MEAN_GAPS},
};
use crate::{
    Time,
    traffic::{
        classes::{
            classify::{Class, Classifier},
            series::{Kind, Series},
        },
        input::arrival::{CallerId, Route},
        output::details::{Awaited, Holder},
        visibility::{coverage::Coverage, hindrances::Hindrances, recent::MEMORY},
    },
};
use lull_plan::{Caller, CallerClass, HoldReason, PortTraffic, ThinEvidence};
use std::time::Duration;

/// Scrapers call every 5 s at the most. One that calls more often is as likely to be a client that polls.
const SHORTEST_SCRAPE_GAP: Duration = Duration::from_millis(4500);
/// A pool that has grown on this many occasions opens connections as a habit, and may open another.
const MIN_OCCASIONS_TO_EXPECT_A_NEW_CONNECTION: u32 = 8;

/// New connections whose end would take a longer silence to prove are too sparse to be a sure reason for that long.
const LONGEST_SURE_SILENCE: Duration = Duration::from_secs(30);
/// Clients with no such rhythm are taken to be still connecting for this long after a new connection.
const STILL_CONNECTING: Duration = Duration::from_secs(3);
/// A monitor has missed a call once it has been silent for this many of its periods.
const PERIODS_TO_MISS_A_CALL: f64 = 1.3;
/// A lone monitor that has missed no call is known to go on only for this long after one.
const STILL_MONITORING: Duration = Duration::from_secs(3);

/// All that a judgement is made from.
pub struct JudgementInput<'a> {
    pub audience: &'a Audience,
    pub classifier: &'a Classifier,
    pub hindrances: &'a Hindrances,
    pub kernel: &'a Coverage,
    pub proxy: &'a Coverage,
    /// The kernel's count has shown a connection that no look or close did.
    pub missed_a_caller: bool,
    pub has_subscriptions: bool,
}

impl JudgementInput<'_> {
    pub fn judge(&self) -> Judgement {
        let mut judgement = Judgement::default();
        self.judge_a_missed_caller(&mut judgement);
        for route in Route::ALL {
            self.judge_clients(route, &mut judgement);
        }
        self.judge_monitors(&mut judgement);
        judgement.passed_over.extend(self.audience.set_aside.iter().map(|(id, &(class, _))| id.with_class(class)));
        for backlog in self.hindrances.backlogs() {
            let seen = self.kernel.until.saturating_sub(backlog.last);
            let wait =
                Wait { holder: Some(Holder::Backlog(backlog.port)), is_of_one: false, seen, needed: backlog.lingers };
            if self.hindrances.subtract_stalls(seen, self.kernel.until) < wait.needed {
                self.add(wait, Route::Direct, &mut judgement);
                judgement.note_silence(unknown_callers(backlog.port, backlog.last));
                judgement.are_connecting = true;
            }
        }
        judgement
    }

    pub fn thin_evidence(&self, judgement: &Judgement) -> Option<ThinEvidence> {
        let was_inferred = |caller: &Caller| matches!(caller.class, CallerClass::Monitor | CallerClass::Pinned);
        if self.has_subscriptions || judgement.passed_over.iter().any(was_inferred) {
            return Some(ThinEvidence::CallerPassedOver);
        }
        (!judgement.has_lively_clients).then_some(ThinEvidence::NoTraffic)
    }

    /// If the kernel has shown no client but one may have been missed, it is waited for as if it had called once.
    fn judge_a_missed_caller(&self, judgement: &mut Judgement) {
        let knows_a_client =
            [Route::Direct, Route::Inside].into_iter().any(|route| self.audience.clients.joint_rhythm(route).is_some());
        if (self.missed_a_caller || self.kernel.has_recent_loss()) && !knows_a_client {
            let seen =
                self.kernel.feed_open_since.map_or(Duration::ZERO, |since| self.kernel.until.saturating_sub(since));
            self.add(
                Wait { holder: None, is_of_one: false, seen, needed: SILENCE_AFTER_ONE_OCCASION },
                Route::Direct,
                judgement,
            );
            if seen < SILENCE_AFTER_ONE_OCCASION {
                judgement.note_silence(unknown_callers(0, self.kernel.until));
            }
        }
    }

    fn judge_clients(&self, route: Route, judgement: &mut Judgement) {
        let clients = &self.audience.clients;
        let Some(together) = clients.joint_rhythm(route) else { return };
        let coverage = self.coverage(route);
        let wait = |caller: Caller, is_of_one: bool, rhythm: &Rhythm| {
            let holder = Some(Holder::Caller(caller));
            Wait { holder, is_of_one, seen: rhythm.silence_seen(coverage), needed: rhythm.silence_needed() }
        };

        let passed_over_before = judgement.passed_over.len();
        let mut latest: Option<(Time, Caller)> = None;
        let mut latest_reason = HoldReason::NewConnections;
        // A mesh's proxy looks like a pool, whatever its own callers do.
        let mut are_all_pinned = !self.classifier.is_behind_a_mesh();
        for (id, client, rhythm) in clients.on(route) {
            let caller = id.with_class(self.class_of(id, client, route));
            if self.passes_over(caller.class, rhythm, coverage) {
                judgement.passed_over.push(caller);
                continue;
            }
            judgement.awaited.push(caller);
            let stays = caller.class == CallerClass::Pinned || client.keeps_alive();
            let reason = if stays { HoldReason::OldConnections } else { HoldReason::NewConnections };
            if latest.is_none_or(|(last, _)| rhythm.last > last) {
                latest = Some((rhythm.last, caller));
                latest_reason = reason;
            }
            if client.is_regular(rhythm) {
                self.add(wait(caller, true, rhythm), route, judgement);
            }
            let silence = self.silence_of(rhythm, PortTraffic { port: id.port, reason }, route);
            // The odd probe that is taken for a client must teach the workload nothing.
            let mut shapes = self.audience.monitors.shapes_of(id, route);
            if silence.is_busy() || !shapes.all(|shape| self.classifier.has_probe_sizes(id, shape)) {
                are_all_pinned &= caller.class == CallerClass::Pinned;
                judgement.note_departure(silence);
                if client.is_regular(rhythm) {
                    judgement.note_silence(silence);
                }
            }
        }
        let Some((last, caller)) = latest else { return };
        if judgement.last_request.is_none_or(|(before, _)| last > before) {
            judgement.last_request = latest;
        }
        // That a pool has grown is no reason to wait for longer than the pool itself is.
        let connecting = self.judge_new_connections(route, caller.port, judgement);
        judgement.silences.extend(connecting.filter(|_| !are_all_pinned));
        // The joint rhythm has the arrivals of those who are passed over too, so it counts only while others call.
        let is_mixed = judgement.passed_over.len() > passed_over_before;
        if is_mixed && coverage.until > last + SILENCE_AFTER_ONE_OCCASION {
            return;
        }
        self.add(wait(caller, false, together), route, judgement);
        let traffic = PortTraffic { port: caller.port, reason: latest_reason };
        judgement.note_silence(self.silence_of(together, traffic, route));
        judgement.has_lively_clients |= clients.is_lively(route);
    }

    fn silence_of(&self, rhythm: &Rhythm, traffic: PortTraffic, route: Route) -> Awaited {
        let coverage = self.coverage(route);
        let seen = self.hindrances.subtract_stalls(rhythm.silence_seen(coverage), coverage.until);
        let (needed, mean_gap) = (rhythm.silence_needed(), rhythm.mean_gap());
        let pause = rhythm.recurring_pause();
        let silence = Awaited { traffic, last_call: rhythm.last, seen, needed, mean_gap, pause, goes_on: None };
        let was_just_heard = seen < needed.min(STILL_CONNECTING).min(STILL_SENDING + 2 * mean_gap);
        Awaited { goes_on: Some(was_just_heard && silence.is_busy()), ..silence }
    }

    /// Returns the silence of new connections, if that has yet to pass.
    fn judge_new_connections(&self, route: Route, port: u16, judgement: &mut Judgement) -> Option<Awaited> {
        let clients = &self.audience.clients;
        // A mesh's proxy puts new callers' requests on its old connections.
        let (rhythm, is_lively) = if route == Route::Direct && self.classifier.is_behind_a_mesh() {
            (clients.joint_rhythm(route)?, clients.is_lively(route))
        } else {
            clients.opening_rhythm(route)?
        };
        let coverage = self.coverage(route);
        let (seen, needed) = if is_lively && rhythm.silence_needed() <= LONGEST_SURE_SILENCE {
            (rhythm.silence_seen(coverage), rhythm.silence_needed())
        } else {
            (coverage.until.saturating_sub(rhythm.last), STILL_CONNECTING)
        };
        let seen = self.hindrances.subtract_stalls(seen, coverage.until);
        judgement.are_connecting |= seen < needed;
        let silence = self.silence_of(rhythm, PortTraffic { port, reason: HoldReason::NewConnections }, route);
        (seen < needed).then_some(Awaited { seen, needed, ..silence })
    }

    fn class_of(&self, id: CallerId, client: &Client, route: Route) -> CallerClass {
        match self.classifier.caller(id, route == Route::Inside) {
            Class::InPod => CallerClass::InPod,
            _ if client.is_pinned(self.kernel.until) => CallerClass::Pinned,
            _ => CallerClass::Client,
        }
    }

    /// A lagging balancer's pool looks pinned too, so only an app that drains itself can do without that wait.
    fn passes_over(&self, class: CallerClass, rhythm: &Rhythm, coverage: &Coverage) -> bool {
        let may_open_another = || {
            rhythm.occasions.count() >= MIN_OCCASIONS_TO_EXPECT_A_NEW_CONNECTION
                && rhythm.silence_seen(coverage) < rhythm.silence_needed() / 4
        };
        let app_drains = self.classifier.further_request() == Class::LeftToTheApp;
        class == CallerClass::InPod || (class == CallerClass::Pinned && app_drains && !may_open_another())
    }

    /// Once real clients have fallen silent, the balancers know of the stop, and what goes on calling is a monitor.
    /// Without them, a monitor may be the pod's one real caller, unless it is shaped like a scrape.
    fn judge_monitors(&self, judgement: &mut Judgement) {
        for (id, route, series) in self.audience.monitors.recognised() {
            if self.classifier.looks_like_a_probe(id, series.shape) {
                continue;
            }
            let is_in_pod = self.classifier.caller(id, route == Route::Inside) == Class::InPod;
            let gap = match series.kind {
                Kind::Monitor { gap } if !is_in_pod => gap,
                Kind::Monitor { .. } | Kind::ExecProbe | Kind::Client => {
                    judgement.passed_over.push(id.with_class(CallerClass::InPod));
                    continue;
                }
            };
            let monitor = id.with_class(CallerClass::Monitor);
            if (series.shape.is_scrape && gap >= SHORTEST_SCRAPE_GAP) || judgement.has_lively_clients {
                judgement.passed_over.push(monitor);
            } else {
                judgement.awaited.push(monitor);
                let seen = series.silence_seen(self.coverage(route));
                let needed = MEMORY.min(gap.mul_f64(SILENCE_IN_MEAN_GAPS));
                self.add(
                    Wait { holder: Some(Holder::Caller(monitor)), is_of_one: true, seen, needed },
                    route,
                    judgement,
                );
                let silence = Awaited {
                    traffic: PortTraffic { port: id.port, reason: HoldReason::RegularCallers },
                    last_call: series.last(),
                    seen: self.hindrances.subtract_stalls(seen, self.coverage(route).until),
                    needed,
                    mean_gap: gap,
                    pause: gap,
                    goes_on: self.monitor_goes_on(id, series, gap, seen),
                };
                judgement.note_silence(silence);
                judgement.note_departure(silence);
            }
        }
    }

    /// Between two calls, a poller that has just left looks like a health check. Only checks come in sets, though.
    fn monitor_goes_on(&self, id: CallerId, series: &Series, gap: Duration, silent_for: Duration) -> Option<bool> {
        if silent_for > gap.mul_f64(PERIODS_TO_MISS_A_CALL) {
            return Some(false);
        }
        let mut others = self.audience.monitors.recognised().filter(|(other, ..)| *other != id);
        let has_a_twin = others.any(|(other, _, its)| other.port == id.port && its.shape.is_twin_of(series.shape));
        (has_a_twin || silent_for < STILL_MONITORING).then_some(true)
    }

    /// Keeps the wait that has the longer still to run, and of two such the longer in all.
    fn add(&self, mut wait: Wait, route: Route, judgement: &mut Judgement) {
        wait.seen = self.hindrances.subtract_stalls(wait.seen, self.coverage(route).until);
        let slowness = |wait: &Wait| (wait.needed.saturating_sub(wait.seen), wait.needed, wait.is_of_one);
        if judgement.slowest.is_none_or(|slowest| slowness(&wait) >= slowness(&slowest)) {
            judgement.slowest = Some(wait);
        }
    }

    fn coverage(&self, route: Route) -> &Coverage {
        match route {
            Route::Direct | Route::Inside => self.kernel,
            Route::Proxied => self.proxy,
        }
    }
}

/// Callers that have shown no rhythm, so that no earlier stop can speak for them.
fn unknown_callers(port: u16, last_call: Time) -> Awaited {
    let traffic = PortTraffic { port, reason: HoldReason::Other };
    Awaited { traffic, last_call, seen: Duration::ZERO, needed: MEMORY, mean_gap: MEMORY, pause: MEMORY, goes_on: None }
}
