//! `lull-simulator [WORKLOADS [FIRST_SEED]]` prints loss and hold time by kind of traffic, as Markdown.

use lull_simulator::{
    mix::Kind,
    plans::Plans,
    tally::{Method, Stop, losses, play_all, quantile},
};
use std::collections::BTreeMap;

fn main() -> anyhow::Result<()> {
    let argument = |place: usize, default: u64| std::env::args().nth(place).map_or(Ok(default), |text| text.parse());
    let first_seed = argument(2, 1)?;
    let stops = play_all(first_seed..first_seed.saturating_add(argument(1, 10_000)?), &Plans::new()?);

    let mut by_kind = BTreeMap::<Kind, Vec<Stop>>::new();
    for stop in &stops {
        by_kind.entry(stop.kind).or_default().push(*stop);
    }
    println!(
        "| Traffic | Stops | Lost with `sleep 5` | Lost in a first stop | Lost in a later one | Median hold | Median excess |"
    );
    println!("|---|---|---|---|---|---|---|");
    for (kind, stops) in &by_kind {
        print_row(&format!("{kind:?}"), stops);
    }
    print_row("All", &stops);
    Ok(())
}

fn print_row(name: &str, stops: &[Stop]) {
    let first = losses(stops.iter().filter(|stop| stop.place == 0), Method::Lull);
    let later = losses(stops.iter().filter(|stop| stop.place > 0 && !stop.follows_a_change), Method::Lull);
    let held = quantile(stops.iter().map(|stop| stop.held(Method::Lull)), 0.5);
    let excess = quantile(stops.iter().map(|stop| stop.excess(Method::Lull)), 0.5);
    let with_sleep = losses(stops, Method::Sleep(5));
    println!("| {name} | {} | {with_sleep} | {first} | {later} | {held:.1} | {excess:.1} |", stops.len());
}
