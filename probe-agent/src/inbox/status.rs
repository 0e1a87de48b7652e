//! What the agent says of itself, in /status and /metrics.

use crate::{
    lifecycle::Phase,
    net::ErrorCounts,
    proxy::Counts,
    traffic::{Arrivals, Traffic, TrafficCounts},
};
use lull_plan::{Caller, Dropped, Party, Report, Silence, WaitEnd, WarmupResult, millis};
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::{ConstCounter, Counter},
        family::Family,
        gauge::{ConstGauge, Gauge},
    },
    registry::{Registry, Unit},
};
use serde::Serialize;
use std::{net::IpAddr, time::Duration};

const CALLERS_SHOWN: usize = 32;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub policy: String,
    /// The pod will start and stop as it would without Lull, by its plan or since Lull was switched off.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub observing: bool,
    pub phase: Phase,
    pub ready: bool,
    pub out_of_service: bool,
    pub blockers: Vec<String>,
    /// What holds a stop back just now.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waiting_for: Vec<String>,
    /// The reasons that may not hold this pod, each with why.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dropped: Vec<Dropped>,
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warmup: Option<WarmupResult>,
    /// How far the registry entry's ramp has come.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weight_percent: Option<u8>,
    pub traffic: TrafficStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proxy: Option<Counts>,
    pub socket_errors: SocketErrorCounts,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_stop: Option<Report>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TrafficStatus {
    pub open_connections: usize,
    pub arrivals_seen: u64,
    /// The silence of the caller that a stop would wait the longest for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub silence: Option<SilenceStatus>,
    /// Why a stop would wait the full `maxWait`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unseen: Option<WaitEnd>,
    /// The first of those who are remembered. Plain clients come last.
    pub callers: Vec<Caller>,
    pub subscriptions: usize,
}

/// A `Silence` as /status shows it, with the caller as a bare address.
#[derive(Debug, Serialize)]
pub struct SilenceStatus {
    #[serde(skip_serializing_if = "Option::is_none")]
    caller: Option<IpAddr>,
    #[serde(with = "millis", rename = "seenMs")]
    seen: Duration,
    #[serde(with = "millis", rename = "neededMs")]
    needed: Duration,
}

#[derive(Debug, Serialize)]
pub struct SocketErrorCounts {
    pub port: ErrorCounts,
    pub hooks: ErrorCounts,
}

impl TrafficStatus {
    pub fn of(traffic: &Traffic) -> Self {
        let (silence, unseen) = match traffic.snapshot().arrivals {
            Arrivals::None => (None, None),
            Arrivals::Silent(silence) => (Some(silence.into()), None),
            Arrivals::Unseen(reason) => (None, Some(reason)),
        };
        let mut callers = traffic.callers();
        callers.truncate(CALLERS_SHOWN);
        let TrafficCounts { open_connections, arrivals_seen, subscriptions } = traffic.counts();
        Self { open_connections, arrivals_seen, silence, unseen, callers, subscriptions }
    }
}

impl From<Silence> for SilenceStatus {
    fn from(Silence { caller, seen, needed }: Silence) -> Self {
        Self { caller: caller.as_ref().and_then(Party::address), seen, needed }
    }
}

impl SocketErrorCounts {
    fn series(&self) -> Family<[(&'static str, &'static str); 2], Counter> {
        let series = Family::<_, Counter>::default();
        for (socket, counts) in [("port", self.port), ("hooks", self.hooks)] {
            series.get_or_create(&[("socket", socket), ("kind", "accept")]).inc_by(counts.accept);
            series.get_or_create(&[("socket", socket), ("kind", "connection")]).inc_by(counts.connection);
        }
        series
    }
}

fn phase_series(current: Phase) -> Family<[(&'static str, String); 1], Gauge> {
    use Phase::*;
    let series = Family::<_, Gauge>::default();
    for phase in [Checking, Warming, Registering, Serving, Leaving, Waiting, Draining, Finishing, Released] {
        series.get_or_create(&[("phase", format!("{phase:?}"))]).set(i64::from(phase == current));
    }
    series
}

impl Status {
    /// The status in the OpenMetrics text format.
    pub fn metrics(&self) -> Result<String, std::fmt::Error> {
        let traffic = &self.traffic;
        let needed = traffic.silence.as_ref().map_or(0.0, |silence| silence.needed.as_secs_f64());

        let mut registry = Registry::with_prefix("lull_agent");
        registry.register("phase", "1 for the lifecycle's current phase", phase_series(self.phase));
        registry.register("ready", "1 while /readyz passes", ConstGauge::new(i64::from(self.ready)));
        registry.register(
            "open_connections",
            "Inbound connections on ports that carry traffic",
            ConstGauge::new(traffic.open_connections as u64),
        );
        registry.register(
            "arrivals_seen",
            "Requests that the agent has noticed, which is a sample",
            ConstCounter::new(traffic.arrivals_seen),
        );
        registry.register(
            "blind",
            "1 if a stop would wait the full maxWait for want of knowledge",
            ConstGauge::new(i64::from(traffic.unseen.is_some())),
        );
        registry.register_with_unit(
            "silence_needed",
            "The silence that a stop would wait for",
            Unit::Seconds,
            ConstGauge::new(needed),
        );
        registry.register(
            "warnings",
            "Problems that keep no traffic away, which /status names",
            ConstGauge::new(self.warnings.len() as u64),
        );
        registry.register(
            "socket_errors",
            "Failed accepts and connections on the agent's port and the hooks' socket",
            self.socket_errors.series(),
        );
        if let Some(counts) = &self.proxy {
            counts.register(registry.sub_registry_with_prefix("proxy"));
        }
        let mut text = String::new();
        encode(&mut text, &registry)?;
        Ok(text)
    }
}
