//! The end of a drain, in which the proxy closes the WebSockets and event streams that are left.
//!
//! That is when the app would have SIGTERM without the proxy, so the proxy cuts nothing that would otherwise have ended.

use super::data::Stop;
use crate::{Time, traffic::Work};
use std::time::Duration;

/// The mean time between two closes, so that their clients don't all come back at once.
const BETWEEN_CLOSES: Duration = Duration::from_millis(10);
/// A stream that is stuck within a message, or whose client doesn't read, is waited for this long.
const TIME_TO_END: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug)]
pub(super) struct Closing {
    /// Each stream is closed at a moment of its own between these two.
    window: (Time, Time),
    /// When the stop goes on at the latest.
    limit: Time,
}

impl Stop {
    pub fn time_to_close_streams(&self) -> Option<(Time, Time)> {
        self.closing.map(|closing| closing.window)
    }

    /// Call it once no work holds the pod any more. It has the streams closed, and says whether that is still going on.
    pub(super) fn awaits_closing_streams(&mut self, work: &Work, now: Time) -> bool {
        // A stream's last bytes are still work until its client has them.
        if self.hurried || (work.streams.open == 0 && !self.is_held_by(work)) {
            return false;
        }
        if self.closing.is_none() && work.streams.open > 0 && self.may_close_streams(work) {
            self.report.handed_over = self.traffic_details.handed_over.widen();
            self.note_work_left(work, now);
            self.may_have_cut_answers |=
                self.is_held_by(work) || (work.streams.app_ends_some && !work.in_flight.is_empty());
            self.closing = Some(self.plan_closing(work, now));
        }
        self.closing.is_some_and(|closing| now < closing.limit)
    }

    /// Work that was not waited for, because holding the pod does harm, may yet be finished by the app after SIGTERM.
    fn may_close_streams(&self, work: &Work) -> bool {
        !self.plan.shutdown.app_drains && (self.harm.is_none() || self.reasons_of(work).is_empty())
    }

    fn plan_closing(&self, work: &Work, now: Time) -> Closing {
        let budget = self.budget();
        let room = (self.began + budget.drain_end()).saturating_sub(now);
        let wanted = BETWEEN_CLOSES.saturating_mul(work.streams.open.try_into().unwrap_or(u32::MAX));
        let longest = if self.harm.is_some() { Duration::ZERO } else { budget.limits.timeout / 2 };
        let spread = wanted.min(longest).min(room.saturating_sub(TIME_TO_END));
        Closing { window: (now, now + spread), limit: now + room.min(spread + TIME_TO_END) }
    }
}
