//! An observed pod has no hook, so its app may close its ports before the agent hears of the stop. This keeps what the
//! verdict then needs from just before.

use crate::{Time, traffic::Traffic};
use std::{collections::BTreeSet, time::Duration};

/// The agent hears of a deletion within this time of the app's SIGTERM.
const LATEST_NEWS: Duration = Duration::from_secs(3);
/// A client that has sent something this recently may soon send more.
const IN_USE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct LastOpen {
    pub listening: BTreeSet<u16>,
    /// The IDs of the clients' connections that were in use.
    in_use: BTreeSet<u64>,
    seen_at: Time,
}

impl LastOpen {
    /// A port that has closed is forgotten only once no stop has followed.
    pub fn note_look(&mut self, listening: &BTreeSet<u16>, traffic: &Traffic, now: Time) {
        if self.has_closed(listening) && now < self.seen_at + LATEST_NEWS {
            return;
        }
        let endings = traffic.open_connections().map(|socket| traffic.ending_of(socket, now, now));
        let in_use = endings.filter(|it| it.is_clients && (it.was_waiting || it.socket.since_in < IN_USE));
        *self = Self { listening: listening.clone(), in_use: in_use.map(|it| it.socket.id).collect(), seen_at: now };
    }

    pub fn has_closed(&self, listening: &BTreeSet<u16>) -> bool {
        !self.listening.is_subset(listening)
    }

    /// How many of the connections that were in use have ended unwatched.
    pub fn count_gone(&self, traffic: &Traffic) -> u32 {
        let still_open = traffic.open_connections().filter(|socket| self.in_use.contains(&socket.id)).count();
        u32::try_from(self.in_use.len().saturating_sub(still_open)).unwrap_or(u32::MAX)
    }
}
