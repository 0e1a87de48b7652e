//! Replays the pages that a newcomer follows, each in a playground of its own. In their `console` blocks a command begins with `$ `, and `...` stands for any lines, or for the
//! rest of one.

#![cfg(test)]

use lull_e2e::{
    cluster::{self, REPOSITORY},
    has_condition,
    operator::is_injected,
};
use serde_json::Value;
use std::time::Duration;

const LOOKS: u32 = 30;

/// A line with `#` for what differs between runs, which is pods' names and numbers other than 0. Columns lose their widths.
fn normalise_line(line: &str) -> String {
    let is_variable = |word: &str| word.contains(|letter: char| letter.is_ascii_digit()) || word.contains("/client-");
    Vec::from_iter(line.split_whitespace().map(|word| if is_variable(word) && word != "0" { "#" } else { word }))
        .join(" ")
}

fn matches_output(expected: &[String], printed: &[String]) -> bool {
    match expected.split_first() {
        None => printed.is_empty(),
        Some((line, rest)) if line == "..." => {
            (0..=printed.len()).any(|skipped| matches_output(rest, &printed[skipped..]))
        }
        Some((line, rest)) => {
            let is_alike =
                |first: &String| line.strip_suffix("...").map_or(first == line, |start| first.starts_with(start));
            printed.first().is_some_and(is_alike) && matches_output(rest, &printed[1..])
        }
    }
}

async fn replay(page: &str) -> anyhow::Result<()> {
    let text = std::fs::read_to_string(format!("{REPOSITORY}/{page}"))?;
    let blocks = text.split("```console").skip(1).map(|rest| rest.split("```").next().unwrap());
    let steps = Vec::from_iter(blocks.flat_map(|block| block.split("\n$ ").skip(1)));
    assert!(steps.len() >= 4, "{page}");
    for step in steps {
        let (command, expected) = step.split_once('\n').unwrap_or((step, ""));
        // What these show follows a stop or a switch by a moment, so a user would look again.
        let only_reads = ["kubectl lull status", "kubectl lull history"].iter().any(|start| command.starts_with(start));
        let mut tries_left = if only_reads { LOOKS } else { 1 };
        loop {
            let printed = cluster::run(&["bash", "-c", &format!("exec 2>&1; {command}")], "").await?.stdout;
            let lines = |text: &str| Vec::from_iter(text.lines().map(normalise_line).filter(|line| !line.is_empty()));
            if matches_output(&lines(expected), &lines(&printed)) {
                println!("$ {command}\n{printed}");
                break;
            }
            tries_left -= 1;
            assert!(tries_left > 0, "$ {command}\n{printed}\n{page} has:\n{expected}");
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
    Ok(())
}

async fn get(arguments: &[&str]) -> anyhow::Result<Value> {
    Ok(serde_json::from_str(&cluster::run(&[&["kubectl", "get", "-o=json"], arguments].concat(), "").await?.stdout)?)
}

#[tokio::test]
async fn tutorial_ends_with_a_second_stop_that_takes_a_shortcut() -> anyhow::Result<()> {
    replay("docs/tutorial.md").await?;
    let stops = get(&["lagrecord", "deployment.api"]).await?["status"]["stops"].take();
    assert!(stops[1]["shortcuts"].is_array() && stops[1]["heldMs"].as_u64() < stops[0]["heldMs"].as_u64(), "{stops}");
    Ok(())
}

#[tokio::test]
async fn newcomer_goes_from_the_readme_to_a_protected_namespace_and_back() -> anyhow::Result<()> {
    replay("README.md").await?;
    replay("docs/fleet.md").await?;
    let pods = get(&["pods", "-n", "shop"]).await?["items"].take();
    let running =
        Vec::from_iter(pods.as_array().unwrap().iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null()));
    assert!(running.len() == 3 && running.iter().all(|pod| has_condition(pod, "Ready") && !is_injected(pod)), "{pods}");
    Ok(())
}
