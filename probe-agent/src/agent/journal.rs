//! What the loop logs of the lifecycle.

use crate::{
    Time,
    lifecycle::{Lifecycle, Phase},
};
use std::time::Duration;

/// How often a stop that waits says why, at the debug level.
const EXPLANATION_PERIOD: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Journal {
    last_logged: Option<State>,
    next_explanation: Time,
}

#[derive(PartialEq)]
struct State {
    phase: Phase,
    blockers: Vec<String>,
    warnings: Vec<String>,
}

impl Journal {
    /// Logs the lifecycle's state, if that has changed.
    pub fn note_state(&mut self, lifecycle: &Lifecycle, now: Time) {
        let state =
            State { phase: lifecycle.phase(), blockers: lifecycle.blockers(now), warnings: lifecycle.warnings() };
        if self.last_logged.as_ref() != Some(&state) {
            tracing::info!(phase = ?state.phase, blockers = ?state.blockers, warnings = ?state.warnings);
            self.last_logged = Some(state);
        }
    }

    /// Logs why a stop still waits. It costs nothing unless the level is debug.
    pub fn explain_wait(&mut self, lifecycle: &Lifecycle, now: Time) {
        if !tracing::enabled!(tracing::Level::DEBUG) || now < self.next_explanation {
            return;
        }
        let waiting_for = lifecycle.waiting_for(now);
        if !waiting_for.is_empty() {
            tracing::debug!(phase = ?lifecycle.phase(), ?waiting_for, "the stop still waits");
            self.next_explanation = now + EXPLANATION_PERIOD;
        }
    }
}
