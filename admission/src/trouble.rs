//! What would be wrong with a workload's next pod. Warnings, conditions, Events and `kubectl lull` all say it so.

use crate::{
    admit::{Admission, RefusalReason, SkipReason},
    inject::describe_left_out,
    opt_in::Unusable,
};
use lull_resolve::Skip;
use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub struct Trouble {
    pub kind: TroubleKind,
    words: String,
}

/// The worst comes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TroubleKind {
    /// Only the proxy of a cluster's policy is left out, for want of its port.
    Unproxied,
    Trimmed,
    /// The pod would run without Lull.
    Unprotected,
    Refused,
}

impl Trouble {
    /// `None` if the pod gets all of its policy, or is left alone on purpose.
    pub fn of(admission: &Admission) -> Option<Self> {
        let (kind, words) = match admission {
            // These words are the same in every namespace, so that a summary has them once.
            Admission::Refuse(RefusalReason::UnusablePolicy(Unusable::Missing { name, .. })) => {
                (TroubleKind::Refused, format!("new pods are refused: {}", missing(name)))
            }
            Admission::Skip(SkipReason::UnusablePolicy(Unusable::Missing { name, .. })) => {
                (TroubleKind::Unprotected, format!("new pods are not injected: {}", missing(name)))
            }
            Admission::Refuse(reason) => (TroubleKind::Refused, format!("new pods are refused: {reason}")),
            Admission::Skip(reason @ (SkipReason::UnusablePolicy(_) | SkipReason::Resolved(Skip::NothingFits(_)))) => {
                (TroubleKind::Unprotected, format!("new pods are not injected: {reason}"))
            }
            Admission::Skip(SkipReason::Resolved(_)) => return None,
            Admission::Inject(injection) if injection.left_out.is_empty() => return None,
            Admission::Inject(injection) => {
                let is_expected = injection.left_out.iter().all(|part| part.is_expected);
                let kind = if is_expected { TroubleKind::Unproxied } else { TroubleKind::Trimmed };
                (kind, format!("in new pods {}", describe_left_out(&injection.left_out)))
            }
        };
        Some(Self { kind, words })
    }
}

impl TroubleKind {
    /// False where the policy's author meant it so.
    pub fn is_fault(self) -> bool {
        self != Self::Unproxied
    }

    /// As a metric's label.
    pub fn label(self) -> &'static str {
        match self {
            Self::Unproxied => "unproxied",
            Self::Trimmed => "trimmed",
            Self::Unprotected => "unprotected",
            Self::Refused => "refused",
        }
    }
}

impl fmt::Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.words)
    }
}

fn missing(name: &str) -> String {
    format!("the policy {name:?} does not exist, in their namespace or in the cluster")
}

/// A line for each distinct trouble, worst first, that begins with the workloads that have it. The lines together stay
/// within about `room` bytes, and a last one counts the workloads that were left unnamed.
pub fn summarise<'a>(troubled: impl IntoIterator<Item = (String, &'a Trouble)>, room: usize) -> Vec<String> {
    let mut troubled: Vec<(String, &Trouble)> = troubled.into_iter().collect();
    troubled.sort_by_key(|(_, trouble)| (std::cmp::Reverse(trouble.kind), &trouble.words));
    let mut lines = Vec::new();
    let mut used = 0;
    let mut unnamed = troubled.len();
    for alike in troubled.chunk_by(|(_, one), (_, other)| one == other) {
        let Some((_, Trouble { words, .. })) = alike.first() else { continue };
        let words = &words[..words.floor_char_boundary(room / 2)];
        used += words.len();
        let mut names = Vec::new();
        for (name, _) in alike {
            used += name.len() + ", ".len();
            if used <= room {
                names.push(name.as_str());
            }
        }
        if !names.is_empty() {
            unnamed -= names.len();
            lines.push(format!("{}: {words}", names.join(", ")));
        }
    }
    if unnamed > 0 {
        lines.push(format!("kubectl lull status -A names {unnamed} more"));
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_summary_puts_the_worst_first_names_alike_workloads_together_and_counts_those_it_has_no_room_for() {
        let trimmed = Trouble { kind: TroubleKind::Trimmed, words: "trimmed".into() };
        let refused = Trouble { kind: TroubleKind::Refused, words: "refused".into() };
        let troubled = || [("a", &trimmed), ("b", &refused), ("c", &trimmed)].map(|(name, it)| (name.to_owned(), it));
        assert_eq!(summarise(troubled(), 100), ["b: refused", "a, c: trimmed"]);
        assert_eq!(summarise(troubled(), 20), ["b: refused", "a: trimmed", "kubectl lull status -A names 1 more"]);
    }
}
