//! A workload's last stops, bounded in number and age.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use lull_crds::{LagRecordStatus, STOPS_KEPT, StopRecord};
use lull_plan::Report;
use serde::Deserialize;
use serde_json::Value;
use std::time::Duration;

/// The default `minWait` covers a lag this short, so it is no news to a pod.
pub const PROMPT: Duration = Duration::from_secs(2);
const OLDEST: SignedDuration = SignedDuration::from_hours(30 * 24);
/// No clock of a cluster is this far ahead of another.
const FURTHEST_AHEAD: SignedDuration = SignedDuration::from_hours(24);
/// A lag is measured while SIGTERM is held, give or take a late tick.
const LAG_PAST_THE_HOLD_MS: u32 = 10_000;
/// The schema's limit for each list of a stop.
const LONGEST_LIST: usize = 8;

/// Stops that have been checked, oldest first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stops(Vec<StopRecord>);

/// Why a record is not believed.
#[derive(Debug, thiserror::Error)]
pub enum Damage {
    #[error("it is malformed: {0}")]
    Malformed(#[from] serde_json::Error),
    #[error("it has more than {STOPS_KEPT} stops")]
    TooMany,
    #[error("one of its stops has no possible time")]
    Time,
    #[error("one of its stops has a lag that is longer than the stop, or a list that is too long")]
    Absurd,
}

impl Stops {
    /// Reads a `LagRecord`'s `status`, which one of 0.2.0 lacks. Stops that are too old are left out.
    pub fn read(status: &Value, now: Timestamp) -> Result<Self, Damage> {
        let LagRecordStatus { stops } = Option::deserialize(status)?.unwrap_or_default();
        if stops.len() > STOPS_KEPT {
            return Err(Damage::TooMany);
        }
        let mut recent = Vec::new();
        for stop in stops {
            let age = now.duration_since(stop.time.parse().map_err(|_| Damage::Time)?);
            if age < -FURTHEST_AHEAD {
                return Err(Damage::Time);
            }
            if is_absurd(&stop) {
                return Err(Damage::Absurd);
            }
            if age <= OLDEST {
                recent.push(stop);
            }
        }
        Ok(Self(recent))
    }

    /// A stop that is there already is not added again. Nor is an absurd one, which would spoil the others.
    pub fn add(&mut self, stop: StopRecord) {
        if !is_absurd(&stop) && self.0.iter().all(|known| known.uid != stop.uid) {
            self.0.push(stop);
            self.0.drain(..self.0.len().saturating_sub(STOPS_KEPT));
        }
    }

    /// How long these stops were held, beyond their lag, for traffic that never left or never came back.
    pub fn held_in_vain(&self) -> Duration {
        let in_vain = self.0.iter().filter(|stop| !stop.waited_in_vain_for.is_empty());
        let beyond_lag = in_vain.map(|stop| stop.held_ms.saturating_sub(stop.lag_ms.unwrap_or(0)));
        beyond_lag.map(|millis| Duration::from_millis(millis.into())).sum()
    }

    pub fn all(&self) -> &[StopRecord] {
        &self.0
    }

    /// When the latest will be too old.
    pub(crate) fn expiry(&self) -> Option<Timestamp> {
        self.0.last()?.time.parse::<Timestamp>().ok()?.checked_add(OLDEST).ok()
    }
}

/// The part of a stop's record that comes from its report.
pub fn record_of(report: &Report) -> StopRecord {
    let millis = |time: Duration| u32::try_from(time.as_millis()).unwrap_or(u32::MAX);
    StopRecord {
        held_ms: millis(report.held()),
        observed: report.observed,
        verdict: report.verdict,
        // A stop that was not held may have cut the lag off, so a short one shows nothing.
        lag_ms: report.lag.filter(|&lag| report.finished && (!report.observed || lag > PROMPT)).map(millis),
        waited_in_vain_for: report.waited_in_vain_for.iter().copied().take(LONGEST_LIST).collect(),
        shortcuts: report.shortcuts.iter().copied().take(LONGEST_LIST).collect(),
        unused_ports: report.unused_ports.iter().copied().take(LONGEST_LIST).collect(),
        ..StopRecord::default()
    }
}

/// Callers stay with a workload's last pod until its successor is Ready, which says nothing of their balancer.
pub fn waited_for_a_successor(stop: &StopRecord) -> bool {
    stop.last_pod && stop.lag_ms.is_some_and(|lag| Duration::from_millis(lag.into()) > PROMPT)
}

fn is_absurd(stop: &StopRecord) -> bool {
    let longest_list = stop.waited_in_vain_for.len().max(stop.shortcuts.len()).max(stop.unused_ports.len());
    longest_list > LONGEST_LIST || stop.lag_ms > Some(stop.held_ms.saturating_add(LAG_PAST_THE_HOLD_MS))
}
