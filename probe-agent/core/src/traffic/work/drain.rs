//! Which connections a drain waits for.

use super::{
    activity::{Activity, PROMPT_REPLY_WITHIN, STILL_FLOWING_WITHIN, awaits_output},
    connection::{Connection, DrainHold, Exchange},
    connections::Connections,
    habits::{Habits, JUST_BEFORE_A_STOP},
};
use crate::{
    Time,
    traffic::{
        output::snapshot::{RequestKind, Work},
        visibility::hindrances::Hindrances,
    },
};
use lull_plan::{ClientConnection, Sample};
use std::time::Duration;

/// The state of a drain at its last look.
#[derive(Debug, Default)]
pub struct Drain {
    pub work: Work,
    pub taken_for_idle: Sample<ClientConnection>,
    pub handed_over: Sample<ClientConnection>,
}

/// What a drain needs to know of a connection's caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Peer {
    Client,
    /// A client that closes each connection once it has its answer, so that an open one is hardly idle.
    NeverReuses,
    /// A monitor or a probe, which has one short answer to each request.
    Monitor,
    /// A caller that never prolongs a wait. That it goes on calling is no news.
    PassedOver,
    /// The kubelet, which no longer waits for the answer to this probe.
    Gone,
}

impl Peer {
    pub fn is_client(self) -> bool {
        matches!(self, Self::Client | Self::NeverReuses)
    }
}

impl Drain {
    /// The first look marks the connections that are working. Later ones let go of those that have finished.
    pub fn after_look(
        before: Option<Self>,
        connections: &mut Connections,
        peer_of: impl Fn(&Connection) -> Peer,
        hindrances: &Hindrances,
        stop_began: Time,
        now: Time,
    ) -> Self {
        let Connections { by_id, habits } = connections;
        let is_first = before.is_none();
        let mut drain = Self::default();
        match before {
            Some(before) => drain.work.stayed_busy = before.work.stayed_busy,
            None => learn_from_finished_responses(by_id.values().map(|connection| &**connection), habits, now),
        }
        for connection in by_id.values_mut() {
            let peer = peer_of(connection);
            let is_client = peer.is_client();
            let may_be_client_work = is_client || (peer == Peer::Monitor && !connection.response.shape.is_scrape);
            let hold = if is_first { DrainHold::Yes(Exchange::default()) } else { connection.hold };
            connection.hold = DrainHold::No;
            if hold == DrainHold::StayedBusy && is_client {
                drain.work.stayed_busy.add(connection.socket);
            }
            if connection.last_seen != now || hold == DrainHold::StayedBusy || peer == Peer::Gone {
                continue;
            }
            if habits.subscriptions.contains(connection.socket.id) {
                drain.handed_over.add(connection.socket);
            } else if hold != DrainHold::No && is_working(connection, peer, habits, hindrances, now) {
                connection.hold = hold;
                let kind = habits.kind_of_request(connection.response.asked_at, stop_began, now);
                let still_talks = kind == RequestKind::Old && connection.socket.since_in < JUST_BEFORE_A_STOP;
                let is_unclear = still_talks || !is_unfinished(connection);
                drain.work.add(connection.socket, if is_unclear { RequestKind::Unclear } else { kind });
            } else if may_be_client_work && connection.activity() != Activity::Busy {
                drain.taken_for_idle.add(connection.socket);
            }
        }
        drain
    }
}

/// A response on a kept connection is known to be over only later, but its pauses matter now.
fn learn_from_finished_responses<'a>(all: impl Iterator<Item = &'a Connection>, habits: &mut Habits, now: Time) {
    for Connection { response, socket, .. } in all {
        if !habits.subscriptions.contains(socket.id) {
            habits.note_pause(response, socket, now);
        }
    }
}

/// A kept connection whose answer came in one piece is waited for only in case more of that answer follows.
fn is_unfinished(connection: &Connection) -> bool {
    awaits_output(&connection.socket) || connection.response.is_streaming() || !connection.is_reused()
}

fn is_working(connection: &Connection, peer: Peer, habits: &Habits, hindrances: &Hindrances, now: Time) -> bool {
    let socket = &connection.socket;
    let is_within = |quiet: Duration, limit: Duration| hindrances.subtract_stalls(quiet, now) < limit;
    let pause = if habits.waits_for_pauses { habits.pause_to_allow(connection) } else { Duration::ZERO };
    // A monitor's kept connection would be in doubt after each call. It may be a real client's, so its pauses count.
    if peer == Peer::Monitor && connection.is_reused() && !connection.response.is_streaming() {
        let may_go_on = if connection.response.shape.is_scrape { PROMPT_REPLY_WITHIN } else { STILL_FLOWING_WITHIN };
        return awaits_output(socket) || is_within(socket.since_out, pause.max(may_go_on));
    }
    match connection.activity() {
        Activity::Busy => true,
        Activity::Unknown(still_for) => is_within(still_for, pause.max(habits.benefit_of_doubt())),
        Activity::Idle if peer == Peer::NeverReuses && habits.waits_for_pauses => {
            is_within(socket.since_out, pause.max(habits.benefit_of_doubt()))
        }
        Activity::Idle => is_within(socket.since_out, pause.max(STILL_FLOWING_WITHIN)),
    }
}
