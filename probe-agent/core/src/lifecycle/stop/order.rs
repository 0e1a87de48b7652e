//! Which containers wait for the app's exit, and for how long.

use super::{data::Stop, stage::Stage};
use crate::{
    Time,
    lifecycle::{cause::Cause, pod::Pod},
    traffic::Holder,
};
use lull_plan::{CallerClass, Container};
use std::time::Duration;

/// Clients that sent a request this recently are taken to be still calling.
const STILL_CALLING: Duration = Duration::from_secs(1);

impl Stop {
    /// The helpers that may have SIGTERM although the app has yet to exit.
    pub fn helpers_to_release(&self, now: Time) -> &[String] {
        match &self.stage {
            Stage::Exiting { free_helpers } if now >= self.helpers_held_until => free_helpers,
            _ => &[],
        }
    }

    /// Whether the helpers stop with the app. In a restart they don't, and the stop holds nothing for them.
    pub(super) fn helpers_are_stopping(&self, pod: &Pod) -> bool {
        self.cause() == Cause::Deletion || pod.hooks.holds_a_helper(&self.plan)
    }

    pub(super) fn helpers_must_wait(&self, pod: &Pod, now: Time) -> bool {
        let plan = &self.plan;
        // Under a short deadline the helpers need their share of it too.
        let limit = match self.short_grace {
            Some(_) => self.began + self.budget().hold,
            None => self.began + plan.shutdown.limits.hold() + plan.shutdown.helper_delay,
        };
        let awaits_exit =
            pod.app_process.is_exiting(now) && plan.containers.iter().any(|other| plan.outlives_app(other));
        self.helpers_are_stopping(pod) && !self.hurried && now < limit && (awaits_exit || now < self.helpers_held_until)
    }

    pub(super) fn helpers_free_to_stop(&self, now: Time) -> Vec<String> {
        let app_sleep = self.plan.container(&self.plan.app).map(Container::sleep).unwrap_or_default();
        // A longer sleep than the app's has always put a helper after it.
        let is_free = |helper: &&Container| {
            !self.plan.outlives_app(helper) || (helper.sleep() <= app_sleep && self.is_busy_front(helper, now))
        };
        self.plan.helpers().filter(is_free).map(|helper| helper.name.clone()).collect()
    }

    /// Whether clients still reach the app through this helper. Left without the app, it would answer them
    /// with errors. If it stops too, it closes their connections and they go to another pod.
    fn is_busy_front(&self, helper: &Container, now: Time) -> bool {
        let Some(Holder::Caller(caller)) = self.traffic_details.holder else { return false };
        let still_calls = self.traffic_details.last_request.is_some_and(|sent| now <= sent + STILL_CALLING);
        if !still_calls || !matches!(caller.class, CallerClass::Client | CallerClass::Pinned) {
            return false;
        }
        if caller.address.is_loopback() && !self.plan.callers.meshed {
            // This is the front's own call to the app, which doesn't show which helper made it.
            return !helper.ports.is_empty() && !self.plan.callers.helper_ports.contains(&caller.port);
        }
        helper.ports.contains(&caller.port)
    }
}
