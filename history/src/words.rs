//! Says what a workload's next stop will do, and why.

use crate::History;
use lull_plan::{HoldReason, PortTraffic};

/// A sentence for each thing that the next stop will do differently from a first one.
pub fn forecast(history: &History) -> Vec<String> {
    let lessons = &history.lessons;
    let patience = lessons.lag_with_margin();
    let mut sentences = Vec::new();
    if !lessons.lag.is_zero() {
        sentences.push(format!(
            "It will wait up to {patience:?} for callers that it has not seen, as requests have come {:?} after a deletion.",
            lessons.lag
        ));
    }
    sentences.extend(lessons.never_ends.iter().map(describe_shortcut));
    for (port, stops) in &lessons.silent_stops {
        sentences.push(format!(
            "It will need a shorter silence from the infrequent callers of port {port}, as {stops} or more stops have heard \
             none after {:?}.",
            lessons.lag
        ));
    }
    if !lessons.unused_ports.is_empty() {
        let ports: Vec<String> = lessons.unused_ports.iter().map(u16::to_string).collect();
        sentences.push(format!("A new pod won't wait for port {}, as nothing listened there.", ports.join(" or ")));
    }
    if history.ignores_sigterm {
        sentences.push(
            "A new pod gets a grace period near its own, unless its policy sets limits, as the app ignored SIGTERM."
                .into(),
        );
    }
    sentences
}

fn describe_shortcut(traffic: &PortTraffic) -> String {
    match traffic.reason {
        HoldReason::LongWork => format!("It will leave {traffic} to the app, which has ended them cleanly on SIGTERM."),
        HoldReason::NewConnections => {
            format!(
                "It won't wait for {traffic}, as they outlasted a full wait and ended after SIGTERM with none lost."
            )
        }
        HoldReason::OldConnections
        | HoldReason::RegularCallers
        | HoldReason::SparseCallers
        | HoldReason::Requests
        | HoldReason::Other => format!("It won't wait for {traffic}, as they outlasted a full wait."),
    }
}
