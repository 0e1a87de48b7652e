//! The table that ends the demo.

use std::time::Duration;

/// The result of one rollout, which is a column of the demo's table.
pub struct Side {
    pub title: &'static str,
    pub succeeded: u64,
    pub failed: u64,
    pub stops: Vec<Duration>,
}

pub fn compare(sides: &[Side]) -> anyhow::Result<()> {
    let line = |label: &str, cell: fn(&Side) -> String| {
        println!("{label:<32}{}", sides.iter().map(|side| format!("{:>16}", cell(side))).collect::<String>());
    };
    println!();
    line("", |side| side.title.into());
    line("Requests", |side| (side.succeeded + side.failed).to_string());
    line("Failed", |side| side.failed.to_string());
    line("Seconds until each was gone", |side| {
        side.stops.iter().map(|took| format!("{:.1}", took.as_secs_f64())).collect::<Vec<_>>().join(", ")
    });
    println!();
    anyhow::ensure!(sides.last().is_some_and(|with_lull| with_lull.failed == 0), "requests failed with Lull");
    Ok(())
}
