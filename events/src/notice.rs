//! The type, the reason and the text of an Event.

use std::fmt;

/// The Event of a stop has at most this many characters. Its record has the rest.
pub const LONGEST_DRAIN_NOTE: usize = 300;

#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub warning: bool,
    pub reason: Reason,
    /// It is for people, and no program reads it.
    pub note: String,
}

impl Notice {
    pub fn warning(reason: Reason, note: String) -> Self {
        Self { warning: true, reason, note }
    }
}

/// Users select Events and metrics by these names, so none may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reason {
    Drained,
    DrainCutShort,
    DrainInterrupted,
    KilledAfterDrain,
    WarmedUp,
    WarmupCutShort,
    GateNotSet,
    NotInjected,
    PolicyDoesNotFit,
    PolicyLeftOut,
    PolicyNotCopied,
    ProxyBypassed,
    ProxyShutOut,
    ServiceHasNoPod,
}

impl Reason {
    /// Each stop of a pod has one of these.
    pub const OF_DRAINS: [Self; 3] = [Self::Drained, Self::DrainCutShort, Self::DrainInterrupted];

    pub fn name(self) -> &'static str {
        match self {
            Self::Drained => "Drained",
            Self::DrainCutShort => "DrainCutShort",
            Self::DrainInterrupted => "DrainInterrupted",
            Self::KilledAfterDrain => "KilledAfterDrain",
            Self::WarmedUp => "WarmedUp",
            Self::WarmupCutShort => "WarmupCutShort",
            Self::GateNotSet => "GateNotSet",
            Self::NotInjected => "NotInjected",
            Self::PolicyDoesNotFit => "PolicyDoesNotFit",
            Self::PolicyLeftOut => "PolicyLeftOut",
            Self::PolicyNotCopied => "PolicyNotCopied",
            Self::ProxyBypassed => "ProxyBypassed",
            Self::ProxyShutOut => "ProxyShutOut",
            Self::ServiceHasNoPod => "ServiceHasNoPod",
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
