//! What a warm-up does for a Spring Boot pod's first requests.

use crate::target::{Target, median};
use anyhow::ensure;
use lull_e2e::{App, Load, Namespace, stream};
use lull_fixture::LATENCIES_KEPT;
use serde_json::{Value, json};

const RUNS: usize = 3;

pub async fn measure() -> anyhow::Result<Target> {
    let mut cold = Vec::new();
    let mut warm = Vec::new();
    for _ in 0..RUNS {
        cold.push(first_p99(Value::Null).await?);
        warm.push(first_p99(json!({"requests": [{"path": "/work?ms=0"}]})).await?);
    }
    eprintln!("warm-up: p99 in ms without {cold:.1?}, with it {warm:.1?}");
    let cold = median(cold);
    let warm = median(warm);
    Ok(Target::at_least(
        format!("Times lower p99 of the first requests with warm-up ({cold:.1} ms without, {warm:.1} ms with)"),
        cold / warm,
        3.0,
    ))
}

/// Both sides have Lull and the preset's health check, so the warm-up is all that differs.
async fn first_p99(warmup: Value) -> anyhow::Result<f64> {
    let namespace = Namespace::new("warm-up").await?;
    namespace.set_policy("default", &json!({"presets": ["spring-boot"], "startup": {"warmup": warmup}})).await?;
    // The generator's pod first, so that the load meets the app the moment that it is Ready.
    Load::start(&namespace, &[]).await?;
    namespace.deploy(&App::java("tomcat", &[]).policy("default")).await?;
    let load = Load::start(&namespace, &[stream(100.0, 0)]).await?;
    load.answered(LATENCIES_KEPT as u64).await?;
    let mut tally = load.stop().await?;
    ensure!(tally.failed == 0, "{tally:?}");
    tally.first_latencies.sort();
    Ok(tally.first_latencies[LATENCIES_KEPT * 99 / 100 - 1].as_secs_f64() * 1000.0)
}
