//! Requests lost and exit time, for each kind of traffic and each way of stopping.

use crate::{
    picture,
    target::{Target, median},
};
use futures::future::try_join_all;
use lull_e2e::{
    Namespace,
    rows::{self, Method, Outcome, Row, Underway},
};

const METHODS: [Method; 4] = [Method::NoHook, Method::Sleep(5), Method::Sleep(30), Method::Lull];
/// How many times Lull is run on a row that has a time to meet.
const TIMED_RUNS: usize = 3;

/// The time that Lull must meet on a row. It must lose nothing on any.
#[derive(Clone, Copy, PartialEq)]
enum Goal {
    Untimed,
    FarSoonerThanSleep30,
    SoonAfterTheLastRequest,
    AsSoonAsSleep5,
}

/// Every run of one row.
struct Runs {
    row: &'static str,
    goal: Goal,
    outcomes: Vec<(Method, Outcome)>,
}

/// The rows of a group have their run-ups at the same time. They are listed by the length of their run-ups.
fn groups() -> Vec<Vec<(Row, Goal)>> {
    vec![
        vec![(rows::fresh(), Goal::FarSoonerThanSleep30)],
        vec![(rows::slow(), Goal::SoonAfterTheLastRequest)],
        vec![(rows::lagging(), Goal::SoonAfterTheLastRequest)],
        vec![(rows::pooled(), Goal::FarSoonerThanSleep30)],
        vec![(rows::idle_pool(), Goal::Untimed), (rows::slow_after_fast(), Goal::Untimed)],
        vec![(rows::lagging_pool(), Goal::Untimed), (rows::sparse(), Goal::Untimed), (rows::last_pod(), Goal::Untimed)],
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

    let bars = |runs: &Runs| METHODS.map(|method| [runs.failed(method) as f64, runs.exit_time(method)]).to_vec();
    if let Some(svg) = picture::draw(&measured.iter().map(|runs| (runs.row, bars(runs))).collect::<Vec<_>>()) {
        std::fs::write(format!("{}/docs/stops.svg", lull_e2e::cluster::REPOSITORY), svg)?;
    }
    println!("\nFailed requests / seconds from deletion until the pod is gone\n");
    println!("| Traffic | No hook | `sleep 5` | `sleep 30` | Lull |\n|---|---|---|---|---|");
    for runs in &measured {
        let cells = METHODS.map(|method| format!("{} / {:.1}", runs.failed(method), runs.exit_time(method)));
        println!("| {} | {} |", runs.row, cells.join(" | "));
    }

    let lost: u64 = measured.iter().map(|runs| runs.failed(Method::Lull)).sum();
    let mut targets: Vec<Target> = measured.iter().filter_map(Runs::target).collect();
    targets.push(Target::at_most("Requests lost with Lull, in all runs", lost as f64, 0.0));
    // A row whose control loses nothing says nothing of Lull.
    let lossless_controls = measured.iter().filter(|runs| runs.failed(Method::NoHook) == 0).count();
    targets.push(Target::at_most("Rows that lost no request with no hook", lossless_controls as f64, 0.0));
    Ok(targets)
}

/// Starts every run of these rows. Each timed stop then happens while no other pod starts or stops, and the rest
/// happen side by side.
async fn run_together(group: &[(Row, Goal)]) -> anyhow::Result<Vec<Runs>> {
    // The namespaces outlive the last stop, since the deletion of one ends several pods.
    let mut places = Vec::new();
    for (row, goal) in group {
        let place = async |method| anyhow::Ok((method, Namespace::new(row.name).await?));
        places.push(try_join_all(goal.methods().into_iter().map(place)).await?);
    }
    // The longest run-up begins first.
    let mut underway = Vec::new();
    for ((row, _), places) in group.iter().zip(&places).rev() {
        let starts = places.iter().map(|(method, namespace)| async move {
            anyhow::Ok((*method, row.start(namespace, *method, |_| {}).await?))
        });
        underway.insert(0, try_join_all(starts).await?);
    }

    let mut unfinished = Vec::new();
    for ((row, goal), runs) in group.iter().zip(underway) {
        let (timed, untimed): (Vec<_>, Vec<_>) = runs.into_iter().partition(|(method, _)| goal.is_timed(*method));
        let mut outcomes = Vec::new();
        for run in timed {
            outcomes.push(stop(row, run).await?);
        }
        unfinished.push(async move {
            outcomes.extend(try_join_all(untimed.into_iter().map(|run| stop(row, run))).await?);
            anyhow::Ok(Runs { row: row.name, goal: *goal, outcomes })
        });
    }
    try_join_all(unfinished).await
}

async fn stop(row: &Row, (method, underway): (Method, Underway<'_>)) -> anyhow::Result<(Method, Outcome)> {
    let outcome = underway.stop(|_| {}).await?;
    eprintln!("{}, {method}: {} / {:.1}", row.name, outcome.tally.failed, outcome.exit_time().as_secs_f64());
    Ok((method, outcome))
}

impl Goal {
    /// The method of each of a row's runs.
    fn methods(self) -> Vec<Method> {
        let runs = |method| if method == Method::Lull && self.is_timed(method) { TIMED_RUNS } else { 1 };
        METHODS.into_iter().flat_map(|method| vec![method; runs(method)]).collect()
    }

    fn is_timed(self, method: Method) -> bool {
        match method {
            Method::Lull => self != Self::Untimed,
            Method::Sleep(5) => self == Self::AsSoonAsSleep5,
            Method::NoHook | Method::Sleep(_) => false,
        }
    }
}

impl Runs {
    fn target(&self) -> Option<Target> {
        let named = |what: &str| format!("{}: {what}", self.row);
        let lull = self.exit_time(Method::Lull);
        match self.goal {
            Goal::Untimed => None,
            Goal::FarSoonerThanSleep30 => {
                let ratio = self.exit_time(Method::Sleep(30)) / lull;
                Some(Target::at_least(named("times sooner gone than with `sleep 30`"), ratio, 8.0))
            }
            Goal::SoonAfterTheLastRequest => {
                let after = self
                    .outcomes_of(Method::Lull)
                    .map(|outcome| outcome.time_after_last_request().map_or(f64::NAN, |after| after.as_secs_f64()));
                Some(Target::at_most(
                    named("seconds from the last request's end until gone"),
                    median(after.collect()),
                    4.0,
                ))
            }
            Goal::AsSoonAsSleep5 => {
                let later = lull - self.exit_time(Method::Sleep(5));
                Some(Target::at_most(named("seconds later gone than with `sleep 5`"), later, 1.0))
            }
        }
    }

    fn outcomes_of(&self, wanted: Method) -> impl Iterator<Item = &Outcome> {
        self.outcomes.iter().filter(move |(method, _)| *method == wanted).map(|(_, outcome)| outcome)
    }

    fn failed(&self, method: Method) -> u64 {
        self.outcomes_of(method).map(|outcome| outcome.tally.failed).sum()
    }

    fn exit_time(&self, method: Method) -> f64 {
        median(self.outcomes_of(method).map(|outcome| outcome.exit_time().as_secs_f64()).collect())
    }
}
