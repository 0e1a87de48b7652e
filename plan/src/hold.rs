//! The one rule for what may hold a pod.
//!
//! A hold is a bet that traffic leaves by itself. A sure reason holds the pod up to its limits, and a doubt holds it
//! only where that does no harm.

use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, fmt, time::Duration};

/// Something that a stop could wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum HoldReason {
    /// Clients still open new connections or send datagrams, or the agent can't see whether they do.
    NewConnections,
    /// A request of a length that the app finishes, or that began about when the stop did.
    Requests,
    /// Only old connections go on: a pool that will never leave, or a balancer that lags.
    OldConnections,
    /// Work that is older than any that the app has been seen to finish, or that may not be work at all.
    LongWork,
    /// A caller that is too sparse for its silence to prove anything.
    SparseCallers,
    /// A caller like a health check, which may go on for ever or be the pod's one real client.
    RegularCallers,
    /// A reason that a later release added.
    #[serde(other)]
    Other,
}

/// Why holding a pod is not harmless. They are declared from the one that drops the most reasons.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Harm {
    /// The pod is irreplaceable and not ready, so it serves nobody and keeps its successor away.
    Unready,
    /// The pod is irreplaceable, and none of its Services has another pod that clients could move to.
    OnlyPod,
    /// One of the pod's Services has no other pod, and the successor starts only once this one has gone.
    Irreplaceable,
    /// The pod was deleted with a short grace period, or was admitted with one as its app ignores SIGTERM.
    Deadline,
    /// A container's own preStop hook has yet to run, and may be what sends the clients away.
    OwnHook,
    /// A harm that a later release added.
    #[serde(other)]
    Other,
}

/// A reason that a stop did not wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Dropped {
    pub reason: HoldReason,
    pub because: Harm,
}

impl HoldReason {
    pub const ALL: [Self; 6] = [
        Self::NewConnections,
        Self::Requests,
        Self::OldConnections,
        Self::LongWork,
        Self::SparseCallers,
        Self::RegularCallers,
    ];

    pub fn is_sure(self) -> bool {
        match self {
            Self::NewConnections | Self::Requests => true,
            Self::OldConnections | Self::LongWork | Self::SparseCallers | Self::RegularCallers | Self::Other => false,
        }
    }
}

impl Harm {
    /// Whether this reason may not hold a pod that would suffer this harm.
    pub fn drops(self, reason: HoldReason) -> bool {
        match self {
            Self::Unready => true,
            // New connections have nowhere else to go, so they would never stop.
            Self::OnlyPod => reason != HoldReason::Requests,
            Self::Irreplaceable | Self::Deadline | Self::OwnHook | Self::Other => !reason.is_sure(),
        }
    }

    /// All the reasons that it drops.
    pub fn dropped(self) -> impl Iterator<Item = Dropped> {
        HoldReason::ALL
            .into_iter()
            .filter(move |&reason| self.drops(reason))
            .map(move |reason| Dropped { reason, because: self })
    }

    /// For how long mere want of evidence may hold the pod. Late callers gain nothing if they have no pod to move to.
    pub fn longest_thin_wait(self) -> Duration {
        match self {
            Self::Unready | Self::OnlyPod => Duration::ZERO,
            Self::Irreplaceable | Self::Deadline | Self::OwnHook | Self::Other => Duration::from_secs(4),
        }
    }

    /// Whether the pod's successor waits for the end of the stop.
    pub fn delays_successor(self) -> bool {
        matches!(self, Self::Unready | Self::OnlyPod | Self::Irreplaceable)
    }
}

impl Dropped {
    /// For each harm, words that can follow "did" or "will", such as "not wait for A or B, because C".
    pub fn describe(all: impl IntoIterator<Item = Self>) -> Vec<String> {
        let mut by_harm: BTreeMap<Harm, Vec<String>> = BTreeMap::new();
        for Self { reason, because } in all {
            by_harm.entry(because).or_default().push(reason.to_string());
        }
        let describe = |(harm, reasons): (Harm, Vec<String>)| {
            // Such reasons may still hold SIGTERM, once the hook has begun.
            let verb = if harm == Harm::OwnHook { "delay the containers' own hooks" } else { "wait" };
            format!("not {verb} for {}, because {harm}", reasons.join(" or "))
        };
        by_harm.into_iter().map(describe).collect()
    }
}

impl fmt::Display for HoldReason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::NewConnections => "new connections",
            Self::Requests => "requests in flight",
            Self::OldConnections => "busy keep-alive connections",
            Self::LongWork => "long-running requests",
            Self::SparseCallers => "infrequent callers",
            Self::RegularCallers => "health checks",
            Self::Other => "other traffic",
        })
    }
}

/// Each is a clause that can follow "because".
impl fmt::Display for Harm {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Unready => "the pod is not ready, and its successor starts only once it has gone",
            Self::OnlyPod => "its Services have no other pod, and its successor starts only once it has gone",
            Self::Irreplaceable => {
                "one of its Services has no other pod, and its successor starts only once it has gone"
            }
            Self::Deadline => "the pod had a short grace period",
            Self::OwnHook => "a hook may be what sends clients away",
            Self::Other => "waiting would do harm",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{Harm::*, HoldReason::*, *};

    #[test]
    fn a_sure_reason_is_dropped_only_where_holding_cannot_help() {
        for (harm, kept) in [
            (OwnHook, &[NewConnections, Requests][..]),
            (Deadline, &[NewConnections, Requests]),
            (Irreplaceable, &[NewConnections, Requests]),
            (OnlyPod, &[Requests]),
            (Unready, &[]),
        ] {
            assert_eq!(Vec::from_iter(HoldReason::ALL.into_iter().filter(|&it| !harm.drops(it))), kept, "{harm:?}");
        }
    }
}
