//! Thins the arrivals that one look guesses at, so that their number follows the time that they
//! cover and not the count of connections.

use crate::Time;
use std::time::Duration;

/// Enough to fill a rhythm's memory.
const KEPT_UNTHINNED: u32 = 64;
/// An arrival in each is already so many that the shortest silence will do.
const SLOT: Duration = Duration::from_millis(50);
/// They span more than the longest time between two looks.
const SLOTS: usize = 256;

/// Of one caller.
#[derive(Debug)]
pub struct Guesses {
    kept: u32,
    taken: [bool; SLOTS],
}

impl Default for Guesses {
    fn default() -> Self {
        Self { kept: 0, taken: [false; SLOTS] }
    }
}

impl Guesses {
    /// One is left out only if another is within a slot of it, so no pause is hidden or made up.
    pub fn keep(&mut self, at: Time) -> bool {
        let slot = (at.as_millis() / SLOT.as_millis()) as usize % SLOTS;
        let keep = !std::mem::replace(&mut self.taken[slot], true) || self.kept < KEPT_UNTHINNED;
        self.kept += u32::from(keep);
        keep
    }
}
