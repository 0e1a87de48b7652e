//! How much a program of Lull's logs.

use serde::{Deserialize, Serialize};
use std::str::FromStr;

/// From the quietest level to the loudest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("write error, warn, info or debug")]
pub struct UnknownLogLevel;

/// Reads a flag's value.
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
    fn an_unknown_level_is_refused_in_a_flag_and_in_a_plan() {
        assert_eq!("trace".parse::<LogLevel>(), Err(UnknownLogLevel));
        assert!(LogLevel::deserialize(json!("trace")).is_err());
    }
}
