//! The inbound connections that the kernel has shown, and the work that is in flight on them.

use super::{
    activity::Activity,
    connection::{Connection, Hold, Requests},
    recent::Longest,
    snapshot::Work,
    socket::Socket,
};
use crate::Time;
use std::{collections::HashMap, time::Duration};

/// The least that a connection is waited for when it could be either busy or idle.
const BENEFIT_OF_DOUBT: Duration = Duration::from_secs(5);

#[derive(Debug, Default)]
pub struct Connections {
    /// The connections are boxed, because under churn the table grows to five times the number that are open.
    by_id: HashMap<u64, Box<Connection>>,
    request_times: Longest,
}

/// What a look at a socket has found.
pub enum Sighting {
    /// The connection is not in the table.
    New,
    Requests(Requests),
    NoRequest,
}

impl Connections {
    pub fn update(&mut self, socket: Socket, closed: bool, now: Time) -> Sighting {
        let Some(connection) = self.by_id.get_mut(&socket.id) else { return Sighting::New };
        let change = connection.update(socket, closed, now);
        if let Some(duration) = change.answered_after {
            self.request_times.record(duration, now);
        }
        change.requests.map_or(Sighting::NoRequest, Sighting::Requests)
    }

    /// Requests before `counts_from` are never reported.
    pub fn insert(&mut self, socket: Socket, counts_from: Time, now: Time) {
        self.by_id.insert(socket.id, Box::new(Connection::new(socket, counts_from, now)));
    }

    pub fn remove(&mut self, socket: &Socket) {
        self.by_id.remove(&socket.id);
    }

    pub fn clear(&mut self) {
        self.by_id.clear();
    }

    pub fn keep_seen_since(&mut self, since: Time) {
        self.by_id.retain(|_, connection| connection.last_seen >= since);
    }

    pub fn count_seen_since(&self, since: Time) -> usize {
        self.by_id.values().filter(|connection| connection.last_seen >= since).count()
    }

    /// Marks the connections that are working now as those that a drain waits for.
    pub fn begin_drain(&mut self, now: Time) -> Work {
        let doubt = self.benefit_of_doubt();
        let mut work = Work::default();
        for connection in self.by_id.values_mut() {
            if is_working(connection, doubt, now) {
                connection.hold = Hold::Yes { answered: false };
                work.in_flight.add(connection.socket);
            } else {
                connection.hold = Hold::No;
            }
        }
        work
    }

    /// Lets go of the marked connections that have finished their request, and returns what is left.
    pub fn continue_drain(&mut self, before: Work, now: Time) -> Work {
        let doubt = self.benefit_of_doubt();
        let mut work = Work { stayed_busy: before.stayed_busy, ..Work::default() };
        for connection in self.by_id.values_mut() {
            match connection.hold {
                Hold::Yes { .. } if is_working(connection, doubt, now) => work.in_flight.add(connection.socket),
                Hold::StayedBusy => {
                    work.stayed_busy.add(connection.socket);
                    connection.hold = Hold::No;
                }
                Hold::Yes { .. } | Hold::No => connection.hold = Hold::No,
            }
        }
        work
    }

    fn benefit_of_doubt(&self) -> Duration {
        BENEFIT_OF_DOUBT.max(2 * self.request_times.first())
    }
}

fn is_working(connection: &Connection, doubt: Duration, now: Time) -> bool {
    let is_open = connection.last_seen == now;
    match connection.activity() {
        Activity::Busy => is_open,
        Activity::Unknown(still_for) => is_open && still_for < doubt,
        Activity::Idle => false,
    }
}
