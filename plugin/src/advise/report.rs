//! The advice as text and as YAML.

use super::{
    advice::{Advice, Diagnosis},
    forecast::{Forecast, Loss, has_clients},
};
use crate::{
    output::{Finding, table, write_left_out},
    terminal::printable,
};
use lull_plan::{CallerClass, ObservedCaller};
use serde::Serialize;
use std::fmt;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// The worst comes first.
    pub items: Vec<Advice>,
    pub left_out: Vec<String>,
    /// One workload was asked for by its name.
    #[serde(skip)]
    pub is_of_one: bool,
}

impl Finding for Report {
    fn is_good(&self) -> bool {
        self.items.iter().all(|advice| advice.unfit.is_none())
    }
}

impl Report {
    /// Each policy under comments with the rest that is to be done. Of many workloads, one that needs no policy of its
    /// own has only the comments.
    pub fn to_yaml(&self) -> anyhow::Result<String> {
        let mut yaml = String::new();
        for advice in &self.items {
            let mut lines = vec![format!("For {} in {}.", advice.workload, advice.namespace)];
            lines.extend(advice.not_watched.iter().map(|why| format!("It was not watched: {why}.")));
            lines.extend(advice.unfit.as_deref().map(mend_first));
            let diagnosis = if advice.unfit.is_none() { advice.diagnosis.as_ref() } else { None };
            if let Some(diagnosis) = diagnosis {
                if !diagnosis.needs_policy {
                    lines.push(needs_no_change(advice, diagnosis));
                }
                lines.extend(steps(diagnosis));
            }
            yaml.extend(lines.iter().map(|line| format!("# {}\n", printable(line))));
            if let Some(diagnosis) = diagnosis.filter(|it| it.needs_policy || self.is_of_one) {
                yaml += &format!("{}---\n", serde_saphyr::to_string(&diagnosis.policy)?);
            }
        }
        Ok(yaml.strip_suffix("---\n").unwrap_or(&yaml).into())
    }
}

fn mend_first(unfit: &str) -> String {
    format!("Keep its running pods, mend this and ask again: {unfit}.")
}

fn needs_no_change(advice: &Advice, diagnosis: &Diagnosis) -> String {
    match &advice.current_policy {
        _ if !has_clients(&diagnosis.seen) && !diagnosis.helps => {
            "No client called this pod, so there is nothing to advise. Clients may be on another, such as one that is terminating.".into()
        }
        None if !diagnosis.helps => "There is no need to opt in: Lull would not make its stops better.".into(),
        policy => format!("The policy {} needs no change.", policy.as_deref().unwrap_or("default")),
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.items[..] {
            [] => writeln!(f, "No workloads found."),
            [Advice { opted_out: true, workload, .. }] if self.is_of_one => {
                writeln!(f, "Nothing to do: {workload} has opted out, with lull.dev/policy: none.")
            }
            [advice @ Advice { diagnosis: Some(diagnosis), .. }] if self.is_of_one => write_one(f, advice, diagnosis),
            items => write_table(f, items),
        }?;
        write_left_out(f, &self.left_out)
    }
}

fn write_table(f: &mut fmt::Formatter, items: &[Advice]) -> fmt::Result {
    let head = ["NAMESPACE", "WORKLOAD", "LOSS TODAY", "EXIT", "WITH LULL", "EXIT", "LAG", "NEEDS", "CAUSE"];
    writeln!(f, "{}", table([head.map(String::from)].into_iter().chain(items.iter().map(row))))?;
    writeln!(
        f,
        "\nEach loss is that of an abrupt app, which exits at once on SIGTERM / of a graceful one. Each exit is an abrupt one's."
    )?;
    if items.iter().filter_map(|advice| advice.diagnosis.as_ref()).any(|it| it.awaits_a_verdict) {
        writeln!(f, "The proxy is advised for kept connections only once a recorded stop has cut some.")?;
    }
    writeln!(f, "Name a workload for its callers and its policy, or add -o yaml for every policy that is needed.")
}

fn row(advice: &Advice) -> [String; 9] {
    let lag = advice.observed_lag_seconds.map_or("-".into(), |lag| format!("{lag:.1}s"));
    let [namespace, workload] = [&advice.namespace, &advice.workload].map(String::clone);
    let Some(diagnosis @ Diagnosis { today, with_lull, .. }) = &advice.diagnosis else {
        let why = format!("not watched: {}", printable(advice.not_watched.as_deref().unwrap_or_default()));
        let unknown = || if advice.opted_out { "-" } else { "?" }.to_owned();
        return [namespace, workload, unknown(), unknown(), unknown(), unknown(), lag, unknown(), why];
    };
    let losses = |blunt: &Forecast, graceful: &Forecast| format!("{} / {}", word(blunt.loss), word(graceful.loss));
    [
        namespace,
        workload,
        losses(&today.blunt, &today.graceful),
        exit(&today.blunt),
        losses(&with_lull.blunt, &with_lull.graceful),
        exit(&with_lull.blunt),
        lag,
        if advice.unfit.is_some() { "mending".into() } else { needs(diagnosis) },
        match (&advice.unfit, today.blunt.risks.first()) {
            (Some(unfit), _) => unfit.clone(),
            (None, Some(risk)) => risk.detail.clone(),
            (None, None) if has_clients(&diagnosis.seen) => String::new(),
            (None, None) => "no client called the pod that was watched".into(),
        },
    ]
}

fn needs(diagnosis: &Diagnosis) -> String {
    let wanted = [
        (diagnosis.opt_in.is_some(), "opt-in"),
        (diagnosis.needs_policy, "policy"),
        (!diagnosis.changes.is_empty(), "changes"),
    ];
    let needs: Vec<&str> = wanted.into_iter().filter(|(is_needed, _)| *is_needed).map(|(_, what)| what).collect();
    if needs.is_empty() { "-".into() } else { needs.join(", ") }
}

fn write_one(f: &mut fmt::Formatter, advice: &Advice, diagnosis: &Diagnosis) -> fmt::Result {
    let Diagnosis { pod, seen, today, with_lull, .. } = diagnosis;
    let through = if diagnosis.has_agent { "its agent" } else { "an ephemeral container" };
    writeln!(f, "{} in {}, from pod {pod} through {through}", advice.workload, advice.namespace)?;
    writeln!(f, "Watched for {}s, and noticed {} requests.", seen.watched.as_secs(), seen.requests)?;
    if let Some(lag) = advice.observed_lag_seconds {
        writeln!(f, "In its last stops, requests came for up to {lag:.1}s after the deletion.")?;
    }
    write_callers(f, diagnosis)?;

    let longest: Vec<String> = seen.longest.iter().map(|it| format!("{:.1?} on port {}", it.took, it.port)).collect();
    if longest.is_empty() {
        writeln!(f, "\nNo request was long enough to be seen in flight.")?;
    } else {
        writeln!(f, "\nLongest requests: {}. In flight: {:.1} on average.", longest.join(", "), seen.mean_in_flight)?;
    }

    let head = ["  A STOP", "APP", "LOSS", "EXIT", "CAUSE"].map(String::from);
    let rows = [("today", today), ("with Lull", with_lull)].into_iter().flat_map(|(when, forecasts)| {
        [("abrupt", &forecasts.blunt), ("graceful", &forecasts.graceful)].map(|(app, forecast)| {
            let causes: Vec<&str> = forecast.risks.iter().map(|risk| risk.detail.as_str()).collect();
            [format!("  {when}"), app.into(), word(forecast.loss).into(), exit(forecast), causes.join("\n")]
        })
    });
    writeln!(f, "\nForecast:\n{}", table([head].into_iter().chain(rows)))?;
    writeln!(f, "\nNot known:\n  {}", diagnosis.unknown.join("\n  "))?;

    if let Some(unfit) = &advice.unfit {
        return writeln!(f, "\n{}", mend_first(unfit));
    }
    if diagnosis.needs_policy {
        let yaml = serde_saphyr::to_string(&diagnosis.policy).map_err(|_| fmt::Error)?;
        writeln!(f, "\nApply this policy, which -o yaml prints alone:\n\n{}", yaml.trim_end())?;
    } else {
        writeln!(f, "\n{}", needs_no_change(advice, diagnosis))?;
    }
    let steps = steps(diagnosis);
    if steps.is_empty() { Ok(()) } else { writeln!(f, "\n{}", steps.join("\n")) }
}

fn write_callers(f: &mut fmt::Formatter, diagnosis: &Diagnosis) -> fmt::Result {
    let seen = &diagnosis.seen;
    if seen.callers.is_empty() {
        return writeln!(f, "\nNobody called.");
    }
    let head = ["  CLASS", "ADDRESS", "PORT", "RATE", "NAME"].map(String::from);
    let rows = seen.callers.iter().map(|observed @ ObservedCaller { caller, per_second, .. }| {
        let rate = match per_second {
            Some(rate) if *rate >= 0.95 => format!("{rate:.0}/s"),
            Some(rate) => format!("every {:.0}s", rate.recip()),
            None => "seldom".into(),
        };
        let name = diagnosis.names.get(&caller.address).cloned().unwrap_or_default();
        [format!("  {}", class(observed)), caller.address.to_string(), caller.port.to_string(), rate, name]
    });
    writeln!(f, "\nCallers:\n{}", table([head].into_iter().chain(rows)))?;
    if seen.more_callers > 0 { writeln!(f, "  and {} more", seen.more_callers) } else { Ok(()) }
}

fn class(observed: &ObservedCaller) -> &'static str {
    match observed.caller.class {
        CallerClass::Client if !observed.keeps_alive => "client",
        CallerClass::Client | CallerClass::Pinned => "client, keep-alive",
        CallerClass::Monitor => "monitor",
        CallerClass::InPod => "in-pod",
        CallerClass::Ignored => "ignored",
        CallerClass::Other => "other",
    }
}

/// What is to be done besides applying the policy, a line at a time.
fn steps(diagnosis: &Diagnosis) -> Vec<String> {
    let mut lines = Vec::new();
    for change in &diagnosis.changes {
        lines.push(change.why.clone());
        lines.extend(change.command.iter().map(|command| format!("  {command}")));
    }
    match &diagnosis.opt_in {
        Some(command) => lines.extend([
            "Give the workload that policy. This changes its pod template, as a rollout does:".into(),
            format!("  {command}"),
        ]),
        None if diagnosis.needs_policy => lines.push("Pods get the policy as they are replaced.".into()),
        None => {}
    }
    lines
}

fn word(loss: Loss) -> &'static str {
    match loss {
        Loss::None => "none",
        Loss::Possible => "possible",
        Loss::Likely => "likely",
    }
}

fn exit(forecast: &Forecast) -> String {
    format!("{:.0}s{}", forecast.exit.as_secs_f64(), if forecast.exit_may_be_later { " or more" } else { "" })
}
