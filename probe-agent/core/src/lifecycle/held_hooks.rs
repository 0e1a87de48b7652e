//! The preStop hooks that hold SIGTERM back until the agent releases them.

use super::{app_process::AppProcess, messages::Effect};
use crate::Time;
use lull_plan::{Container, Plan};
use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

/// How long a helper container that may simply be restarting waits for a sign that the pod is ending.
const RESTARTING_HELPER_WAIT: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, Default)]
pub struct HeldHooks {
    /// When each container's hook came.
    held: BTreeMap<String, Time>,
    /// Whether each container's own hook succeeded, for those that have ended.
    own_hooks: BTreeMap<String, bool>,
    /// The containers whose own hook has had its cue.
    cued: BTreeSet<String>,
}

/// What is known of the app while a helper's hook is held outside a stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum App {
    /// The app may still need its helpers.
    Running,
    /// The app has been released, and is seen to be still running.
    Exiting,
    /// The app has been drained and released already.
    Released,
}

impl HeldHooks {
    /// A hook that is delivered twice counts from its first delivery.
    pub fn hold(&mut self, container: String, now: Time) {
        // Each delivery runs the container's own hook, as it would without Lull.
        self.cued.remove(&container);
        self.held.entry(container).or_insert(now);
    }

    pub fn forget(&mut self, container: &str) {
        self.held.remove(container);
        self.cued.remove(container);
    }

    /// Starts the own hooks of all the regular containers together, as the kubelet would. One may wait for another.
    pub fn cue_own_hooks(&mut self, plan: &Plan, effects: &mut Vec<Effect>) {
        for container in plan.containers.iter().filter(|container| plan.runs_own_hook_on_cue(container)) {
            if self.holds(&container.name) && self.cued.insert(container.name.clone()) {
                effects.push(Effect::RunOwnHook(container.name.clone()));
            }
        }
    }

    pub fn note_own_hook(&mut self, container: String, succeeded: bool) {
        self.own_hooks.insert(container, succeeded);
    }

    pub fn holds(&self, container: &str) -> bool {
        self.held.contains_key(container)
    }

    pub fn holds_a_helper(&self, plan: &Plan) -> bool {
        self.held.keys().any(|name| *name != plan.app && !is_sidecar(plan, name))
    }

    pub fn holds_a_regular_container(&self, plan: &Plan) -> bool {
        self.held.keys().any(|name| !is_sidecar(plan, name))
    }

    /// `None` until the container's own hook has ended.
    pub fn own_hook_succeeded(&self, container: &str) -> Option<bool> {
        self.own_hooks.get(container).copied()
    }

    pub fn release(&mut self, container: &str, effects: &mut Vec<Effect>) {
        if self.held.remove(container).is_some() {
            self.own_hooks.remove(container);
            self.cued.remove(container);
            effects.push(Effect::Release(container.into()));
        }
    }

    pub fn release_all(&mut self, effects: &mut Vec<Effect>) {
        for container in self.held.keys().cloned().collect::<Vec<_>>() {
            self.release(&container, effects);
        }
    }

    /// Releases each container when its own hook would have ended without Lull. Most hooks run at their release.
    /// A mesh's proxy may have been told to drain already, and would then exit at once, so it outlives the app.
    pub fn release_as_without_lull(&mut self, plan: &Plan, app: AppProcess, now: Time, effects: &mut Vec<Effect>) {
        let app_runs = self.holds(&plan.app) || app.is_exiting(now);
        let must_wait = |container: &Container, came: Time| {
            let is_running_own_hook =
                plan.runs_own_hook_first(container) && self.own_hook_succeeded(&container.name).is_none();
            let hook_ends = came + if is_running_own_hook { plan.own_grace } else { container.sleep() };
            now < hook_ends || (app_runs && container.drain_request.is_some())
        };
        let is_due = |&(name, &came): &(&String, &Time)| !plan.container(name).is_some_and(|it| must_wait(it, came));
        for name in Vec::from_iter(self.held.iter().filter(is_due).map(|(name, _)| name.clone())) {
            self.release(&name, effects);
        }
    }

    pub fn holds_any(&self) -> bool {
        !self.held.is_empty()
    }

    /// Releases the helpers whose hook no stop has followed, as they alone are restarting.
    pub fn release_lone_helpers(&mut self, plan: &Plan, app: App, now: Time, effects: &mut Vec<Effect>) {
        let awaits_exit = |name: &str| {
            app == App::Exiting && plan.container(name).is_some_and(|container| plan.outlives_app(container))
        };
        let is_due =
            |(name, came): &(&String, &Time)| !awaits_exit(name) && now >= **came + self.lone_wait(plan, name, app);
        let due: Vec<String> = self.held.iter().filter(is_due).map(|(container, _)| container.clone()).collect();
        for container in due {
            self.release(&container, effects);
        }
    }

    fn lone_wait(&self, plan: &Plan, name: &str, app: App) -> Duration {
        let limits = plan.shutdown.limits;
        let container = plan.container(name);
        let mut wait = RESTARTING_HELPER_WAIT.max(container.map(Container::sleep).unwrap_or_default());
        // With no probe to restart it, the helper is far more likely ahead of a deletion's other hooks.
        if app == App::Running && plan.probe_grace(name).is_none() {
            wait = wait.max(limits.max_wait);
        }
        let has_own_hook = container.is_some_and(|container| plan.runs_own_hook_first(container));
        if has_own_hook && self.own_hook_succeeded(name).is_none() {
            wait = wait.max(limits.leave);
        }
        wait
    }
}

fn is_sidecar(plan: &Plan, name: &str) -> bool {
    plan.container(name).is_some_and(|container| container.sidecar)
}
