//! Real programs that watch a pod. They call its address, so they go on while it terminates.

use crate::namespace::Namespace;
use anyhow::Context;
use serde_json::{Value, json};

const OWN_PORT: u16 = 9090;
/// A monitor can't be told from a client before its third call.
const SCRAPES_NEEDED: u32 = 3;

/// Each variant holds the monitor's period in seconds.
#[derive(Clone, Copy, Debug)]
pub enum Monitor {
    /// Prometheus scrapes /metrics over a connection that it keeps.
    Prometheus(u64),
    /// Prometheus scrapes Istio's proxy, which fetches the app's /metrics and adds its own.
    MergedMetrics(u64),
    /// HAProxy checks /live over a new connection each time.
    HaProxy(u64),
}

/// A monitor's pod.
pub struct Monitoring {
    monitor: Monitor,
    pod: Value,
}

/// Starts each monitor in a pod of its own, and so at an address of its own.
pub async fn start(namespace: &Namespace, monitors: &[Monitor], app: &Value) -> anyhow::Result<Vec<Monitoring>> {
    let address = app["status"]["podIP"].as_str().context("the app has no address")?;
    let started = monitors.iter().enumerate().map(async |(index, &monitor)| {
        let name = format!("monitor-{index}");
        namespace.set_secret(&name, &json!({"settings": monitor.settings(address)})).await?;
        let changes = json!({
            "volumeMounts": [{"name": name, "mountPath": "/monitor"}],
            // A startup probe ends, which spares the kubelet when a node has dozens of monitors.
            "readinessProbe": null,
            "startupProbe": {"tcpSocket": {"port": OWN_PORT}, "periodSeconds": 1, "failureThreshold": 120},
        });
        let pod = namespace.serve(&name, monitor.image(), &changes, &[OWN_PORT]).await?;
        anyhow::Ok(Monitoring { monitor, pod })
    });
    futures::future::try_join_all(started).await
}

impl Monitor {
    fn image(self) -> &'static str {
        match self {
            Self::Prometheus(_) | Self::MergedMetrics(_) => "prometheus",
            Self::HaProxy(_) => "haproxy",
        }
    }

    fn settings(self, address: &str) -> String {
        let scrape = |period: u64, port: u16, path: &str| {
            let job = json!({
                "job_name": "app",
                "scrape_interval": format!("{period}s"),
                "metrics_path": path,
                "static_configs": [{"targets": [format!("{address}:{port}")]}],
            });
            json!({"scrape_configs": [job]}).to_string()
        };
        match self {
            Self::Prometheus(period) => scrape(period, 8080, "/metrics"),
            Self::MergedMetrics(period) => scrape(period, 15020, "/stats/prometheus"),
            Self::HaProxy(period) => include_str!("../apps/health-checks.cfg")
                .replace("@TARGET@", &format!("{address}:8080"))
                .replace("@PERIOD@", &period.to_string()),
        }
    }
}

impl Monitoring {
    pub fn address(&self) -> &str {
        self.pod["status"]["podIP"].as_str().unwrap_or_default()
    }

    /// Waits until the monitor itself says that the app answers it.
    pub async fn wait_until_app_answers(&self, namespace: &Namespace) -> anyhow::Result<()> {
        let (path, sign) = match self.monitor {
            Monitor::Prometheus(_) => {
                (format!("/api/v1/query?query=sum_over_time(up%5B10m%5D)%3E%3D{SCRAPES_NEEDED}"), "\"value\"")
            }
            // The proxy answers by itself too, so only a series of the app's own shows that the app was asked.
            Monitor::MergedMetrics(_) => {
                (format!("/api/v1/query?query=count_over_time(jobs%5B10m%5D)%3E%3D{SCRAPES_NEEDED}"), "\"value\"")
            }
            Monitor::HaProxy(_) => ("/stats".into(), "L7OK"),
        };
        namespace.page_when(&self.pod, OWN_PORT, &path, |_, page| page.contains(sign)).await.map(drop)
    }
}
