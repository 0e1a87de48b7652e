//! `make bench`: Lull beside fixed sleeps, and its own cost. It prints
//! Markdown, and fails if a target is missed.

mod cost;
mod fleet;
mod loopback;
mod picture;
mod proxy;
mod stops;
mod warmup;
mod watching;

/// A measured figure and its bound.
pub struct Target {
    what: String,
    measured: f64,
    bound: std::ops::RangeInclusive<f64>,
}

impl Target {
    pub fn at_most(what: impl Into<String>, measured: f64, most: f64) -> Self {
        Self { what: what.into(), measured, bound: f64::MIN..=most }
    }

    pub fn at_least(what: impl Into<String>, measured: f64, least: f64) -> Self {
        Self { what: what.into(), measured, bound: least..=f64::MAX }
    }

    fn is_met(&self) -> bool {
        self.bound.contains(&self.measured)
    }
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let only = std::env::args().nth(1).unwrap_or_default();
    rlimit::increase_nofile_limit(u64::MAX)?;
    let mut targets = stops::measure(&only).await?;
    if "footprint".contains(&only) {
        targets.extend(cost::footprint().await?);
    }
    if "proxy".contains(&only) {
        targets.extend(proxy::measure().await?);
    }
    if "watching".contains(&only) {
        targets.extend(watching::measure().await?);
    }
    if "warm-up".contains(&only) {
        targets.push(warmup::measure().await?);
    }
    if "time-to-ready".contains(&only) {
        targets.extend([cost::time_to_ready(0).await?, cost::time_to_ready(2).await?]);
    }
    // Last, since its pods take minutes to go.
    if "fleet".contains(&only) {
        targets.extend(fleet::measure().await?);
    }
    anyhow::ensure!(!targets.is_empty(), "no benchmark is named {only:?}");

    println!("\n| Target | Measured | Bound | |\n|---|---|---|---|");
    for target @ Target { what, measured, bound } in &targets {
        let bound = if *bound.start() == f64::MIN {
            format!("at most {}", bound.end())
        } else {
            format!("at least {}", bound.start())
        };
        println!("| {what} | {measured:.2} | {bound} | {} |", if target.is_met() { "met" } else { "MISSED" });
    }
    anyhow::ensure!(targets.iter().all(Target::is_met), "a target was missed");
    Ok(())
}
