//! Whom a stop would wait for at this moment, whom it would not, and how much their silence proves.

use super::{audience::Audience, clients::Client};
use crate::{
    Time,
    traffic::{
        input::arrival::CallerId,
        output::details::{Awaited, Holder},
    },
};
use lull_plan::{Caller, CallerClass, HoldReason, Party, Silence};
use std::time::Duration;

pub const STILL_SENDING: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Judgement {
    /// The silence that has the longest still to run.
    pub slowest: Option<Wait>,
    pub silences: Vec<Awaited>,
    /// The last request of the callers that no longer call.
    pub last_departure: Option<Time>,
    /// The callers that a stop waits for, and those that it doesn't.
    pub awaited: Vec<Caller>,
    pub passed_over: Vec<Caller>,
    /// The latest request of a client.
    pub last_request: Option<(Time, Caller)>,
    pub(super) has_lively_clients: bool,
    /// Clients still open new connections, or are kept from doing so.
    pub(super) are_connecting: bool,
}

#[derive(Clone, Copy)]
pub struct Wait {
    pub(super) holder: Option<Holder>,
    /// The silence is that of `holder` alone, and not that of all callers together.
    pub(super) is_of_one: bool,
    pub(super) seen: Duration,
    pub(super) needed: Duration,
}

impl Judgement {
    /// Why the silence that has yet to pass is only a doubt. `None` if it is a sure reason, or has passed.
    pub fn doubt(&self, audience: &Audience, now: Time) -> Option<HoldReason> {
        self.slowest.filter(|wait| wait.seen < wait.needed && !self.are_connecting)?;
        let keeps_alive = |Caller { address, port, class }| {
            class == CallerClass::Pinned
                || audience.clients.get(CallerId { address, port }).is_some_and(Client::keeps_alive)
        };
        Some(match self.holder(now) {
            Some(Holder::Caller(Caller { class: CallerClass::Monitor, .. })) => HoldReason::RegularCallers,
            Some(Holder::Caller(caller)) if keeps_alive(caller) => HoldReason::OldConnections,
            Some(Holder::Caller(_) | Holder::Backlog(_)) | None => HoldReason::SparseCallers,
        })
    }

    pub(super) fn note_silence(&mut self, silence: Awaited) {
        if silence.seen < silence.needed {
            self.silences.push(silence);
        }
    }

    pub(super) fn note_departure(&mut self, silence: Awaited) {
        if silence.goes_on == Some(false) {
            self.last_departure = self.last_departure.max(Some(silence.last_call));
        }
    }

    /// What holds a wait at `now`. A client that is still sending matters more than one that may yet send.
    pub fn holder(&self, now: Time) -> Option<Holder> {
        match self.last_request {
            Some((at, caller)) if now < at + STILL_SENDING => Some(Holder::Caller(caller)),
            Some(_) | None => self.slowest?.holder,
        }
    }
}

impl Wait {
    pub fn silence(&self) -> Silence {
        let caller = match self.holder {
            Some(Holder::Caller(caller)) if self.is_of_one => Some(Party::Host { address: caller.address }),
            Some(Holder::Caller(_) | Holder::Backlog(_)) | None => None,
        };
        Silence { caller, seen: self.seen, needed: self.needed }
    }
}
