//! What can be read of the lull rule. No query changes it, so they may come in any order.

use super::state::Traffic;
use crate::Time;
use crate::traffic::{
    arrivals::judge::JudgementInput,
    classes::classify::Classifier,
    input::watch::Watch,
    output::{
        details::TrafficDetails,
        observation,
        snapshot::{Arrivals, RequestKind, Snapshot, Work},
    },
    work::drain::Drain,
};
use lull_plan::{Caller, Observation, WaitEnd};

/// What /status counts.
#[derive(Clone, Copy, Debug)]
pub struct TrafficCounts {
    pub open_connections: usize,
    /// The arrivals that the kernel has shown. The proxy counts its own.
    pub arrivals_seen: u64,
    /// The open streams that are subscriptions.
    pub subscriptions: usize,
}

impl Traffic {
    pub fn watch(&self) -> Watch {
        self.watch
    }

    /// Says which ports to list, and which of their sockets to pass to `step`.
    pub fn classifier(&self) -> &Classifier {
        &self.classifier
    }

    /// What a request that was made at this time, and has yet to be answered, means to a drain.
    pub fn kind_of_request(&self, asked_at: Time) -> RequestKind {
        let now = self.kernel.until;
        self.connections.habits.kind_of_request(asked_at, self.stop_began.unwrap_or(now), now)
    }

    pub fn counts(&self) -> TrafficCounts {
        TrafficCounts {
            open_connections: self.connections.count_seen_since(self.kernel.until),
            arrivals_seen: self.arrivals_seen,
            subscriptions: self.subscriptions(),
        }
    }

    /// The state of the traffic, as of the last look and the proxy's last arrivals.
    pub fn snapshot(&self) -> Snapshot {
        let Some(reason) = self.blind else {
            return Snapshot { arrivals: self.arrivals(), work: self.drain.as_ref().map(|drain| drain.work.clone()) };
        };
        // Work that can't be listed just now is unknown, so the drain goes on. A kernel with no sock_diag
        // at all will never show any, so there the full wait has to do.
        let will_never_list = reason == WaitEnd::NoSockDiag && !self.has_ever_listed;
        let work = (will_never_list && self.drain.is_some()).then(Work::default);
        Snapshot { arrivals: Arrivals::Unseen(reason), work }
    }

    /// Everyone who is remembered, each with its class. Plain clients come last.
    pub fn callers(&self) -> Vec<Caller> {
        let judgement = self.judgement_input().judge();
        sort_callers([judgement.passed_over, judgement.awaited].concat())
    }

    /// What has been seen of the traffic while the pod has served.
    pub fn observation(&self) -> Observation {
        if self.watch != Watch::Learn {
            return Observation { unseen: self.blind, ..Observation::default() };
        }
        let input = self.judgement_input();
        let judgement = input.judge();
        let callers = observation::describe_callers(&judgement, &self.audience);
        let busiest = observation::keep_busiest(&callers);
        let mut longest = self.effort.longest();
        longest.retain(|request| !request.took.is_zero());
        Observation {
            watched: self.kernel.until.saturating_sub(self.watching_since),
            unseen: self.blind,
            requests: self.arrivals_seen,
            more_callers: callers.len() - busiest.len(),
            callers: busiest,
            kept_alive: callers.iter().filter(|it| it.keeps_alive).map(|it| it.caller.port).collect(),
            silence_needed: judgement.slowest.map(|wait| wait.silence().needed).unwrap_or_default(),
            thin_evidence: input.thin_evidence(&judgement).is_some(),
            mean_in_flight: self.effort.mean_in_flight(),
            longest,
            subscriptions: self.subscriptions(),
            ..Observation::default()
        }
    }

    pub(super) fn details(&self) -> TrafficDetails {
        let input = self.judgement_input();
        let judgement = input.judge();
        let no_drain = Drain::default();
        let drain = self.drain.as_ref().unwrap_or(&no_drain);
        TrafficDetails {
            is_coarse: false,
            thin_evidence: input.thin_evidence(&judgement),
            doubt: judgement.doubt(&self.audience, self.kernel.until).filter(|_| self.unseen().is_none()),
            holder: judgement.holder(self.kernel.until),
            awaited: judgement.silences,
            last_departure: judgement.last_departure,
            last_request: judgement.last_request.map(|(at, _)| at),
            passed_over: sort_callers(judgement.passed_over).into_iter().collect(),
            taken_for_idle: drain.taken_for_idle.clone(),
            handed_over: drain.handed_over.clone(),
        }
    }

    fn subscriptions(&self) -> usize {
        self.connections.habits.subscriptions.count() + self.proxied_subscriptions.count()
    }

    /// Why the agent can't tell whether traffic still arrives.
    fn unseen(&self) -> Option<WaitEnd> {
        let lacks_close_feed = self.watch.is_stopping() && self.kernel.feed_open_since.is_none();
        self.blind
            .or(self.restarted.then_some(WaitEnd::AgentRestarted))
            .or(lacks_close_feed.then_some(WaitEnd::NoSockDiag))
    }

    fn arrivals(&self) -> Arrivals {
        if let Some(reason) = self.unseen() {
            return Arrivals::Unseen(reason);
        }
        self.judgement_input().judge().slowest.map_or(Arrivals::None, |wait| Arrivals::Silent(wait.silence()))
    }

    fn judgement_input(&self) -> JudgementInput<'_> {
        JudgementInput {
            audience: &self.audience,
            classifier: &self.classifier,
            hindrances: &self.hindrances,
            kernel: &self.kernel,
            proxy: &self.proxy,
            missed_a_caller: self.sampling.missed_first_callers,
            has_subscriptions: self.subscriptions() > 0,
        }
    }
}

/// Sorts callers by class, with plain clients last, and names each once.
fn sort_callers(mut callers: Vec<Caller>) -> Vec<Caller> {
    callers.sort_unstable_by_key(|caller| (std::cmp::Reverse(caller.class), caller.address, caller.port));
    callers.dedup();
    callers
}
