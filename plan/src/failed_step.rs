//! The steps of a stop that a report names as failed.

use serde::{Deserialize, Serialize};
use std::fmt;

/// A failed step takes at most this many bytes in words, so that one long error can't fill a report or an Event.
const LONGEST_WORDS: usize = 160;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum FailedStep {
    Step {
        step: StopStep,
        reason: StepFailure,
    },
    /// What a report of format 1 says instead. These words are for people, and must not be parsed.
    Words(String),
}

/// One step of a stop. An index is the action's place in the policy's list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StopStep {
    Deregistration,
    OnStop(usize),
    Until,
    BeforeExit(usize),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StepFailure {
    /// The step's phase reached its limit before any try had failed.
    OutOfTime,
    /// The registry neither confirmed the change nor refused it.
    NoAnswer,
    /// The error of the step's last try, as the command, the app or the registry gave it.
    Error(String),
}

impl FailedStep {
    /// Keeps only the start of a long error.
    pub fn new(step: StopStep, mut reason: StepFailure) -> Self {
        if let StepFailure::Error(error) = &mut reason {
            let room = LONGEST_WORDS - format!("{step}: ").len();
            error.truncate(error.floor_char_boundary(room));
        }
        Self::Step { step, reason }
    }
}

impl fmt::Display for FailedStep {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Step { step, reason } => write!(f, "{step}: {reason}"),
            Self::Words(words) => f.write_str(words),
        }
    }
}

impl fmt::Display for StopStep {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Deregistration => f.write_str("deregistration"),
            Self::OnStop(index) => write!(f, "onStop[{index}]"),
            Self::Until => f.write_str("until"),
            Self::BeforeExit(index) => write!(f, "beforeExit[{index}]"),
        }
    }
}

impl fmt::Display for StepFailure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::OutOfTime => "it ran out of time",
            Self::NoAnswer => "no answer",
            Self::Error(error) => error,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_error_is_cut_between_two_characters() {
        let words = FailedStep::new(StopStep::OnStop(0), StepFailure::Error("é".repeat(500))).to_string();
        assert_eq!(words, format!("onStop[0]: {}", "é".repeat(74)));
    }
}
