//! Whether the pod should be in its service registry, and whether the registry agrees.

use super::messages::Effect;
use lull_plan::Plan;

#[derive(Clone, Debug)]
pub enum Registration {
    NoRegistry,
    /// This agent has asked nothing of the registry yet.
    Undecided,
    Asked {
        listed: bool,
        answer: Answer,
    },
}

#[derive(Clone, Debug)]
pub enum Answer {
    Awaited,
    Confirmed,
    Failed(String),
}

impl Registration {
    pub fn new(plan: &Plan) -> Self {
        if plan.registry.is_some() { Self::Undecided } else { Self::NoRegistry }
    }

    /// Asks for the pod to be in the registry or out of it, unless that is asked for already.
    pub fn ask_for(&mut self, wanted: bool, effects: &mut Vec<Effect>) {
        match self {
            Self::NoRegistry => {}
            Self::Asked { listed, .. } if *listed == wanted => {}
            Self::Undecided | Self::Asked { .. } => {
                *self = Self::Asked { listed: wanted, answer: Answer::Awaited };
                effects.push(Effect::List(wanted));
            }
        }
    }

    /// The result of a request that has been reversed since is ignored.
    pub fn note_result(&mut self, requested: bool, result: Result<(), String>) {
        if let Self::Asked { listed, answer } = self
            && *listed == requested
        {
            *answer = match result {
                Ok(()) => Answer::Confirmed,
                Err(problem) => Answer::Failed(problem),
            };
        }
    }

    /// Callers may know of the pod from the moment that this holds.
    pub fn is_asked_in(&self) -> bool {
        matches!(self, Self::Asked { listed: true, .. })
    }

    /// True as well for a pod with no registry, which has nothing to wait for.
    pub fn is_confirmed_in(&self) -> bool {
        matches!(self, Self::NoRegistry | Self::Asked { listed: true, answer: Answer::Confirmed })
    }

    /// True as well for a pod with no registry.
    pub fn is_confirmed_out(&self) -> bool {
        matches!(self, Self::NoRegistry | Self::Asked { listed: false, answer: Answer::Confirmed })
    }

    pub fn problem(&self) -> Option<&str> {
        match self {
            Self::Asked { answer: Answer::Failed(problem), .. } => Some(problem),
            _ => None,
        }
    }
}
