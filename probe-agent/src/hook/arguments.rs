//! The hook's command line. The operator writes it into pod specs, so it is a stored format: every spelling that
//! a release has written must stay readable.

use std::{ffi::OsString, path::Path, time::Duration};

pub const USAGE: &str = "usage: lull-hook hold CONTAINER FALLBACKms LIMITms [--before|--after COMMAND...]
       lull-hook probe CONTAINER LIMITms COMMAND...
       lull-hook start [COMMAND...]
       lull-hook pod-ending DIR
       lull-hook installed DIR";
/// The argument with which the postStart hook starts itself again, as the step runner.
pub const STEP_RUNNER: &str = "help-start";
/// The argument with which the preStop hook starts itself again, to end a shell that is PID 1.
pub const END_SHELL: &str = "end-shell";

pub enum Invocation<'a> {
    /// The preStop hook of a regular container, or of a native sidecar that the policy holds.
    Hold(Hold<'a>),
    /// A container's `exec` readiness probe.
    Probe { container: &'a str, limit: Duration, command: &'a [OsString] },
    /// The agent's own preStop hook.
    PodEnding { shared_dir: &'a Path },
    /// The agent's postStart hook, which ends as soon as this program can be run from the shared volume.
    Installed { shared_dir: &'a Path },
    /// The app's postStart hook. `own_hook` is empty if the container has none.
    Start { own_hook: &'a [OsString] },
    /// The process that the postStart hook leaves, to run the start's steps.
    StepRunner,
    /// The process that the preStop hook with this PID leaves, where a shell is PID 1.
    EndShell { container: &'a str, hook: u32, time_to_exit: Duration },
}

pub struct Hold<'a> {
    pub container: &'a str,
    /// How long to hold without an agent.
    pub fallback: Duration,
    /// The longest to hold at all.
    pub limit: Duration,
    /// The container's own hook, if that runs before the drain. Otherwise it is empty.
    pub before: &'a [OsString],
    /// The container's own hook, if that runs late in the stop. Otherwise it is empty.
    pub after: &'a [OsString],
}

impl<'a> Invocation<'a> {
    pub fn parse(arguments: &'a [OsString]) -> Option<Self> {
        let (verb, rest) = arguments.split_first()?;
        match (verb.to_str()?, rest) {
            ("hold", _) => {
                let hold = Hold::parse(rest)?;
                // Release 0.2.0 stored a probe as `hold CONTAINER/readiness 0ms LIMITms --after COMMAND...`. This hook
                // meets that in a pod of 0.2.0 whose agent image was changed, or has a tag that moves.
                Some(match hold.container.strip_suffix("/readiness") {
                    Some(container) => Self::Probe { container, limit: hold.limit, command: hold.after },
                    None => Self::Hold(hold),
                })
            }
            ("probe", [container, limit, command @ ..]) if !command.is_empty() => {
                Some(Self::Probe { container: container.to_str()?, limit: parse_millis(limit)?, command })
            }
            ("installed", [shared_dir]) => Some(Self::Installed { shared_dir: Path::new(shared_dir) }),
            ("pod-ending", [shared_dir]) => Some(Self::PodEnding { shared_dir: Path::new(shared_dir) }),
            ("start", own_hook) => Some(Self::Start { own_hook }),
            (STEP_RUNNER, []) => Some(Self::StepRunner),
            (END_SHELL, [container, hook, time]) => Some(Self::EndShell {
                container: container.to_str()?,
                hook: hook.to_str()?.parse().ok()?,
                time_to_exit: parse_millis(time)?,
            }),
            _ => None,
        }
    }
}

impl<'a> Hold<'a> {
    fn parse(arguments: &'a [OsString]) -> Option<Self> {
        let [container, fallback, limit, rest @ ..] = arguments else { return None };
        let mut hold = Self {
            container: container.to_str()?,
            fallback: parse_millis(fallback)?,
            limit: parse_millis(limit)?,
            before: &[],
            after: &[],
        };
        match rest {
            [] => {}
            [when, own_hook @ ..] if when == "--before" => hold.before = own_hook,
            [when, own_hook @ ..] if when == "--after" => hold.after = own_hook,
            _ => return None,
        }
        Some(hold)
    }
}

fn parse_millis(text: &OsString) -> Option<Duration> {
    let millis = text.to_str()?.strip_suffix("ms")?.parse().ok()?;
    Some(Duration::from_millis(millis))
}
