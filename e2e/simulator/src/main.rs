//! `lull-simulator [WORKLOADS [FIRST_SEED]]` prints loss and hold time by kind of traffic, as Markdown. It fails
//! if a target is missed.

use lull_simulator::{
    mix::Kind,
    plans::Plans,
    tally::{Method, Stop, losses, play_all, quantile},
};
use std::collections::{BTreeMap, BTreeSet};

const TIMES_FEWER_LOSSES: f64 = 1000.0;
/// The seconds that a median stop may be held past both its floor and the last request that waiting could save.
const EXCESS: f64 = 2.0;
const EXCESS_WITH_RARE_CALLERS: f64 = 6.0;

fn main() -> anyhow::Result<()> {
    let argument = |place: usize, default: u64| std::env::args().nth(place).map_or(Ok(default), |text| text.parse());
    let first_seed = argument(2, 1)?;
    let stops = play_all(first_seed..first_seed.saturating_add(argument(1, 10_000)?), &Plans::new()?);

    let mut by_kind = BTreeMap::<Kind, Vec<Stop>>::new();
    for stop in &stops {
        by_kind.entry(stop.kind).or_default().push(*stop);
    }
    println!("\nStops with a loss that waiting could prevent, and median seconds from the third stop on\n");
    println!(
        "| Traffic | Stops | `sleep 5` | First stops | Later stops: no history / Lull | Held: no history / Lull | Excess | Bound | |"
    );
    println!("|---|---|---|---|---|---|---|---|---|");
    let mut is_all_met = true;
    for (kind, stops) in &by_kind {
        let misses = misses(stops);
        is_all_met &= misses.is_empty();
        let result = if misses.is_empty() { "met".into() } else { format!("MISSED: {}", misses.join(", ")) };
        println!("| {kind:?} | {} | {} | {result} |", cells(stops), bounds(stops));
    }
    println!("| All | {} | | |", cells(&stops));

    let [with_sleep, with_lull] = [Method::Sleep(5), Method::Lull].map(|method| losses(from_the_third(&stops), method));
    let fewer = with_sleep as f64 / with_lull as f64;
    is_all_met &= fewer >= TIMES_FEWER_LOSSES;
    println!(
        "\nFrom the third stop on, {with_lull} stops have a loss, and {with_sleep} with `sleep 5`: {fewer:.0} times fewer, \
         for a target of {TIMES_FEWER_LOSSES}: {}",
        if fewer >= TIMES_FEWER_LOSSES { "met" } else { "MISSED" }
    );
    anyhow::ensure!(is_all_met, "a target was missed");
    Ok(())
}

fn from_the_third(stops: &[Stop]) -> impl Iterator<Item = &Stop> {
    stops.iter().filter(|stop| stop.place >= 2)
}

/// The one stop after a change is left out, since nothing could have foretold it.
fn later_losses(stops: &[Stop], method: Method) -> usize {
    losses(stops.iter().filter(|stop| stop.place > 0 && !stop.follows_a_change), method)
}

fn bound(stop: &Stop) -> f64 {
    if stop.has_a_rare_caller { EXCESS_WITH_RARE_CALLERS } else { EXCESS }
}

fn bounds(stops: &[Stop]) -> String {
    let bounds: BTreeSet<String> = stops.iter().map(|stop| bound(stop).to_string()).collect();
    Vec::from_iter(bounds).join(" or ")
}

fn misses(stops: &[Stop]) -> Vec<&'static str> {
    let loses_more = later_losses(stops, Method::Lull) > later_losses(stops, Method::WithoutHistory);
    let past_the_bound = quantile(from_the_third(stops).map(|stop| stop.excess(Method::Lull) - bound(stop)), 0.5);
    [loses_more.then_some("loss"), (past_the_bound > 0.0).then_some("time")].into_iter().flatten().collect()
}

fn cells(stops: &[Stop]) -> String {
    let first = losses(stops.iter().filter(|stop| stop.place == 0), Method::Lull);
    let [later_without, later] = [Method::WithoutHistory, Method::Lull].map(|method| later_losses(stops, method));
    let [held_without, held] = [Method::WithoutHistory, Method::Lull]
        .map(|method| quantile(from_the_third(stops).map(|stop| stop.held(method)), 0.5));
    let excess = quantile(from_the_third(stops).map(|stop| stop.excess(Method::Lull)), 0.5);
    let (count, with_sleep) = (stops.len(), losses(stops, Method::Sleep(5)));
    format!(
        "{count} | {with_sleep} | {first} | {later_without} / {later} | {held_without:.1} / {held:.1} | {excess:.1}"
    )
}
