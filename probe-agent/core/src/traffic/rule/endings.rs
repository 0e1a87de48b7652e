//! What the verdict needs to know of the traffic, to judge how its connections end.

use super::{sockets::peer_of, state::Traffic};
use crate::{
    Time,
    traffic::{
        classes::series::Kind,
        input::{
            arrival::{CallerId, Route},
            socket::Socket,
        },
        work::{
            activity::{PROMPT_REPLY_WITHIN, awaits_output, lead, owes_an_answer},
            connection::Connection,
            drain::Peer,
        },
    },
};
use std::time::Duration;

/// A connection that is younger than this may be a probe's, and has had no time to hide a request behind another.
const YOUNG: Duration = Duration::from_millis(500);
/// A connection that has kept in step for this many looks has its requests answered one by one.
const LOOKS_TO_TAKE_TURNS: u8 = 10;
const SELDOM: Duration = Duration::from_millis(500);
/// Probes and monitors call up to this much before their time.
const EARLY: Duration = Duration::from_millis(300);
/// The kubelet adds a few probes once a container has failed some.
const MOST_EXTRA_CALLS: u32 = 3;

/// A connection that has closed, or was still open when the app ended.
#[derive(Clone, Copy, Debug)]
pub struct Ending {
    pub socket: Socket,
    /// The connection at the look before, if that showed it.
    pub before: Option<Socket>,
    /// At that look the app owed the client an answer.
    pub was_waiting: bool,
    /// Its caller is a client, and no monitor or helper.
    pub is_clients: bool,
    /// Its protocol has one request at a time, and no messages of its own.
    pub is_plain: bool,
    /// It is not plain, but the count of its segments shows that it had no request open but the last.
    pub takes_turns: bool,
    /// Its client speaks so seldom that a message in its last moment is hardly a request.
    pub is_seldom_used: bool,
    /// A request may be open on it although the app spoke last.
    pub may_hide_a_request: bool,
}

impl Traffic {
    /// Call it before `step` is told of the close.
    pub fn ending_of(&self, socket: Socket, exit_began: Time, now: Time) -> Ending {
        let known = self.connections.by_id.get(&socket.id).map(|connection| &**connection);
        let unknown = Connection::new(socket, now, now);
        let connection = known.unwrap_or(&unknown);
        let is_young = now < connection.first_seen + YOUNG;
        // A client that goes on sending with no answer may expect none, as one does that ships logs.
        let awaits_first_answer = socket.segments_out == 0 && (socket.segments_in <= 1 || is_young);
        let is_plain = (self.plain_ports.contains(&socket.local.port()) || awaits_first_answer)
            && !connection.has_control_messages;
        let idle_lead = self.idle_leads.get(&socket.local.port());
        let is_in_step = idle_lead == Some(&lead(&connection.socket));
        let takes_turns = !is_plain && is_in_step && known.is_some() && !connection.has_control_messages;
        let response = &connection.response;
        let may_go_on = (response.is_streaming() && !response.has_gone_quiet(&connection.socket))
            || connection.socket.since_out < self.connections.habits.pause_to_allow(connection);
        // Where calls overlap, output that has yet to be acknowledged shows that one may still be open.
        let is_waiting = if takes_turns { owes_an_answer } else { awaits_output };
        Ending {
            socket,
            before: known.map(|connection| connection.socket),
            was_waiting: known.is_some_and(|connection| is_waiting(&connection.socket)),
            is_clients: self.is_clients(connection, is_young, exit_began),
            is_plain,
            takes_turns,
            is_seldom_used: now.saturating_sub(connection.first_seen) / socket.segments_in.max(1) >= SELDOM,
            may_hide_a_request: (!(is_plain || takes_turns) || may_go_on) && !is_young,
        }
    }

    /// The connections that the last look showed, and whose close has not been heard.
    pub fn open_connections(&self) -> impl Iterator<Item = Socket> {
        self.connections.by_id.values().map(|connection| connection.socket)
    }

    pub fn has_other_callers(&self) -> bool {
        self.has_other_callers
    }

    /// How many calls of probes and monitors can have found a port closed between these times.
    pub fn routine_calls_missed(&self, since: Time, now: Time) -> u32 {
        let monitors = self.audience.monitors.recognised().filter_map(|(.., series)| match series.kind {
            Kind::Monitor { gap } => Some((Some(series.last()), gap)),
            Kind::ExecProbe | Kind::Client => None,
        });
        let missed = |(last, period): (Option<Time>, Duration)| {
            let periods = |span: Duration| span.div_duration_f64(period) as u32;
            let between = periods(now.saturating_sub(since));
            let due = last.map_or(u32::MAX, |last| periods((now + EARLY).saturating_sub(last)));
            let missed = due.min(between.saturating_add(1));
            missed.saturating_add((missed / 2).min(MOST_EXTRA_CALLS))
        };
        self.classifier.probes_of_a_stop().chain(monitors).map(missed).fold(0, u32::saturating_add)
    }

    /// An app may call its own port as it exits, as Tomcat does to wake the thread that accepts, and the kubelet goes on
    /// probing it. Clients may have either's address, but will then have called before.
    fn is_clients(&self, connection: &Connection, is_young: bool, exit_began: Time) -> bool {
        let caller = CallerId::of(&connection.socket);
        let is_new_on = |route: Route| {
            !self.audience.clients.on(route).any(|(id, _, rhythm)| id == caller && rhythm.first <= exit_began)
        };
        let is_own_call = self.classifier.is_inside(&connection.socket)
            && connection.first_seen > exit_began
            && is_new_on(Route::Inside);
        // An app that is short of CPU keeps a probe waiting.
        let is_recent = is_young || self.stop_began.is_some_and(|began| connection.first_seen >= began);
        let is_probe = is_recent && self.classifier.sends_readiness_probes(caller) && is_new_on(Route::Direct);
        match peer_of(connection, &self.classifier, &self.audience) {
            Peer::Client | Peer::NeverReuses => !is_own_call && !is_probe,
            // A monitor's call is soon over, so one that lasts is a client's that only comes like clockwork.
            Peer::Monitor => !is_young && !connection.is_reused() && !connection.response.shape.is_scrape,
            Peer::PassedOver | Peer::Gone => false,
        }
    }

    pub(super) fn note_protocol(&mut self, socket: &Socket, closed: bool) {
        if socket.segments_in == 1 && socket.segments_out > 0 && (closed || socket.since_out > PROMPT_REPLY_WITHIN) {
            self.plain_ports.insert(socket.local.port());
        }
        // A long call that stays open raises the lead for as long, so the least counts.
        if let Some(known) = self.connections.by_id.get(&socket.id)
            && known.looks_in_step >= LOOKS_TO_TAKE_TURNS
            && !known.has_control_messages
        {
            let least = self.idle_leads.entry(socket.local.port()).or_insert(i32::MAX);
            *least = lead(&known.socket).min(*least);
        }
    }
}
