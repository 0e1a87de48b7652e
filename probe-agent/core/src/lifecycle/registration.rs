//! Whether the pod should be in its service registry, and whether the registry agrees.

use super::{errors::RegistryError, messages::Effect};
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
    Failed(RegistryError),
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
                effects.push(Effect::SetListed(wanted));
            }
        }
    }

    /// The result of a request that has been reversed since is ignored.
    pub fn note_result(&mut self, requested: bool, result: Result<(), RegistryError>) {
        if let Self::Asked { listed, answer } = self
            && *listed == requested
        {
            *answer = match result {
                Ok(()) => Answer::Confirmed,
                Err(error) => Answer::Failed(error),
            };
        }
    }

    /// Whether the agent has asked for the pod to be listed. Callers may know of the pod from then on.
    pub fn is_asked_in(&self) -> bool {
        matches!(self, Self::Asked { listed: true, .. })
    }

    /// Whether the registry lists the pod. True too with no registry, since there is nothing to wait for.
    pub fn is_confirmed_in(&self) -> bool {
        matches!(self, Self::NoRegistry | Self::Asked { listed: true, answer: Answer::Confirmed })
    }

    /// Whether the registry has dropped the pod. True too with no registry.
    pub fn is_confirmed_out(&self) -> bool {
        matches!(self, Self::NoRegistry | Self::Asked { listed: false, answer: Answer::Confirmed })
    }

    pub fn problem(&self) -> Option<&str> {
        match self {
            Self::Asked { answer: Answer::Failed(error), .. } => Some(&error.message),
            _ => None,
        }
    }
}
