//! Tells subscriptions, which only a shutdown will end, from long answers that trickle and will end by themselves.

use crate::{Time, traffic::visibility::recent::MEMORY};
use lull_plan::Shutdown;
use std::{
    collections::{BTreeMap, HashSet, VecDeque},
    net::IpAddr,
    time::Duration,
};

/// A stream is old once it has outlived this many `timeout`s.
pub const OLD_STREAM_AGE_IN_TIMEOUTS: u32 = 3;
/// One old stream proves nothing, as it may be a long answer.
const MIN_OLD_STREAMS: usize = 2;
/// A stream that is faster than this is a download.
const MOST_BYTES_A_SECOND: f64 = 16.0 * 1024.0;
/// A young stream may be this many times as fast as the old ones, once its head and first message are allowed for.
const MAX_SPEED_RATIO: f64 = 3.0;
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
    /// The connection closed soon after the last part, as it does when a distant client has the whole answer,
    /// or leaves by chance.
    Either,
    /// The connection went between two looks, while the close feed was closed.
    Unheard,
}

#[derive(Debug)]
pub struct Subscriptions {
    /// `None` if the policy waits for every stream.
    old_age: Option<Duration>,
    current: HashSet<u64>,
    ends: VecDeque<End>,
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
struct StreamProfile {
    old_streams: usize,
    parts_a_second: f64,
    bytes_a_second: f64,
    /// The longest stream of this profile that the app may have ended itself.
    longest_finite: Duration,
}

impl Subscriptions {
    pub fn new(shutdown: &Shutdown) -> Self {
        let old_age = (!shutdown.waits_for_subscriptions).then(|| OLD_STREAM_AGE_IN_TIMEOUTS * shutdown.limits.timeout);
        Self { old_age, current: HashSet::new(), ends: VecDeque::new() }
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
        let profiles = self.profiles(open, now);
        let is_subscription = |stream: &Stream, until: Time| {
            let age = until.saturating_sub(stream.arrived);
            profiles
                .get(&stream.port)
                .is_some_and(|profile| profile.fits(stream, age) && age >= 2 * profile.longest_finite)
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

    /// The profile of each port that has subscriptions.
    fn profiles(&self, open: &[Stream], now: Time) -> BTreeMap<u16, StreamProfile> {
        let mut profiles = BTreeMap::<u16, StreamProfile>::new();
        for stream in open {
            let age = now.saturating_sub(stream.arrived);
            let bytes_a_second = stream.bytes as f64 / age.as_secs_f64();
            if self.old_age.is_some_and(|old_age| age > old_age) && bytes_a_second <= MOST_BYTES_A_SECOND {
                let profile = profiles.entry(stream.port).or_default();
                profile.old_streams += 1;
                profile.parts_a_second = profile.parts_a_second.max(f64::from(stream.parts) / age.as_secs_f64());
                profile.bytes_a_second = profile.bytes_a_second.max(bytes_a_second);
            }
        }
        profiles.retain(|_, profile| profile.old_streams >= MIN_OLD_STREAMS);

        for (&port, profile) in &mut profiles {
            let ends = |by: EndedBy| {
                let ends = self.ends.iter().filter(move |end| end.stream.port == port && end.by == by);
                ends.filter(|end| profile.fits(&end.stream, end.length()))
            };
            let longest = |by: EndedBy| ends(by).map(End::length).max();
            let is_more_than_chance = ends(EndedBy::Either).count() > ends(EndedBy::Client).count();
            // An end that went unheard may have been the app's, until a client is heard to leave.
            let unheard = if longest(EndedBy::Client).is_none() { longest(EndedBy::Unheard) } else { None };
            let likely_by_app = if is_more_than_chance { longest(EndedBy::Either) } else { None };
            profile.longest_finite = longest(EndedBy::App).max(likely_by_app).max(unheard).unwrap_or_default();
        }
        profiles
    }
}

impl End {
    fn length(&self) -> Duration {
        self.at.saturating_sub(self.stream.arrived)
    }
}

impl StreamProfile {
    /// Whether a stream trickles as the old ones do. An answer that pours out is another kind of response.
    fn fits(&self, stream: &Stream, age: Duration) -> bool {
        let seconds = MAX_SPEED_RATIO * age.as_secs_f64();
        f64::from(stream.parts) <= FIRST_PARTS + self.parts_a_second * seconds
            && stream.bytes as f64 <= FIRST_BYTES + self.bytes_a_second * seconds
    }
}
