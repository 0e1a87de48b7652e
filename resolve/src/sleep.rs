//! Tells a command that only sleeps. Anything in doubt is not one, and so is run as its author wrote it.

use std::time::Duration;

const SHELLS: [&str; 4] = ["sh", "bash", "ash", "dash"];
/// A program of the same name in any other folder may do anything.
const FOLDERS: [&str; 3] = ["", "/bin/", "/usr/bin/"];
const UNITS: [(char, f64); 3] = [('s', 1.0), ('m', 60.0), ('h', 3600.0)];

/// How long the command sleeps, if that is all that it does.
pub fn length(command: &[String]) -> Option<Duration> {
    script_of(command).map_or_else(|| of_words(&Vec::from_iter(command.iter().map(String::as_str))), of_script)
}

/// The script that the command gives to a shell, if it is of that form.
pub fn script_of(command: &[String]) -> Option<&str> {
    let [shell, option, script] = command else { return None };
    let runs_script =
        SHELLS.iter().any(|name| is_program(shell, name)) && ["-c", "-ec", "-ce"].contains(&option.as_str());
    runs_script.then_some(script)
}

fn of_script(script: &str) -> Option<Duration> {
    let line = script.trim_matches([' ', '\t', '\n']);
    let line = line.strip_suffix(';').unwrap_or(line);
    let words: Vec<&str> = line.split([' ', '\t']).filter(|word| !word.is_empty()).collect();
    of_words(words.strip_prefix(&["exec"]).unwrap_or(&words))
}

fn of_words(words: &[&str]) -> Option<Duration> {
    match words {
        [program, time] if is_program(program, "sleep") => parse_time(time),
        [program, "sleep", time] if is_program(program, "busybox") => parse_time(time),
        _ => None,
    }
}

fn is_program(word: &str, name: &str) -> bool {
    word.strip_suffix(name).is_some_and(|folder| FOLDERS.contains(&folder))
}

fn parse_time(time: &str) -> Option<Duration> {
    let with_unit = UNITS.iter().find_map(|&(unit, seconds)| Some((time.strip_suffix(unit)?, seconds)));
    let (number, unit) = with_unit.unwrap_or((time, 1.0));
    if !number.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') {
        return None;
    }
    // A plan holds whole milliseconds.
    Some(Duration::from_millis((number.parse::<f64>().ok()? * unit * 1000.0).round() as u64))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn millis(command: &[&str]) -> Option<u128> {
        length(&command.iter().map(ToString::to_string).collect::<Vec<_>>()).map(|length| length.as_millis())
    }

    #[test]
    fn a_sleep_is_known_in_its_usual_spellings() {
        for (command, expected) in [
            (&["sleep", "15"][..], 15_000),
            (&["/bin/sleep", "15s"], 15_000),
            (&["/usr/bin/sleep", "0.5m"], 30_000),
            (&["busybox", "sleep", "1.5"], 1500),
            (&["sh", "-c", "sleep 15"], 15_000),
            (&["/bin/bash", "-c", "sleep 15;"], 15_000),
            (&["/bin/sh", "-ec", "\n exec /bin/sleep  15 ;\n"], 15_000),
        ] {
            assert_eq!(millis(command), Some(expected), "{command:?}");
        }
    }

    #[test]
    fn a_command_that_may_do_anything_else_is_no_sleep() {
        for script in [
            "sleep 1; kill -QUIT 1",
            "sleep 1;reload",
            "sleep 1\nreload",
            "sleep\n1",
            "sleep 1 &",
            "sleep $DELAY",
            "sleep 5 5",
            "sleep infinity",
            "sleep 1e3",
            "sleep -1",
            "sleep .",
            "sleep 5ms",
            "./sleep 5",
            "nosleep 5",
            "",
        ] {
            assert_eq!(millis(&["sh", "-c", script]), None, "{script:?}");
        }
        for command in
            [&["sh", "-c", "sleep", "15"][..], &["sleep 15"], &["/app/sleep", "15"], &["ssh", "-c", "sleep 1"], &[]]
        {
            assert_eq!(millis(command), None, "{command:?}");
        }
    }
}
