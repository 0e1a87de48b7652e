//! What a stop would do, from what has been seen of a pod's traffic. It has no I/O.

use super::rehearsal::time_to_sigterm;
use crate::output::as_seconds;
use lull_history::Stops;
use lull_plan::{CallerClass, Irreplaceable, Lessons, Observation, ObservedCaller, Plan, Verdict};
use serde::Serialize;
use std::{collections::BTreeSet, time::Duration};

/// About what a Service takes to stop sending to a deleted pod. It stands in for a lag that nobody has observed.
pub const ASSUMED_LAG: Duration = Duration::from_secs(1);
/// A sleep this long outlasts the lag of most balancers inside a cluster.
const USUAL_SLEEP: Duration = Duration::from_secs(5);
/// Requests that came this close to the end of a wait were still coming.
const STILL_COMING: Duration = Duration::from_millis(500);

/// A stop must be this much shorter for that alone to be worth a rollout.
const WORTH_SAVING: Duration = Duration::from_secs(5);

/// What a forecast is made from.
pub struct Scene<'a> {
    pub seen: &'a Observation,
    /// The longest that the workload's recent stops have shown.
    pub lag: Option<Duration>,
    pub stops: &'a Stops,
    /// What its next stop will go by, unless its policy ignores that.
    pub lessons: &'a Lessons,
    /// Some of its clients have no pod to go to until this one has gone.
    pub is_lone: bool,
    /// What its brief would say.
    pub irreplaceable: Option<Irreplaceable>,
    /// The ports on which clients would go on using their connections straight to the app.
    pub pinned: BTreeSet<u16>,
}

/// Nothing outside an app shows how it takes SIGTERM, so both ways are forecast.
#[derive(Debug, Serialize)]
pub struct Forecasts {
    /// The app exits at once.
    pub blunt: Forecast,
    /// The app stops listening, finishes its requests, and closes each connection after its answer.
    pub graceful: Forecast,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Forecast {
    pub loss: Loss,
    /// The worst comes first.
    pub risks: Vec<Risk>,
    /// From the pod's deletion to the app's exit.
    #[serde(rename = "exitSeconds", serialize_with = "as_seconds")]
    pub exit: Duration,
    /// The exit may come much later, as no stop has yet seen the end of the balancer's lag.
    pub exit_may_be_later: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Loss {
    None,
    Possible,
    /// At least one request is expected to be lost at each stop.
    Likely,
}

#[derive(Debug, Serialize)]
pub struct Risk {
    pub loss: Loss,
    pub cause: Cause,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Cause {
    NoSuccessor,
    KeptConnections,
    InFlight,
    LateArrivals,
}

impl Forecasts {
    /// Whether these lose less than `other` for either kind of app, or else as much in far less time.
    pub fn are_better_than(&self, other: &Self) -> bool {
        let pairs = [(&self.blunt, &other.blunt), (&self.graceful, &other.graceful)];
        let is_quicker =
            |(new, old): &(&Forecast, &Forecast)| new.loss == old.loss && new.exit + WORTH_SAVING <= old.exit;
        pairs.iter().any(|(new, old)| new.loss < old.loss) || pairs.iter().all(is_quicker)
    }
}

impl Forecast {
    fn new(risks: impl IntoIterator<Item = Option<Risk>>, exit: Duration) -> Self {
        let mut risks: Vec<Risk> = risks.into_iter().flatten().collect();
        risks.sort_by_key(|risk| std::cmp::Reverse(risk.loss));
        Self { loss: risks.first().map_or(Loss::None, |risk| risk.loss), risks, exit, exit_may_be_later: false }
    }
}

impl Scene<'_> {
    /// `plan` is the one that the pod would get, which records the pod's own sleep and grace period.
    pub fn without_lull(&self, plan: &Plan) -> Forecasts {
        let sigterm = plan.container(&plan.app).map(|app| app.sleep()).unwrap_or_default().min(plan.own_grace);
        let late = || self.observed_loss().or_else(|| self.late_arrivals(sigterm));
        let work_ends = self.last_arrival().min(sigterm) + self.longest();
        Forecasts {
            blunt: Forecast::new([self.no_successor(), self.kept(), self.in_flight(sigterm), late()], sigterm),
            graceful: Forecast::new(
                [self.no_successor(), self.in_flight(plan.own_grace), late()],
                work_ends.clamp(sigterm, plan.own_grace),
            ),
        }
    }

    pub fn with_lull(&self, plan: &Plan) -> Forecasts {
        let sigterm = time_to_sigterm(plan, self);
        let kill = plan.shutdown.longest().max(sigterm);
        let work_ends = self.last_arrival().min(sigterm) + self.longest();
        let late = || self.outlasts_wait(plan.shutdown.limits.max_wait);
        Forecasts {
            blunt: Forecast::new([self.no_successor(), self.kept(), self.in_flight(sigterm), late()], sigterm),
            graceful: Forecast::new(
                [self.no_successor(), self.in_flight(kill), late()],
                work_ends.clamp(sigterm, kill),
            ),
        }
    }

    /// The ports whose kept connections the app may cut, for all that its stops have shown.
    pub fn cut_ports(&self) -> impl Iterator<Item = u16> {
        self.pinned.iter().copied().filter(|&port| !self.stops.closes_cleanly(port))
    }

    pub fn longest(&self) -> Duration {
        self.seen.longest.first().map(|request| request.took).unwrap_or_default()
    }

    pub fn has_clients(&self) -> bool {
        has_clients(self.seen)
    }

    /// When the last request comes, counted from the deletion.
    pub fn last_arrival(&self) -> Duration {
        if self.has_clients() { self.lag.unwrap_or(ASSUMED_LAG) } else { Duration::ZERO }
    }

    fn no_successor(&self) -> Option<Risk> {
        (self.is_lone && self.has_clients()).then(|| Risk {
            loss: Loss::Likely,
            cause: Cause::NoSuccessor,
            detail: "its clients have no other pod until this one has gone".into(),
        })
    }

    /// A Service never moves a connection, so however long the app is held, it exits with requests on them.
    fn kept(&self) -> Option<Risk> {
        let port = self.cut_ports().next()?;
        Some(Risk {
            loss: loss_of(self.seen.mean_in_flight),
            cause: Cause::KeptConnections,
            detail: format!("clients of port {port} keep using their connections until the app exits"),
        })
    }

    /// The risk to requests that are still in flight when the app ends, this long after the deletion.
    fn in_flight(&self, end: Duration) -> Option<Risk> {
        let longest = self.longest();
        let time_to_finish = end.saturating_sub(self.last_arrival());
        if longest <= time_to_finish {
            return None;
        }
        let cut = self.seen.mean_in_flight * (1.0 - time_to_finish.div_duration_f64(longest));
        let count = if cut >= 1.0 { format!("about {cut:.0} requests") } else { "requests".into() };
        let detail = format!("{count} of up to {longest:.1?} are in flight when the app ends");
        Some(Risk { loss: loss_of(cut), cause: Cause::InFlight, detail })
    }

    /// Lull waits for as long as it sees traffic, so an unknown lag is no risk. A stop sees no lag past its own wait.
    pub fn outlasts_wait(&self, max_wait: Duration) -> Option<Risk> {
        if !self.has_clients() || !self.pinned.is_empty() || self.is_lone {
            return None;
        }
        let lag = self.lag?;
        (lag + STILL_COMING >= max_wait).then(|| Risk {
            loss: loss_of(self.per_second() * STILL_COMING.as_secs_f64()),
            cause: Cause::LateArrivals,
            detail: format!("requests still came {lag:.1?} after a deletion, and maxWait is {max_wait:?}"),
        })
    }

    fn per_second(&self) -> f64 {
        clients(self.seen).filter_map(|client| client.per_second).sum()
    }

    /// What observed stops have lost. They see no lag past the pod's own sleep, and no forecast knows better than they do.
    fn observed_loss(&self) -> Option<Risk> {
        let worst = |count: fn(&Verdict) -> u32| self.stops.latest_observed().map(|it| count(&it)).max().unwrap_or(0);
        let (loss, cause, detail) = if worst(|it| it.refused) > 0 {
            (Loss::Likely, Cause::LateArrivals, "an observed stop refused clients that came late")
        } else if worst(|it| it.cut) > 0 && self.pinned.is_empty() {
            (Loss::Likely, Cause::InFlight, "an observed stop cut requests")
        } else if self.stops.latest_observed().any(|it| it.still_connecting) {
            (Loss::Possible, Cause::LateArrivals, "clients were still connecting when an observed stop closed its port")
        } else {
            return None;
        };
        Some(Risk { loss, cause, detail: detail.into() })
    }

    /// The risk to requests that come after the app has stopped listening.
    fn late_arrivals(&self, listens_for: Duration) -> Option<Risk> {
        let (loss, detail) = match self.lag {
            _ if !self.has_clients() => return None,
            Some(lag) if lag > listens_for => {
                let detail = format!(
                    "requests come for {lag:.1?} after a deletion, and it listens for {}s",
                    listens_for.as_secs()
                );
                (loss_of(self.per_second() * (lag - listens_for).as_secs_f64()), detail)
            }
            None if listens_for.is_zero() => {
                (Loss::Possible, "a balancer that lags at all finds the port closed".into())
            }
            None if listens_for < USUAL_SLEEP => {
                (Loss::Possible, format!("a balancer that lags by over {listens_for:?} finds the port closed"))
            }
            Some(_) | None => return None,
        };
        Some(Risk { loss, cause: Cause::LateArrivals, detail })
    }
}

fn clients(seen: &Observation) -> impl Iterator<Item = &ObservedCaller> {
    seen.callers.iter().filter(|seen| matches!(seen.caller.class, CallerClass::Client | CallerClass::Pinned))
}

pub fn has_clients(seen: &Observation) -> bool {
    clients(seen).next().is_some()
}

fn loss_of(expected_requests: f64) -> Loss {
    if expected_requests >= 1.0 { Loss::Likely } else { Loss::Possible }
}
