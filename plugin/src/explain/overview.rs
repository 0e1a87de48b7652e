//! Many workloads as one table, and a summary of it.

use super::{
    decisions::Topic,
    explanation::{Explanation, Outcome},
};
use crate::{output::table, terminal::printable};
use lull_plan::Sample;
use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

/// The summary gives this many decisions of each topic in full.
const SHOWN_OF_EACH_TOPIC: usize = 5;

pub fn write(f: &mut fmt::Formatter, items: &[Explanation]) -> fmt::Result {
    let Some(first) = items.first() else { return writeln!(f, "No workloads found.") };
    let has_namespaces = items.iter().any(|item| item.namespace != first.namespace);
    let name = |item: &Explanation| {
        printable(&if has_namespaces {
            format!("{} in {}", item.workload, item.namespace)
        } else {
            item.workload.clone()
        })
    };
    let head = ["WORKLOAD", "POLICY", "OUTCOME", "APP", "CHANGES", "DECIDE"].map(String::from);
    writeln!(f, "{}", table([head].into_iter().chain(items.iter().map(|item| row(item, name(item))))))?;
    write_counts(f, items)?;
    write_section(f, "What changes", changes(items))?;
    write_section(f, "Skipped", skips(items, name))?;
    write_section(f, "To decide", decisions(items, name))
}

fn row(item: &Explanation, name: String) -> [String; 6] {
    let shown = item.shown();
    let or_dash = |words: Vec<String>| if words.is_empty() { "-".into() } else { printable(&words.join(", ")) };
    let topics = BTreeSet::from_iter(shown.decisions.iter().map(|decision| decision.topic));
    let outcome = format!("{:?}", shown.outcome);
    [
        name,
        printable(item.policy.as_deref().unwrap_or("<none>")),
        if item.if_opted_in.is_some() { format!("({outcome})") } else { outcome },
        or_dash(Vec::from_iter(shown.app.clone())),
        or_dash(shown.changes.iter().map(ToString::to_string).collect()),
        or_dash(topics.iter().rev().map(|topic| format!("{topic:?}")).collect()),
    ]
}

fn write_counts(f: &mut fmt::Formatter, items: &[Explanation]) -> fmt::Result {
    let outcomes = [
        (Outcome::Refused, "refused"),
        (Outcome::Unknown, "unknown"),
        (Outcome::Injected, "injected"),
        (Outcome::Observed, "observed"),
        (Outcome::Skipped, "skipped"),
        (Outcome::NotOptedIn, "not opted in"),
    ];
    let counts =
        outcomes.map(|(outcome, words)| (items.iter().filter(|it| it.shown().outcome == outcome).count(), words));
    let counts =
        Vec::from_iter(counts.iter().filter(|(count, _)| *count > 0).map(|(count, words)| format!("{count} {words}")));
    writeln!(f, "\nWorkloads: {}. Name one for its detail.", counts.join(", "))?;
    if items.iter().any(|item| item.if_opted_in.is_some()) {
        writeln!(
            f,
            "Brackets mark one that has not opted in, and show what the label lull.dev/policy=default would do."
        )?;
    }
    Ok(())
}

fn write_section(f: &mut fmt::Formatter, heading: &str, lines: Vec<String>) -> fmt::Result {
    if !lines.is_empty() {
        writeln!(f, "\n{heading}:")?;
    }
    lines.iter().try_for_each(|line| writeln!(f, "  {}", printable(line)))
}

fn changes(items: &[Explanation]) -> Vec<String> {
    let mut counts = BTreeMap::<&str, usize>::new();
    for item in items.iter().map(Explanation::shown) {
        let common = match item.outcome {
            Outcome::Injected => {
                Some("get the agent as a sidecar, preStop hooks that hold SIGTERM, and the policy's readiness gates")
            }
            Outcome::Observed => Some("get the agent as a sidecar, and start and stop as before"),
            Outcome::NotOptedIn | Outcome::Skipped | Outcome::Unknown | Outcome::Refused => None,
        };
        for words in common.into_iter().chain(item.changes.iter().map(|change| change.legend())) {
            *counts.entry(words).or_default() += 1;
        }
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    counts.iter().map(|(words, count)| format!("{count:>3} {words}")).collect()
}

fn skips(items: &[Explanation], name: impl Fn(&Explanation) -> String) -> Vec<String> {
    let mut by_reason = BTreeMap::<&str, Sample>::new();
    for item in items.iter().map(Explanation::shown).filter(|item| item.outcome == Outcome::Skipped) {
        by_reason.entry(item.reason.as_deref().unwrap_or_default()).or_default().add(name(item));
    }
    by_reason.iter().map(|(reason, workloads)| format!("{workloads}: {reason}")).collect()
}

fn decisions(items: &[Explanation], name: impl Fn(&Explanation) -> String) -> Vec<String> {
    let mut by_topic = BTreeMap::<Topic, Vec<String>>::new();
    for item in items.iter().map(Explanation::shown) {
        for decision in &item.decisions {
            by_topic.entry(decision.topic).or_default().push(format!("{}: {}", name(item), decision.text));
        }
    }
    let mut lines = Vec::new();
    for (topic, mut of_topic) in by_topic.into_iter().rev() {
        let more = of_topic.len().saturating_sub(SHOWN_OF_EACH_TOPIC);
        of_topic.truncate(SHOWN_OF_EACH_TOPIC);
        lines.extend(of_topic.into_iter().chain((more > 0).then(|| format!("and {more} more under {topic:?}"))));
    }
    lines
}
