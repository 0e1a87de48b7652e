//! All that the lull rule remembers.

use crate::{
    Time,
    traffic::{
        arrivals::{audience::Audience, guesses::Guesses},
        classes::classify::Classifier,
        input::{
            arrival::{Arrival, CallerId, Route},
            watch::Watch,
        },
        visibility::{coverage::Coverage, hindrances::Hindrances, sampling::Sampling},
        work::{connections::Connections, drain::Drain, effort::Effort, subscriptions::Subscriptions},
    },
};
use lull_plan::{Plan, WaitEnd};
use std::collections::{BTreeMap, BTreeSet, HashMap};

#[derive(Debug)]
pub struct Traffic {
    pub(super) classifier: Classifier,
    pub(super) watch: Watch,
    pub(super) watching_since: Time,
    /// `None` outside a stop.
    pub(super) stop_began: Option<Time>,
    /// After a restart the agent has missed traffic, and must see a window of it before it judges.
    pub(super) restarted: bool,
    pub(super) sampling: Sampling,
    pub(super) connections: Connections,
    /// The kernel's arrivals since the last look. They are reported out of order, so they wait here to be sorted.
    pub(super) unsorted: Vec<Arrival>,
    /// The guesses among `unsorted`, by caller. Callers with no rhythm of their own share the key `None`.
    pub(super) guesses: HashMap<Option<CallerId>, Guesses>,
    pub(super) audience: Audience,
    pub(super) hindrances: Hindrances,
    pub(super) effort: Effort,
    pub(super) proxied_subscriptions: Subscriptions,
    /// The kernel's view, which reaches to the last look.
    pub(super) kernel: Coverage,
    pub(super) proxy: Coverage,
    /// `None` until the first look under `Watch::Work` has marked what to wait for.
    pub(super) drain: Option<Drain>,
    /// How many arrivals the kernel has shown. The proxy counts its own.
    pub(super) arrivals_seen: u64,
    /// Why the connections could not be listed at the last look.
    pub(super) blind: Option<WaitEnd>,
    pub(super) has_ever_listed: bool,
    /// The proxy has had calls that are neither traffic nor the kubelet's, such as a balancer's health checks.
    pub(super) has_other_callers: bool,
    /// The ports that have answered a request with no handshake before it, as neither TLS nor HTTP/2 does.
    pub(super) plain_ports: BTreeSet<u16>,
    /// For each port, the `lead` of a connection with no request open, which its handshake decides.
    pub(super) idle_leads: BTreeMap<u16, i32>,
}

impl Traffic {
    /// `restarted` says that an earlier agent of this pod has served traffic.
    pub fn new(plan: &Plan, restarted: bool) -> Self {
        Self {
            classifier: Classifier::new(plan),
            watch: Watch::Off,
            watching_since: Time::ZERO,
            stop_began: None,
            restarted,
            sampling: Sampling::new(Time::ZERO),
            connections: Connections::new(&plan.shutdown),
            unsorted: Vec::new(),
            guesses: HashMap::new(),
            audience: Audience::new(&plan.callers),
            hindrances: Hindrances::default(),
            effort: Effort::default(),
            proxied_subscriptions: Subscriptions::new(&plan.shutdown),
            kernel: Coverage::default(),
            proxy: Coverage::default(),
            drain: None,
            arrivals_seen: 0,
            blind: None,
            has_ever_listed: false,
            has_other_callers: false,
            plain_ports: BTreeSet::new(),
            idle_leads: BTreeMap::new(),
        }
    }

    /// Notes a route that has fallen silent while the pod serves, so that its silence at a stop proves nothing.
    pub(super) fn note_lapse(&mut self, route: Route, coverage: Coverage) {
        if self.watch == Watch::Learn {
            self.audience.clients.note_lapse(route, &coverage);
        }
    }
}
