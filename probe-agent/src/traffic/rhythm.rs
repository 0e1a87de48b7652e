//! How often a caller sends, and so how long a silence must be to mean that it has stopped.

use super::recent::{Longest, MEMORY};
use crate::Time;
use std::{collections::VecDeque, time::Duration};

/// A silence of this many mean gaps happens by chance about once in a million.
const SURPRISE: f64 = 14.0;
const SHORTEST_SILENCE: Duration = Duration::from_secs(1);
/// One occasion has no rhythm to judge by. This is how long the caller is given to show one.
pub const SILENCE_AFTER_ONE: Duration = Duration::from_secs(10);
/// A rhythm remembers this many gaps, so more arrivals than this at once teach it nothing more.
pub const GAPS_KEPT: usize = 64;
/// From this many gaps on, the longest is taken for a one-off.
const GAPS_TO_SPARE_ONE: usize = 8;
/// Arrivals closer than this are one occasion, like the requests for one page.
const OCCASION: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub struct Rhythm {
    /// The time of the last arrival.
    pub last: Time,
    pub occasions: Occasions,
    /// Some of its connections come and go between two looks, and show only while we are subscribed to closes.
    brief: bool,
    gaps: VecDeque<Duration>,
    longest: Longest,
}

/// Counts the separate occasions on which a caller has sent something.
#[derive(Clone, Copy, Debug)]
pub struct Occasions {
    count: u32,
    last_began: Time,
}

impl Occasions {
    pub fn first(at: Time) -> Self {
        Self { count: 1, last_began: at }
    }

    pub fn note(&mut self, at: Time) {
        if at >= self.last_began + OCCASION {
            self.count = self.count.saturating_add(1);
            self.last_began = at;
        }
    }

    pub fn count(self) -> u32 {
        self.count
    }
}

impl Rhythm {
    pub fn new(at: Time, brief: bool) -> Self {
        Self { last: at, occasions: Occasions::first(at), brief, gaps: VecDeque::new(), longest: Longest::default() }
    }

    /// `subscribed_since` is since when every close has been heard, if that holds now.
    pub fn arrive(&mut self, at: Time, brief: bool, subscribed_since: Option<Time>) {
        self.brief |= brief;
        let Some(gap) = at.checked_sub(self.last) else { return };
        let saw_the_whole_gap = self.known_silent_since(subscribed_since) == Some(self.last);
        if saw_the_whole_gap {
            if self.gaps.len() == GAPS_KEPT {
                self.gaps.pop_front();
            }
            self.gaps.push_back(gap);
            self.longest.record(gap, at);
        }
        self.occasions.note(at);
        self.last = at;
    }

    pub fn silence_seen(&self, subscribed_since: Option<Time>, now: Time) -> Duration {
        self.known_silent_since(subscribed_since).map_or(Duration::ZERO, |since| now.saturating_sub(since))
    }

    /// After n gaps that sum to s, a random caller stays silent for t with probability (1 + t/s)^-n.
    /// The silence needed is 14 mean gaps when n is large, and rightly far more when little has been seen.
    pub fn silence_needed(&self) -> Duration {
        let mut count = self.gaps.len();
        let mut sum: Duration = self.gaps.iter().sum();
        if count >= GAPS_TO_SPARE_ONE {
            count -= 1;
            sum -= self.gaps.iter().copied().max().unwrap_or_default();
        }
        // With no gap at all, or very few, the result is not a duration.
        let seconds = sum.as_secs_f64() * (SURPRISE / count as f64).exp_m1();
        let unlikely_by_chance = Duration::try_from_secs_f64(seconds).unwrap_or(MEMORY);
        // A long pause that has happened twice may happen again, as it does between bursts.
        let past_recurring_pause = 2 * self.longest.second();
        let most = if self.occasions.count() == 1 { SILENCE_AFTER_ONE } else { MEMORY };
        unlikely_by_chance.max(past_recurring_pause).clamp(SHORTEST_SILENCE, most)
    }

    /// Returns `None` if an arrival could go unnoticed right now.
    fn known_silent_since(&self, subscribed_since: Option<Time>) -> Option<Time> {
        if self.brief { subscribed_since.map(|since| since.max(self.last)) } else { Some(self.last) }
    }
}
