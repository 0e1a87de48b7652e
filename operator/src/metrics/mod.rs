//! The operator's metrics. Every label's values here are written in the source, so they are bounded.

mod registration;
mod workloads;

use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
    routing::get,
};
use lull_crds::Pods;
use lull_events::Reason;
use lull_plan::Report;
use prometheus_client::{
    encoding::text::encode,
    metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram},
    registry::Registry,
};
use registration::register;
use std::{
    sync::{LazyLock, atomic::AtomicU64},
    time::Duration,
};

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const ADMISSION_SECONDS: [f64; 13] =
    [0.00025, 0.0005, 0.001, 0.002, 0.003, 0.004, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10.0];
const PHASE_SECONDS: [f64; 11] = [0.5, 1.0, 2.0, 3.0, 5.0, 10.0, 20.0, 30.0, 60.0, 120.0, 600.0];

/// One metric for each value of its labels, which are pairs of a name and a value.
type Labelled<M, const LABELS: usize = 1> = Family<[(&'static str, &'static str); LABELS], M, fn() -> M>;

pub struct Metrics {
    registry: Registry,
    admissions: Labelled<Counter>,
    admission_seconds: Labelled<Histogram>,
    drains: Labelled<Counter>,
    phase_seconds: Labelled<Histogram>,
    seconds_in_vain: Counter<f64, AtomicU64>,
    pods: Labelled<Gauge>,
    writes: Labelled<Counter>,
    connection_errors: Labelled<Counter, 2>,
    pub workloads: workloads::WorkloadMetrics,
    pub refused_pods: Counter,
    pub kills: Counter,
    pub api_errors: Counter,
    pub leader: Gauge,
    pub stuck_gates: Gauge,
    pub certificate_expiry: Gauge,
}

impl Metrics {
    fn new() -> Self {
        let mut registry = Registry::with_prefix("lull");
        let metrics = Self {
            admissions: register(&mut registry, "admissions", "Admission reviews, by result", Labelled::default()),
            admission_seconds: register(
                &mut registry,
                "admission_duration_seconds",
                "From a review's arrival to its answer",
                Labelled::new_with_constructor(|| Histogram::new(ADMISSION_SECONDS)),
            ),
            drains: register(
                &mut registry,
                "drains",
                "Stops of pods, by the reason of their Event",
                Labelled::default(),
            ),
            phase_seconds: register(
                &mut registry,
                "drain_phase_seconds",
                "Time in each phase of a stop",
                Labelled::new_with_constructor(|| Histogram::new(PHASE_SECONDS)),
            ),
            seconds_in_vain: register(
                &mut registry,
                "drain_in_vain_seconds",
                "Time that stops waited after both their floor and their last request",
                Counter::default(),
            ),
            pods: register(&mut registry, "pods", "Pods that opted in, from the leader alone", Labelled::default()),
            writes: register(
                &mut registry,
                "api_writes",
                "Writes to the API server, but for the Lease",
                Labelled::default(),
            ),
            connection_errors: register(
                &mut registry,
                "connection_errors",
                "Connections to the operator that failed",
                Labelled::default(),
            ),
            kills: register(
                &mut registry,
                "kills",
                "Pods that were killed after they ignored SIGTERM",
                Counter::default(),
            ),
            workloads: workloads::WorkloadMetrics::new(&mut registry),
            refused_pods: register(
                &mut registry,
                "refused_pods",
                "Pods that the webhook refused, but for dry runs",
                Counter::default(),
            ),
            api_errors: register(&mut registry, "api_errors", "Calls and watches that failed", Counter::default()),
            leader: register(&mut registry, "leader", "1 on the replica that holds the Lease", Gauge::default()),
            stuck_gates: register(
                &mut registry,
                "stuck_gates",
                "Readiness gates that the leader has been unable to write for 10 s or more, and at least 1 while it can't watch pods",
                Gauge::default(),
            ),
            certificate_expiry: register(
                &mut registry,
                "certificate_expiry_timestamp_seconds",
                "When the operator's own certificate expires, or 0 if it has none",
                Gauge::default(),
            ),
            registry,
        };
        show_at_zero(&metrics.admissions, "result", &["admitted", "refused", "failed", "forbidden"]);
        show_at_zero(&metrics.drains, "outcome", &Reason::OF_DRAINS.map(Reason::name));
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

    pub fn connection_errors(&self, server: &'static str, stage: &'static str) -> Counter {
        self.connection_errors.get_or_create_owned(&[("server", server), ("stage", stage)])
    }

    pub fn count_drain(&self, outcome: Reason, report: &Report) {
        self.drains.get_or_create(&[("outcome", outcome.name())]).inc();
        // An unfinished report doesn't say how long its phases really took.
        if !report.finished {
            return;
        }
        self.seconds_in_vain.inc_by(report.in_vain.as_secs_f64());
        let exit = report.verdict.map(|verdict| ("Exiting", verdict.exit));
        for (phase, took) in report.phases().into_iter().chain(exit) {
            self.phase_seconds.get_or_create(&[("phase", phase)]).observe(took.as_secs_f64());
        }
    }

    /// Removes what only the leader counts.
    pub fn stop_leading(&self) {
        self.leader.set(0);
        self.stuck_gates.set(0);
        self.pods.clear();
        self.workloads.set_unfit(&[]);
    }

    pub fn set_pods(&self, Pods { protected, observed, stale, missed, skipped }: Pods) {
        let states = ["protected", "observed", "stale", "missed", "skipped"];
        for (state, count) in states.into_iter().zip([protected, observed, stale, missed, skipped]) {
            self.pods.get_or_create(&[("state", state)]).set(count.into());
        }
    }
}

/// Prometheus sees no increase in a counter that first shows at 1.
fn show_at_zero(counters: &Labelled<Counter>, label: &'static str, values: &[&'static str]) {
    for value in values {
        counters.get_or_create(&[(label, value)]).inc_by(0);
    }
}

pub fn routes() -> Router {
    Router::new().route("/metrics", get(page))
}

async fn page() -> Response {
    let mut text = String::new();
    match METRICS.workloads.scrape(|| encode(&mut text, &METRICS.registry)) {
        Ok(()) => ([(CONTENT_TYPE, OPEN_METRICS)], text).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}
