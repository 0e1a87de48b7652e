//! The proxy's part of /status and /metrics.

use super::failure::Fault;
use prometheus_client::{
    metrics::{
        counter::{ConstCounter, Counter},
        family::Family,
        gauge::ConstGauge,
    },
    registry::Registry,
};
use serde::{Serialize, Serializer};

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Counts {
    pub connections: usize,
    /// Requests and their streams. A tunnel has none that the proxy could count.
    pub in_flight: usize,
    pub arrivals: u64,
    /// Connections past the limit.
    pub refused: u64,
    pub errors: ErrorCounts,
}

/// A count for each of `Fault::ALL`.
#[derive(Clone, Copy, Debug)]
pub struct ErrorCounts(pub [u64; Fault::ALL.len()]);

impl Counts {
    pub fn register(&self, metrics: &mut Registry) {
        let Self { connections, in_flight, arrivals, refused, errors } = *self;
        metrics.register("connections", "Open connections of clients", ConstGauge::new(connections as u64));
        metrics.register("in_flight", "Requests that are being answered", ConstGauge::new(in_flight as u64));
        metrics.register("arrivals", "Requests, without listed paths", ConstCounter::new(arrivals));
        metrics.register("refused", "Connections past the limit", ConstCounter::new(refused));

        let by_kind = Family::<[(&str, &str); 1], Counter>::default();
        for (label, count) in errors.labelled() {
            by_kind.get_or_create(&[("kind", label)]).inc_by(count);
        }
        metrics.register("errors", "Accepts, connections and HTTP/2 streams that failed", by_kind);
    }
}

impl ErrorCounts {
    fn labelled(self) -> impl Iterator<Item = (&'static str, u64)> {
        Fault::ALL.into_iter().map(move |fault| (fault.label(), self.0[fault as usize]))
    }
}

impl Serialize for ErrorCounts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.labelled())
    }
}
