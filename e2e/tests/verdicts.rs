//! Verdicts against the clients' own counts, for real servers that do and don't shut down well.

#![cfg(test)]

use anyhow::Result;
use futures::{StreamExt, stream};
use lull_e2e::{
    Namespace,
    history::{Judged, Series},
    protocols::{self, Manner, Protocol, Server},
    rows::Row,
};
use std::time::Duration;

const AT_ONCE: usize = 8;

#[derive(Clone, Copy, Debug)]
struct Case(Server, Protocol, Manner);

#[derive(Default)]
struct Counts {
    stops: usize,
    lossy: usize,
    /// Lossy stops that were `Drained`.
    missed: usize,
    /// Lossless stops that were a Warning.
    false_alarms: usize,
    failed: u64,
    counted: u64,
}

impl Case {
    fn all() -> Vec<Self> {
        // The cases with the longest stops begin first.
        let protocols = [Protocol::Http2, Protocol::Pooled, Protocol::Tls, Protocol::Fresh];
        let pairs =
            protocols.into_iter().flat_map(|it| [Server::Go, Server::Spring, Server::Node].map(|server| (server, it)));
        let pairs = [(Server::Go, Protocol::Grpc)].into_iter().chain(pairs);
        pairs
            .flat_map(|(server, it)| [Manner::Blunt, Manner::Graceful].map(|manner| Self(server, it, manner)))
            .collect()
    }

    /// Nothing shows whether a call was open on such a connection, so "may have lost" is all that can be said.
    fn is_blunt_http2(self) -> bool {
        self.1.is_http2() && self.2 == Manner::Blunt
    }

    async fn run(self) -> Result<Vec<Judged>> {
        let Self(server, protocol, manner) = self;
        let namespace = Namespace::new("verdict").await?;
        protocols::add_certificate(&namespace).await?;
        let row = Row { run_up: Duration::from_secs(5), ..protocols::row("verdict", server, protocol, manner) };
        let mut series = Series::start(&namespace, &row).await?;
        let mut stops = Vec::new();
        // A JVM's start costs as much as all the rest of a stop.
        for _ in 0..if server == Server::Spring { 3 } else { 10 } {
            let stop = series.stop().await?;
            println!("{self:?}: {} failed: {:?} {}", stop.failed, stop.record.verdict, stop.record.message);
            if stop.failed > 0 && stop.record.outcome == "Drained" {
                println!("{self:?} was missed: {:?}", stop.failures);
            }
            stops.push(stop);
        }
        Ok(stops)
    }
}

impl Counts {
    fn of<'a>(stops: impl IntoIterator<Item = &'a Judged>) -> Self {
        let mut counts = Self::default();
        for Judged { failed, record, .. } in stops {
            let is_drained = record.outcome == "Drained";
            counts.stops += 1;
            counts.lossy += usize::from(*failed > 0);
            counts.missed += usize::from(*failed > 0 && is_drained);
            counts.false_alarms += usize::from(*failed == 0 && !is_drained);
            counts.failed += failed;
            counts.counted += u64::from(record.verdict.unwrap_or_default().lost());
        }
        counts
    }

    fn print(&self, name: &str) {
        let Self { stops, lossy, missed, false_alarms, failed, counted } = self;
        println!("| {name} | {stops} | {lossy} | {missed} | {false_alarms} | {failed} | {counted} |");
    }
}

#[tokio::test]
async fn no_stop_that_lost_a_request_is_drained_and_few_others_are_a_warning() -> Result<()> {
    let only = std::env::var("ONLY").unwrap_or_default();
    let cases = Case::all().into_iter().filter(|case| format!("{case:?}").contains(&only));
    let runs: Vec<_> =
        stream::iter(cases).map(async |case| (case, case.run().await)).buffer_unordered(AT_ONCE).collect().await;

    println!(
        "| App and callers | Stops | Lossy | Of those, Drained | Other Warnings | Failed | Counted |\n|---|---|---|---|---|---|---|"
    );
    let ended = || runs.iter().filter_map(|(case, stops)| Some((*case, stops.as_ref().ok()?)));
    ended().for_each(|(case, stops)| Counts::of(stops).print(&format!("{case:?}")));
    let [hidden, others] = [true, false]
        .map(|wanted| Counts::of(ended().filter(|(case, _)| case.is_blunt_http2() == wanted).flat_map(|it| it.1)));
    hidden.print("Blunt HTTP/2");
    others.print("All others");

    for (case, stops) in runs {
        stops.map_err(|error| error.context(format!("{case:?}")))?;
    }
    assert!(hidden.stops + others.stops >= 200 || !only.is_empty());
    assert!(hidden.lossy + others.lossy > 0 || !only.is_empty(), "no stop lost a request, so this proves nothing");
    assert_eq!(hidden.missed + others.missed, 0, "stops that lost a request were Drained");
    assert!(20 * others.false_alarms <= others.stops - others.lossy, "too many stops that lost nothing were a Warning");
    Ok(())
}
