//! A model of the verdict that the agent would give. It knows only what happens while the agent lives.

use crate::{
    callers::{Connections, Role},
    mix::App,
    script::Request,
};
use lull_plan::Verdict;
use std::time::Duration;

/// The agent outlives its app by about this long, and watches a closed port for longer if it has just been called.
const AGENT_OUTLIVES: f64 = 0.03;
const TIME_TO_COME_BACK: f64 = 0.5;
/// A graceful app gives its requests this long.
const APP_TIMEOUT: f64 = 30.0;

pub fn verdict(requests: &[Request], app: App, sigterm: f64) -> Verdict {
    let open = || requests.iter().filter(|request| request.sent < sigterm && sigterm < request.answered);
    let is_blunt = app == App::Blunt;
    let last_answer = open().filter(|it| it.role != Role::Subscriber).map(|it| it.answered).fold(sigterm, f64::max);
    let exit = if is_blunt { sigterm } else { last_answer.min(sigterm + APP_TIMEOUT) };

    let is_shared = |request: &&Request| request.connections == Connections::Shared;
    // An app that tells its own balancer serves until that has heard.
    let cut = open().filter(|it| is_blunt && it.role != Role::Announced && !is_shared(it)).count();
    let was_just_called = requests.iter().any(|it| (sigterm - 1.0..sigterm).contains(&it.sent));
    let watched_until = (exit + AGENT_OUTLIVES).max(if was_just_called { sigterm + TIME_TO_COME_BACK } else { 0.0 });
    let is_late = |it: &&Request| it.role == Role::Client && (sigterm..watched_until).contains(&it.sent);
    Verdict {
        cut: cut as u32,
        refused: requests.iter().filter(is_late).count() as u32,
        unclear: u32::from(is_blunt && requests.iter().any(|it| is_shared(&it) && it.role == Role::Pinned)),
        listened: Duration::from_secs(if requests.iter().any(|it| it.role == Role::Announced) { 8 } else { 0 }),
        ..Verdict::default()
    }
}
