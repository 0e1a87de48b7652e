//! What goes into the lifecycle, and what comes out.

use super::{
    errors::{ProbeError, RegistryError},
    saved::Saved,
};
use crate::{
    Time,
    traffic::{Listener, Reading, Snapshot, TrafficDetails, Watch},
};
use lull_plan::{Brief, Plan, Report, StopStep, Verdict, WarmupResult};

#[derive(Clone, Debug)]
pub enum Event {
    /// What listens in the pod, or `None` if that can't be seen.
    Listening(Option<Vec<Listener>>),
    /// The result of a readiness probe that `Effect::Probe` asked for.
    Probed {
        container: String,
        began: Time,
        result: Result<(), ProbeError>,
    },
    /// The result of a startup probe that `Effect::Probe` asked for.
    StartupProbed {
        container: String,
        began: Time,
        result: Result<(), ProbeError>,
    },
    /// The result of an `exec` readiness probe that the kubelet ran through the hook.
    ExecProbed {
        container: String,
        began: Time,
        result: Result<(), ProbeError>,
    },
    /// The kubelet is asking about this container, which it does only once any startup probe has passed.
    KubeletAsking(String),
    /// The hook is killing the app of this container, whose shell may yet exit as if all was well.
    Killing(String),
    /// The operator's latest brief for this pod. A pod that has none has the default.
    Briefed(Brief),
    /// Whether the pod has the annotation `lull.dev/out-of-service`.
    OutOfService(bool),
    /// The step runner, which the app's postStart hook leaves behind, has connected and waits for
    /// `Effect::DismissStepRunner`. `new_start` is false when it has only reconnected to a restarted agent.
    StepRunner {
        new_start: bool,
    },
    /// The job has met a problem, and goes on trying.
    JobStuck {
        ticket: Ticket,
        problem: String,
    },
    /// The warm-up's job is about to end, with this result.
    Warmed {
        ticket: Ticket,
        result: WarmupResult,
    },
    JobEnded {
        ticket: Ticket,
        problem: Option<String>,
    },
    /// The result of the last try to carry out `Effect::SetListed(listed)` and read it back.
    Registry {
        listed: bool,
        result: Result<(), RegistryError>,
    },
    /// A container's preStop hook has begun, and waits for `Effect::Release`.
    Hook(String),
    /// A container's preStop hook has ended before its release, so it holds SIGTERM back no longer.
    HookLost(String),
    /// The app's hook is about to come, and `AppExited` will tell when its container has ended.
    AppWatched,
    AppExited,
    /// The app's hook has seen that no process of its container has a listening socket of any kind.
    AppListensOnNothing,
    /// When the app was sent the latest liveness probe that the kubelet has given up on and that it
    /// still has not answered. `None` if there is no such probe.
    UnansweredProbe(Option<Time>),
    /// A container's own hook, of the kind that runs before the drain, has ended.
    OwnHookEnded {
        container: String,
        succeeded: bool,
    },
    /// The agent's own preStop hook has run, which it does only when the whole pod ends.
    PodEnding,
    /// What the app's exit did, as `Effect::WatchExit` asked. The lifecycle adds its times.
    Judged {
        verdict: Verdict,
        port_closed: Option<Time>,
    },
    /// The agent has had SIGTERM, and exits once this step's effects are carried out.
    Terminated,
    /// Someone wants the stop's waits cut short. Its steps still run.
    Hurry,
    /// What else is known of the traffic in the `Traffic` event that follows. It decides nothing by itself.
    TrafficDetails(TrafficDetails),
    /// The traffic at this very moment.
    Traffic(Snapshot),
    /// Time has passed.
    Tick,
}

#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "a step has few effects, and none is stored")]
pub enum Effect {
    /// Begin this container's probes afresh, each after its initial delay if `delayed`.
    Probe {
        container: String,
        delayed: bool,
    },
    StopProbing,
    /// Drop the job that runs, and begin this one.
    Run(Option<(Ticket, Job)>),
    /// Have the pod in its registry, or out of it.
    SetListed(bool),
    /// Give the pod's entry this many hundredths of its full weight.
    SetWeight(u8),
    Watch(Watch),
    /// Begin or cease to watch what the app's exit does to its clients.
    WatchExit(bool),
    /// Let the step runner exit.
    DismissStepRunner,
    /// Have this container's preStop hook start the container's own.
    RunOwnHook(String),
    /// Let this container's preStop hook exit, once the container's own has.
    Release(String),
    Save(Saved),
    /// The account of the latest stop, which replaces any earlier one.
    Report(Report),
}

/// How the proxy moves clients to other pods.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shedding {
    #[default]
    Off,
    /// With `Connection: close` and GOAWAY, which lose nothing.
    Politely,
    /// The proxy closes idle connections too, and closes streams between these two times.
    Firmly { streams: Option<(Time, Time)> },
}

impl Event {
    /// The events that tell the lifecycle of one look at the traffic, in the order in which it must take them.
    pub fn from_reading(Reading { snapshot, details }: Reading) -> [Self; 2] {
        [Self::TrafficDetails(details), Self::Traffic(snapshot)]
    }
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

impl Job {
    /// What a report calls this job. `None` for the jobs of a start.
    pub(super) fn stop_step(self) -> Option<StopStep> {
        match self {
            Self::Stage(_) | Self::Warmup | Self::OnReady(_) => None,
            Self::OnStop(index) => Some(StopStep::OnStop(index)),
            Self::Until => Some(StopStep::Until),
            Self::BeforeExit(index) => Some(StopStep::BeforeExit(index)),
        }
    }

    /// The job's name as the policy has it, with what went wrong.
    pub fn describe(self, plan: &Plan, problem: Option<&str>) -> String {
        let name = match self {
            Self::Stage(index) => format!("stage {}", plan.startup.stages.get(index).map_or("", |stage| &stage.name)),
            Self::Warmup => "warm-up".into(),
            Self::OnReady(index) => format!("onReady[{index}]"),
            Self::OnStop(index) => StopStep::OnStop(index).to_string(),
            Self::Until => StopStep::Until.to_string(),
            Self::BeforeExit(index) => StopStep::BeforeExit(index).to_string(),
        };
        format!("{name}: {}", problem.unwrap_or("not finished"))
    }
}
