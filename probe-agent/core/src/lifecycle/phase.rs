//! The names that `/status` and the metrics give to the lifecycle's states.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Phase {
    Checking,
    Warming,
    Registering,
    Serving,
    Leaving,
    Waiting,
    Draining,
    Finishing,
    Released,
}
