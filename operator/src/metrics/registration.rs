//! Registers a metric.

use prometheus_client::registry::{Metric, Registry};

/// Returns a handle that shares its value with the registry's.
pub fn register<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}
