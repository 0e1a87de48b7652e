//! The one work queue of all controllers. It does no I/O and reads no clock: the leader's loop asks it what to start,
//! and tells it how each try ended.
//!
//! Work waits in lanes. Each kind of work has two in each namespace, one for first tries and one for retries, and a lane
//! has room of its own for tries under way. So work that fails or hangs delays only work of its own kind and namespace.

mod limits;
#[cfg(test)]
mod tests;

pub use limits::Kind;

use crate::api::Failure;
use limits::{GIVE_UP_AFTER, MOST_HELD, RETRY_REST, has_room, pause_before_retry};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use tokio::time::Instant;

/// A key has at most one job that waits, and one try under way.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
}

pub trait Work {
    /// Takes over whatever must not be lost of the job that this one replaces.
    fn absorb(&mut self, earlier: Self);
}

/// A try that has been started. The caller must hand it back to `Queue::finish`.
#[must_use]
pub struct Attempt<J> {
    pub key: Key,
    pub job: J,
    /// When work under this key was first submitted and has been waiting since.
    pub since: Instant,
    is_retry: bool,
}

pub struct Queue<J> {
    entries: HashMap<Key, Entry<J>>,
    lanes: BTreeMap<LaneId, Lane>,
    /// How many entries each kind has.
    held: HashMap<Kind, usize>,
    /// How many tries are under way over all namespaces, by their kind and whether they are retries.
    running: HashMap<(Kind, bool), usize>,
}

struct Entry<J> {
    /// While a try is under way, this is the job that was submitted after it began, if any was.
    job: Option<J>,
    state: State,
    failures: u32,
    since: Instant,
}

#[derive(PartialEq)]
enum State {
    Waiting {
        due: Instant,
    },
    Running,
    /// Its try is under way, and is not to be repeated.
    Cancelled,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct LaneId {
    kind: Kind,
    is_retry: bool,
    namespace: String,
}

#[derive(Default)]
struct Lane {
    /// The names of its keys, each with when it is due.
    waiting: BTreeSet<(Instant, String)>,
    running: usize,
    rests_until: Option<Instant>,
}

impl<J> Default for Queue<J> {
    fn default() -> Self {
        Self { entries: HashMap::new(), lanes: BTreeMap::new(), held: HashMap::new(), running: HashMap::new() }
    }
}

impl<J: Work> Queue<J> {
    /// Adds a job, in place of any that waits under its key. It keeps that one's turn, so a job that is submitted again
    /// and again neither loses its place nor escapes its backoff. Returns the job that was dropped to make room.
    #[must_use]
    pub fn submit(&mut self, key: Key, mut job: J, now: Instant) -> Option<J> {
        if let Some(entry) = self.entries.get_mut(&key) {
            if let Some(earlier) = entry.job.take() {
                job.absorb(earlier);
            }
            entry.job = Some(job);
            return None;
        }
        let is_full = key.kind.is_droppable() && self.held.get(&key.kind) >= Some(&MOST_HELD);
        let dropped = if is_full { self.drop_from_longest_lane(key.kind) } else { None };
        let due = now + key.kind.gathering_time();
        self.enqueue(key, job, due, 0, now);
        dropped
    }

    /// Returns the job that waited under this key. A try that is under way runs to its end.
    pub fn cancel(&mut self, key: &Key) -> Option<J> {
        let entry = self.entries.get_mut(key)?;
        let job = entry.job.take();
        let State::Waiting { due } = entry.state else {
            entry.state = State::Cancelled;
            return job;
        };
        let lane = LaneId::of(key, entry.failures > 0);
        self.change_lane(lane, |lane| {
            lane.waiting.remove(&(due, key.name.clone()));
        });
        self.forget(key);
        job
    }

    /// Cancels the jobs of this kind that are no longer wanted.
    pub fn retain(&mut self, kind: Kind, is_wanted: impl Fn(&Key) -> bool) {
        let unwanted: Vec<Key> =
            self.entries.keys().filter(|key| key.kind == kind && !is_wanted(key)).cloned().collect();
        for key in unwanted {
            self.cancel(&key);
        }
    }

    /// Starts a try that is due and has room. The lane with the fewest under way goes first.
    pub fn start_next(&mut self, now: Instant) -> Option<Attempt<J>> {
        let due = self.lanes_with_room().filter(|&(_, _, due)| due <= now);
        let id = due.min_by_key(|&(_, lane, due)| (lane.running, due))?.0.clone();
        let lane = self.lanes.get_mut(&id)?;
        let (_, name) = lane.waiting.pop_first()?;
        lane.running += 1;
        *self.running.entry((id.kind, id.is_retry)).or_default() += 1;

        let key = Key { kind: id.kind, namespace: id.namespace, name };
        let entry = self.entries.get_mut(&key)?;
        entry.state = State::Running;
        Some(Attempt { job: entry.job.take()?, since: entry.since, is_retry: id.is_retry, key })
    }

    /// When `start_next` will next have something, unless a job is submitted or a try ends first.
    pub fn next_due(&self) -> Option<Instant> {
        self.lanes_with_room().map(|(_, _, due)| due).min()
    }

    /// Ends a try, and schedules another if it failed. Returns the job if it is given up.
    #[must_use]
    pub fn finish(&mut self, attempt: Attempt<J>, failure: Option<&Failure>, now: Instant) -> Option<J> {
        let Attempt { key, job, is_retry, .. } = attempt;
        self.running.entry((key.kind, is_retry)).and_modify(|running| *running -= 1);
        self.change_lane(LaneId::of(&key, is_retry), |lane| {
            lane.running -= 1;
            lane.rests_until = (is_retry && failure.is_some()).then_some(now + RETRY_REST);
        });

        let Entry { job: newer, state, failures, since } = self.forget(&key)?;
        let (Some(failure), State::Running) = (failure, state) else {
            return newer.and_then(|newer| self.submit(key, newer, now));
        };
        if key.kind.is_droppable() && now >= since + GIVE_UP_AFTER {
            tracing::warn!(kind = ?key.kind, namespace = key.namespace, name = key.name, "gave up a write that keeps failing");
            // The room of the job that is given up is free, so this drops none.
            drop(newer.and_then(|newer| self.submit(key, newer, now)));
            return Some(job);
        }
        let job = match newer {
            Some(mut newer) => {
                newer.absorb(job);
                newer
            }
            None => job,
        };
        let due = now + pause_before_retry(key.kind, failure, failures);
        self.enqueue(key, job, due, failures.saturating_add(1), since);
        None
    }

    /// How many keys of this kind have had work to do since `time` or before.
    pub fn count_waiting_since(&self, kind: Kind, time: Instant) -> usize {
        let is_wanted = |entry: &Entry<J>| entry.state != State::Cancelled || entry.job.is_some();
        self.entries.iter().filter(|(key, entry)| key.kind == kind && entry.since <= time && is_wanted(entry)).count()
    }

    /// Each lane that has a job waiting and room to try it, with when that job is due.
    fn lanes_with_room(&self) -> impl Iterator<Item = (&LaneId, &Lane, Instant)> {
        self.lanes.iter().filter_map(|(id, lane)| {
            let &(due, _) = lane.waiting.first()?;
            let in_all_namespaces = self.running.get(&(id.kind, id.is_retry)).copied().unwrap_or(0);
            has_room(lane.running, in_all_namespaces).then(|| (id, lane, due.max(lane.rests_until.unwrap_or(due))))
        })
    }

    /// The namespace with the longest backlog loses a job, so it can't push out another's.
    fn drop_from_longest_lane(&mut self, kind: Kind) -> Option<J> {
        let (id, lane) =
            self.lanes.iter().filter(|(id, _)| id.kind == kind).max_by_key(|(_, lane)| lane.waiting.len())?;
        let (_, name) = lane.waiting.first()?;
        let key = Key { kind, namespace: id.namespace.clone(), name: name.clone() };
        tracing::debug!(?kind, namespace = key.namespace, name, "dropped a write, as too many are waiting");
        self.cancel(&key)
    }

    fn enqueue(&mut self, key: Key, job: J, due: Instant, failures: u32, since: Instant) {
        self.lanes.entry(LaneId::of(&key, failures > 0)).or_default().waiting.insert((due, key.name.clone()));
        *self.held.entry(key.kind).or_default() += 1;
        self.entries.insert(key, Entry { job: Some(job), state: State::Waiting { due }, failures, since });
    }

    fn forget(&mut self, key: &Key) -> Option<Entry<J>> {
        let entry = self.entries.remove(key)?;
        self.held.entry(key.kind).and_modify(|held| *held -= 1);
        Some(entry)
    }

    /// Removes the lane if the change leaves it empty.
    fn change_lane(&mut self, id: LaneId, change: impl FnOnce(&mut Lane)) {
        let Some(lane) = self.lanes.get_mut(&id) else { return };
        change(lane);
        if lane.running == 0 && lane.waiting.is_empty() {
            self.lanes.remove(&id);
        }
    }
}

impl LaneId {
    fn of(key: &Key, is_retry: bool) -> Self {
        Self { kind: key.kind, is_retry, namespace: key.namespace.clone() }
    }
}
