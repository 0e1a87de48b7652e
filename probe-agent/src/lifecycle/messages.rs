//! What goes into the lifecycle, and what comes out.

use super::start::Start;
use crate::{
    Time,
    traffic::{Listener, Outlook, Watch},
};
use lull_plan::{Plan, Report};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

#[derive(Clone, Debug)]
pub enum Event {
    /// What listens in the pod, or `None` if that can't be seen.
    Listening(Option<Vec<Listener>>),
    Probed {
        container: String,
        began: Time,
        result: Result<(), String>,
    },
    /// The kubelet has had its answer for this container.
    Asked(String),
    OutOfService(bool),
    /// The helper that the app's postStart hook leaves has come, and waits for `Effect::Dismiss`.
    Helper {
        new_start: bool,
    },
    /// The job goes on trying.
    JobStuck {
        ticket: Ticket,
        problem: String,
    },
    JobEnded {
        ticket: Ticket,
        problem: Option<String>,
    },
    /// How the last try went to have the pod `listed`, or not, and read that back.
    Registry {
        listed: bool,
        result: Result<(), String>,
    },
    /// A regular container's preStop hook has begun, and waits for `Effect::Release`.
    Hook(String),
    /// A container's own hook, of the kind that runs before the drain, has ended.
    OwnHookEnded {
        container: String,
        succeeded: bool,
    },
    /// The agent's own preStop hook has run.
    PodEnding,
    /// Someone wants the stop's waits cut short. Its steps still run.
    Hurry,
    Traffic(Outlook),
    Tick,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// Begin this container's readiness probe afresh.
    Probe {
        container: String,
        delayed: bool,
    },
    StopProbing,
    /// Drop the job that runs, and begin this one.
    Run(Option<(Ticket, Job)>),
    /// Have the pod in its registry, or out of it.
    List(bool),
    Watch(Watch),
    Dismiss,
    Release(String),
    Save(Saved),
    Report(Report),
}

/// How the proxy moves clients to other pods.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shedding {
    #[default]
    Off,
    /// With `Connection: close` and GOAWAY, which lose nothing.
    Politely,
    /// It closes idle connections too, and streams between these two times.
    Firmly { streams: Option<(Time, Time)> },
}

impl Shedding {
    pub fn closes_idle(&self) -> bool {
        matches!(self, Self::Firmly { .. })
    }

    pub fn closes_streams(&self) -> Option<(Time, Time)> {
        if let Self::Firmly { streams } = self { *streams } else { None }
    }
}

/// One of the policy's steps, by its place in the plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Job {
    Stage(usize),
    Warmup,
    OnReady(usize),
    OnStop(usize),
    Until,
    BeforeExit(usize),
}

/// Tells a job's results from those of one that has been dropped.
pub type Ticket = u64;

/// What an agent that restarts needs from the one before it. The kubelet never restarts a sidecar
/// in a pod that is ending, so no stop is among it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Saved {
    pub served: bool,
    pub start: Start,
    pub app_listeners: BTreeSet<u64>,
}

impl Job {
    /// Its name as the policy has it, with what went wrong.
    pub fn describe(self, plan: &Plan, problem: Option<&str>) -> String {
        let name = match self {
            Self::Stage(index) => format!("stage {}", plan.startup.stages.get(index).map_or("", |stage| &stage.name)),
            Self::Warmup => "warm-up".into(),
            Self::OnReady(index) => format!("onReady[{index}]"),
            Self::OnStop(index) => format!("onStop[{index}]"),
            Self::Until => "until".into(),
            Self::BeforeExit(index) => format!("beforeExit[{index}]"),
        };
        format!("{name}: {}", problem.unwrap_or("not finished"))
    }
}
