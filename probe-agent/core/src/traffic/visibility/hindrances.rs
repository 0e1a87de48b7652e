//! The times in which a silence proves nothing, because the agent was not running or clients could not get in.

use crate::Time;
use std::{collections::VecDeque, ops::Range, time::Duration};

/// A tick that is later than this has stalled.
const SHORTEST_STALL: Duration = Duration::from_millis(250);
const STALLS_KEPT: usize = 64;
/// A client whose packet was dropped first sends it again after a second, and then doubles that.
const FIRST_RETRY: Duration = Duration::from_secs(2);
const LATEST_RETRY: Duration = Duration::from_secs(17);
/// A handshake that has just finished has sent its request within this.
const REQUEST_AFTER_A_HANDSHAKE: Duration = Duration::from_millis(500);

#[derive(Debug, Default)]
pub struct Hindrances {
    stalls: VecDeque<Range<Time>>,
    overflow: Option<Backlog>,
    handshake: Option<Backlog>,
}

/// Clients that are on their way in to a port.
#[derive(Clone, Copy, Debug)]
pub struct Backlog {
    pub port: u16,
    began: Time,
    /// When such clients were last seen, and how long after that they may still come.
    pub last: Time,
    pub lingers: Duration,
}

impl Hindrances {
    pub fn note_lateness(&mut self, late: Range<Time>) {
        if late.end < late.start + SHORTEST_STALL {
            return;
        }
        // Stalls that are told twice must count once. Past the limit they are joined, which errs toward waiting.
        let is_full = self.stalls.len() == STALLS_KEPT;
        match self.stalls.back_mut() {
            Some(last) if late.start <= last.end => last.end = last.end.max(late.end),
            _ => {
                if is_full && let Some((oldest, next)) = self.stalls.pop_front().zip(self.stalls.front_mut()) {
                    next.start = oldest.start;
                }
                self.stalls.push_back(late);
            }
        }
    }

    pub fn note_overflow(&mut self, port: u16, now: Time) {
        let ongoing = self.overflow.filter(|overflow| now <= overflow.last + overflow.lingers);
        let began = ongoing.map_or(now, |overflow| overflow.began);
        // A client that has been turned away for some time may wait as long again before its next try.
        let lingers = LATEST_RETRY.min(FIRST_RETRY + now.saturating_sub(began));
        self.overflow = Some(Backlog { port, began, last: now, lingers });
    }

    pub fn note_handshake(&mut self, port: u16, now: Time) {
        self.handshake = Some(Backlog { port, began: now, last: now, lingers: REQUEST_AFTER_A_HANDSHAKE });
    }

    pub fn backlogs(&self) -> impl Iterator<Item = Backlog> {
        self.overflow.into_iter().chain(self.handshake)
    }

    /// A quiet time that reaches to `now`, less the stalls in it. Whatever starved the agent may have starved others.
    pub fn subtract_stalls(&self, quiet: Duration, now: Time) -> Duration {
        let began = now.saturating_sub(quiet);
        let within = self.stalls.iter().rev().take_while(|stall| stall.end > began);
        quiet.saturating_sub(within.map(|stall| stall.end.min(now).saturating_sub(stall.start.max(began))).sum())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stall_is_no_silence_but_a_little_lateness_is() {
        let ms = Duration::from_millis;
        let mut hindrances = Hindrances::default();
        hindrances.note_lateness(ms(1000)..ms(1600));
        hindrances.note_lateness(ms(2000)..ms(2200));
        assert_eq!(hindrances.subtract_stalls(ms(3000), ms(3000)), ms(2400));
    }
}
