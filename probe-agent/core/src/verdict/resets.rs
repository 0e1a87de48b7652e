//! Counts the resets that turned a client away. The kernel counts all of a pod's resets together, so those that have
//! another cause are taken off.

use crate::Time;
use std::{collections::VecDeque, ops::Range, time::Duration};

/// A peer that hears of a close may answer with a farewell and a FIN, each of which gets a reset.
const RESETS_OF_A_CLOSE: u64 = 2;
/// The notice of a close can come this long after the reset that it caused.
pub const NOTICE_DELAY: Duration = Duration::from_millis(100);
/// Past this many closes that may yet cause resets, the oldest are taken to be as late as the next.
const CLOSES_KEPT: usize = 256;

/// The counters of the pod's network namespace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Resets {
    pub sent: u64,
    /// Those of `sent` that met data on a connection that had been closed.
    pub aborts: u64,
}

#[derive(Debug, Default)]
pub struct ResetLedger {
    last: Option<(Time, Resets)>,
    /// The growth of the counters that a late notice may yet explain, with the times of the looks before and after it.
    pending: VecDeque<(Range<Time>, Resets)>,
    /// How many resets each recent close can still explain, and until when.
    excuses: VecDeque<(Time, u64)>,
    last_reset: Option<Time>,
    /// The resets that nothing explains but a request or a new connection.
    pub unexplained: Resets,
}

impl ResetLedger {
    pub fn note_counters(&mut self, counters: Resets, now: Time) {
        let last = self.last.replace((now, counters));
        let Some((since, before)) = last.filter(|&(_, before)| before != counters) else { return };
        let aborts = counters.aborts.saturating_sub(before.aborts);
        let sent = counters.sent.saturating_sub(before.sent).max(aborts);
        self.pending.push_back((since..now, Resets { sent, aborts }));
        self.last_reset = Some(now);
    }

    /// Takes a close whose peer may cause resets until this time, with no request lost that is not counted already.
    pub fn excuse_until(&mut self, until: Time) {
        let carried = if self.excuses.len() == CLOSES_KEPT { self.excuses.pop_front() } else { None };
        self.excuses.push_back((until, RESETS_OF_A_CLOSE + carried.map_or(0, |(_, count)| count)));
    }

    /// Whether any reset was sent from about this time on. It is true if the counters can't be read.
    pub fn may_have_sent_since(&self, time: Time) -> bool {
        self.last.is_none() || self.last_reset.is_some_and(|at| at + NOTICE_DELAY >= time)
    }

    /// Settles the resets that were seen until this time. Those from before `port_closed` turned nobody away.
    pub fn settle(&mut self, until: Time, port_closed: Option<Time>) {
        while let Some((during, mut resets)) = self.pending.pop_front_if(|(during, _)| during.end <= until) {
            // An agent that is short of CPU looks late, so a reset may be as old as the look before.
            self.excuses.retain(|&(until, count)| during.start <= until && count > 0);
            for (_, count) in &mut self.excuses {
                let used = resets.sent.min(*count);
                *count -= used;
                resets = Resets { sent: resets.sent - used, aborts: resets.aborts.saturating_sub(used) };
            }
            if port_closed.is_some_and(|closed| during.end + NOTICE_DELAY >= closed) {
                self.unexplained.sent += resets.sent;
                self.unexplained.aborts += resets.aborts;
            }
        }
    }
}
