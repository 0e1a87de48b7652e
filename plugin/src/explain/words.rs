//! Explanations as text.

use super::{Explanation, Explanations, Outcome};
use crate::{
    output::table,
    timeline::Grace,
    workload::{items, text},
};
use serde_json::Value;
use std::fmt;

impl fmt::Display for Explanations {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if !self.is_brief {
            return f.write_str(&self.items.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"));
        }
        if self.items.is_empty() {
            return writeln!(f, "No workloads found.");
        }
        let head = ["WORKLOAD", "POLICY", "OUTCOME", "GRACE"].map(String::from);
        let rows = self.items.iter().map(|item| {
            let grace = item.grace_period.as_ref().map(|grace| format!("{}s", grace.seconds));
            let policy = item.policy.clone().unwrap_or("<none>".into());
            [item.workload.clone(), policy, format!("{:?}", item.outcome), grace.unwrap_or_default()]
        });
        writeln!(f, "{}", table([head].into_iter().chain(rows)))?;
        for item in self.items.iter().filter(|item| item.outcome != Outcome::NotOptedIn || !item.warnings.is_empty()) {
            let notes =
                [item.reason.as_slice(), &item.proxy, &item.left_out, item.short_limits.as_slice(), &item.warnings]
                    .concat();
            if !notes.is_empty() {
                writeln!(f, "\n{}:\n  {}", item.workload, notes.join("\n  "))?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { namespace, workload, reason, .. } = self;
        let words = match self.outcome {
            Outcome::NotOptedIn => "has not opted in",
            Outcome::Injected if self.preview => "would be protected by the policy",
            Outcome::Skipped if self.preview => "would be left alone",
            Outcome::Injected => "is protected by the policy",
            Outcome::Skipped => "is left alone",
            Outcome::Unknown => "can't be explained",
            Outcome::Refused => "would have its pods refused",
        };
        let detail = match reason {
            Some(reason) => format!(": {reason}"),
            None => format!(" {}", self.policy.as_deref().unwrap_or_default()),
        };
        writeln!(f, "{workload} in {namespace} {words}{detail}")?;
        if let Some(grace) = &self.grace_period {
            self.write_injection(f, grace)?;
        }
        for warning in self.left_out.iter().chain(&self.warnings) {
            writeln!(f, "\nWarning: {warning}")?;
        }
        Ok(())
    }
}

impl Explanation {
    fn write_injection(&self, f: &mut fmt::Formatter, grace: &Grace) -> fmt::Result {
        writeln!(f, "\nReady after: {}", self.start.join(", then "))?;
        if !self.proxy.is_empty() {
            writeln!(f, "\nPorts: {}", self.proxy.join("; "))?;
        }
        let rows = self.stop.iter().map(|step| {
            let least = step.at_least_seconds;
            let most = step.at_most_seconds;
            let duration = if least == most { format!("{most}s") } else { format!("{least}s to {most}s") };
            [format!("  {}", step.phase), duration, step.what.clone()]
        });
        writeln!(f, "\nA stop:\n{}", table(rows))?;
        if let Some(reason) = &self.short_limits {
            writeln!(f, "\n{reason}")?;
        }
        writeln!(f, "\nGrace period: {}s = {}", grace.seconds, grace.sum)?;
        writeln!(f, "\nPatch of each pod:")?;
        for operation in items(&serde_json::json!(self.patch)) {
            let value = operation.get("value").map(Value::to_string).unwrap_or_default();
            writeln!(f, "  {} {} {value}", text(&operation["op"]), text(&operation["path"]))?;
        }
        Ok(())
    }
}
