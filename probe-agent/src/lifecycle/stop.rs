//! One stop, from Leaving to Released: when each phase is over, and the account of it.

use super::Phase;
use crate::{
    Time,
    traffic::{Arrivals, Outlook, Work},
};
use lull_plan::{Limits, Report, Shutdown, WaitEnd};
use std::time::Duration;

/// The kubelet starts a pod's hooks together, but they reach the agent in any order. If the
/// agent's own has not come this long after the app's, only the app is stopping.
pub const CAUSE_WINDOW: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub struct Stop {
    shutdown: Shutdown,
    pub phase: Phase,
    pub pod_ending: bool,
    /// The pod has been ready at some time, so callers may know it.
    served: bool,
    /// It was ready when the stop began.
    pub was_ready: bool,
    /// A regular container's hook has come. The end of a Job runs only the agent's.
    pub has_held: bool,
    pub app_released: bool,
    began: Time,
    wait_began: Time,
    phase_began: Time,
    /// What to report if the wait runs to its limit.
    at_max_wait: WaitEnd,
    last_work: Work,
    pub report: Report,
}

impl Stop {
    pub fn new(shutdown: Shutdown, served: bool, was_ready: bool, now: Time) -> Self {
        Self {
            shutdown,
            phase: Phase::Leaving,
            pod_ending: false,
            served,
            was_ready,
            has_held: false,
            app_released: false,
            began: now,
            wait_began: now,
            phase_began: now,
            at_max_wait: WaitEnd::MaxWait,
            last_work: Work::default(),
            report: Report::default(),
        }
    }

    pub fn may_be_deletion(&self, now: Time) -> bool {
        self.pod_ending || now < self.began + CAUSE_WINDOW
    }

    /// The phase to go to now, if any. Traffic is judged only on an outlook of this very moment.
    pub fn next(&mut self, steps_done: bool, outlook: Option<&Outlook>, now: Time) -> Option<Phase> {
        let limits = self.limits();
        if let Some(outlook) = outlook {
            self.note(outlook);
        }
        let work = outlook.and_then(|outlook| outlook.work.as_ref());
        let leaving = !steps_done && now < self.began + limits.leave;
        let out_of_time = now >= (self.phase_began + limits.timeout).min(self.began + limits.hold());
        let cause_unknown = !self.pod_ending && self.may_be_deletion(now) && now < self.began + limits.hold();

        match self.phase {
            Phase::Leaving if !leaving => Some(Phase::Waiting),
            // A restart turned out to be a deletion, which has more containers' steps to wait for.
            Phase::Waiting | Phase::Draining if leaving && !self.app_released => Some(Phase::Leaving),
            Phase::Waiting if !cause_unknown => {
                self.report.wait_ended = Some(self.wait_end(outlook, now)?);
                Some(Phase::Draining)
            }
            // Traffic has come back, or the limits have grown.
            Phase::Draining if outlook.is_some() && !self.app_released && self.wait_end(outlook, now).is_none() => {
                Some(Phase::Waiting)
            }
            Phase::Draining if out_of_time || work.is_some_and(|work| work.in_flight.is_empty()) => {
                Some(Phase::Released)
            }
            _ => None,
        }
    }

    pub fn enter(&mut self, phase: Phase, now: Time) {
        let spent = now.saturating_sub(self.phase_began);
        match self.phase {
            Phase::Leaving => (self.report.leaving, self.wait_began) = (self.report.leaving + spent, now),
            Phase::Waiting => self.report.waiting += spent,
            _ => self.report.draining += spent,
        }
        let work = std::mem::take(&mut self.last_work);
        // An app that drains itself has had its SIGTERM, and its work is its own affair.
        if phase == Phase::Released && !self.app_released {
            (self.report.cut_off, self.report.stayed_busy) = (work.in_flight, work.stayed_busy);
        }
        (self.phase, self.phase_began) = (phase, now);
    }

    fn note(&mut self, outlook: &Outlook) {
        if let Some(work) = &outlook.work {
            self.last_work.clone_from(work);
        }
        if self.phase == Phase::Waiting {
            (self.report.silence, self.at_max_wait) = match &outlook.arrivals {
                Arrivals::None => (None, WaitEnd::MaxWait),
                Arrivals::Silent(silence) => (Some(silence.clone()), WaitEnd::MaxWait),
                Arrivals::Unseen(reason) => (None, *reason),
            };
        }
    }

    fn limits(&self) -> Limits {
        if self.pod_ending { self.shutdown.limits } else { self.shutdown.restart_limits }
    }

    fn wait_end(&self, outlook: Option<&Outlook>, now: Time) -> Option<WaitEnd> {
        let Limits { leave, min_wait, max_wait, .. } = self.limits();
        let waited = now.saturating_sub(self.wait_began.min(self.began + leave));
        if !self.served {
            return Some(WaitEnd::NeverServed);
        }
        if waited < min_wait {
            return None;
        }
        if min_wait == max_wait {
            return Some(WaitEnd::FixedDelay);
        }
        match outlook.map(|outlook| &outlook.arrivals) {
            Some(Arrivals::None) => Some(WaitEnd::NoTraffic),
            Some(Arrivals::Silent(silence)) if silence.seen >= silence.needed => Some(WaitEnd::Lull),
            _ => (waited >= max_wait).then_some(self.at_max_wait),
        }
    }
}
