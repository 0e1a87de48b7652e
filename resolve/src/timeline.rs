//! The limit of each phase of a stop, and the grace period that holds them all.

use lull_crds::{ExistingHook, MARGIN, Pauses, Subscriptions, WithoutSuccessor};
use lull_plan::{Action, Container, Limits, Shutdown, StopSteps, Timed};
use std::time::Duration;

/// An app that failed its liveness probe is probably hung, so its limits are short. The wait must
/// still cover the kubelet's next probe of the agent, and kube-proxy's sync.
const RESTART_WAIT: Duration = Duration::from_secs(10);
const RESTART_TIMEOUT: Duration = Duration::from_secs(5);
/// Where the evidence of a lull is thin, a pod waits as long as the sleep that most pods had before Lull.
const THIN_WAIT: Duration = Duration::from_secs(5);
/// What a pod whose app ignores SIGTERM gets for its drain, beside its wait.
const BRIEF_DRAIN: Duration = Duration::from_secs(3);

/// What a timeline is made from.
pub struct Needs<'a> {
    pub policy: &'a lull_crds::Shutdown,
    pub has_thin_floor: bool,
    pub own_grace: Duration,
    pub containers: &'a [Container],
    pub helpers_outlive_app: bool,
    pub steps: &'a StopSteps,
    pub has_registry: bool,
    pub has_proxy: bool,
    /// A policy, a preset or the chart sets how long some part of the stop may take.
    pub sets_a_limit: bool,
    pub ignores_history: bool,
    /// For an app that is known to ignore SIGTERM, how long its callers need it to be held.
    pub useful_hold: Option<Duration>,
}

pub struct Timeline {
    pub shutdown: Shutdown,
    pub grace: Duration,
    pub restart_grace: Duration,
    pub warnings: Vec<String>,
}

impl Timeline {
    pub fn new(needs: &Needs) -> Self {
        let &Needs { policy, has_thin_floor, own_grace, containers, helpers_outlive_app, steps, has_registry, .. } =
            needs;
        let own_hooks_first = policy.existing_hook == Some(ExistingHook::Before);
        let mut leave = total_timeout(&steps.on_stop);
        if has_registry {
            leave += lull_plan::DEREGISTRATION_LIMIT;
        }
        if own_hooks_first && containers.iter().any(|container| container.runs_own_hook() && !container.sidecar) {
            // Without Lull a hook could take the whole of the pod's grace period.
            leave = leave.max(own_grace);
        }
        // A container's own `sleep` hook becomes a floor for the wait.
        let min_wait = containers.iter().map(Container::sleep).fold(policy.min_wait(), Duration::max);
        let mut exit_timeout = policy.exit_timeout().max(own_grace);
        let mut limits = Limits {
            leave,
            min_wait,
            max_wait: policy.max_wait().max(min_wait),
            timeout: policy.timeout(),
            close_streams: Duration::ZERO,
            finish: total_timeout(&steps.before_exit),
        };

        // The app's exit comes before these containers' SIGTERM, and they then have as long for their own.
        let some_outlive_app = helpers_outlive_app || containers.iter().any(|container| container.held);
        let mut helper_delay = if some_outlive_app { exit_timeout } else { Duration::ZERO };

        let closes_streams = needs.has_proxy && !policy.app_drains();
        let mut close_streams = if closes_streams { limits.timeout / 2 } else { Duration::ZERO };

        let mut warnings = Vec::new();
        if let Some(deadline) = policy.deadline.map(lull_crds::Duration::get) {
            let room = deadline.saturating_sub(MARGIN);
            limits.min_wait = limits.min_wait.min(room);
            if room < exit_timeout + limits.min_wait {
                warnings.push(format!(
                    "a deadline of {deadline:?} leaves only minWait to drain, as {exit_timeout:?} are kept for the app's exit: \
                     lower exitTimeout and the pod's terminationGracePeriodSeconds"
                ));
                exit_timeout = room - limits.min_wait;
            }
            limits = shrink(limits, room - exit_timeout);
            // The drain gives up nothing for this. One that ends before its limits leaves the rest to the app's exit.
            helper_delay = helper_delay.min(room.saturating_sub(limits.hold() + exit_timeout));
            close_streams = close_streams.min(room.saturating_sub(limits.hold() + exit_timeout + helper_delay));
        }

        let restart_limits = Limits {
            min_wait: limits.min_wait.min(RESTART_WAIT),
            max_wait: limits.max_wait.min(RESTART_WAIT),
            timeout: limits.timeout.min(RESTART_TIMEOUT),
            ..limits
        };
        limits.close_streams = close_streams;
        let grace = |hold: Duration| (hold + exit_timeout + MARGIN).max(own_grace);
        let full_grace = grace(limits.hold() + helper_delay);
        let short_grace = needs.short_grace(limits).filter(|&short| short < full_grace);
        Self {
            grace: short_grace.unwrap_or(full_grace),
            restart_grace: grace(restart_limits.hold()),
            shutdown: Shutdown {
                limits,
                restart_limits,
                exit_timeout,
                app_drains: policy.app_drains(),
                keep_serving: policy.keep_serving(),
                own_hooks_first,
                own_hooks_last: policy.existing_hook == Some(ExistingHook::After),
                known_exit: policy.exit_timeout.map(|known| known.get().min(exit_timeout)),
                thin_wait: if has_thin_floor { THIN_WAIT.min(limits.max_wait) } else { Duration::ZERO },
                waits_for_subscriptions: policy.subscriptions == Some(Subscriptions::Wait),
                ignores_pauses: policy.pauses == Some(Pauses::Ignore),
                no_successor: false,
                waits_if_irreplaceable: policy.without_successor == Some(WithoutSuccessor::Wait),
                ignores_history: needs.ignores_history,
                short_grace,
                raised_by_sleep: limits.min_wait.saturating_sub(policy.min_wait()),
                helpers_outlive_app,
                helper_delay,
            },
            warnings,
        }
    }
}

impl Needs<'_> {
    /// An app that ignores SIGTERM sits out its whole grace period, and serves meanwhile. Limits that someone has set
    /// keep their room.
    fn short_grace(&self, limits: Limits) -> Option<Duration> {
        let hold = self.useful_hold.filter(|_| !self.ignores_history && !self.sets_a_limit)?;
        let wait = hold.max(THIN_WAIT).max(limits.min_wait);
        Some(self.own_grace + limits.leave + wait + BRIEF_DRAIN + limits.finish)
    }
}

fn total_timeout(actions: &[Timed<Action>]) -> Duration {
    actions.iter().map(|action| action.timeout).sum()
}

/// Shrinks all that lies above `min_wait` by one factor, until the hold fits in `room`.
fn shrink(limits: Limits, room: Duration) -> Limits {
    if limits.hold() <= room {
        return limits;
    }
    let spare = (room - limits.min_wait).as_millis();
    let wanted = (limits.hold() - limits.min_wait).as_millis();
    let scale = |limit: Duration| {
        let millis = (limit.as_millis() * spare).checked_div(wanted).unwrap_or(0);
        Duration::from_millis(u64::try_from(millis).unwrap_or(0))
    };
    Limits {
        leave: scale(limits.leave),
        max_wait: limits.min_wait + scale(limits.max_wait - limits.min_wait),
        timeout: scale(limits.timeout),
        finish: scale(limits.finish),
        ..limits
    }
}
