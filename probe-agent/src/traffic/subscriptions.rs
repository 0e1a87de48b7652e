//! Tells subscriptions, which only a shutdown will end, from long answers that trickle and will end by themselves.

use super::recent::MEMORY;
use crate::Time;
use lull_plan::Shutdown;
use std::{
    collections::{BTreeMap, HashSet, VecDeque},
    net::IpAddr,
    time::Duration,
};

/// A stream is old once it has outlived this many `timeout`s.
const TIMEOUTS_OF_AN_OLD_STREAM: u32 = 3;
/// One old stream proves nothing, as it may be a long answer.
const OLD_STREAMS_OF_A_HABIT: usize = 2;
/// A stream that is faster than this is a download.
const MOST_BYTES_A_SECOND: f64 = 16.0 * 1024.0;
/// A young stream may be this many times as fast as the old ones, once its head and first message are allowed for.
const FASTER: f64 = 3.0;
const FIRST_PARTS: f64 = 3.0;
const FIRST_BYTES: f64 = 4096.0;
const ENDS_KEPT: usize = 64;

/// A response that the app sends in parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stream {
    pub id: u64,
    pub caller: IpAddr,
    pub port: u16,
    /// The time of the arrival that asked for it.
    pub arrived: Time,
    /// What the app has sent so far.
    pub parts: u32,
    pub bytes: u64,
    /// The request's size in bytes.
    pub request: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EndedBy {
    App,
    Client,
    /// It closed soon after its last part, as it does when a distant client has the whole answer, or leaves by chance.
    Either,
    /// Its connection went between two looks, while the agent was not subscribed to closes.
    Unheard,
}

#[derive(Debug)]
pub struct Subscriptions {
    /// This is `None` if the policy waits for every stream.
    old_age: Option<Duration>,
    current: HashSet<u64>,
    ends: VecDeque<End>,
    /// Streams have gone unheard, and hearing who ends the next would settle what the young ones are.
    pub wants_to_hear_an_end: bool,
}

#[derive(Debug)]
struct End {
    stream: Stream,
    by: EndedBy,
    at: Time,
    was_recognised: bool,
}

/// What the old streams of one port are like.
#[derive(Default)]
struct Habit {
    old_streams: usize,
    parts_a_second: f64,
    bytes_a_second: f64,
    /// The longest stream like them that the app may have ended itself.
    longest_finite: Duration,
}

impl Subscriptions {
    pub fn new(shutdown: &Shutdown) -> Self {
        let old_age = (!shutdown.waits_for_subscriptions).then(|| TIMEOUTS_OF_AN_OLD_STREAM * shutdown.limits.timeout);
        Self { old_age, current: HashSet::new(), ends: VecDeque::new(), wants_to_hear_an_end: false }
    }

    pub fn contains(&self, id: u64) -> bool {
        self.current.contains(&id)
    }

    pub fn count(&self) -> usize {
        self.current.len()
    }

    pub fn note_end(&mut self, stream: Stream, by: EndedBy, now: Time) {
        if self.ends.len() == ENDS_KEPT {
            // What the app has ended is the rarer evidence, so it is the last to go.
            self.ends.remove(self.ends.iter().position(|end| end.by != EndedBy::App).unwrap_or(0));
        }
        self.ends.push_back(End { stream, by, at: now, was_recognised: self.current.remove(&stream.id) });
    }

    /// Judges all the streams that are open now. Returns those, open or ended, that are newly found to be subscriptions.
    pub fn judge(&mut self, open: &[Stream], now: Time) -> Vec<Stream> {
        self.ends.retain(|end| now < end.at + MEMORY);
        let habits = self.habits(open, now);
        let is_subscription = |stream: &Stream, until: Time| {
            let age = until.saturating_sub(stream.arrived);
            habits.get(&stream.port).is_some_and(|habit| habit.fits(stream, age) && age >= 2 * habit.longest_finite)
        };
        let before = std::mem::take(&mut self.current);
        let mut found = Vec::new();
        for stream in open.iter().filter(|stream| is_subscription(stream, now)) {
            self.current.insert(stream.id);
            if !before.contains(&stream.id) {
                found.push(*stream);
            }
        }
        for end in self.ends.iter_mut().filter(|end| !end.was_recognised && end.by != EndedBy::App) {
            end.was_recognised = is_subscription(&end.stream, end.at);
            if end.was_recognised {
                found.push(end.stream);
            }
        }
        found
    }

    /// The habit of each port that has subscriptions.
    fn habits(&mut self, open: &[Stream], now: Time) -> BTreeMap<u16, Habit> {
        let mut habits = BTreeMap::<u16, Habit>::new();
        for stream in open {
            let age = now.saturating_sub(stream.arrived);
            let bytes_a_second = stream.bytes as f64 / age.as_secs_f64();
            if self.old_age.is_some_and(|old_age| age > old_age) && bytes_a_second <= MOST_BYTES_A_SECOND {
                let habit = habits.entry(stream.port).or_default();
                habit.old_streams += 1;
                habit.parts_a_second = habit.parts_a_second.max(f64::from(stream.parts) / age.as_secs_f64());
                habit.bytes_a_second = habit.bytes_a_second.max(bytes_a_second);
            }
        }
        habits.retain(|_, habit| habit.old_streams >= OLD_STREAMS_OF_A_HABIT);

        self.wants_to_hear_an_end = false;
        for (&port, habit) in &mut habits {
            let ends = |by: EndedBy| {
                let ends = self.ends.iter().filter(move |end| end.stream.port == port && end.by == by);
                ends.filter(|end| habit.fits(&end.stream, end.length()))
            };
            let longest = |by: EndedBy| ends(by).map(End::length).max();
            let is_more_than_chance = ends(EndedBy::Either).count() > ends(EndedBy::Client).count();
            // An end that went unheard may have been the app's, until a client is heard to leave.
            let unheard = longest(EndedBy::Unheard).filter(|_| longest(EndedBy::Client).is_none());
            let by_app = longest(EndedBy::App).max(longest(EndedBy::Either).filter(|_| is_more_than_chance));
            self.wants_to_hear_an_end |= (unheard.is_some() || by_app.is_some()) && longest(EndedBy::App).is_none();
            habit.longest_finite = by_app.max(unheard).unwrap_or_default();
        }
        habits
    }
}

impl End {
    fn length(&self) -> Duration {
        self.at.saturating_sub(self.stream.arrived)
    }
}

impl Habit {
    /// Whether a stream trickles as the old ones do. An answer that pours out is another kind of response.
    fn fits(&self, stream: &Stream, age: Duration) -> bool {
        let seconds = FASTER * age.as_secs_f64();
        f64::from(stream.parts) <= FIRST_PARTS + self.parts_a_second * seconds
            && stream.bytes as f64 <= FIRST_BYTES + self.bytes_a_second * seconds
    }
}
