//! The inbound connections that the kernel has shown.

use super::{
    connection::{Connection, Requests},
    habits::Habits,
    subscriptions::{EndedBy, Stream},
};
use crate::{Time, traffic::input::socket::Socket};
use lull_plan::Shutdown;
use std::collections::HashMap;

#[derive(Debug)]
pub struct Connections {
    /// The connections are boxed, because under churn the table grows to five times the number that are open.
    pub by_id: HashMap<u64, Box<Connection>>,
    pub habits: Habits,
}

/// What a look at a socket has found.
pub enum Sighting {
    /// The connection is not in the table.
    New,
    Requests(Requests),
    NoRequest,
}

impl Connections {
    pub fn new(shutdown: &Shutdown) -> Self {
        Self { by_id: HashMap::new(), habits: Habits::new(shutdown) }
    }

    /// A connection that has `closed` leaves the table.
    pub fn update(&mut self, socket: Socket, closed: bool, now: Time) -> Sighting {
        let Some(connection) = self.by_id.get_mut(&socket.id) else { return Sighting::New };
        let before = connection.socket;
        let change = connection.update(socket, closed, now);
        if let Some(duration) = change.answered_after {
            self.habits.note_answer(duration, now);
        }
        if let Some(response) = &change.ended {
            self.habits.note_end(response, &before, EndedBy::App, now);
        }
        if closed {
            self.habits.note_close(connection, change.has_answered_more, now);
            self.by_id.remove(&socket.id);
        }
        change.requests.map_or(Sighting::NoRequest, Sighting::Requests)
    }

    /// Requests before `counts_from` are never reported.
    pub fn insert(&mut self, socket: Socket, counts_from: Time, now: Time) {
        self.by_id.insert(socket.id, Box::new(Connection::new(socket, counts_from, now)));
    }

    /// Drops the connections that have gone unheard.
    pub fn keep_seen_since(&mut self, since: Time) {
        for (_, connection) in self.by_id.extract_if(|_, connection| connection.last_seen < since) {
            self.habits.note_disappearance(&connection);
        }
    }

    pub fn count_seen_since(&self, since: Time) -> usize {
        self.by_id.values().filter(|connection| connection.last_seen >= since).count()
    }

    /// Judges the streams of the look at `now`, and returns those that are newly found to be subscriptions.
    pub fn find_subscriptions(&mut self, now: Time) -> Vec<Stream> {
        let mut open = Vec::new();
        for connection in self.by_id.values_mut() {
            let Connection { socket, response, .. } = &mut **connection;
            let Some(stream) = response.as_stream(socket) else { continue };
            if response.has_gone_quiet(socket) && !self.habits.subscriptions.contains(socket.id) {
                // The connection is kept, so nothing else will show that its response is over.
                self.habits.note_end(response, socket, EndedBy::App, now);
                response.end();
            } else {
                open.push(stream);
            }
        }
        self.habits.subscriptions.judge(&open, now)
    }
}
