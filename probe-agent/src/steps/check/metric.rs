//! `metric`: series in Prometheus's text format, against their bounds.

use crate::steps::{http::check_status, pod_access::PodAccess};
use anyhow::{Context, ensure};
use lull_plan::Metric;
use std::collections::BTreeMap;

const LARGEST_PAGE: usize = 8 * 1024 * 1024;

pub async fn check(metric: &Metric, pod: &PodAccess) -> anyhow::Result<()> {
    let response = pod.send(&pod.request(&metric.source)?, LARGEST_PAGE).await?;
    check_status(response.status())?;
    ensure!(response.body().len() <= LARGEST_PAGE, "the page is larger than 8 MiB");
    judge(metric, &String::from_utf8_lossy(response.body()))
}

/// A missing series fails: taken for 0, a misspelt name would pass for an idle app.
fn judge(metric: &Metric, page: &str) -> anyhow::Result<()> {
    let series = page.lines().filter_map(|line| sample(line.trim_start().strip_prefix(&metric.name)?));
    let values = series.filter(|(labels, _)| has_labels_of(metric, labels)).map(|(_, value)| value);
    let sum = values.reduce(|sum, value| sum + value).context("no such series")?;
    ensure!(metric.at_least.is_none_or(|least| sum >= least), "it is {sum}, below its bound");
    ensure!(metric.at_most.is_none_or(|most| sum <= most), "it is {sum}, above its bound");
    Ok(())
}

/// As in Prometheus, a label that is missing equals one that is empty.
fn has_labels_of(metric: &Metric, labels: &BTreeMap<&str, String>) -> bool {
    metric.labels.iter().all(|(name, wanted)| labels.get(name.as_str()).map_or("", String::as_str) == wanted)
}

/// Parses what follows a metric's name on a line: its labels and its value.
fn sample(line: &str) -> Option<(BTreeMap<&str, String>, f64)> {
    let mut labels = BTreeMap::new();
    let Some(mut rest) = line.trim_start().strip_prefix('{') else {
        // Without a space here, the line is of another metric with a longer name.
        let value = line.strip_prefix(char::is_whitespace)?;
        return Some((labels, number(value)?));
    };
    loop {
        rest = rest.trim_start_matches([',', ' ']);
        if let Some(value) = rest.strip_prefix('}') {
            return Some((labels, number(value)?));
        }
        let (name, after_name) = rest.split_once('=')?;
        let (value, after_value) = quoted(after_name.trim_start())?;
        labels.insert(name.trim(), value);
        rest = after_value;
    }
}

/// Parses the quoted string that `text` begins with. Returns it unescaped, and what follows it.
fn quoted(text: &str) -> Option<(String, &str)> {
    let mut characters = text.strip_prefix('"')?.chars();
    let mut value = String::new();
    loop {
        match characters.next()? {
            '"' => return Some((value, characters.as_str())),
            '\\' => match characters.next()? {
                'n' => value.push('\n'),
                escaped => value.push(escaped),
            },
            plain => value.push(plain),
        }
    }
}

/// A timestamp may follow the value.
fn number(text: &str) -> Option<f64> {
    text.split_whitespace().next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_series_that_match_are_summed_and_none_at_all_fails() {
        let page = "# TYPE jobs gauge\r\njobs_total 99\r\njobs{queue=\"a\",} 1.0 1700000000\r\njobs{queue=\"b} \\\"x\\\"\", kind=\"\\n\"} 2e0\r\nidle 0\nodd NaN\njobs{broken";
        for (name, labels, problem) in [
            ("idle", vec![], None),
            ("jobs", vec![], Some("it is 3, above its bound")),
            ("jobs", vec![("queue", "a")], Some("it is 1, above its bound")),
            ("jobs", vec![("queue", "b} \"x\""), ("kind", "\n")], Some("it is 2, above its bound")),
            ("jobs", vec![("queue", "c")], Some("no such series")),
            ("job", vec![], Some("no such series")),
            ("odd", vec![], Some("it is NaN, above its bound")),
        ] {
            let labels = labels.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
            let metric = Metric { name: name.into(), labels, at_most: Some(0.0), ..Metric::default() };
            assert_eq!(judge(&metric, page).err().map(|error| error.to_string()).as_deref(), problem, "{metric:?}");
        }
    }

    #[test]
    fn fuzz_a_labels_value_reads_back_as_it_was_and_no_page_panics() {
        lull_fuzz::fuzz_text(&["jobs{a=\"b\\\"\",c=\"\\n\"} 1.5 17\njobs 2\n", "# TYPE jobs gauge"], |text| {
            drop(judge(&Metric { name: "jobs".into(), ..Metric::default() }, text));
            let escaped = text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
            assert_eq!(sample(&format!("{{a=\"{escaped}\"}} 1")), Some(([("a", text.into())].into(), 1.0)));
        });
    }
}
