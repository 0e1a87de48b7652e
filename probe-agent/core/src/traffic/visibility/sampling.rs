//! When to open the close feed while the pod serves. An open feed slows every TCP close
//! on its node, so the agent opens it in windows, and between them reads one counter.

use crate::Time;
use std::time::Duration;

pub const WINDOW: Duration = Duration::from_secs(30);
/// Windows open by the wall clock, so that all the agents of a node have their feeds open at the same time.
const PERIOD: Duration = Duration::from_secs(600);
/// A window ends early after this many closes. Such a pod has shown enough, and pays the most for the feed.
const CLOSES_PER_WINDOW: u32 = 20_000;
/// Random arrivals rarely move a rate by this many standard deviations.
const CHANCE_DEVIATIONS: f64 = 3.0;
/// Between windows the agent opens the feed only to settle a question, and saves up this share of its time for that.
const SPARE_SHARE: f64 = 0.005;
const MOST_SPARE: Duration = Duration::from_secs(40);
/// With less saved than this, the feed would close before it had heard anything.
const LEAST_SPARE: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub struct Sampling {
    /// `None` between windows.
    window_ends: Option<Time>,
    last_window_began: Time,
    closes_in_window: u32,
    /// Which `PERIOD` of the wall clock the last count was in.
    period: u64,
    last_count: Time,
    /// This rate notices a large change quickly.
    quick: Rate,
    /// This rate notices a small change in the end.
    slow: Rate,
    changed_at_last_count: bool,
    /// The window was opened by the first connections in a long time, which came too early for it to see them.
    pub missed_first_callers: bool,
    /// When a window last missed its first callers. A monitor may call again at a round number of seconds from then.
    pub missed_at: Option<Time>,
    /// The time that is saved up for opening the feed between windows.
    spare: Duration,
    is_sampling_extra: bool,
}

/// New connections a second, as an exponentially weighted average.
#[derive(Debug, Default)]
struct Rate {
    /// The time constant of the weights.
    smoothing_seconds: f64,
    /// A change of fewer connections than this, within the time constant, is noise.
    noise: f64,
    weighted_count: f64,
    weighted_seconds: f64,
    at_last_window: f64,
}

impl Sampling {
    pub fn new(now: Time) -> Self {
        Self {
            window_ends: Some(now + WINDOW),
            last_window_began: now,
            closes_in_window: 0,
            period: 0,
            last_count: now,
            quick: Rate { smoothing_seconds: 3.0, noise: 5.0, ..Rate::default() },
            slow: Rate { smoothing_seconds: 30.0, noise: 0.8, ..Rate::default() },
            changed_at_last_count: false,
            missed_first_callers: false,
            missed_at: None,
            spare: MOST_SPARE,
            is_sampling_extra: false,
        }
    }

    pub fn is_open(&self) -> bool {
        self.window_ends.is_some() || self.is_sampling_extra
    }

    /// Says whether opening the feed between windows would settle a question now. Call it after each `record_accepts`.
    pub fn request_extra_sampling(&mut self, is_wanted: bool) {
        let can_afford = if self.is_sampling_extra { !self.spare.is_zero() } else { self.spare >= LEAST_SPARE };
        self.is_sampling_extra = is_wanted && can_afford && self.window_ends.is_none();
    }

    /// Keeps a window open until then, or until it has heard its fill of closes.
    pub fn open_until(&mut self, end: Time) {
        self.window_ends = Some(end);
    }

    /// No client can have called before now, so none was missed.
    pub fn begin_first_window(&mut self, now: Time) {
        self.open_window(now);
        self.missed_first_callers = false;
        self.missed_at = None;
    }

    pub fn note_close(&mut self) {
        self.closes_in_window = self.closes_in_window.saturating_add(1);
    }

    /// `opened` is the connections accepted since the last call, less the agent's own.
    pub fn record_accepts(&mut self, opened: f64, wall_clock: Duration, now: Time) {
        let elapsed = now.saturating_sub(self.last_count);
        self.last_count = now;
        self.spare = if self.is_sampling_extra {
            self.spare.saturating_sub(elapsed)
        } else {
            MOST_SPARE.min(self.spare + elapsed.mul_f64(SPARE_SHARE))
        };
        self.quick.add(opened, elapsed);
        self.slow.add(opened, elapsed);

        let period = wall_clock.as_secs() / PERIOD.as_secs();
        let is_new_period = period != self.period;
        self.period = period;

        // A change must show twice in a row, since the kernel may count one of the agent's own before the agent does.
        let changed = self.quick.has_changed() || self.slow.has_changed();
        let change_has_lasted = changed && self.changed_at_last_count;
        self.changed_at_last_count = changed;

        // A window that comes soon after another would teach little.
        let is_due = is_new_period && now >= self.last_window_began + PERIOD / 2;
        match self.window_ends {
            Some(end) if now >= end || self.closes_in_window >= CLOSES_PER_WINDOW => self.close_window(),
            None if change_has_lasted || (is_due && !self.slow.was_still()) => self.open_window(now),
            _ => {}
        }
    }

    fn open_window(&mut self, now: Time) {
        self.window_ends = Some(now + WINDOW);
        self.last_window_began = now;
        self.closes_in_window = 0;
        self.missed_first_callers = self.slow.was_still();
        if self.missed_first_callers {
            self.missed_at = Some(now);
        }
    }

    fn close_window(&mut self) {
        self.window_ends = None;
        self.missed_first_callers = false;
        self.changed_at_last_count = false;
        self.quick.at_last_window = self.quick.per_second();
        self.slow.at_last_window = self.slow.per_second();
    }
}

impl Rate {
    fn add(&mut self, count: f64, elapsed: Duration) {
        let decay = (-elapsed.as_secs_f64() / self.smoothing_seconds).exp();
        self.weighted_count = self.weighted_count * decay + count;
        self.weighted_seconds = self.weighted_seconds * decay + elapsed.as_secs_f64();
    }

    fn per_second(&self) -> f64 {
        self.weighted_count.max(0.0) / self.weighted_seconds.max(f64::EPSILON)
    }

    /// Whether the rate has moved by half since the last window, and by more than a few random arrivals would move it.
    fn has_changed(&self) -> bool {
        let change = (self.per_second() - self.at_last_window).abs();
        let by_chance = CHANCE_DEVIATIONS * (self.at_last_window / self.smoothing_seconds).sqrt();
        change > by_chance.max(self.at_last_window / 2.0) + self.noise / self.smoothing_seconds
    }

    /// Whether next to nothing was arriving when the last window ended.
    fn was_still(&self) -> bool {
        self.at_last_window * self.smoothing_seconds < self.noise / 2.0
    }
}
