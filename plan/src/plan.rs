//! A policy resolved against one pod: all that the agent is told.

use crate::{
    CallerRules, Check, DecodeError, Http, LogLevel, ProxiedPort, Registry, Startup, StopSteps, Version, is_default,
    millis,
};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeSet, time::Duration};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub version: Version,
    /// The policy that this plan was made from.
    pub policy: String,
    /// The agent only watches. The pod has none of Lull's hooks, and the kubelet doesn't probe the agent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub observes: bool,
    pub agent_port: u16,
    /// The container whose restart drains the pod.
    pub app: String,
    pub ports: Ports,
    #[serde(default, skip_serializing_if = "is_default")]
    pub callers: CallerRules,
    /// Regular containers and native sidecars, without the agent.
    pub containers: Vec<Container>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub startup: Startup,
    #[serde(default, skip_serializing_if = "is_default")]
    pub registry: Option<Registry>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub stop_steps: StopSteps,
    #[serde(default, skip_serializing_if = "is_default")]
    pub proxy: Vec<ProxiedPort>,
    pub shutdown: Shutdown,
    /// The grace period that the pod asked for itself.
    #[serde(with = "millis")]
    pub own_grace: Duration,
    /// `None` leaves the level to the agent's flag, or to its default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub log_level: Option<LogLevel>,
}

/// Which of the pod's ports carry traffic.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ports {
    /// `None` stands for every port that something in the pod listens on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub only: Option<BTreeSet<u16>>,
    pub ignored: BTreeSet<u16>,
    /// The pod is not ready until all of these listen.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub required: BTreeSet<u16>,
    /// What an app with no probe declares. The pod waits a while for one of these to listen.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub expected: BTreeSet<u16>,
    /// Outside a pod nothing is declared, so the wait is for any port at all.
    #[serde(rename = "expectsAny", skip_serializing_if = "is_default")]
    pub expects_any: bool,
    /// The network namespace's count of datagrams is that of the pod's traffic.
    #[serde(rename = "countsDatagrams", skip_serializing_if = "is_default")]
    pub counts_datagrams: bool,
    /// Others use the network namespace too, so its counters say nothing of the pod.
    #[serde(rename = "sharesNetwork", skip_serializing_if = "is_default")]
    pub shares_network: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub name: String,
    /// A native sidecar. The kubelet stops it last, so it needs no hook.
    pub sidecar: bool,
    /// A native sidecar that has Lull's hook all the same, so that its own runs only once the app has exited.
    #[serde(skip_serializing_if = "is_default")]
    pub held: bool,
    /// Its declared TCP ports.
    pub ports: BTreeSet<u16>,
    /// The agent's copy of its readiness probe.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub readiness: Option<Probe>,
    /// The agent's copy of its startup probe.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub startup: Option<Probe>,
    /// It has a probe that the agent can't copy, so only a brief can tell that it is ready.
    #[serde(skip_serializing_if = "is_default")]
    pub awaits_brief: bool,
    /// Its readiness probe asks the agent, at `/kubelet/NAME`. Only pods of 0.2.0 and earlier have this or the next two.
    pub delegated: bool,
    /// Its `exec` readiness probe, which the kubelet runs through Lull's hook.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exec_readiness: Option<ExecReadiness>,
    /// The container is delegated and has a startup probe, which has passed once the kubelet asks the agent about it.
    #[serde(skip_serializing_if = "is_default")]
    pub has_startup_probe: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub liveness: Option<Liveness>,
    /// The grace period of a restart after its liveness or startup probe fails, if it has either.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probe_grace_seconds: Option<u32>,
    /// The preStop hook that it had before Lull's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub own_hook: Option<OwnHook>,
    /// That hook ends the container as SIGTERM would, so it runs only at the container's release.
    #[serde(skip_serializing_if = "is_default")]
    pub own_hook_quits: bool,
    /// The command of an `exec` hook that only sleeps. `own_hook` is a `Sleep`, unless the command is run to keep an order.
    #[serde(skip_serializing_if = "is_default")]
    pub sleep_command: Vec<String>,
    /// A request to make as soon as its hook is held, which starts the drain of a mesh's proxy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drain_request: Option<Http>,
    /// Its own postStart hook, if Lull's has taken that one's place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub own_start_hook: Option<OwnHook>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Probe {
    pub check: Check,
    #[serde(with = "millis")]
    pub initial_delay: Duration,
    #[serde(with = "millis")]
    pub period: Duration,
    #[serde(with = "millis")]
    pub timeout: Duration,
    pub success_threshold: u32,
    pub failure_threshold: u32,
}

/// What the agent needs to draw the kubelet's conclusions from the results of an `exec` probe.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ExecReadiness {
    pub success_threshold: u32,
    pub failure_threshold: u32,
}

/// The kubelet's liveness probe of a port.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Liveness {
    pub port: u16,
    #[serde(with = "millis")]
    pub period: Duration,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum OwnHook {
    Exec(Vec<String>),
    HttpGet(Http),
    Sleep(#[serde(with = "millis")] Duration),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Shutdown {
    /// The limit of a stop that ends the pod.
    pub limits: Limits,
    /// The limit of a stop that only restarts the app.
    pub restart_limits: Limits,
    /// What is left for the app after SIGTERM.
    #[serde(with = "millis")]
    pub exit_timeout: Duration,
    pub app_drains: bool,
    pub keep_serving: bool,
    /// Containers' own hooks run at the start of the stop.
    pub own_hooks_first: bool,
    /// Containers' own hooks wait for doubts too. With neither of these, they run once the sure reasons are over.
    #[serde(default, skip_serializing_if = "is_default")]
    pub own_hooks_last: bool,
    /// The policy's `exitTimeout`, if someone has set it and so has said how long the app's exit may take.
    #[serde(default, with = "millis::optional", skip_serializing_if = "is_default")]
    pub known_exit: Option<Duration>,
    /// The floor of the wait where evidence is thin. It has no effect unless it is above `min_wait`.
    #[serde(default, with = "millis", skip_serializing_if = "is_default")]
    pub thin_wait: Duration,
    /// Streams that will never end are waited for like any other response.
    #[serde(default, skip_serializing_if = "is_default")]
    pub waits_for_subscriptions: bool,
    /// The pauses that the app has made inside its responses don't prolong a drain.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ignores_pauses: bool,
    /// The pod was irreplaceable when it was admitted. Only plans of 0.2.0 have this: a brief tells it of other pods.
    #[serde(default, skip_serializing_if = "is_default")]
    pub no_successor: bool,
    /// The pod is held like any other, even if it is irreplaceable.
    #[serde(default, skip_serializing_if = "is_default")]
    pub waits_if_irreplaceable: bool,
    /// The pod's stop goes by nothing that its workload's earlier stops have shown.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ignores_history: bool,
    /// The pod's grace period, if that is too short for `limits` because its app is known to ignore SIGTERM.
    #[serde(default, with = "millis::optional", skip_serializing_if = "is_default")]
    pub short_grace: Option<Duration>,
    /// How much of `limits.min_wait` is there only for the containers' own sleeps.
    #[serde(default, with = "millis", skip_serializing_if = "is_default")]
    pub raised_by_sleep: Duration,
    /// Helper containers are held until the app has exited or used up `exit_timeout`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub helpers_outlive_app: bool,
    /// How much longer than `limits.hold()` a container that outlives the app may be held.
    #[serde(default, with = "millis", skip_serializing_if = "is_default")]
    pub helper_delay: Duration,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Limits {
    /// For the steps that come before the wait.
    #[serde(with = "millis")]
    pub leave: Duration,
    #[serde(with = "millis")]
    pub min_wait: Duration,
    #[serde(with = "millis")]
    pub max_wait: Duration,
    #[serde(with = "millis")]
    pub timeout: Duration,
    /// For the proxy to close the streams that are left after the drain.
    #[serde(default, with = "millis", skip_serializing_if = "is_default")]
    pub close_streams: Duration,
    /// For the steps that come just before SIGTERM.
    #[serde(default, with = "millis", skip_serializing_if = "is_default")]
    pub finish: Duration,
}

impl Plan {
    pub fn decode(json: &str) -> Result<Self, DecodeError> {
        <Version>::decode(json)
    }

    /// JSON with no `$` in it, since the kubelet expands `$(NAME)` and `$$` in a variable.
    pub fn encode(&self) -> Result<String, serde_json::Error> {
        Ok(serde_json::to_string(self)?.replace('$', r"\u0024"))
    }

    /// The plan of an agent that never calls the app.
    pub fn without_copies_of_probes(mut self) -> Self {
        for container in &mut self.containers {
            container.readiness = None;
            container.startup = None;
        }
        self
    }

    /// Whether the app's postStart hook leaves a process in its container that runs commands for the agent.
    pub fn has_step_runner(&self) -> bool {
        self.startup.runs_in_container() || self.containers.iter().any(Container::copies_exec_probe)
    }

    /// The proxied ports whose names the agent's container has taken.
    pub fn proxied_by_name(&self) -> impl Iterator<Item = &ProxiedPort> {
        self.proxy.iter().filter(|port| !port.redirected)
    }

    pub fn redirected(&self) -> impl Iterator<Item = &ProxiedPort> {
        self.proxy.iter().filter(|port| port.redirected)
    }

    /// Whether anything but probes stands between the app's start and its traffic.
    pub fn has_start_steps(&self) -> bool {
        self.startup != Startup::default() || self.registry.is_some()
    }

    /// The time over which the weight of the pod's entry rises. It is zero if there is no ramp.
    pub fn ramp(&self) -> Duration {
        self.registry.as_ref().and_then(Registry::entry).map_or(Duration::ZERO, |entry| entry.ramp)
    }

    pub fn container(&self, name: &str) -> Option<&Container> {
        self.containers.iter().find(|container| container.name == name)
    }

    /// Whether some container declares this TCP port.
    pub fn is_declared(&self, port: u16) -> bool {
        self.containers.iter().any(|container| container.ports.contains(&port))
    }

    /// The regular containers other than the app.
    pub fn helpers(&self) -> impl Iterator<Item = &Container> {
        self.containers.iter().filter(|container| !container.sidecar && container.name != self.app)
    }

    /// Whether this container is held until the app has exited.
    pub fn outlives_app(&self, container: &Container) -> bool {
        if container.sidecar { container.held } else { self.shutdown.helpers_outlive_app && container.name != self.app }
    }

    /// Whether this container has a hook to run before the drain.
    pub fn runs_own_hook_first(&self, container: &Container) -> bool {
        self.shutdown.own_hooks_first && container.runs_own_hook() && !container.sidecar
    }

    /// Whether this container's own hook starts together with the other regular containers', late in the stop.
    pub fn runs_own_hook_on_cue(&self, container: &Container) -> bool {
        let runs_at_release = container.own_hook_quits || !container.sleep_command.is_empty() || container.sidecar;
        !self.shutdown.own_hooks_first && container.runs_own_hook() && !runs_at_release
    }

    /// Whether doubts must not delay some container's own hook.
    pub fn has_urgent_own_hook(&self) -> bool {
        !self.shutdown.own_hooks_last && self.containers.iter().any(|container| self.runs_own_hook_on_cue(container))
    }

    /// How long after its SIGTERM a container would have been killed without Lull, or later if the policy says so.
    pub fn time_to_exit(&self) -> Duration {
        self.own_grace.max(self.shutdown.known_exit.unwrap_or_default())
    }

    /// How long the kubelet gives this container to stop when a probe restarts it. `None` if it has no such probe.
    pub fn probe_grace(&self, name: &str) -> Option<Duration> {
        let container = self.container(name)?;
        match (container.probe_grace_seconds, container.liveness) {
            (Some(seconds), _) => Some(Duration::from_secs(seconds.into())),
            // A plan of release 0.1 doesn't say, and its operator gave a probe at least this.
            (None, Some(_)) => Some(self.shutdown.restart_limits.hold() + self.shutdown.exit_timeout),
            (None, None) => None,
        }
    }
}

impl Ports {
    pub fn carries_traffic(&self, port: u16) -> bool {
        !self.ignored.contains(&port) && self.only.as_ref().is_none_or(|only| only.contains(&port))
    }
}

impl Probe {
    pub fn port(&self) -> Option<u16> {
        self.check.address().map(|address| address.port)
    }
}

impl Container {
    /// Whether the agent's copy of its readiness probe is a command, which the step runner stays to run.
    pub fn copies_exec_probe(&self) -> bool {
        self.readiness.as_ref().is_some_and(|probe| matches!(probe.check, Check::Exec(_)))
    }

    /// How long its own preStop hook would sleep, if that is all that it does.
    pub fn sleep(&self) -> Duration {
        if let Some(OwnHook::Sleep(sleep)) = self.own_hook { sleep } else { Duration::ZERO }
    }

    /// Whether it has a hook to run. A `sleep` is none: it only raises the waits.
    pub fn runs_own_hook(&self) -> bool {
        matches!(self.own_hook, Some(OwnHook::Exec(_) | OwnHook::HttpGet(_)))
    }
}

impl Shutdown {
    /// From the start of a stop until the app may be killed.
    pub fn longest(&self) -> Duration {
        self.limits.hold() + self.helper_delay + self.exit_timeout
    }
}

impl Limits {
    /// The longest that SIGTERM is held back.
    pub fn hold(&self) -> Duration {
        self.leave + self.max_wait + self.timeout + self.close_streams + self.finish
    }
}
