//! How often a caller sends, and so how long a silence must be to mean that it has stopped.

use crate::{
    Time,
    traffic::visibility::{coverage::Coverage, recent::MEMORY},
};
use std::{collections::VecDeque, sync::OnceLock, time::Duration};

/// A silence of this many mean gaps happens by chance about once in a million.
pub const SILENCE_IN_MEAN_GAPS: f64 = 14.0;
const SHORTEST_SILENCE: Duration = Duration::from_secs(1);
/// One occasion has no rhythm to judge by. This is how long the caller is given to show one.
pub const SILENCE_AFTER_ONE_OCCASION: Duration = Duration::from_secs(10);
/// A rhythm remembers this many gaps, so more arrivals than this at once teach it nothing more.
pub const GAPS_KEPT: usize = 64;
/// From this many gaps on, the longest is taken for a one-off.
const MIN_GAPS_TO_DROP_LONGEST: usize = 8;
/// More arrivals than this in a row whose gaps are unknown would only push out the gaps that are known.
const MOST_UNWATCHED: usize = 4;
/// Only the second-longest pause counts. The others stand in for those that turn out to be a monitor's.
const PAUSES_KEPT: usize = 8;
/// Arrivals closer than this are one occasion, like the requests for one page.
const OCCASION_LENGTH: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub struct Rhythm {
    /// The times of the first arrival and of the last.
    pub first: Time,
    pub last: Time,
    pub occasions: Occasions,
    /// Some of the caller's connections come and go between two looks, and so show only in the close feed.
    brief: bool,
    /// The latest arrivals. There is always at least one.
    marks: VecDeque<Mark>,
    /// The marks are all the arrivals that there have been.
    is_whole: bool,
    /// The longest gaps that have left `marks`.
    pauses: Vec<Gap>,
    /// The sum of all the gaps that were too short to be pauses.
    busy_time: Duration,
    /// Caches `silence_needed`, which a stop asks for at every look and only an arrival changes.
    needed: OnceLock<Duration>,
}

#[derive(Clone, Copy, Debug)]
struct Mark {
    at: Time,
    /// No arrival can have gone unnoticed since the mark before.
    watched: bool,
}

#[derive(Clone, Copy, Debug, Default)]
struct Gap {
    began: Time,
    length: Duration,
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
        if at >= self.last_began + OCCASION_LENGTH {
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
        Self {
            first: at,
            last: at,
            occasions: Occasions::first(at),
            brief,
            marks: [Mark { at, watched: false }].into(),
            is_whole: true,
            pauses: Vec::new(),
            busy_time: Duration::ZERO,
            needed: OnceLock::new(),
        }
    }

    /// An arrival that is told after a later one is left out, which errs toward waiting.
    pub fn record_arrival(&mut self, at: Time, brief: bool, coverage: &Coverage) {
        self.brief |= brief;
        if at < self.last {
            return;
        }
        let watched = coverage.has_watched_since(self.last, self.brief);
        let unwatched_before = self.marks.iter().rev().take_while(|mark| !mark.watched).count();
        if !watched && unwatched_before >= MOST_UNWATCHED {
            self.marks.pop_back();
            self.is_whole = false;
        } else if self.marks.len() > GAPS_KEPT {
            self.retire_oldest_mark(at);
        }
        if watched && at - self.last < OCCASION_LENGTH {
            self.busy_time += at - self.last;
        }
        self.marks.push_back(Mark { at, watched });
        self.occasions.note(at);
        self.last = at;
        self.needed.take();
    }

    /// Takes back an arrival that has turned out not to be a client's. Returns `None` if it was the only one.
    pub fn without_arrival(mut self, at: Time) -> Option<Self> {
        self.pauses.retain(|pause| pause.began != at);
        self.needed.take();
        let Some(place) = self.marks.iter().position(|mark| mark.at == at) else { return Some(self) };
        let removed = self.marks.remove(place)?;
        if let Some(next) = self.marks.get_mut(place) {
            next.watched &= removed.watched;
        }
        self.last = self.marks.back()?.at;
        if self.is_whole {
            self.first = self.marks.front()?.at;
            self.occasions = Occasions::first(self.first);
            for mark in &self.marks {
                self.occasions.note(mark.at);
            }
        }
        Some(self)
    }

    /// The rate over the gaps that are remembered. `None` if there are none.
    pub fn per_second(&self) -> Option<f64> {
        let span: Duration = self.gaps().sum();
        (self.occasions.count() > 1 && !span.is_zero()).then(|| self.gaps().count() as f64 / span.as_secs_f64())
    }

    /// With too few gaps to tell, it is as long as the silence that is needed suggests.
    pub fn mean_gap(&self) -> Duration {
        let count = self.gaps().count();
        if self.occasions.count() == 1 {
            return SILENCE_AFTER_ONE_OCCASION;
        }
        if count < MIN_GAPS_TO_DROP_LONGEST {
            return self.silence_needed().div_f64(SILENCE_IN_MEAN_GAPS);
        }
        self.gaps().sum::<Duration>() / count as u32
    }

    pub fn silence_seen(&self, coverage: &Coverage) -> Duration {
        coverage.silence_seen(self.last, self.brief)
    }

    pub fn has_fallen_silent(&self, coverage: &Coverage) -> bool {
        // The first test spares busy traffic the sums of the second at every look.
        let seen = self.silence_seen(coverage);
        seen >= SHORTEST_SILENCE && seen >= self.silence_needed()
    }

    pub fn silence_needed(&self) -> Duration {
        *self.needed.get_or_init(|| {
            if self.occasions.count() == 1 {
                return SILENCE_AFTER_ONE_OCCASION;
            }
            self.unlikely_by_chance().max(2 * self.recurring_pause()).clamp(SHORTEST_SILENCE, MEMORY)
        })
    }

    /// After n gaps that sum to s, a random caller stays silent for t with probability (1 + t/s)^-n.
    /// The silence needed is 14 mean gaps when n is large, and rightly far more when little has been seen.
    fn unlikely_by_chance(&self) -> Duration {
        let mut count = self.gaps().count();
        let mut sum: Duration = self.gaps().sum();
        if count >= MIN_GAPS_TO_DROP_LONGEST {
            count -= 1;
            sum -= self.gaps().max().unwrap_or_default();
        }
        // With no gap at all, or very few, the result is not a duration.
        let seconds = sum.as_secs_f64() * (SILENCE_IN_MEAN_GAPS / count as f64).exp_m1();
        Duration::try_from_secs_f64(seconds).unwrap_or(MEMORY)
    }

    /// A long pause that has happened twice may happen again, as it does between bursts. So may one that has
    /// happened once, if it is longer than all the traffic round it and did not merely follow one early visit.
    pub fn recurring_pause(&self) -> Duration {
        let mut longest = Gap::default();
        let mut second = Duration::ZERO;
        for pause in self.known_gaps().chain(self.pauses.iter().copied()) {
            second = second.max(pause.length.min(longest.length));
            if pause.length > longest.length {
                longest = pause;
            }
        }
        let parts_two_bursts = longest.length > self.busy_time && longest.began != self.first;
        if parts_two_bursts { longest.length } else { second }
    }

    fn gaps(&self) -> impl Iterator<Item = Duration> {
        self.known_gaps().map(|gap| gap.length)
    }

    fn known_gaps(&self) -> impl Iterator<Item = Gap> {
        let pairs = self.marks.iter().zip(self.marks.iter().skip(1)).filter(|(_, after)| after.watched);
        pairs.map(|(before, after)| Gap { began: before.at, length: after.at - before.at })
    }

    fn retire_oldest_mark(&mut self, now: Time) {
        self.is_whole = false;
        self.pauses.retain(|pause| now < pause.began + pause.length + MEMORY);
        let Some((oldest, next)) = self.marks.pop_front().zip(self.marks.front()) else { return };
        let pause = Gap { began: oldest.at, length: next.at - oldest.at };
        if next.watched && 2 * pause.length > SHORTEST_SILENCE {
            let place = self.pauses.partition_point(|kept| kept.length > pause.length);
            self.pauses.insert(place, pause);
            self.pauses.truncate(PAUSES_KEPT);
        }
    }
}
