//! How much the agent logs, and where.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use lull_plan::LogLevel;
use tracing::Level;
use tracing_subscriber::{filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

/// The names of all of Lull's crates begin with this.
const OWN_CRATES: &str = "lull_";

#[derive(Clone, Copy, clap::Args)]
pub struct Logging {
    /// How much to log. Default: the policy's agent.logLevel, else info.
    #[arg(long, env = "LULL_LOG_LEVEL", value_name = "LEVEL", value_parser = level_parser())]
    log_level: Option<Level>,
}

fn level_parser() -> impl TypedValueParser<Value = Level> {
    PossibleValuesParser::new(["error", "warn", "info", "debug"]).try_map(|name| name.parse::<Level>())
}

impl Logging {
    /// Logs JSON to standard output. `planned` is the plan's level.
    pub fn start_for_sidecar(self, planned: Option<LogLevel>) {
        let level = self.level(planned);
        let json = tracing_subscriber::fmt().json().flatten_event(true).with_max_level(level);
        json.finish().with(filter(level)).init();
    }

    /// Logs text to standard error, because standard output is the app's.
    pub fn start_for_wrapper(self, planned: Option<LogLevel>) {
        let level = self.level(planned);
        let text = tracing_subscriber::fmt().with_writer(std::io::stderr).with_max_level(level);
        text.log_internal_errors(false).finish().with(filter(level)).init();
    }

    fn level(self, planned: Option<LogLevel>) -> Level {
        let planned = match planned.unwrap_or_default() {
            LogLevel::Error => Level::ERROR,
            LogLevel::Warn => Level::WARN,
            LogLevel::Info => Level::INFO,
            LogLevel::Debug => Level::DEBUG,
        };
        self.log_level.unwrap_or(planned)
    }
}

/// Libraries stop at info, because their debug lines can quote headers and credentials.
fn filter(level: Level) -> Targets {
    // Of two levels, the quieter is the lesser.
    Targets::new().with_default(level.min(Level::INFO)).with_target(OWN_CRATES, level)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn debug_is_for_lulls_own_crates_and_a_quiet_level_is_for_all() {
        for (level, target, event, is_logged) in [
            (Level::DEBUG, "lull_agent::proxy", Level::DEBUG, true),
            (Level::DEBUG, "h2::codec", Level::DEBUG, false),
            (Level::DEBUG, "zookeeper_client", Level::INFO, true),
            (Level::ERROR, "zookeeper_client", Level::WARN, false),
        ] {
            assert_eq!(filter(level).would_enable(target, &event), is_logged, "{level}: {target} at {event}");
        }
    }
}
