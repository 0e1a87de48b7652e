//! The actions that a start or a stop can take.

use crate::{
    Duration, Request,
    schema::{add_rule, exactly_one_of},
};
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use std::time;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(transform = |schema: &mut Schema| exactly_one_of(schema, &["http", "exec", "signal"]))]
pub struct Action {
    /// A request, which succeeds on a status from 200 to 399. Required, or another kind.
    pub http: Option<Request>,

    /// A command in the app's container, which succeeds by exiting with 0. Required, or another kind.
    pub exec: Option<Exec>,

    /// A signal to processes in the app's container. Required, or another kind.
    pub signal: Option<Signal>,

    /// The action's limit. A duration with its unit (ms, s, m or h). Default: 10s.
    #[schemars(transform = crate::duration::in_a_list)]
    pub timeout: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Exec {
    /// The program and its arguments. No shell reads them. Required.
    #[schemars(length(min = 1, max = 64), inner(length(max = 8192)))]
    pub command: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(transform = |schema: &mut Schema| add_rule(schema, "!(has(self.target) && has(self.process))", "write target or process, not both"))]
pub struct Signal {
    /// The signal. Required.
    pub name: SignalName,

    /// Main for the container's PID 1, or Children for that one's children. Default: Main.
    pub target: Option<Target>,

    /// In place of target, every process whose program has this name. Default: none.
    #[schemars(length(min = 1, max = 255))]
    pub process: Option<String>,

    /// Whether the action lasts until those processes have exited. Default: false.
    pub wait: Option<bool>,
}

/// Numbered as Linux does on x86 and Arm.
// The numbers go into the plan, for an agent on Linux. They are written out because this crate is also
// built for other systems, whose own numbers differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum SignalName {
    SigHup = 1,
    SigInt = 2,
    SigQuit = 3,
    SigKill = 9,
    SigUsr1 = 10,
    SigUsr2 = 12,
    SigTerm = 15,
    SigTstp = 20,
    SigWinch = 28,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Target {
    Main,
    Children,
}

impl Action {
    pub fn timeout(&self) -> time::Duration {
        self.timeout.map_or(time::Duration::from_secs(10), Duration::get)
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::SignalName;
    use rustix::process::Signal;
    use serde::Deserialize;

    fn on_linux(name: SignalName) -> Signal {
        match name {
            SignalName::SigHup => Signal::HUP,
            SignalName::SigInt => Signal::INT,
            SignalName::SigQuit => Signal::QUIT,
            SignalName::SigKill => Signal::KILL,
            SignalName::SigUsr1 => Signal::USR1,
            SignalName::SigUsr2 => Signal::USR2,
            SignalName::SigTerm => Signal::TERM,
            SignalName::SigTstp => Signal::TSTP,
            SignalName::SigWinch => Signal::WINCH,
        }
    }

    #[test]
    fn every_signal_has_linuxs_number() {
        let schema = schemars::schema_for!(SignalName).to_value();
        for name in Vec::<SignalName>::deserialize(&schema["enum"]).unwrap() {
            assert_eq!(name as i32, on_linux(name).as_raw(), "{name:?}");
        }
    }
}
