//! How often a caller sends, and so how long a silence must be to mean that it has stopped.

use super::recent::{Longest, MEMORY};
use crate::Time;
use std::{collections::VecDeque, time::Duration};

/// A silence of this many mean gaps happens by chance about once in a million.
const SURPRISE: f64 = 14.0;
const SHORTEST_SILENCE: Duration = Duration::from_secs(1);
/// One occasion has no rhythm to judge by. This is how long it is given to show one.
pub const SILENCE_AFTER_ONE: Duration = Duration::from_secs(10);
const GAPS_KEPT: usize = 64;
/// From this many gaps on, the longest is taken for a one-off.
const GAPS_TO_SPARE_ONE: usize = 8;
/// Arrivals closer than this are one occasion, like the requests for one page.
const OCCASION: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub struct Rhythm {
    pub last: Time,
    pub occasions: u32,
    last_occasion: Time,
    /// Some of its connections come and go between two looks, and show only while we listen.
    brief: bool,
    gaps: VecDeque<Duration>,
    longest: Longest,
}

impl Rhythm {
    pub fn new(at: Time, brief: bool) -> Self {
        Self { last: at, occasions: 1, last_occasion: at, brief, gaps: VecDeque::new(), longest: Longest::default() }
    }

    /// `listening` is since when no connection has been missed, if that holds now.
    pub fn arrive(&mut self, at: Time, brief: bool, listening: Option<Time>) {
        self.brief |= brief;
        let Some(gap) = at.checked_sub(self.last) else { return };
        if self.watched_from(listening) == Some(self.last) {
            if self.gaps.len() == GAPS_KEPT {
                self.gaps.pop_front();
            }
            self.gaps.push_back(gap);
            self.longest.record(gap, at);
        }
        if at >= self.last_occasion + OCCASION {
            (self.occasions, self.last_occasion) = (self.occasions.saturating_add(1), at);
        }
        self.last = at;
    }

    pub fn silence_seen(&self, listening: Option<Time>, now: Time) -> Duration {
        self.watched_from(listening).map_or(Duration::ZERO, |from| now.saturating_sub(from))
    }

    /// For n gaps that sum to s, a random caller stays silent for t with probability (1 + t/s)^-n.
    /// That is 14 mean gaps when n is large, and rightly far more when little has been seen.
    pub fn silence_needed(&self) -> Duration {
        let (mut count, mut sum) = (self.gaps.len(), self.gaps.iter().sum::<Duration>());
        if count >= GAPS_TO_SPARE_ONE {
            (count, sum) = (count - 1, sum - self.gaps.iter().copied().max().unwrap_or_default());
        }
        let by_chance =
            Duration::try_from_secs_f64(sum.as_secs_f64() * (SURPRISE / count as f64).exp_m1()).unwrap_or(MEMORY);
        let most = if self.occasions == 1 { SILENCE_AFTER_ONE } else { MEMORY };
        by_chance.max(2 * self.longest.second()).clamp(SHORTEST_SILENCE, most)
    }

    fn watched_from(&self, listening: Option<Time>) -> Option<Time> {
        if self.brief { listening.map(|since| since.max(self.last)) } else { Some(self.last) }
    }
}
