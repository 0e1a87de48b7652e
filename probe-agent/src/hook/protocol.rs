//! What the hook and the agent say over their unix socket, a line each. Both come from one image,
//! so this needs no version.

use std::time::Duration;

/// In the shared volume.
pub const SOCKET_FILE: &str = "agent.sock";

/// From a regular container's preStop hook, followed by a space and its name.
pub const HOLD: &str = "hold";
/// From the agent's own preStop hook, which runs only when the whole pod ends.
pub const POD_ENDING: &str = "pod-ending";
/// From what the app's postStart hook leaves behind to run the start's steps.
pub const START: &str = "start";
/// From the same, to an agent that has restarted.
pub const RESUME: &str = "resume";

/// From the agent: the hook may exit.
pub const RELEASE: &str = "release";
/// The ID under which a hook tells how its container's own hook ended. Orders count from 1.
pub const OWN_HOOK: u64 = 0;

/// From the agent: something to do in the hook's container.
#[derive(Clone, Debug, PartialEq)]
pub enum Order {
    Exec(Vec<String>),
    Signal { number: u8, target: Target, wait: bool },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    Main,
    Children,
    Named(String),
}

impl Order {
    pub fn encode(&self, id: u64, limit: Duration) -> String {
        let words = match self {
            Self::Exec(command) => {
                format!("exec{}", command.iter().map(|word| format!(" {}", hex(word))).collect::<String>())
            }
            Self::Signal { number, target: Target::Main, wait } => format!("signal {number} {wait} main"),
            Self::Signal { number, target: Target::Children, wait } => format!("signal {number} {wait} children"),
            Self::Signal { number, target: Target::Named(name), wait } => {
                format!("signal {number} {wait} named {}", hex(name))
            }
        };
        format!("{id} {} {words}\n", limit.as_millis())
    }

    pub fn decode(line: &str) -> Option<(u64, Duration, Self)> {
        let words: Vec<&str> = line.split(' ').collect();
        let [id, limit, order @ ..] = &words[..] else { return None };
        let order = match order {
            ["exec", command @ ..] => Self::Exec(command.iter().map(|word| unhex(word)).collect::<Option<_>>()?),
            ["signal", number, wait, target @ ..] => {
                let target = match target {
                    ["main"] => Target::Main,
                    ["children"] => Target::Children,
                    ["named", name] => Target::Named(unhex(name)?),
                    _ => return None,
                };
                Self::Signal { number: number.parse().ok()?, target, wait: wait.parse().ok()? }
            }
            _ => return None,
        };
        Some((id.parse().ok()?, Duration::from_millis(limit.parse().ok()?), order))
    }
}

/// From the hook: how an order ended.
pub fn encode_outcome(id: u64, outcome: &Result<(), String>) -> String {
    format!("{id} {}\n", outcome.as_ref().err().map_or(String::new(), |problem| problem.replace('\n', " ")))
}

pub fn decode_outcome(line: &str) -> Option<(u64, Result<(), String>)> {
    let (id, problem) = line.split_once(' ')?;
    Some((id.parse().ok()?, if problem.is_empty() { Ok(()) } else { Err(problem.into()) }))
}

/// A user's text may hold spaces and line ends.
fn hex(text: &str) -> String {
    text.bytes().map(|byte| format!("{byte:02x}")).collect()
}

fn unhex(hex: &str) -> Option<String> {
    let bytes = (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok());
    String::from_utf8(bytes.collect::<Option<_>>()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_any_text_stays_one_word_of_one_line_and_no_line_panics() {
        lull_fuzz::fuzz_text(&["1 500 exec 6c73 2d6c", "2 0 signal 15 true named 61", "3 no such process"], |text| {
            drop((Order::decode(text), decode_outcome(text)));
            let order = Order::Exec(vec![text.into(), String::new()]);
            let line = order.encode(1, Duration::ZERO);
            assert_eq!(line.lines().map(Order::decode).collect::<Vec<_>>(), [Some((1, Duration::ZERO, order))]);
        });
    }
}
