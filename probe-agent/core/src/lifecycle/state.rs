//! The lifecycle's states, and what each means to the kubelet, the registry, the proxy and people.

use super::{
    cause::Cause,
    messages::{Job, Shedding},
    phase::Phase,
    pod::Pod,
    saved::SavedStart,
    start::{self, Start},
    stop::{StateAtStop, Stop},
};
use crate::{Time, traffic::Watch};

#[derive(Clone, Debug)]
pub enum State {
    Starting(Start),
    Serving,
    Stopping(Box<Stop>),
    /// The pod is ending, and the app was drained and released before that was known. If the app
    /// has in fact restarted since, its hook comes again and begins another stop.
    Ended(StateAtStop),
}

impl State {
    pub fn resume(saved: &SavedStart) -> Self {
        match *saved {
            SavedStart { serving: true, .. } => Self::Serving,
            SavedStart { working: true, jobs_done, .. } => Self::Starting(Start::Working { current: jobs_done }),
            SavedStart { jobs_done, .. } => Self::Starting(Start::Checking { next: jobs_done }),
        }
    }

    /// `None` if what was saved before still holds.
    pub fn to_save(&self, pod: &Pod) -> Option<SavedStart> {
        let common = SavedStart {
            announced: pod.step_runner_waits,
            warning: pod.start_warning.clone(),
            warmup: pod.warmup,
            weight_percent: pod.weight_percent(),
            ..SavedStart::default()
        };
        match self {
            Self::Starting(start) => {
                let working = matches!(start, Start::Working { .. });
                Some(SavedStart { jobs_done: start.jobs_done(), working, ..common })
            }
            Self::Serving => Some(SavedStart { jobs_done: start::jobs(&pod.plan).count(), serving: true, ..common }),
            Self::Stopping(stop) if stop.app_has_gone => {
                Some(SavedStart { warmup: None, weight_percent: None, ..common })
            }
            Self::Stopping(_) | Self::Ended(_) => None,
        }
    }

    pub fn phase(&self, pod: &Pod) -> Phase {
        match self {
            Self::Starting(start) => start.phase(pod),
            Self::Serving => Phase::Serving,
            Self::Stopping(stop) => stop.phase(),
            Self::Ended(_) => Phase::Released,
        }
    }

    /// Whether the app is starting or serving, and so is probed.
    pub fn is_up(&self) -> bool {
        matches!(self, Self::Starting(_) | Self::Serving)
    }

    /// Whether the pod may be Ready. The agent can't always tell, and must then protect it as if it were.
    pub fn may_take_traffic(&self, pod: &Pod, now: Time) -> bool {
        self.is_up() && !self.holds_back(pod) && pod.readiness.may_be_ready(&pod.plan, now)
    }

    /// Whether the start's steps or the annotation `lull.dev/out-of-service` keep the pod unready.
    fn holds_back(&self, pod: &Pod) -> bool {
        pod.out_of_service || (matches!(self, Self::Starting(_)) && pod.plan.has_start_steps())
    }

    /// Where the pod stands, for a stop that begins now.
    pub fn state_at_stop(&self, pod: &Pod, now: Time) -> StateAtStop {
        match self {
            Self::Starting(_) | Self::Serving if self.may_take_traffic(pod, now) => StateAtStop::Ready,
            Self::Starting(_) if pod.served => StateAtStop::Restarting,
            Self::Starting(_) => StateAtStop::NeverServed,
            Self::Serving => StateAtStop::Unready,
            Self::Stopping(stop) => stop.state_at_stop,
            Self::Ended(state_at_stop) => *state_at_stop,
        }
    }

    /// The job that should be running.
    pub fn job(&self, pod: &Pod) -> Option<Job> {
        match self {
            Self::Starting(start) => start.running_job(&pod.plan),
            Self::Stopping(stop) => stop.job(),
            Self::Serving | Self::Ended(_) => None,
        }
    }

    /// The registry follows the pod's readiness, once the start's jobs are done.
    pub fn belongs_in_registry(&self, pod: &Pod, now: Time) -> bool {
        let has_started = match self {
            Self::Starting(start) => start.pending_job(&pod.plan).is_none(),
            Self::Serving => true,
            Self::Stopping(_) | Self::Ended(_) => false,
        };
        has_started && !pod.out_of_service && pod.is_healthy(now)
    }

    pub fn needs_step_runner(&self, pod: &Pod) -> bool {
        match self {
            Self::Starting(_) | Self::Serving if pod.plan.containers.iter().any(|it| it.copies_exec_probe()) => true,
            Self::Starting(start) => start.pending_job(&pod.plan).is_some(),
            // A runner that comes after the app has gone belongs to the next start.
            Self::Stopping(stop) => stop.app_has_gone && stop.cause() != Cause::Deletion,
            Self::Serving | Self::Ended(_) => false,
        }
    }

    pub fn watch(&self, pod: &Pod, now: Time) -> Watch {
        match self {
            Self::Serving => Watch::Learn,
            Self::Starting(_) if pod.readiness.has_listened() && self.may_take_traffic(pod, now) => Watch::Learn,
            Self::Starting(_) | Self::Ended(_) => Watch::Off,
            Self::Stopping(stop) if stop.is_over() && stop.cause() != Cause::Deletion => Watch::Off,
            Self::Stopping(stop) if stop.phase() >= Phase::Draining => Watch::Work,
            Self::Stopping(_) => Watch::Arrivals,
        }
    }

    /// Whether the app may begin its exit at any moment, or has.
    pub fn watches_exit(&self) -> bool {
        let Self::Stopping(stop) = self else { return false };
        stop.is_only_observed()
            || stop.phase() >= if stop.own_hooks_are_due { Phase::Draining } else { Phase::Finishing }
    }

    pub fn blockers(&self, pod: &Pod, now: Time) -> Vec<String> {
        if !self.is_up() {
            return vec!["the app is stopping".into()];
        }
        let mut blockers = pod.readiness.blockers(&pod.plan, now);
        if let Self::Starting(start) = self {
            blockers.extend(start.blocker(pod, now));
            if pod.plan.has_start_steps() && pod.readiness.awaits_only_followed_probes(&pod.plan, now) {
                blockers.push("the steps wait for that: if it needs one, set startup.followProbes: false".into());
            }
        }
        if pod.out_of_service {
            blockers.push("the annotation lull.dev/out-of-service is set".into());
        }
        blockers
    }

    pub fn warnings(&self, pod: &Pod) -> Vec<String> {
        let mut warnings = Vec::from_iter(pod.start_warning.clone());
        // During a start, a problem with the registry is among the blockers instead.
        if let Some(problem) = pod.registration.problem()
            && !matches!(self, Self::Starting(_))
        {
            warnings.push(problem.into());
        }
        warnings
    }

    /// The answer to the kubelet's probe of one container, or with `None` of the agent.
    pub fn is_ready_for_kubelet(&self, pod: &Pod, container: Option<&str>, now: Time) -> bool {
        match self {
            _ if pod.is_only_observed() => !pod.out_of_service,
            Self::Starting(_) | Self::Serving => {
                let is_held_back = container.is_none() && self.holds_back(pod);
                !is_held_back && !pod.readiness.blocks(&pod.plan, container, now)
            }
            Self::Stopping(stop) => stop.keeps_serving(now),
            Self::Ended(state_at_stop) => pod.plan.shutdown.keep_serving && *state_at_stop == StateAtStop::Ready,
        }
    }

    pub fn shedding(&self, pod: &Pod, now: Time) -> Shedding {
        let app_was_replaced = match self {
            Self::Starting(_) => pod.served && !self.may_take_traffic(pod, now),
            Self::Serving => false,
            Self::Stopping(stop) if stop.phase() >= Phase::Draining => {
                return Shedding::Firmly { streams: stop.time_to_close_streams() };
            }
            Self::Stopping(stop) => pod.served && (stop.app_has_gone || stop.state_at_stop == StateAtStop::Restarting),
            Self::Ended(state_at_stop) => *state_at_stop != StateAtStop::Ready,
        };
        let app_port_is_closed = pod.plan.proxy.iter().any(|port| pod.readiness.is_closed(port.app_port));
        if app_was_replaced || app_port_is_closed {
            // Without the proxy, the app's exit would have closed its clients' connections.
            Shedding::Firmly { streams: None }
        } else if pod.out_of_service || !self.is_up() {
            Shedding::Politely
        } else {
            Shedding::Off
        }
    }
}
