//! What goes into the lull rule, and what comes out.

use crate::{
    Time,
    traffic::{
        input::{proxied::ProxiedArrivals, socket::Socket, watch::Watch},
        output::{details::TrafficDetails, snapshot::Snapshot},
        work::subscriptions::{EndedBy, Stream},
    },
};
use lull_plan::WaitEnd;
use std::{collections::BTreeSet, net::IpAddr, ops::Range, time::Duration};

/// Each tick of the agent begins with `Tick` and ends with `Look`. Any other input may come at any time.
#[derive(Debug)]
pub enum Input {
    /// The lifecycle needs this much knowledge of the traffic from now on.
    Watch(Watch),
    /// A tick begins. Accepted connections are counted only under `Watch::Learn`.
    Tick(Option<Accepts>),
    /// All that the tick has gathered.
    Look(Look),
    /// The agent should have run at this time and runs only now, outside the time that a look accounts for.
    Late(Time),

    /// The answer to `Output::wants_close_feed`.
    CloseFeed { is_open: bool },
    /// A connection that `Classifier::socket` says to follow has closed.
    Closed(Socket),
    /// The close feed has missed some closes. They may have been traffic, so every silence starts again.
    ClosesLost,
    /// Under `Watch::Learn`, the close feed is wanted until this time and not only for a short window.
    KeepCloseFeedUntil(Time),

    /// Datagrams are counted only while the close feed is open.
    Datagrams(Datagrams),

    /// This port's accept queue is full, or has turned a client away since the last listing.
    ListenerOverflowed(u16),
    /// A connection from `peer` to `port` has yet to finish its handshake.
    HalfOpen { peer: IpAddr, port: u16 },
    /// One of the proxy's connections to the app, which shows how long proxied requests take.
    UpstreamSocket(Socket),
    /// The proxy's arrivals since it last handed any over, if they are too many to wait for the next look.
    ProxiedBatch(ProxiedArrivals),

    /// Something in the pod's network listens on this port.
    PodListensOn(u16),
    /// The listener on this port has turned out not to be the pod's.
    ForeignListener(u16),
    /// The agent's proxy or a mesh's takes callers' connections on this port.
    ProxyListensOn(u16),
    /// The app's container listens on these ports, so any other is a helper's.
    AppListensOn(BTreeSet<u16>),
    /// The kubelet probes from this address.
    KubeletAt(IpAddr),
    /// The kubelet probes from one of these addresses.
    KubeletAtOneOf(Vec<IpAddr>),
}

/// The datagrams that the pod has taken in some span of time. The kernel doesn't say who sent them, nor to which port.
#[derive(Clone, Debug)]
pub struct Datagrams {
    /// The lowest UDP port that the pod serves.
    pub port: u16,
    pub count: u64,
    pub during: Range<Time>,
}

#[derive(Clone, Copy, Debug)]
pub struct Accepts {
    /// The connections that the pod has accepted since the last count, less the agent's own.
    pub count: f64,
    /// The time since the Unix epoch, by which all agents of a node open their close feeds together.
    pub wall_clock: Duration,
}

/// What the kernel and the proxy show at one moment. The caller must read the clock before it takes `proxied`, so
/// that no earlier arrival is left behind.
#[derive(Debug, Default)]
pub struct Look {
    /// When the look should have been made. A little lateness is normal.
    pub due: Option<Time>,
    pub listing: Listing,
    /// The proxy's arrivals since it last handed any over. `None` if the pod has no proxy.
    pub proxied: Option<ProxiedArrivals>,
    /// The streams that are open at the proxy, or have ended since the last time. `None` if they were not read.
    pub streams: Option<Vec<ProxiedStream>>,
}

#[derive(Debug, Default)]
pub enum Listing {
    /// No listing was due at this tick.
    #[default]
    Skipped,
    /// Every open connection that `Classifier::socket` says to follow.
    Open(Vec<Socket>),
    /// The connections could not be listed, for this reason.
    Failed(WaitEnd),
}

#[derive(Clone, Copy, Debug)]
pub struct ProxiedStream {
    pub stream: Stream,
    /// `None` while the stream is open.
    pub ended_by: Option<EndedBy>,
}

#[derive(Debug, Default)]
pub struct Output {
    /// The caller must open or close its close feed as this says, and answer with `Input::CloseFeed`.
    pub wants_close_feed: Option<bool>,
    /// The IDs of those of `Look::streams` that are subscriptions, if a drain should hand them over now.
    pub hand_over: Option<Vec<u64>>,
    /// What the lifecycle must hear. Only a look with a listing gives one, and only during a stop.
    pub reading: Option<Reading>,
}

/// The traffic at one look of a stop.
#[derive(Debug)]
pub struct Reading {
    pub snapshot: Snapshot,
    pub details: TrafficDetails,
}

impl Look {
    /// A look that is on time and has only a listing.
    pub fn at_sockets(open: impl IntoIterator<Item = Socket>) -> Self {
        Self { listing: Listing::Open(open.into_iter().collect()), ..Self::default() }
    }
}
