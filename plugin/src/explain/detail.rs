//! One workload's explanation as text.

use super::explanation::{Explanation, Outcome};
use crate::{
    output::table,
    terminal::printable,
    timeline::Grace,
    workload::{items, text},
};
use serde_json::Value;
use std::fmt;

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { namespace, workload, reason, .. } = self;
        let words = match self.outcome {
            Outcome::NotOptedIn => "is not opted in",
            Outcome::Injected if self.preview => "would be protected by the policy",
            Outcome::Skipped if self.preview => "would be left alone",
            Outcome::Injected => "is protected by the policy",
            Outcome::Observed if self.preview => "would be observed under the policy",
            Outcome::Observed => "is observed under the policy",
            Outcome::Skipped => "is left alone",
            Outcome::Unknown => "can't be explained",
            Outcome::Refused => "would have its pods refused",
        };
        let detail = match reason {
            Some(reason) => format!(": {reason}"),
            None => format!(" {}", self.policy.as_deref().unwrap_or_default()),
        };
        writeln!(f, "{}", printable(&format!("{workload} in {namespace} {words}{detail}")))?;
        if let Some(app) = &self.app {
            writeln!(f, "\nThe app: {}", printable(app))?;
            match &self.grace_period {
                Some(grace) => self.write_start_and_stop(f, grace)?,
                None => writeln!(f, "\nIt starts and stops as it does without Lull, and each stop gets a verdict.")?,
            }
            self.write_patch(f)?;
        }
        for warning in self.left_out.iter().chain(&self.warnings) {
            writeln!(f, "\nWarning: {}", printable(warning))?;
        }
        Ok(())
    }
}

impl Explanation {
    fn write_start_and_stop(&self, f: &mut fmt::Formatter, grace: &Grace) -> fmt::Result {
        writeln!(f, "\nReady after: {}", printable(&self.start.join(", then ")))?;
        if !self.proxy.is_empty() {
            writeln!(f, "\nPorts: {}", printable(&self.proxy.join("; ")))?;
        }
        let rows = self.stop.iter().map(|step| {
            let least = step.at_least_seconds;
            let most = step.at_most_seconds;
            let duration = if least == most { format!("{most}s") } else { format!("{least}s to {most}s") };
            [format!("  {}", step.phase), duration, printable(&step.what)]
        });
        writeln!(f, "\nA stop:\n{}", table(rows))?;
        if let Some(reason) = &self.short_limits {
            writeln!(f, "\n{reason}")?;
        }
        writeln!(f, "\nGrace period: {}s = {}", grace.seconds, grace.sum)
    }

    fn write_patch(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "\nPatch of each pod:")?;
        for operation in items(&serde_json::json!(self.patch)) {
            let value = operation.get("value").map(Value::to_string).unwrap_or_default();
            writeln!(f, "  {} {} {value}", text(&operation["op"]), text(&operation["path"]))?;
        }
        Ok(())
    }
}
