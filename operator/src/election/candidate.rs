//! Decides when a replica may take the Lease. Another node's clock may be wrong by any amount, so the times in the
//! Lease are never compared with this one's. A holder is dead if the Lease stays the same over enough looks.

use k8s_openapi::api::coordination::v1::LeaseSpec;
use std::time::Duration;

/// The pause between two looks at the Lease. The leader renews it at each.
pub const LOOK_PAUSE: Duration = Duration::from_secs(2);
/// Looks that fail are not counted, so a leader that the API server's outage has silenced keeps its Lease.
const LOOKS_UNTIL_DEAD: u32 = 5;
pub const LEASE_DURATION: Duration = LOOK_PAUSE.saturating_mul(LOOKS_UNTIL_DEAD);

#[derive(Debug, PartialEq, Eq)]
pub enum Move {
    Renew,
    Take,
    Follow,
}

#[derive(Default)]
pub struct Candidate {
    last_seen: Option<LeaseSpec>,
    unchanged_looks: u32,
}

impl Candidate {
    /// The caller must look no more often than once in `LOOK_PAUSE`.
    pub fn look(&mut self, lease: &LeaseSpec, identity: &str) -> Move {
        let is_unchanged = self.last_seen.replace(lease.clone()).as_ref() == Some(lease);
        self.unchanged_looks = if is_unchanged { self.unchanged_looks.saturating_add(1) } else { 0 };
        match lease.holder_identity.as_deref() {
            Some(holder) if holder == identity => Move::Renew,
            None | Some("") => Move::Take,
            Some(_) if self.unchanged_looks >= LOOKS_UNTIL_DEAD => Move::Take,
            Some(_) => Move::Follow,
        }
    }
}
