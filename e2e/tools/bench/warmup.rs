//! What a warm-up does for a Spring Boot pod's first requests, under the JVM's default compilers.

use crate::target::{Target, median};
use anyhow::ensure;
use lull_e2e::{App, Load, Namespace, stream};
use lull_fixture::{LATENCIES_KEPT, Stream};
use serde_json::{Value, json};
use std::time::Duration;

const RUNS: usize = 5;
/// A pod counts as long-running once it has served this many requests after its warm-up.
const LONG_RUN_REQUESTS: u64 = 60_000;
/// A caller has 28,232 ports and a closed connection keeps one for 60 s, so it runs out at 470 a second.
const LONG_RUN_PER_SECOND: f64 = 400.0;
/// A pod with no warm-up is at its worst in this many.
const COLDEST_REQUESTS: usize = 200;

pub async fn measure() -> anyhow::Result<[Target; 2]> {
    let warmup = json!({"requests": [{"path": "/work?ms=0"}]});
    let (long_running, _) = start_and_call(&warmup).await?;
    let callers = callers().await?;
    call(&callers, &long_running, LONG_RUN_PER_SECOND, LONG_RUN_REQUESTS).await?;

    // One pod is called at a time, so that a new pod's compilers don't slow the pod that it is held against.
    let [mut cold, mut warm_very_first, mut warm, mut old] = [const { Vec::new() }; 4];
    for _ in 0..RUNS {
        let (_, latencies) = start_and_call(&Value::Null).await?;
        cold.push(p99(&latencies[..COLDEST_REQUESTS]));
        let (_, latencies) = start_and_call(&warmup).await?;
        warm_very_first.push(p99(&latencies[..COLDEST_REQUESTS]));
        warm.push(p99(&latencies));
        let callers = self::callers().await?;
        old.push(p99(&call(&callers, &long_running, 100.0, LATENCIES_KEPT as u64).await?));
    }
    eprintln!("warm-up: p99 in ms of {COLDEST_REQUESTS}, without {cold:.1?} and with it {warm_very_first:.1?}");
    eprintln!("warm-up: p99 in ms of {LATENCIES_KEPT}, new {warm:.1?} and long-running {old:.1?}");
    let [cold, warm_very_first, warm, old] = [cold, warm_very_first, warm, old].map(median);
    Ok([
        Target::at_least(
            format!(
                "Times lower p99 of the first {COLDEST_REQUESTS} requests with warm-up ({cold:.1} ms without, {warm_very_first:.1} ms with)"
            ),
            cold / warm_very_first,
            3.0,
        ),
        Target::at_most(
            format!(
                "p99 of a warmed pod's first 1,000 requests over a long-running pod's ({warm:.1} ms and {old:.1} ms)"
            ),
            warm / old,
            2.0,
        ),
    ])
}

/// Every pod has Lull and the preset's health check, so the warm-up is all that differs.
async fn start_and_call(warmup: &Value) -> anyhow::Result<(Namespace, Vec<Duration>)> {
    let namespace = Namespace::new("warm-up").await?;
    let policy = json!({"presets": ["spring-boot"], "startup": {"warmup": warmup}, "shutdown": {"maxWait": "0s"}});
    namespace.set_policy("default", &policy).await?;
    // The generator's pod first, so that the load meets the app the moment that it is Ready.
    let callers = callers().await?;
    // The image stops its apps at the first compiler, and this variable has the last word.
    let compilers = json!({"env": [{"name": "_JAVA_OPTIONS", "value": "-XX:TieredStopAtLevel=4"}]});
    let pod = namespace.deploy(&App::java("tomcat", &[]).with_container(&compilers).policy("default")).await?;
    let latencies = call(&callers, &namespace, 100.0, LATENCIES_KEPT as u64).await?;
    if !warmup.is_null() {
        eprintln!("warm-up: {}", namespace.agent_status(&pod).await?["warmup"]);
    }
    Ok((namespace, latencies))
}

async fn callers() -> anyhow::Result<Namespace> {
    let namespace = Namespace::new("callers").await?;
    Load::start(&namespace, &[]).await?;
    Ok(namespace)
}

/// Returns the latencies of the first requests, each of which has a connection of its own.
async fn call(callers: &Namespace, app: &Namespace, per_second: f64, count: u64) -> anyhow::Result<Vec<Duration>> {
    let load = Load::start(callers, &[Stream { host: format!("app.{}", app.name), ..stream(per_second, 0) }]).await?;
    // Asking the generator meanwhile would take the CPU from the requests.
    tokio::time::sleep(Duration::from_secs_f64(count as f64 / per_second + 1.0)).await;
    load.answered(count.saturating_sub(load.tally().await?.succeeded)).await?;
    let tally = load.stop().await?;
    ensure!(tally.failed == 0, "{:?}", tally.failures);
    Ok(tally.first_latencies)
}

/// Returns the 99th percentile in milliseconds.
fn p99(latencies: &[Duration]) -> f64 {
    let mut sorted = latencies.to_vec();
    sorted.sort();
    sorted[sorted.len() * 99 / 100 - 1].as_secs_f64() * 1000.0
}
