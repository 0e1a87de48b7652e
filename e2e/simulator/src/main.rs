//! `lull-simulator [STOPS [FIRST_SEED]]` prints loss and hold time by kind of traffic, as Markdown. It fails if a
//! target is missed.

use lull_simulator::{
    mix::Kind,
    plans::Plans,
    tally::{Method, Stop, losses, play_all, quantile},
};
use std::collections::BTreeMap;

const METHODS: [Method; 4] = [Method::Sleep(5), Method::Sleep(30), Method::InferencesOff, Method::Lull];

fn main() -> anyhow::Result<()> {
    let argument = |place: usize, default: u64| std::env::args().nth(place).map_or(Ok(default), |text| text.parse());
    let first_seed = argument(2, 1)?;
    let stops = play_all(first_seed..first_seed.saturating_add(argument(1, 100_000)?), &Plans::new()?);

    let mut by_kind = BTreeMap::<Kind, Vec<Stop>>::new();
    for stop in &stops {
        by_kind.entry(stop.kind).or_default().push(*stop);
    }
    println!("\nStops with a loss / median seconds held / mean seconds held\n");
    println!("| Traffic | Stops | `sleep 5` | `sleep 30` | Inferences off | Lull |\n|---|---|---|---|---|---|");
    for (kind, stops) in &by_kind {
        print_row(&format!("{kind:?}"), stops);
    }
    print_row("All", &stops);

    let lost = |method: Method| losses(&stops, method) as f64;
    let fewer = lost(Method::Sleep(5)) / lost(Method::Lull);
    let of_inferences_off = lost(Method::Lull) / lost(Method::InferencesOff).max(1.0);
    let excess = quantile(stops.iter().filter(|stop| stop.is_busy()).map(|stop| stop.excess(Method::Lull)), 0.5);
    let targets = [
        ("Times fewer stops with a loss than with `sleep 5`", fewer, "at least 100", fewer >= 100.0),
        (
            "Stops with a loss, over those with the inferences off",
            of_inferences_off,
            "at most 1",
            of_inferences_off <= 1.0,
        ),
        ("Busy traffic: median seconds past the floor and the last answer", excess, "at most 1.5", excess <= 1.5),
    ];
    println!("\n| Target | Measured | Bound | |\n|---|---|---|---|");
    for (what, measured, bound, is_met) in targets {
        println!("| {what} | {measured:.2} | {bound} | {} |", if is_met { "met" } else { "MISSED" });
    }
    anyhow::ensure!(targets.iter().all(|&(.., is_met)| is_met), "a target was missed");
    Ok(())
}

fn print_row(name: &str, stops: &[Stop]) {
    let cells = METHODS.map(|method| {
        let held = || stops.iter().map(|stop| stop.held(method));
        let mean = held().sum::<f64>() / stops.len() as f64;
        match method {
            Method::Sleep(_) => losses(stops, method).to_string(),
            Method::InferencesOff | Method::Lull => {
                format!("{} / {:.1} / {mean:.1}", losses(stops, method), quantile(held(), 0.5))
            }
        }
    });
    println!("| {name} | {} | {} |", stops.len(), cells.join(" | "));
}
