//! Replays the tutorial. In its `console` blocks a command begins with `$ `, and `...` stands for any lines, or for the
//! rest of one.

#![cfg(test)]

use lull_e2e::cluster::{self, REPOSITORY};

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

#[tokio::test]
async fn each_command_prints_what_the_tutorial_shows() -> anyhow::Result<()> {
    let page = std::fs::read_to_string(format!("{REPOSITORY}/docs/tutorial.md"))?;
    let blocks = page.split("```console").skip(1).map(|rest| rest.split("```").next().unwrap());
    let steps = Vec::from_iter(blocks.flat_map(|block| block.split("\n$ ").skip(1)));
    assert!(steps.len() >= 5);
    for step in steps {
        let (command, expected) = step.split_once('\n').unwrap_or((step, ""));
        let printed = cluster::run(&["bash", "-c", &format!("exec 2>&1; {command}")], "").await?.stdout;
        println!("$ {command}\n{printed}");
        let lines = |text: &str| Vec::from_iter(text.lines().map(normalise_line).filter(|line| !line.is_empty()));
        assert!(matches_output(&lines(expected), &lines(&printed)), "the tutorial has:\n{expected}");
    }
    Ok(())
}
