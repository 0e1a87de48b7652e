//! What the hook and the agent say over their unix socket, one line for each message.
//!
//! The hook opens with a [`Greeting`]. The agent then sends any number of [`Order`]s, each of which
//! the hook answers with an [`Outcome`], and at last [`RELEASE`]. Both programs come from one
//! image, so the protocol needs no version.
//!
//! A [`Greeting::Hold`] comes with a descriptor of the `stat` file of the container's main process, if
//! the hook could open that. The hook answers [`LIST_LISTENERS`] with [`Listeners`], if it can see them.
//!
//! After a [`Greeting::Probe`] the hook sends one outcome, and the agent nothing.

use std::{collections::BTreeSet, error::Error, fmt, time::Duration};

/// The socket's name in the shared volume.
pub const SOCKET_FILE: &str = "agent.sock";
/// Where the socket is an abstract one, this file of the shared volume has its name.
pub const SOCKET_NAME_FILE: &str = "agent.name";
/// The agent's last line: the hook may exit.
pub const RELEASE: &str = "release";
/// The hook is to start its container's own hook now, and not only at its release.
pub const RUN_OWN_HOOK: &str = "run-own-hook";
/// The agent asks what the hook's container listens on.
pub const LIST_LISTENERS: &str = "list-listeners";
/// The ID under which a hook tells how its container's own hook or probe ended. Orders count from 1.
pub const OWN_HOOK: OrderId = 0;

/// More ports than this would not fit in a line.
const MOST_PORTS: usize = 512;

/// The file in the shared volume by which an agent that has ended with its pod releases a native sidecar.
pub fn release_file(container: &str) -> String {
    format!("released-{container}")
}

/// Pairs an outcome with its order, within one connection.
pub type OrderId = u64;

/// The first line of a connection, which says who is calling.
#[derive(Clone, Debug, PartialEq)]
pub enum Greeting {
    /// The preStop hook of the container with this name.
    Hold(String),
    /// The agent's own preStop hook.
    PodEnding,
    /// The step runner: the process that the app's postStart hook leaves to run the start's steps.
    Start,
    /// The step runner again, calling an agent that has restarted.
    Resume,
    /// A run of the `exec` readiness probe of the container with this name.
    Probe(String),
    /// The app in the container with this name is about to be killed, as its shell has kept SIGTERM from it.
    Killing(String),
}

/// Something that the agent wants done in the hook's container.
#[derive(Clone, Debug, PartialEq)]
pub enum Order {
    Exec(Vec<String>),
    /// With `wait`, the order ends only when the processes have exited.
    Signal {
        number: u8,
        target: Target,
        wait: bool,
    },
}

/// The processes that a signal is for.
#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    Main,
    Children,
    Named(String),
}

/// What a container listens on.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Listeners {
    pub tcp_ports: BTreeSet<u16>,
    /// The container listens on a unix socket or a UDP port.
    pub others: bool,
}

/// How an order ended.
pub type Outcome = Result<(), Problem>;

/// Why an order failed, in words for people.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem(String);

impl Problem {
    pub fn new(reason: &impl fmt::Display) -> Self {
        Self(reason.to_string().replace('\n', " "))
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl Error for Problem {}

impl Greeting {
    pub fn encode(&self) -> String {
        match self {
            Self::Hold(container) => format!("hold {container}\n"),
            Self::PodEnding => "pod-ending\n".into(),
            Self::Start => "start\n".into(),
            Self::Resume => "resume\n".into(),
            Self::Killing(container) => format!("killing {container}\n"),
            Self::Probe(container) => format!("probe {container}\n"),
        }
    }

    pub fn decode(line: &str) -> Option<Self> {
        match line {
            "pod-ending" => Some(Self::PodEnding),
            "start" => Some(Self::Start),
            "resume" => Some(Self::Resume),
            _ => match line.split_once(' ')? {
                ("hold", container) => Some(Self::Hold(container.into())),
                ("killing", container) => Some(Self::Killing(container.into())),
                ("probe", container) => Some(Self::Probe(container.into())),
                _ => None,
            },
        }
    }
}

impl Listeners {
    pub fn is_empty(&self) -> bool {
        self.tcp_ports.is_empty() && !self.others
    }

    /// `None` if they are too many.
    pub fn encode(&self) -> Option<String> {
        let ports: String = self.tcp_ports.iter().map(|port| format!(" {port}")).collect();
        (self.tcp_ports.len() <= MOST_PORTS).then(|| format!("listeners {}{ports}\n", self.others))
    }

    pub fn decode(line: &str) -> Option<Self> {
        let mut words = line.strip_prefix("listeners ")?.split(' ');
        let others = words.next()?.parse().ok()?;
        Some(Self { tcp_ports: words.map(|port| port.parse().ok()).collect::<Option<_>>()?, others })
    }
}

impl Order {
    pub fn encode(&self, id: OrderId, limit: Duration) -> String {
        let order = match self {
            Self::Exec(command) => {
                let words: String = command.iter().map(|word| format!(" {}", hex(word))).collect();
                format!("exec{words}")
            }
            Self::Signal { number, target, wait } => format!("signal {number} {wait} {}", target.encode()),
        };
        format!("{id} {} {order}\n", limit.as_millis())
    }

    /// Returns the order with its ID and its time limit.
    pub fn decode(line: &str) -> Option<(OrderId, Duration, Self)> {
        let words: Vec<&str> = line.split(' ').collect();
        let [id, limit, order @ ..] = &words[..] else { return None };
        let order = match order {
            ["exec", command @ ..] => Self::Exec(command.iter().map(|word| unhex(word)).collect::<Option<_>>()?),
            ["signal", number, wait, target @ ..] => {
                Self::Signal { number: number.parse().ok()?, target: Target::decode(target)?, wait: wait.parse().ok()? }
            }
            _ => return None,
        };
        Some((id.parse().ok()?, Duration::from_millis(limit.parse().ok()?), order))
    }
}

impl Target {
    fn encode(&self) -> String {
        match self {
            Self::Main => "main".into(),
            Self::Children => "children".into(),
            Self::Named(name) => format!("named {}", hex(name)),
        }
    }

    fn decode(words: &[&str]) -> Option<Self> {
        match words {
            ["main"] => Some(Self::Main),
            ["children"] => Some(Self::Children),
            ["named", name] => unhex(name).map(Self::Named),
            _ => None,
        }
    }
}

/// The line that tells a hook how long its container may take to exit after SIGTERM.
pub fn encode_time_to_exit(time: Duration) -> String {
    format!("time-to-exit {}\n", time.as_millis())
}

pub fn decode_time_to_exit(line: &str) -> Option<Duration> {
    Some(Duration::from_millis(line.strip_prefix("time-to-exit ")?.parse().ok()?))
}

pub fn encode_outcome(id: OrderId, outcome: &Outcome) -> String {
    match outcome {
        Ok(()) => format!("{id} \n"),
        Err(problem) => format!("{id} {problem}\n"),
    }
}

pub fn decode_outcome(line: &str) -> Option<(OrderId, Outcome)> {
    let (id, problem) = line.split_once(' ')?;
    let outcome = if problem.is_empty() { Ok(()) } else { Err(Problem(problem.into())) };
    Some((id.parse().ok()?, outcome))
}

/// A user's text may hold spaces and line ends, so it travels in hexadecimal.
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
    fn every_greeting_reads_back() {
        for greeting in [
            Greeting::Hold("app".into()),
            Greeting::PodEnding,
            Greeting::Start,
            Greeting::Resume,
            Greeting::Probe("app".into()),
            Greeting::Killing("app".into()),
        ] {
            assert_eq!(Greeting::decode(greeting.encode().trim_end()), Some(greeting));
        }
    }

    #[test]
    fn listeners_read_back_unless_they_would_not_fit_in_a_line() {
        for listeners in [Listeners::default(), Listeners { tcp_ports: [80, 65535].into(), others: true }] {
            assert_eq!(Listeners::decode(listeners.encode().unwrap().trim_end()), Some(listeners));
        }
        assert_eq!(Listeners { tcp_ports: (10_000..11_000).collect(), others: false }.encode(), None);
    }

    #[test]
    fn fuzz_any_text_stays_one_word_of_one_line_and_no_line_panics() {
        lull_fuzz::fuzz_text(&["1 500 exec 6c73 2d6c", "2 0 signal 15 true named 61", "3 no such process"], |text| {
            drop((Greeting::decode(text), Order::decode(text), decode_outcome(text), Listeners::decode(text)));
            let order = Order::Exec(vec![text.into(), String::new()]);
            let line = order.encode(1, Duration::ZERO);
            assert_eq!(line.lines().map(Order::decode).collect::<Vec<_>>(), [Some((1, Duration::ZERO, order))]);
        });
    }
}
