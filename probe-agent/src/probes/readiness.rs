//! The readiness probes that the kubelet sends to the agent, which the agent may hold open.
//!
//! A no that the kubelet has already heard is held back until it changes. So a yes is heard at
//! once and not a period later, and a slow start doesn't use up the pod's allowance of Events.
//!
//! Anyone may ask the same paths. Each asker therefore has a record of its own, and what another
//! client has heard never counts as heard by the kubelet.

use super::failure::ProbeFailure;
use crate::Time;
use lull_plan::names::KUBELET_TIMEOUT;
use std::{collections::BTreeMap, net::IpAddr, time::Duration};
use tokio::sync::oneshot;

/// A container's turn to no is held this long, in case it has only opened its port anew.
const TURN_HOLD: Duration = Duration::from_millis(700);
/// A no that tells the kubelet nothing new is held until shortly before the probe would time out.
const REPEAT_HOLD: Duration = KUBELET_TIMEOUT.saturating_sub(Duration::from_secs(5));
/// A turn to no stays news for this long after an asker has asked for it. The asker may be two
/// clients that look alike, and the kubelet, which asks each second, comes within that time.
const STAYS_NEWS: Duration = Duration::from_millis(1500);
/// An asker that has had no question open for this long is no longer probing.
const SILENCE: Duration = Duration::from_secs(5);
/// How many askers are remembered for each subject. The rest are answered at once.
const MOST_ASKERS: usize = 8;

/// What a probe asks about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Agent,
    Container(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Ready,
    /// Not ready. The reason is empty where the probe can't carry one.
    NotReady(String),
    /// Not ready, and the container's own probe last failed in this way.
    Failing(ProbeFailure),
}

/// What tells one client from another. The address alone can't: masqueraded clients and the node's
/// own processes have the kubelet's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Asker {
    pub address: IpAddr,
    /// The asker sent the kubelet's `User-Agent`, which a mesh's prober passes on.
    pub is_prober: bool,
}

#[derive(Default)]
pub struct ReadinessProbes {
    /// For each subject, its askers in the order in which they first came.
    records: BTreeMap<Subject, Vec<Record>>,
    /// Questions of askers that there was no room to remember.
    unrecorded: Vec<(Subject, oneshot::Sender<Answer>)>,
    /// Until a prober has asked, any asker may be the kubelet behind something that drops its headers.
    has_met_prober: bool,
}

/// One asker's questions about one subject.
struct Record {
    asker: Asker,
    open: Vec<Question>,
    /// The last answer that the asker got.
    heard: Option<Answer>,
    /// Until this time, the last turn from yes to no counts as not yet heard.
    news_until: Time,
    /// The last time at which the asker had a question open.
    last_active: Time,
    last_asked: Time,
}

struct Question {
    asked: Time,
    /// What the asker was sure to have heard when it asked.
    known: Option<Answer>,
    reply: oneshot::Sender<Answer>,
}

impl Asker {
    pub fn new(address: IpAddr, user_agent: &[u8]) -> Self {
        // The kubelet puts its version after the slash. Lull's own probes put a word there.
        let version = user_agent.strip_prefix(b"kube-probe/");
        Self { address, is_prober: version.is_some_and(|version| !version.starts_with(b"lull")) }
    }
}

impl Subject {
    /// Returns `None` for the agent.
    pub fn container(&self) -> Option<&str> {
        match self {
            Self::Agent => None,
            Self::Container(name) => Some(name),
        }
    }
}

impl ReadinessProbes {
    /// Takes a question. The caller bounds the subjects, and calls `answer` next.
    pub fn ask(&mut self, asker: Asker, subject: Subject, reply: oneshot::Sender<Answer>, now: Time) {
        self.has_met_prober |= asker.is_prober;
        let records = self.records.entry(subject.clone()).or_default();
        match record_of(asker, records, now) {
            Some(record) => record.ask(reply, now),
            None => self.unrecorded.push((subject, reply)),
        }
    }

    pub fn may_be_kubelet(&self, asker: Asker) -> bool {
        asker.is_prober || !self.has_met_prober
    }

    /// How long ago each of the kubelet's probes last came.
    pub fn ages(&self, now: Time) -> Vec<Duration> {
        let probers = self.records.values().flatten().filter(|record| record.asker.is_prober);
        probers.map(|record| now.saturating_sub(record.last_asked)).collect()
    }

    /// Answers the questions that are due. Returns each subject that the kubelet got an answer for,
    /// with the kubelet's address.
    pub fn answer(
        &mut self,
        verdict: impl Fn(&Subject) -> Answer,
        has_served: bool,
        now: Time,
    ) -> Vec<(Subject, IpAddr)> {
        for (subject, reply) in self.unrecorded.drain(..) {
            drop(reply.send(verdict(&subject)));
        }
        let mut told_kubelet = Vec::new();
        for (subject, records) in &mut self.records {
            if records.iter().all(|record| record.open.is_empty()) {
                continue;
            }
            let verdict = verdict(subject);
            // The kubelet probes from a container's first second, so it is the oldest prober that still asks.
            let mut candidates = records.iter().filter(|record| record.is_active(now)).map(|record| record.asker);
            let kubelet = candidates.find(|asker| asker.is_prober || !self.has_met_prober);
            for record in records {
                let was_told = record.answer(subject, &verdict, has_served, now);
                if was_told && Some(record.asker) == kubelet {
                    told_kubelet.push((subject.clone(), record.asker.address));
                }
            }
        }
        told_kubelet
    }
}

/// Finds or makes the asker's record. A prober that still asks never loses its record to a newcomer.
fn record_of(asker: Asker, records: &mut Vec<Record>, now: Time) -> Option<&mut Record> {
    if let Some(index) = records.iter().position(|record| record.asker == asker) {
        return records.get_mut(index);
    }
    if records.len() == MOST_ASKERS {
        let gives_way = |record: &Record| !record.is_active(now) || asker.is_prober && !record.asker.is_prober;
        let youngest = records.iter().rposition(gives_way)?;
        // Only a no is ever held, and a question that is dropped is answered with one.
        records.remove(youngest);
    }
    records.push(Record {
        asker,
        open: Vec::new(),
        heard: None,
        news_until: Time::ZERO,
        last_active: now,
        last_asked: now,
    });
    records.last_mut()
}

impl Record {
    fn is_active(&self, now: Time) -> bool {
        !self.open.is_empty() || now < self.last_active + SILENCE
    }

    fn ask(&mut self, reply: oneshot::Sender<Answer>, now: Time) {
        let known = if now < self.news_until { Some(Answer::Ready) } else { self.heard.clone() };
        self.last_asked = now;
        self.open.push(Question { asked: now, known, reply });
    }

    /// Returns whether the asker got an answer.
    fn answer(&mut self, subject: &Subject, verdict: &Answer, has_served: bool, now: Time) -> bool {
        self.open.retain(|question| !question.reply.is_closed());
        if !self.open.is_empty() {
            self.last_active = now;
        }
        let is_due = |question: &mut Question| now >= question.asked + question.hold(subject, verdict, has_served);
        let mut was_told = false;
        for question in self.open.extract_if(.., is_due) {
            if question.reply.send(verdict.clone()).is_err() {
                continue;
            }
            if self.heard == Some(Answer::Ready) && *verdict != Answer::Ready {
                self.news_until = question.asked + STAYS_NEWS;
            }
            self.heard = Some(verdict.clone());
            was_told = true;
        }
        was_told
    }
}

impl Question {
    /// How long after the question this verdict may be told.
    fn hold(&self, subject: &Subject, verdict: &Answer, has_served: bool) -> Duration {
        if *verdict == Answer::Ready {
            return Duration::ZERO;
        }
        match (&self.known, subject) {
            (Some(known), _) if known == verdict => REPEAT_HOLD,
            (Some(Answer::Ready), Subject::Container(_)) => TURN_HOLD,
            // A new container is unready until the kubelet hears otherwise, and each no makes a Warning.
            (None, _) if !has_served => REPEAT_HOLD,
            _ => Duration::ZERO,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Answer::Ready;

    const KUBELET: &str = "kube-probe/1.34";
    const STEP: Duration = Duration::from_millis(100);

    fn asker(host: u8, user_agent: &str) -> Asker {
        Asker::new([10, 0, 0, host].into(), user_agent.as_bytes())
    }

    fn no(reason: &str) -> Answer {
        Answer::NotReady(reason.into())
    }

    /// Puts questions about one subject, one at a time, on a clock of its own.
    struct Bench {
        probes: ReadinessProbes,
        subject: Subject,
        has_served: bool,
        now: Time,
        taken_for_kubelet: Vec<IpAddr>,
    }

    impl Bench {
        fn new(subject: Subject) -> Self {
            let probes = ReadinessProbes::default();
            Self { probes, subject, has_served: true, now: Time::ZERO, taken_for_kubelet: Vec::new() }
        }

        /// Asks after a pause, and returns for how many milliseconds the answer was held.
        fn held(&mut self, pause_ms: u64, asker: Asker, verdict: &Answer) -> u128 {
            self.now += Duration::from_millis(pause_ms);
            let asked = self.now;
            let (reply, mut answer) = oneshot::channel();
            self.probes.ask(asker, self.subject.clone(), reply, asked);
            loop {
                let told = self.probes.answer(|_| verdict.clone(), self.has_served, self.now);
                self.taken_for_kubelet.extend(told.into_iter().map(|(_, address)| address));
                if let Ok(answer) = answer.try_recv() {
                    assert_eq!(answer, *verdict);
                    return (self.now - asked).as_millis();
                }
                assert!(self.now < asked + KUBELET_TIMEOUT, "the probe has timed out");
                self.now += STEP;
            }
        }
    }

    #[test]
    fn news_is_told_at_once_and_a_first_or_an_old_no_just_before_the_probe_would_time_out() {
        let mut bench = Bench { has_served: false, ..Bench::new(Subject::Agent) };
        let verdicts = [no("a"), no("a"), no("b"), Ready, Ready, no("b"), no("b"), no("b")];
        let held = verdicts.map(|verdict| bench.held(1000, asker(1, KUBELET), &verdict));
        assert_eq!(held, [25_000, 25_000, 0, 0, 0, 0, 0, 25_000]);
    }

    #[test]
    fn another_client_that_hears_a_no_first_changes_nothing_for_the_kubelet() {
        let others =
            [asker(1, "curl/8"), asker(1, ""), asker(1, "kube-probe/lull"), asker(2, KUBELET), asker(1, KUBELET)];
        for (subject, usual_hold) in [(Subject::Agent, 0), (Subject::Container("app".into()), 700)] {
            for other in others {
                let mut bench = Bench::new(subject.clone());
                bench.held(0, asker(1, KUBELET), &Ready);
                bench.held(100, other, &no(""));
                assert_eq!(bench.held(200, asker(1, KUBELET), &no("")), usual_hold, "{subject:?}, {other:?}");
            }
        }
    }

    #[test]
    fn a_crowd_takes_bounded_memory_and_does_not_make_the_agent_forget_what_the_kubelet_heard() {
        for user_agent in ["curl/8", KUBELET] {
            let mut bench = Bench::new(Subject::Agent);
            let crowd_asks = |bench: &mut Bench, user_agent| {
                for host in 2..=255 {
                    bench.held(0, asker(host, user_agent), &Ready);
                }
            };
            crowd_asks(&mut bench, "curl/8");
            bench.held(0, asker(1, KUBELET), &no("a"));
            crowd_asks(&mut bench, user_agent);
            assert_eq!(bench.probes.records[&Subject::Agent].len(), MOST_ASKERS);
            assert_eq!(bench.held(1000, asker(1, KUBELET), &no("a")), 25_000, "{user_agent}");
        }
    }

    #[test]
    fn only_the_oldest_prober_that_still_asks_is_taken_for_the_kubelet() {
        let mut bench = Bench::new(Subject::Agent);
        for (pause_ms, asker, is_kubelet) in [
            // No prober has come yet, so this may be one that has lost its headers.
            (0, asker(6, "Go-http-client/1.1"), true),
            (0, asker(1, KUBELET), true),
            (0, asker(6, "Go-http-client/1.1"), false),
            (0, asker(2, KUBELET), false),
            (1000, asker(1, KUBELET), true),
            (6000, asker(3, "curl/8"), false),
            (0, asker(2, KUBELET), true),
        ] {
            bench.taken_for_kubelet.clear();
            bench.held(pause_ms, asker, &Ready);
            assert_eq!(bench.taken_for_kubelet == [asker.address], is_kubelet, "{asker:?} at {:?}", bench.now);
        }
    }
}
