//! The series that name a namespace and a workload. They are bounded in number, and expire.

use super::registration::register;
use lull_admission::{trouble::TroubleKind, workload::WorkloadId};
use lull_events::Reason;
use prometheus_client::{
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};
use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError, atomic::AtomicU64},
    time::Duration,
};
use tokio::time::Instant;

/// Past this many workloads, the one whose last stop is the oldest loses its series.
const MOST_WORKLOADS: usize = 1000;
/// A workload's series go this long after its last stop.
const LIFETIME: Duration = Duration::from_secs(6 * 3600);

type Labels = Vec<(&'static str, String)>;

pub struct WorkloadMetrics {
    drains: Family<Labels, Counter>,
    kills: Family<Labels, Counter>,
    held_seconds: Family<Labels, Counter<f64, AtomicU64>>,
    exit_seconds: Family<Labels, Counter<f64, AtomicU64>>,
    requests_lost: Family<Labels, Counter>,
    lag_seconds: Family<Labels, Gauge<f64, AtomicU64>>,
    unfit: Family<Labels, Gauge>,
    misrouted: Family<Labels, Gauge>,
    last_stops: Mutex<HashMap<Labels, Instant>>,
}

impl WorkloadMetrics {
    pub(super) fn new(registry: &mut Registry) -> Self {
        let registry = registry.sub_registry_with_prefix("workload");
        Self {
            drains: register(registry, "drains", "Stops of pods, by the reason of their Event", Family::default()),
            kills: register(registry, "kills", "Pods that were killed after they ignored SIGTERM", Family::default()),
            held_seconds: register(registry, "held_seconds", "Time that SIGTERM was held back", Family::default()),
            exit_seconds: register(
                registry,
                "exit_seconds",
                "Time from SIGTERM until the app had ended",
                Family::default(),
            ),
            requests_lost: register(
                registry,
                "requests_lost",
                "Requests that stops were seen to lose",
                Family::default(),
            ),
            lag_seconds: register(
                registry,
                "lag_seconds",
                "From the start of the latest stop that had clients to its last request",
                Family::default(),
            ),
            unfit: register(registry, "unfit", "1 while new pods would not get all of their policy", Family::default()),
            misrouted: register(
                registry,
                "misrouted",
                "1 while a Service misses the proxy or the pods",
                Family::default(),
            ),
            last_stops: Mutex::default(),
        }
    }

    pub fn count_drain(&self, workload: &WorkloadId, outcome: Reason, report: &lull_plan::Report) {
        let labels = self.note_stop(workload);
        self.drains.get_or_create(&with(&labels, "outcome", outcome.name())).inc();
        self.held_seconds.get_or_create(&labels).inc_by(report.held().as_secs_f64());
        if let Some(verdict) = report.verdict {
            self.exit_seconds.get_or_create(&labels).inc_by(verdict.exit.as_secs_f64());
            self.requests_lost.get_or_create(&labels).inc_by(verdict.lost().into());
        }
        if let Some(lag) = report.lag {
            self.lag_seconds.get_or_create(&labels).set(lag.as_secs_f64());
        }
    }

    pub fn count_kill(&self, workload: &WorkloadId) {
        self.kills.get_or_create(&self.note_stop(workload)).inc();
    }

    /// Replaces the series. Of too many, it keeps the worst.
    pub fn set_unfit(&self, unfit: &[(WorkloadId, TroubleKind)]) {
        let mut unfit: Vec<_> = unfit.iter().collect();
        unfit.sort_by_key(|(.., kind)| std::cmp::Reverse(*kind));
        // A scrape must not fall between the old series and the new, or an alert's wait would begin again.
        let _no_scrape = self.last_stops();
        self.unfit.clear();
        for (workload, kind) in unfit.into_iter().take(MOST_WORKLOADS) {
            self.unfit.get_or_create(&with(&labels(workload), "effect", kind.label())).set(1);
        }
    }

    /// Replaces the series. Each workload comes with the reason of its fault.
    pub fn set_misrouted<'a>(&self, misrouted: impl Iterator<Item = (&'a WorkloadId, &'static str)>) {
        let _no_scrape = self.last_stops();
        self.misrouted.clear();
        for (workload, reason) in misrouted.take(MOST_WORKLOADS) {
            self.misrouted.get_or_create(&with(&labels(workload), "reason", reason)).set(1);
        }
    }

    /// Removes the series that have expired, and runs a scrape while no others come or go.
    pub(super) fn scrape<T>(&self, encode: impl FnOnce() -> T) -> T {
        let mut last_stops = self.last_stops();
        for (labels, _) in last_stops.extract_if(|_, last| last.elapsed() >= LIFETIME) {
            self.remove(&labels);
        }
        encode()
    }

    fn note_stop(&self, workload: &WorkloadId) -> Labels {
        let labels = labels(workload);
        let mut last_stops = self.last_stops();
        if last_stops.len() >= MOST_WORKLOADS
            && !last_stops.contains_key(&labels)
            && let Some(oldest) = last_stops.iter().min_by_key(|(_, last)| **last).map(|(labels, _)| labels.clone())
        {
            last_stops.remove(&oldest);
            self.remove(&oldest);
        }
        last_stops.insert(labels.clone(), Instant::now());
        labels
    }

    fn remove(&self, labels: &Labels) {
        for outcome in Reason::OF_DRAINS {
            self.drains.remove(&with(labels, "outcome", outcome.name()));
        }
        self.kills.remove(labels);
        self.held_seconds.remove(labels);
        self.exit_seconds.remove(labels);
        self.requests_lost.remove(labels);
        self.lag_seconds.remove(labels);
    }

    fn last_stops(&self) -> MutexGuard<'_, HashMap<Labels, Instant>> {
        self.last_stops.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn labels(workload: &WorkloadId) -> Labels {
    vec![("namespace", workload.namespace.clone()), ("workload", workload.to_string())]
}

fn with(labels: &Labels, name: &'static str, value: &str) -> Labels {
    [labels.as_slice(), &[(name, value.into())]].concat()
}

#[cfg(test)]
mod tests {
    use super::*;
    use lull_plan::Report;
    use tokio::time::advance;

    #[tokio::test(start_paused = true)]
    async fn series_are_bounded_by_dropping_the_oldest_and_expire() {
        let mut registry = Registry::default();
        let metrics = WorkloadMetrics::new(&mut registry);
        let series = || {
            let mut text = String::new();
            metrics.scrape(|| prometheus_client::encoding::text::encode(&mut text, &registry)).unwrap();
            text.lines().filter(|line| !line.starts_with('#')).map(str::to_owned).collect::<Vec<_>>()
        };
        let report = Report { lag: Some(Duration::from_millis(1500)), ..Report::default() };
        for index in 0..=MOST_WORKLOADS {
            let job = WorkloadId::new("batch/v1", "Job", "shop", &format!("j{index}"));
            metrics.count_drain(&job, Reason::Drained, &report);
            metrics.count_kill(&job);
            advance(Duration::from_secs(1)).await;
        }
        assert_eq!(series().len(), 4 * MOST_WORKLOADS);
        assert!(series().contains(&r#"workload_lag_seconds{namespace="shop",workload="job/j1"} 1.5"#.into()));
        assert!(!series().concat().contains("job/j0"));

        advance(LIFETIME - Duration::from_secs(2)).await;
        assert_eq!(series().len(), 4);
        advance(Duration::from_secs(1)).await;
        assert_eq!(series(), [""; 0]);
    }
}
