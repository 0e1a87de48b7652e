//! Requests lost and exit time, for each kind of traffic and each way of stopping.

use crate::{picture, target::Target};
use futures::future::try_join_all;
use lull_e2e::{
    Namespace, history,
    rows::{self, Method, Outcome, Row, Underway},
};
use std::collections::BTreeMap;

/// The runs of a row, in the order of the table. Each has a namespace of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Run {
    NoHook,
    Sleep5,
    Sleep30,
    First,
    Second,
    Third,
}

const RUNS: [Run; 6] = [Run::NoHook, Run::Sleep5, Run::Sleep30, Run::First, Run::Second, Run::Third];
const PICTURED: [Run; 4] = [Run::NoHook, Run::Sleep5, Run::Sleep30, Run::Third];

/// The time that Lull must meet on a row, beside what every third stop must.
#[derive(Clone, Copy, PartialEq)]
enum Goal {
    Untimed,
    FarSoonerThanSleep30,
    SoonAfterTheLastRequest,
    AsSoonAsSleep5,
    /// The first stop may wait in vain. This one is gone at most so many seconds later than with `sleep 5`.
    Learns(Run, f64),
}

/// Every run of one row.
struct Runs<'a> {
    row: &'a Row,
    goal: Goal,
    namespaces: &'a [Namespace],
    underway: BTreeMap<Run, Underway<'a>>,
    outcomes: BTreeMap<Run, Outcome>,
}

/// What a row's runs gave.
struct Measured {
    row: &'static str,
    goal: Goal,
    is_busy: bool,
    outcomes: BTreeMap<Run, Outcome>,
}

/// The rows of a group have their run-ups at the same time. They are listed by the length of their run-ups.
fn groups() -> Vec<Vec<(Row, Goal)>> {
    let [pool, grpc, sockets, polls] = rows::never_leaving();
    let second_within = |seconds| Goal::Learns(Run::Second, seconds);
    vec![
        vec![(rows::fresh(), Goal::FarSoonerThanSleep30), (rows::slow(), Goal::SoonAfterTheLastRequest)],
        vec![(rows::lagging(), Goal::SoonAfterTheLastRequest), (rows::pooled(), Goal::FarSoonerThanSleep30)],
        vec![(rows::idle_pool(), Goal::Untimed), (rows::slow_after_fast(), Goal::Untimed)],
        vec![(rows::lagging_pool(), Goal::Untimed), (rows::sparse(), Goal::Untimed), (rows::last_pod(), Goal::Untimed)],
        vec![
            (pool, second_within(2.0)),
            (grpc, second_within(2.0)),
            (sockets, second_within(3.0)),
            (polls, second_within(3.0)),
        ],
        vec![(rows::only_checked(), second_within(2.0)), (rows::sparse_and_prompt(), Goal::Learns(Run::Third, 7.0))],
        vec![
            (rows::scraped(), Goal::AsSoonAsSleep5),
            (rows::health_checked(), Goal::AsSoonAsSleep5),
            (rows::subscribed(), Goal::AsSoonAsSleep5),
            (rows::production(), Goal::Untimed),
        ],
    ]
}

pub async fn measure(only: &str) -> anyhow::Result<Vec<Target>> {
    let mut measured = Vec::new();
    for mut group in groups() {
        group.retain(|(row, _)| only == "stops" || row.name.contains(only));
        measured.extend(run_together(&group).await?);
    }
    if measured.is_empty() {
        return Ok(Vec::new());
    }

    let bars = |row: &Measured| PICTURED.map(|run| [row.failed(run), row.exit_time(run)]).to_vec();
    if let Some(svg) = picture::draw(&measured.iter().map(|row| (row.row, bars(row))).collect::<Vec<_>>()) {
        std::fs::write(format!("{}/docs/stops.svg", lull_e2e::cluster::REPOSITORY), svg)?;
    }
    println!("\nFailed requests / seconds from deletion until the pod is gone\n");
    println!(
        "| Traffic | No hook | `sleep 5` | `sleep 30` | Lull: first stop | Second | Third |\n|---|---|---|---|---|---|---|"
    );
    for row in &measured {
        let cells = RUNS.map(|run| format!("{} / {:.1}", row.failed(run), row.exit_time(run)));
        println!("| {} | {} |", row.row, cells.join(" | "));
    }

    let lost = measured.iter().flat_map(|row| [Run::First, Run::Second, Run::Third].map(|run| row.failed(run))).sum();
    let mut targets: Vec<Target> =
        measured.iter().flat_map(|row| [row.target(), row.third_stop_target()]).flatten().collect();
    targets.push(Target::at_most("Requests lost with Lull, in all runs", lost, 0.0));
    // A row whose control loses nothing says nothing of Lull, unless it is there for its time alone.
    let guards_a_loss = |row: &&Measured| !matches!(row.goal, Goal::Learns(..));
    let lossless_controls = measured.iter().filter(guards_a_loss).filter(|row| row.failed(Run::NoHook) == 0.0).count();
    targets.push(Target::at_most("Rows that lost no request with no hook", lossless_controls as f64, 0.0));
    Ok(targets)
}

/// Starts every run of these rows. Each timed stop then happens while no other pod starts or stops, and the rest
/// happen side by side.
async fn run_together(group: &[(Row, Goal)]) -> anyhow::Result<Vec<Measured>> {
    // The namespaces outlive the last stop, since the deletion of one ends several pods.
    let mut places = Vec::new();
    for (row, _) in group {
        places.push(try_join_all(RUNS.map(|_| Namespace::new(row.name))).await?);
    }
    // The longest run-up begins first.
    let mut all = Vec::new();
    for ((row, goal), namespaces) in group.iter().zip(&places).rev() {
        let starts = RUNS.map(|run| row.start(&namespaces[run as usize], run.method(), |_| {}));
        let underway = RUNS.into_iter().zip(try_join_all(starts).await?).collect();
        all.insert(0, Runs { row, goal: *goal, namespaces, underway, outcomes: BTreeMap::new() });
    }

    for run in [Run::Sleep5, Run::First, Run::Second, Run::Third] {
        for runs in all.iter_mut().filter(|runs| runs.is_timed(run)) {
            runs.stop(&[run]).await?;
        }
        // The controls that are not timed fill the time that first stops wait in vain.
        let untimed: &[Run] = match run {
            Run::Sleep5 => &[],
            Run::First => &[Run::NoHook, Run::Sleep5, Run::Sleep30, run],
            _ => &[run],
        };
        try_join_all(all.iter_mut().map(|runs| runs.stop(untimed))).await?;
        try_join_all(all.iter().map(|runs| runs.hand_history_on(run))).await?;
    }
    let measured = |runs: Runs| {
        let is_busy = runs.is_busy();
        Measured { row: runs.row.name, goal: runs.goal, is_busy, outcomes: runs.outcomes }
    };
    Ok(all.into_iter().map(measured).collect())
}

impl Run {
    fn method(self) -> Method {
        match self {
            Self::NoHook => Method::NoHook,
            Self::Sleep5 => Method::Sleep(5),
            Self::Sleep30 => Method::Sleep(30),
            Self::First | Self::Second | Self::Third => Method::Lull,
        }
    }
}

impl Runs<'_> {
    fn is_busy(&self) -> bool {
        self.row.streams.iter().map(|stream| stream.per_second).sum::<f64>() >= 10.0
    }

    fn is_timed(&self, run: Run) -> bool {
        match (run, self.goal) {
            (Run::Sleep5 | Run::Third, _) => true,
            (_, Goal::Learns(timed, _)) => run == timed,
            (_, goal) => run == Run::First && goal != Goal::Untimed,
        }
    }

    /// Stops those of these runs that have not been stopped, side by side.
    async fn stop(&mut self, runs: &[Run]) -> anyhow::Result<()> {
        let name = self.row.name;
        let stops = runs.iter().filter_map(|run| self.underway.remove_entry(run)).map(async |(run, underway)| {
            let outcome = underway.stop(|_| {}).await?;
            eprintln!("{name}, {run:?}: {} / {:.1}", outcome.tally.failed, outcome.exit_time().as_secs_f64());
            anyhow::Ok((run, outcome))
        });
        self.outcomes.extend(try_join_all(stops).await?);
        Ok(())
    }

    /// A later stop is that of a twin workload, whose pod has had the same traffic for as long and gets the record so far.
    async fn hand_history_on(&self, run: Run) -> anyhow::Result<()> {
        if !matches!(run, Run::First | Run::Second) {
            return Ok(());
        }
        let namespace = &self.namespaces[run as usize];
        for exit in &self.outcomes[&run].exits {
            eprintln!("{}, {run:?}: {}", self.row.name, history::record_of(namespace, exit).await?.message);
        }
        history::hand_on(namespace, &self.namespaces[run as usize + 1]).await
    }
}

impl Measured {
    fn target(&self) -> Option<Target> {
        let named = |what: &str| format!("{}: {what}", self.row);
        let later_than_sleep_5 = |run: Run, most: f64| {
            let what = named(&format!("seconds later gone than with `sleep 5`, {run:?}"));
            Target::at_most(what, self.exit_time(run) - self.exit_time(Run::Sleep5), most)
        };
        match self.goal {
            Goal::Untimed => None,
            Goal::FarSoonerThanSleep30 => {
                let ratio = self.exit_time(Run::Sleep30) / self.exit_time(Run::First);
                Some(Target::at_least(named("times sooner gone than with `sleep 30`"), ratio, 8.0))
            }
            Goal::SoonAfterTheLastRequest => {
                let after =
                    self.outcomes[&Run::First].time_after_last_request().map_or(f64::NAN, |it| it.as_secs_f64());
                Some(Target::at_most(named("seconds from the last request's end until gone"), after, 4.0))
            }
            Goal::AsSoonAsSleep5 => Some(later_than_sleep_5(Run::First, 1.0)),
            Goal::Learns(run, most) => Some(later_than_sleep_5(run, most)),
        }
    }

    /// Where `sleep 5` loses nothing, a busy row's third stop is as quick.
    fn third_stop_target(&self) -> Option<Target> {
        let what = format!("{}: seconds later gone than with `sleep 5`, Third", self.row);
        let later = self.exit_time(Run::Third) - self.exit_time(Run::Sleep5);
        (self.is_busy && self.failed(Run::Sleep5) == 0.0).then(|| Target::at_most(what, later, 1.0))
    }

    fn failed(&self, run: Run) -> f64 {
        self.outcomes[&run].tally.failed as f64
    }

    fn exit_time(&self, run: Run) -> f64 {
        self.outcomes[&run].exit_time().as_secs_f64()
    }
}
