//! `kubectl lull history`: a workload's last stops, and what the next one will do.

use crate::{
    connection::Flags,
    objects::Objects,
    output::{Finding, table},
    reference::{Reference, parse_name},
    terminal::printable,
    workload::template,
};
use lull_admission::{admit::Admission, workload::WorkloadId};
use lull_crds::StopRecord;
use lull_history::{Damage, History, Stops, forecast};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::fmt;

const AS_A_FIRST_STOP: &str = "It will go only by the traffic that its own pod sees";

#[derive(clap::Args)]
pub struct Options {
    /// The workload, such as deploy/web or rollout/web.
    #[arg(required = true, num_args = 1..=2, value_name = "KIND/NAME")]
    workload: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Listing {
    workload: String,
    /// The oldest comes first.
    stops: Vec<StopRecord>,
    /// What the next stop will do, and why.
    next_stop: Vec<String>,
}

impl Options {
    pub async fn run(self, flags: &Flags) -> anyhow::Result<Listing> {
        let wanted = Reference::parse(&self.workload)?;
        let cluster = flags.connect().await?;
        let namespace = cluster.namespace.as_str();
        let objects = Objects::fetch(&cluster, Some(namespace)).await?;
        let workload = match wanted.fetch(&cluster).await {
            Ok(workload) => workload,
            // A workload of a custom kind that has no pod just now is known only by its record.
            Err(not_found) => {
                let title = wanted.to_string();
                let name = parse_name(&title.replace('/', ".")).ok();
                let name = name.filter(|name| objects.get("LagRecord", namespace, name).is_some()).ok_or(not_found)?;
                return Ok(Listing::new(title, objects.stops_in(namespace, &name), false));
            }
        };
        let name = template(&workload).and_then(|pod| objects.policy_name(namespace, &pod));
        let policy = name.as_ref().and_then(|name| objects.policy(namespace, name).ok());
        let is_ignored = policy.as_ref().is_some_and(|policy| objects.ignores_history(policy));
        let id = WorkloadId::of_object(&workload);
        let mut listing = Listing::new(id.to_string(), objects.stops_in(namespace, &id.record_name()), is_ignored);
        let is_skipped = |pod: Value| {
            let next_pod = objects.admit(&workload, name.as_ref()?, Deserialize::deserialize(&pod).ok()?).ok()?;
            Some(matches!(next_pod.admission, Admission::Skip(_)))
        };
        if policy.is_some_and(|policy| policy.is_off(&objects.chart().settings)) {
            listing.next_stop = vec!["Lull will not hold it, as its policy only observes or is switched off.".into()];
        } else if name.is_none() || template(&workload).and_then(is_skipped) == Some(true) {
            listing.next_stop = vec!["Its new pods get no agent. kubectl lull explain says why.".into()];
        }
        Ok(listing)
    }
}

impl Listing {
    fn new(workload: String, stops: Result<Stops, Damage>, is_ignored: bool) -> Self {
        let as_a_first_stop = |why: &str| vec![format!("{AS_A_FIRST_STOP}, as {why}.")];
        let next_stop = match &stops {
            _ if is_ignored => as_a_first_stop("its policy has history: Ignore"),
            Err(damage) => as_a_first_stop(&format!("its record is not used: {damage}")),
            Ok(stops) if stops.all().is_empty() => as_a_first_stop("no stop is on record"),
            Ok(stops) => Some(forecast(&History::of(stops)))
                .filter(|sentences| !sentences.is_empty())
                .unwrap_or_else(|| as_a_first_stop("these stops show no lag to allow for and no wait to leave out")),
        };
        Self { workload, stops: stops.unwrap_or_default().all().to_vec(), next_stop }
    }
}

/// A stop's verdict in a word or two.
pub fn verdict_of(stop: &StopRecord) -> String {
    match stop.verdict {
        Some(verdict) if verdict.lost() > 0 => format!("lost {}", verdict.lost()),
        Some(verdict) if !verdict.is_clean() => "may have lost".into(),
        Some(_) | None => printable(&stop.outcome),
    }
}

fn cells(stop: &StopRecord) -> [String; 6] {
    let seconds = |millis: Option<f64>| millis.map_or("-".into(), |millis| format!("{:.1}s", millis / 1000.0));
    let held = seconds(Some(stop.held_ms.into()));
    let exit = seconds(stop.verdict.map(|verdict| verdict.exit.as_millis() as f64));
    [
        printable(&stop.time),
        printable(&stop.pod),
        verdict_of(stop),
        if stop.observed { format!("{held}, observed") } else { held },
        if stop.killed { format!("{exit}, killed") } else { exit },
        seconds(stop.lag_ms.map(f64::from)),
    ]
}

impl Finding for Listing {}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(last) = self.stops.last() {
            let head = ["TIME", "POD", "VERDICT", "HELD", "EXIT", "LAG"].map(String::from);
            writeln!(f, "{}", table([head].into_iter().chain(self.stops.iter().map(cells))))?;
            let account = [&last.message, &last.detail].map(|words| printable(words)).join("\n  ");
            writeln!(f, "\nThe last stop:\n  {}\n", account.trim_end())?;
        }
        writeln!(f, "The next stop of {}:", self.workload)?;
        self.next_stop.iter().try_for_each(|sentence| writeln!(f, "  {}", printable(sentence)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use k8s_openapi::jiff::Timestamp;
    use serde_json::json;

    fn listing(stops: &Value, is_ignored: bool) -> String {
        let now: Timestamp = "2030-01-02T00:00:00Z".parse().unwrap();
        Listing::new("deployment/web".into(), Stops::read(&json!({"stops": stops}), now), is_ignored).to_string()
    }

    #[test]
    fn it_lists_each_verdict_and_says_why_the_next_stop_will_or_will_not_differ() {
        let stops = json!([{
            "pod": "web-1\u{1b}[2J", "uid": "1", "time": "2030-01-01T00:00:00Z", "outcome": "DrainCutShort", "message": "Lost.",
            "heldMs": 31_000, "verdict": {"cut": 2, "exitMs": 100},
            "waitedInVainFor": [{"port": 8080, "reason": "OldConnections"}],
        }]);
        let text = listing(&stops, false);
        let words =
            ["lost 2", "31.0s", "0.1s", "won't wait for busy keep-alive connections on port 8080, as they outlasted"];
        assert!(words.iter().all(|words| text.contains(words)) && !text.contains('\u{1b}'), "{text}");
        assert!(listing(&stops, true).contains("as its policy has history: Ignore"));
        assert!(listing(&json!([]), false).contains("no stop is on record"));
        assert!(listing(&json!([{"pod": 7}]), false).contains("its record is not used"));
    }
}
