//! The order in which a pod's containers stop, and what becomes of their own preStop hooks.

use crate::{
    handlers::Hook,
    mesh::{self, ISTIO_PROXY, Mesh},
    model::{PodModel, Role, RunningContainer},
    skip::Skip,
    sleep,
};
use lull_crds::Helpers;
use lull_plan::{OwnHook, Plan};
use std::{collections::BTreeSet, time::Duration};

pub struct Order<'a> {
    pub helpers_outlive_app: bool,
    /// An `exec` hook that only sleeps becomes a floor of the wait, and is not run.
    sleeps_are_floors: bool,
    hold_sidecars: &'a [String],
    /// The kubelet would have cut a longer sleep short.
    longest_sleep: Duration,
}

/// What the plan says of one container's preStop hook.
#[derive(Default)]
pub struct StopHook {
    pub own_hook: Option<OwnHook>,
    pub sleep_command: Vec<String>,
    pub holds_sidecar: bool,
}

impl<'a> Order<'a> {
    pub fn new(policy: &'a lull_crds::Shutdown, pod: &PodModel, observes: bool) -> Self {
        let helpers = || pod.containers.iter().filter(|container| container.role == Role::Helper);
        // A helper with no sleep stops before any that has one. A mesh's proxy means nothing by that.
        let sleepless = || helpers().filter(|helper| own_sleep(helper).is_none() && !mesh::is_proxy(helper.name));
        let helper_sleeps: BTreeSet<Duration> = helpers().filter_map(own_sleep).collect();
        let helpers_differ = helper_sleeps.len() + usize::from(sleepless().next().is_some()) > 1;
        // The first container may be a pooler that sleeps for the sake of a worker, which has no port.
        let may_have_a_worker = policy.helpers.is_none() && sleepless().any(|helper| helper.ports.is_empty());
        let shortest = if may_have_a_worker { Some(Duration::ZERO) } else { helper_sleeps.first().copied() };
        // Sleeps of different lengths give an order. Lull's own can stand for it only if that is the app and then the rest.
        let a_helper_goes_first = shortest.is_some_and(|shortest| Some(shortest) < own_sleep(&pod.app));
        let after_app = policy.helpers.map_or(!a_helper_goes_first, |helpers| helpers == Helpers::AfterApp);
        let a_helper_goes_later = helper_sleeps.last().copied() > own_sleep(&pod.app);
        let order_is_kept = !a_helper_goes_first && !helpers_differ && (after_app || !a_helper_goes_later);
        Self {
            helpers_outlive_app: after_app && helpers().next().is_some(),
            // In an observed pod the kubelet runs each sleep, and the agent needs only its length.
            sleeps_are_floors: observes || (policy.existing_hook.is_none() && order_is_kept),
            hold_sidecars: policy.hold_sidecars.as_deref().unwrap_or_default(),
            longest_sleep: pod.grace,
        }
    }

    /// Skips the pod if the container's own hook would be lost.
    pub fn stop_hook(&self, container: &RunningContainer) -> Result<StopHook, Skip> {
        let is_sidecar = container.role == Role::NativeSidecar;
        // Such a sidecar gets no hook of Lull's, so the kubelet still runs its own.
        if is_sidecar && !self.holds(container) {
            return Ok(StopHook::default());
        }
        let own_hook = match &container.handlers.stop_hook {
            Hook::Absent => None,
            Hook::Supported(hook) => Some(hook.clone()),
            Hook::Unsupported => return Err(Skip::UnsupportedStopHook { container: container.name.into() }),
        };
        let sleep = match &own_hook {
            Some(OwnHook::Exec(command)) => sleep::length(command).map(|length| (length, command.clone())),
            Some(OwnHook::HttpGet(_) | OwnHook::Sleep(_)) | None => None,
        };
        let Some((length, sleep_command)) = sleep else {
            return Ok(StopHook { own_hook, sleep_command: Vec::new(), holds_sidecar: is_sidecar });
        };
        let own_hook =
            if self.sleeps_are_floors { Some(OwnHook::Sleep(length.min(self.longest_sleep))) } else { own_hook };
        Ok(StopHook { own_hook, sleep_command, holds_sidecar: is_sidecar })
    }

    pub fn warning(&self, container: &RunningContainer) -> Option<String> {
        let name = container.name;
        if container.role == Role::NativeSidecar {
            let may_quit_early = does_more_than_sleep(container) && !self.holds(container) && !mesh::is_proxy(name);
            return may_quit_early.then(|| {
                format!(
                    "the preStop hook of the native sidecar {name} runs at once, while the app still drains: \
                     if that makes it quit and the app needs it, add {name} to shutdown.holdSidecars"
                )
            });
        }
        if self.hold_sidecars.iter().any(|listed| listed == name) {
            return Some(format!("{name} is no native sidecar, so listing it in shutdown.holdSidecars does nothing"));
        }
        let Some(OwnHook::Exec(command)) = self.stop_hook(container).ok()?.own_hook else { return None };
        let mut words = command.iter().flat_map(|argument| argument.split_whitespace());
        let sleeps = words.any(|word| word == "sleep" || word.ends_with("/sleep"));
        sleeps.then(|| {
            format!(
                "the preStop hook of container {name} sleeps, which adds to the drain: \
                 if the sleep only waits for traffic to stop, remove it"
            )
        })
    }

    fn holds(&self, sidecar: &RunningContainer) -> bool {
        let is_listed = self.hold_sidecars.iter().any(|name| name == sidecar.name);
        sidecar.handlers.must_be_held || (is_listed && does_more_than_sleep(sidecar))
    }
}

/// As a regular container, Istio's proxy lingers for 5 s after SIGTERM unless it was told to drain before. That time
/// is of no use once everything else that could call through it has exited.
pub fn drain_mesh_proxy(mesh: Option<&Mesh>, plan: &mut Plan) {
    let Some(Mesh::Istio(istio)) = mesh else { return };
    let is_last_to_stop = plan.shutdown.helpers_outlive_app && plan.helpers().all(|helper| helper.name == ISTIO_PROXY);
    if !is_last_to_stop || istio.has_own_drain || plan.callers.ignores_mesh {
        return;
    }
    let proxy = plan.containers.iter_mut().find(|container| container.name == ISTIO_PROXY);
    if let Some(proxy) = proxy.filter(|proxy| !proxy.sidecar && proxy.own_hook.is_none()) {
        proxy.drain_request = Some(istio.drain_request());
    }
}

/// `None` unless the container's own hook sleeps for some time, and does nothing else.
fn own_sleep(container: &RunningContainer) -> Option<Duration> {
    let length = match &container.handlers.stop_hook {
        Hook::Supported(OwnHook::Sleep(length)) => *length,
        Hook::Supported(OwnHook::Exec(command)) => sleep::length(command)?,
        Hook::Supported(OwnHook::HttpGet(_)) | Hook::Absent | Hook::Unsupported => return None,
    };
    (!length.is_zero()).then_some(length)
}

fn does_more_than_sleep(container: &RunningContainer) -> bool {
    match &container.handlers.stop_hook {
        Hook::Absent | Hook::Supported(OwnHook::Sleep(_)) => false,
        Hook::Supported(OwnHook::Exec(command)) => sleep::length(command).is_none(),
        Hook::Supported(OwnHook::HttpGet(_)) | Hook::Unsupported => true,
    }
}
