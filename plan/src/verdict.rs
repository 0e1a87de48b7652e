//! What SIGTERM did, as the agent saw it.

use crate::{is_default, millis};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{fmt, time::Duration};

/// An app that lets this long pass between two steps of its exit does so on purpose.
const DELIBERATE: Duration = Duration::from_secs(2);

/// What the app's exit did to its clients. Each count is a lower bound.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Verdict {
    /// Requests whose connection ended before their answer.
    #[serde(skip_serializing_if = "is_default")]
    pub cut: u32,
    /// Connections that were refused once the app had closed its port.
    #[serde(skip_serializing_if = "is_default")]
    pub refused: u32,
    /// Connections that the app closed abruptly, and whose protocol hides whether a request was open.
    #[serde(skip_serializing_if = "is_default")]
    pub unclear: u32,
    /// WebSockets and event streams that the proxy closed once the drain was over.
    #[serde(skip_serializing_if = "is_default")]
    pub closed_streams: u32,
    /// The event streams among those that may have been answers with more to come.
    #[serde(skip_serializing_if = "is_default")]
    pub cut_streams: u32,
    /// Clients were still opening connections when the app closed its port.
    #[serde(skip_serializing_if = "is_default")]
    pub still_connecting: bool,
    /// The milliseconds from SIGTERM until the app closed a port, or else had ended.
    #[serde(with = "millis", rename = "listenedMs", skip_serializing_if = "is_default")]
    #[schemars(with = "u64")]
    pub listened: Duration,
    /// The milliseconds from SIGTERM until the app had ended.
    #[serde(with = "millis", rename = "exitMs", skip_serializing_if = "is_default")]
    #[schemars(with = "u64")]
    pub exit: Duration,
}

impl Verdict {
    pub fn lost(&self) -> u32 {
        self.cut.saturating_add(self.refused)
    }

    pub fn is_clean(&self) -> bool {
        self.exit_was_clean() && self.cut_streams == 0
    }

    /// Whether nothing was lost to the app's own exit.
    pub fn exit_was_clean(&self) -> bool {
        self.lost() == 0 && self.unclear == 0 && !self.still_connecting
    }

    /// Whether the app went on serving after SIGTERM, as one does that tells its balancer itself.
    pub fn served_on(&self) -> bool {
        self.listened >= DELIBERATE
    }

    /// Whether the app closed a port well before it ended, and so had taken notice of SIGTERM.
    pub fn stopped_listening(&self) -> bool {
        self.exit.saturating_sub(self.listened) >= DELIBERATE
    }

    /// Whether clients had yet to learn of the stop when the app closed its port.
    pub fn came_too_soon(&self) -> bool {
        self.refused > 0 || self.still_connecting
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.lost() {
            0 if self.is_clean() => f.write_str("No request was lost"),
            0 => f.write_str("May have lost requests"),
            1 => f.write_str("Lost at least 1 request"),
            lost => write!(f, "Lost at least {lost} requests"),
        }
    }
}
