//! The operator's log: one JSON object a line, on standard output.

use lull_plan::LogLevel;
use tracing::Level;
use tracing_subscriber::{filter::Targets, prelude::*};

/// The start of the name of each of Lull's crates.
const OWN_CRATES: &str = "lull_";

pub fn init(level: LogLevel) {
    let json = tracing_subscriber::fmt::layer().json().flatten_event(true);
    tracing_subscriber::registry().with(json).with(filter(level)).init();
}

/// Libraries never log below info, since their debug lines can quote a token or the body of a Secret.
fn filter(level: LogLevel) -> Targets {
    let libraries_at = |level| Targets::new().with_default(level);
    match level {
        LogLevel::Error => libraries_at(Level::ERROR),
        LogLevel::Warn => libraries_at(Level::WARN),
        LogLevel::Info => libraries_at(Level::INFO),
        LogLevel::Debug => libraries_at(Level::INFO).with_target(OWN_CRATES, Level::DEBUG),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_level_applies_to_every_crate_but_debug_only_to_lulls_own() {
        let most_verbose = |level, target| {
            let levels = [Level::TRACE, Level::DEBUG, Level::INFO, Level::WARN, Level::ERROR];
            levels.into_iter().find(|line| filter(level).would_enable(target, line)).unwrap()
        };
        for (level, own, library) in [
            (LogLevel::Error, Level::ERROR, Level::ERROR),
            (LogLevel::Warn, Level::WARN, Level::WARN),
            (LogLevel::Info, Level::INFO, Level::INFO),
            (LogLevel::Debug, Level::DEBUG, Level::INFO),
        ] {
            assert_eq!(most_verbose(level, module_path!()), own);
            assert_eq!(most_verbose(level, "kube_client::client"), library);
        }
    }
}
