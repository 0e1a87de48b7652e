//! `make bench`: Lull beside fixed sleeps, and its own cost. It prints
//! Markdown, and fails if a target is missed.

mod cost;
mod fleet;
mod floor;
mod goaways;
mod istio;
mod loopback;
mod neighbours;
mod observe;
mod picture;
mod proxy;
mod proxy_memory;
mod redirect;
mod stops;
mod target;
mod warmup;
mod watching;

use target::Target;

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let only = std::env::args().nth(1).unwrap_or_default();
    rlimit::increase_nofile_limit(u64::MAX)?;
    let mut targets = Vec::new();
    let measured = measure(&only, &mut targets).await;
    anyhow::ensure!(measured.is_err() || !targets.is_empty(), "no benchmark is named {only:?}");

    // A benchmark that breaks off late must not take an hour's figures with it.
    println!("\n| Target | Measured | Bound | |\n|---|---|---|---|");
    for target in &targets {
        println!("{}", target.row());
    }
    measured?;
    anyhow::ensure!(targets.iter().all(Target::is_met), "a target was missed");
    Ok(())
}

/// Adds the targets of each benchmark whose name holds `only`.
async fn measure(only: &str, targets: &mut Vec<Target>) -> anyhow::Result<()> {
    targets.extend(stops::measure(only).await?);
    if "observe".contains(only) {
        targets.extend(observe::measure().await?);
    }
    if "footprint".contains(only) {
        targets.extend(cost::footprint().await?);
    }
    if "cpu-floor".contains(only) {
        targets.extend(floor::measure().await?);
    }
    if "proxy-speed".contains(only) {
        targets.extend(proxy::measure().await?);
    }
    if "proxy-redirect".contains(only) {
        targets.extend(redirect::measure().await?);
    }
    if "proxy-memory".contains(only) {
        targets.extend(proxy_memory::measure().await?);
    }
    if "goaways".contains(only) {
        targets.extend(goaways::measure().await?);
    }
    if "watching".contains(only) {
        targets.extend(watching::measure().await?);
    }
    if "neighbours".contains(only) {
        targets.extend(neighbours::measure().await?);
    }
    if "warm-up".contains(only) {
        targets.extend(warmup::measure().await?);
    }
    if "time-to-ready".contains(only) {
        targets.extend([cost::time_to_ready(0).await?, cost::time_to_ready(2).await?]);
    }
    // Istio would weigh on the others, so `make bench-istio` gives it a cluster of its own.
    if only == "istio" {
        targets.extend(istio::measure().await?);
    }
    // The fleet comes last, since its pods take minutes to go.
    if "fleet".contains(only) {
        targets.extend(fleet::measure().await?);
    }
    Ok(())
}
