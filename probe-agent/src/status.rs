//! What the agent says of itself, in /status and /metrics.

use crate::{lifecycle::Phase, proxy::Counts};
use lull_plan::{Report, Silence, WaitEnd};
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::ConstCounter,
        family::Family,
        gauge::{ConstGauge, Gauge},
    },
    registry::{Registry, Unit},
};
use serde::Serialize;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub policy: String,
    pub phase: Phase,
    pub ready: bool,
    pub out_of_service: bool,
    pub blockers: Vec<String>,
    pub warnings: Vec<String>,
    pub traffic: TrafficStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proxy: Option<Counts>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_stop: Option<Report>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TrafficStatus {
    pub open_connections: usize,
    pub arrivals_seen: u64,
    /// Of the caller that a stop would wait the longest for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub silence: Option<Silence>,
    /// Why a stop would wait the full `maxWait`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unseen: Option<WaitEnd>,
}

impl Status {
    pub fn metrics(&self) -> Result<String, std::fmt::Error> {
        use Phase::*;
        let phases = Family::<[(&str, String); 1], Gauge>::default();
        for phase in [Checking, Warming, Registering, Serving, Leaving, Waiting, Draining, Finishing, Released] {
            phases.get_or_create(&[("phase", format!("{phase:?}"))]).set((phase == self.phase).into());
        }
        let traffic = &self.traffic;
        let needed = traffic.silence.as_ref().map_or(0.0, |silence| silence.needed.as_secs_f64());

        let mut registry = Registry::with_prefix("lull_agent");
        registry.register("phase", "1 for the lifecycle's current phase", phases);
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
        if let Some(counts) = &self.proxy {
            counts.register(registry.sub_registry_with_prefix("proxy"));
        }
        let mut text = String::new();
        encode(&mut text, &registry)?;
        Ok(text)
    }
}
