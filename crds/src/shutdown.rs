//! How a pod stops: its limits, with their defaults, and its steps.

use crate::{Action, Check, Duration, duration::readable};
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::time;

/// This much time is kept free at the end of the grace period, for the kubelet's own delays.
pub const MARGIN: time::Duration = time::Duration::from_secs(5);

const MIN_WAIT: time::Duration = time::Duration::from_secs(2);
const MAX_WAIT: time::Duration = time::Duration::from_secs(30);
const TIMEOUT: time::Duration = time::Duration::from_secs(60);
const EXIT_TIMEOUT: time::Duration = time::Duration::from_secs(30);

const WAITS_CROSSED: &str = "minWait is longer than maxWait: lower minWait or raise maxWait";
const DEADLINE_TOO_NEAR: &str =
    "deadline must be at least minWait (2s if unset) plus a margin of 5s: raise deadline or lower minWait";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = add_rules)]
pub struct Shutdown {
    /// Actions that run in order when a stop begins, after the pod has left its registry. One that
    /// fails is reported, and the stop goes on. Default: none.
    #[schemars(length(max = 8))]
    pub on_stop: Option<Vec<Action>>,

    /// Checks that must all pass, within timeout, before the drain ends, such as a gauge of running
    /// jobs at 0. Default: none.
    #[schemars(length(max = 8))]
    pub until: Option<Vec<Check>>,

    /// Actions that run in order after the drain, just before SIGTERM. One that fails is reported,
    /// and the stop goes on. Default: none.
    #[schemars(length(max = 8))]
    pub before_exit: Option<Vec<Action>>,

    /// The pod keeps serving at least this long. Equal to maxWait, it is a fixed delay. A duration
    /// with its unit (ms, s, m or h). Default: 2s, or 5s with little traffic to judge by, or the
    /// registry's lag; or maxWait if that is shorter.
    pub min_wait: Option<Duration>,

    /// The longest to wait for traffic to stop arriving. A duration with its unit (ms, s, m or h).
    /// Default: 30s more than the registry's lag, or minWait if that is longer.
    pub max_wait: Option<Duration>,

    /// After the wait, the longest to wait for work in flight. A duration with its unit (ms, s, m
    /// or h). Default: 60s.
    pub timeout: Option<Duration>,

    /// The time left for the app after SIGTERM; never less than the pod's own grace period. A
    /// duration with its unit (ms, s, m or h). Default: 30s.
    pub exit_timeout: Option<Duration>,

    /// A cap on the whole stop, as on spot nodes. maxWait and timeout shrink to fit, down to
    /// minWait. A duration with its unit (ms, s, m or h). Default: no cap.
    pub deadline: Option<Duration>,

    /// Whether the app finishes its requests and sheds its connections on SIGTERM. If so, Lull
    /// waits only for new connections to stop, unless a mesh's proxy pools them. Default: false.
    pub app_drains: Option<bool>,

    /// Whether a deleted pod stays serving for the kubelet until the wait ends, so that kube-proxy
    /// can fall back to it when no other pod is ready. Default: true.
    pub keep_serving: Option<bool>,

    /// When the containers' own preStop hooks run: Before or After the drain. Default: once new
    /// connections have stopped and ordinary requests are done, but a hook that only sleeps runs
    /// beside the drain, and one that ends the app, such as nginx -s quit, after it.
    pub existing_hook: Option<ExistingHook>,

    /// What a drain does with streams that the app is never seen to end, such as event streams:
    /// HandOver to the app's or the proxy's shutdown, or Wait for them until timeout. Default: HandOver.
    pub subscriptions: Option<Subscriptions>,

    /// Whether to Learn how long the app pauses inside a response, and wait that long for a quiet
    /// connection, or to Ignore such pauses. Default: Learn.
    pub pauses: Option<Pauses>,

    /// When the other regular containers get SIGTERM: AfterApp, which is once the app has exited or
    /// used up its exitTimeout, or WithApp. Default: AfterApp.
    pub helpers: Option<Helpers>,

    /// Native sidecars whose own preStop hook runs only once the app has exited, by name. A name
    /// that a pod lacks is passed over. Default: none, so the kubelet runs such a hook at once.
    #[schemars(length(max = 16), inner(length(max = 63), regex(pattern = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$")))]
    pub hold_sidecars: Option<Vec<String>>,

    /// What to do for a pod that is a Service's only one and is replaced only once it has gone, such
    /// as a store's primary. With Hurry, it is not held for keep-alive connections, long-running
    /// requests or infrequent callers. With Wait, it is held like any other pod. Default: Hurry.
    pub without_successor: Option<WithoutSuccessor>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Subscriptions {
    #[default]
    HandOver,
    Wait,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Pauses {
    #[default]
    Learn,
    Ignore,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Helpers {
    #[default]
    AfterApp,
    WithApp,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum WithoutSuccessor {
    #[default]
    Hurry,
    Wait,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ExistingHook {
    Before,
    After,
}

impl Shutdown {
    pub fn min_wait(&self) -> time::Duration {
        match self.min_wait {
            Some(min_wait) => min_wait.get(),
            None => MIN_WAIT.min(self.max_wait.map_or(MAX_WAIT, Duration::get)),
        }
    }

    pub fn max_wait(&self) -> time::Duration {
        match self.max_wait {
            Some(max_wait) => max_wait.get(),
            None => MAX_WAIT.max(self.min_wait()),
        }
    }

    pub fn timeout(&self) -> time::Duration {
        self.timeout.map_or(TIMEOUT, Duration::get)
    }

    pub fn exit_timeout(&self) -> time::Duration {
        self.exit_timeout.map_or(EXIT_TIMEOUT, Duration::get)
    }

    pub fn app_drains(&self) -> bool {
        self.app_drains.unwrap_or(false)
    }

    pub fn keep_serving(&self) -> bool {
        self.keep_serving.unwrap_or(true)
    }

    /// Sets both waits of a spec that was filled in from presets and defaults. `own` is what the policy itself
    /// wrote, which always stands. A wait that it left unset is raised to cover the registry's `lag`.
    pub(crate) fn settle_waits(&mut self, own: &Self, lag: time::Duration) {
        let min_wait = match own.min_wait {
            Some(min_wait) => min_wait.get(),
            None => self.min_wait().max(lag),
        };
        let max_wait = match own.max_wait {
            Some(max_wait) => max_wait.get(),
            None if lag.is_zero() => self.max_wait().max(min_wait),
            None => self.max_wait().max(min_wait).max(lag + MAX_WAIT),
        };
        self.min_wait = Some(min_wait.min(max_wait).into());
        self.max_wait = Some(max_wait.into());
    }

    /// Applies the rules of `add_rules`, for a policy that the API server did not check.
    pub(crate) fn check(&self) -> Result<(), &'static str> {
        if self.min_wait() > self.max_wait() {
            return Err(WAITS_CROSSED);
        }
        let shortest_stop = self.min_wait.map_or(MIN_WAIT, Duration::get) + MARGIN;
        if self.deadline.is_some_and(|deadline| deadline.get() < shortest_stop) {
            return Err(DEADLINE_TOO_NEAR);
        }
        Ok(())
    }
}

fn add_rules(schema: &mut Schema) {
    // A field that can't be read has a message of its own, so these rules take it for unset.
    let is_set = |field: &str| format!("has(self.{field}) && {}", readable(&format!("self.{field}")));
    let has_min_wait = is_set("minWait");
    let has_max_wait = is_set("maxWait");
    let has_deadline = is_set("deadline");
    let min_wait = format!("({has_min_wait} ? duration(self.minWait) : duration('{MIN_WAIT:?}'))");
    let rules = json!([
        {
            "rule": format!("!({has_min_wait} && {has_max_wait}) || duration(self.minWait) <= duration(self.maxWait)"),
            "message": WAITS_CROSSED,
        },
        {
            "rule": format!("!({has_deadline}) || duration(self.deadline) >= {min_wait} + duration('{MARGIN:?}')"),
            "message": DEADLINE_TOO_NEAR,
        },
    ]);
    schema.insert("x-kubernetes-validations".into(), rules);
}
