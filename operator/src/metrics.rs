//! The operator's metrics. Every label's values are written in the source, so they are bounded.

use crate::controller::drain_event;
use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    routing::get,
};
use lull_crds::Pods;
use lull_plan::Report;
use prometheus_client::{
    encoding::text::encode,
    metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram},
    registry::Registry,
};
use std::{sync::LazyLock, time::Duration};

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const ADMISSION_SECONDS: [f64; 13] =
    [0.00025, 0.0005, 0.001, 0.002, 0.003, 0.004, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10.0];
const PHASE_SECONDS: [f64; 11] = [0.5, 1.0, 2.0, 3.0, 5.0, 10.0, 20.0, 30.0, 60.0, 120.0, 600.0];

type By<M> = Family<[(&'static str, &'static str); 1], M, fn() -> M>;

pub struct Metrics {
    registry: Registry,
    admissions: By<Counter>,
    admission_seconds: By<Histogram>,
    drains: By<Counter>,
    phase_seconds: By<Histogram>,
    pods: By<Gauge>,
    writes: By<Counter>,
    pub kills: Counter,
    pub api_errors: Counter,
    pub leader: Gauge,
    pub certificate_expiry: Gauge,
}

impl Metrics {
    fn new() -> Self {
        let mut registry = Registry::with_prefix("lull");
        macro_rules! add {
            ($name:literal, $help:literal, $metric:expr) => {{
                let metric = $metric;
                registry.register($name, $help, Clone::clone(&metric));
                metric
            }};
        }
        let metrics = Self {
            admissions: add!("admissions", "Admission reviews, by result", By::default()),
            admission_seconds: add!(
                "admission_duration_seconds",
                "From a review's arrival to its answer",
                By::new_with_constructor(|| Histogram::new(ADMISSION_SECONDS))
            ),
            drains: add!("drains", "Stops of pods, by the reason of their Event", By::default()),
            phase_seconds: add!(
                "drain_phase_seconds",
                "Time in each phase of a stop",
                By::new_with_constructor(|| Histogram::new(PHASE_SECONDS))
            ),
            pods: add!("pods", "Pods that opted in, from the leader alone", By::default()),
            writes: add!("api_writes", "Writes to the API server, but for the Lease", By::default()),
            kills: add!("kills", "Pods that were killed after they ignored SIGTERM", Counter::default()),
            api_errors: add!("api_errors", "Calls and watches that failed", Counter::default()),
            leader: add!("leader", "1 on the replica that holds the Lease", Gauge::default()),
            certificate_expiry: add!(
                "certificate_expiry_timestamp_seconds",
                "Of the operator's own certificate, else 0",
                Gauge::default()
            ),
            registry,
        };
        // Prometheus sees no increase in a counter that first shows at 1.
        drain_event::OUTCOMES.iter().for_each(|outcome| drop(metrics.drains.get_or_create(&[("outcome", outcome)])));
        ["admitted", "refused", "failed"]
            .iter()
            .for_each(|result| drop(metrics.admissions.get_or_create(&[("result", result)])));
        metrics
    }

    pub fn count_admission(&self, result: &'static str) {
        self.admissions.get_or_create(&[("result", result)]).inc();
    }

    pub fn time_admission(&self, route: &'static str, took: Duration) {
        self.admission_seconds.get_or_create(&[("route", route)]).observe(took.as_secs_f64());
    }

    pub fn count_write(&self, kind: &'static str) {
        self.writes.get_or_create(&[("kind", kind)]).inc();
    }

    pub fn count_drain(&self, outcome: &'static str, report: &Report) {
        self.drains.get_or_create(&[("outcome", outcome)]).inc();
        for (phase, took) in report.phases().into_iter().filter(|_| report.finished) {
            self.phase_seconds.get_or_create(&[("phase", phase)]).observe(took.as_secs_f64());
        }
    }

    /// `None` on a replica that doesn't count them.
    pub fn set_pods(&self, pods: Option<Pods>) {
        let Some(Pods { protected, stale, missed, skipped }) = pods else { return self.pods.clear() };
        for (state, count) in [("protected", protected), ("stale", stale), ("missed", missed), ("skipped", skipped)] {
            self.pods.get_or_create(&[("state", state)]).set(count.into());
        }
    }
}

pub fn routes() -> Router {
    let page = async || {
        let mut text = String::new();
        encode(&mut text, &METRICS.registry).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
        Ok::<_, StatusCode>(([(CONTENT_TYPE, OPEN_METRICS)], text))
    };
    Router::new().route("/metrics", get(page))
}
