//! What the results of one probe add up to under its thresholds.

use super::errors::ProbeError;

#[derive(Clone, Debug)]
pub struct ProbeState {
    success_threshold: u32,
    failure_threshold: u32,
    pub ready: bool,
    /// How many results in a row have gone against `ready`.
    streak: u32,
    /// Why the last probe failed, if it did.
    pub problem: Option<ProbeError>,
    /// The probe has passed at some time, which shows that the agent makes it as the kubelet does.
    pub has_passed: bool,
}

impl ProbeState {
    pub fn new(success_threshold: u32, failure_threshold: u32) -> Self {
        Self { success_threshold, failure_threshold, ready: false, streak: 0, problem: None, has_passed: false }
    }

    /// A startup probe passes once and for all.
    pub fn of_startup_probe() -> Self {
        Self::new(1, u32::MAX)
    }

    pub fn add(&mut self, result: Result<(), ProbeError>) {
        let threshold = if self.ready { self.failure_threshold } else { self.success_threshold };
        self.streak = if result.is_ok() == self.ready { 0 } else { self.streak + 1 };
        if self.streak >= threshold {
            self.ready = !self.ready;
            self.streak = 0;
        }
        self.has_passed |= result.is_ok();
        self.problem = result.err();
    }

    /// Starts afresh for a new process.
    pub fn reset(&mut self) {
        self.ready = false;
        self.streak = 0;
        self.problem = None;
    }

    /// Takes the probe for passed, until it first fails.
    pub fn pass_until_a_failure(&mut self) {
        self.ready = true;
        self.streak = self.failure_threshold.saturating_sub(1);
    }

    /// Whether the kubelet may find otherwise.
    pub fn is_inconclusive(&self) -> bool {
        !self.has_passed && matches!(self.problem, Some(ProbeError::Inconclusive(_)))
    }
}
