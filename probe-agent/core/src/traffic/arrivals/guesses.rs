//! Thins the arrivals that one look guesses at, so that their number follows the time that they
//! cover and not the count of connections.

use super::rhythm::GAPS_KEPT;
use crate::Time;
use std::time::Duration;

/// A caller with an arrival in every slot is so busy that the shortest silence will do.
const SLOT: Duration = Duration::from_millis(50);
/// This many slots span more than the longest time between two looks.
const SLOTS: usize = 256;

/// The guesses that have been kept for one caller since the last look.
#[derive(Debug)]
pub struct Guesses {
    kept: usize,
    taken: [bool; SLOTS],
}

impl Default for Guesses {
    fn default() -> Self {
        Self { kept: 0, taken: [false; SLOTS] }
    }
}

impl Guesses {
    /// Whether to keep this guess. It is left out only if another is in its slot, so no pause is hidden or made up.
    pub fn keep(&mut self, at: Time) -> bool {
        let slot = (at.as_millis() / SLOT.as_millis()) as usize % SLOTS;
        if self.taken[slot] && self.kept >= GAPS_KEPT {
            return false;
        }
        self.taken[slot] = true;
        self.kept += 1;
        true
    }
}
