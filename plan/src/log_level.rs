//! How much a program of Lull's logs.

use serde::{Deserialize, Serialize};

/// From the quietest: error, warn, info and debug.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    Error,
    Warn,
    Debug,
    /// Also stands for a level that a later release added, since an older agent may be handed a newer plan.
    #[default]
    #[serde(other)]
    Info,
}
