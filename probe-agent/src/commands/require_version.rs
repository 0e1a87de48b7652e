//! `lull-agent require-version`: the chart runs it in the agent's image before the operator starts, so that no pod
//! gets an agent that can't read its plan.

use semver::Version;

#[derive(clap::Args)]
pub struct RequireVersion {
    /// The operator's version, such as 0.3.0.
    minimum: Version,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "this agent is {agent}, and the operator is {operator}: an agent older than its operator is not supported, \
     so set agent.image to an image of {operator} or later"
)]
struct AgentTooOld {
    agent: Version,
    operator: Version,
}

impl RequireVersion {
    /// Returns the exit code: 0 if this agent is new enough, and else 1.
    pub fn run(self) -> anyhow::Result<u8> {
        let Err(error) = check_version(env!("CARGO_PKG_VERSION").parse()?, self.minimum) else { return Ok(0) };
        eprintln!("lull-agent: {error}");
        Ok(1)
    }
}

fn check_version(agent: Version, operator: Version) -> Result<(), AgentTooOld> {
    // Unlike `<`, this ignores build metadata, which says nothing of a version's age.
    if agent.cmp_precedence(&operator).is_lt() { Err(AgentTooOld { agent, operator }) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_by_number_and_a_pre_release_is_older_than_its_release() {
        for (agent, operator, is_supported) in [
            ("0.3.0", "0.3.0", true),
            ("0.10.0", "0.9.0", true),
            ("0.3.0", "0.3.0+build.7", true),
            ("0.3.0", "0.3.0-rc.1", true),
            ("0.3.0-rc.1", "0.3.0", false),
            ("0.3.0", "0.3.1", false),
        ] {
            let checked = check_version(agent.parse().unwrap(), operator.parse().unwrap());
            assert_eq!(checked.is_ok(), is_supported, "agent {agent}, operator {operator}");
        }
    }
}
