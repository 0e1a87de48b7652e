//! How much a program of Lull's logs.

use serde::{Deserialize, Serialize};
use std::str::FromStr;

/// The levels are error, warn, info and debug, from the quietest. `Info` is last only because serde needs it there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    Error,
    Warn,
    Debug,
    /// This also stands for a level that a later release added, since an older agent may be handed a newer plan.
    #[default]
    #[serde(other)]
    Info,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("write error, warn, info or debug")]
pub struct UnknownLogLevel;

/// Reads a flag's value. Unlike in a plan, an unknown level there is a mistake, and is refused.
impl FromStr for LogLevel {
    type Err = UnknownLogLevel;

    fn from_str(name: &str) -> Result<Self, UnknownLogLevel> {
        match name {
            "error" => Ok(Self::Error),
            "warn" => Ok(Self::Warn),
            "info" => Ok(Self::Info),
            "debug" => Ok(Self::Debug),
            _ => Err(UnknownLogLevel),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_flag_and_a_plan_name_each_level_alike() {
        for level in [LogLevel::Error, LogLevel::Warn, LogLevel::Info, LogLevel::Debug] {
            assert_eq!(json!(level).as_str().unwrap().parse(), Ok(level));
        }
    }

    #[test]
    fn an_unknown_level_is_refused_in_a_flag_and_is_info_in_a_plan() {
        assert_eq!("trace".parse::<LogLevel>(), Err(UnknownLogLevel));
        assert_eq!(LogLevel::deserialize(json!("trace")).unwrap(), LogLevel::Info);
    }
}
