//! Tells an agent that is older than this operator, and so may misread its plans.

use semver::Version;

const OPERATOR_VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is older than the operator, which is not supported: use the agent of {OPERATOR_VERSION}")]
pub struct AgentTooOld(String);

/// Goes by the image's tag, so one with no tag or with a tag that is no version passes.
pub fn check_agent_version(image: &str) -> Result<(), AgentTooOld> {
    let without_digest = image.split('@').next().unwrap_or_default();
    let tag = without_digest.rsplit_once(':').map_or("", |(_, tag)| tag);
    // A suffix such as `-fips` names a build of that version, and not an earlier one.
    let release = |text: &str| Version::parse(text).ok().map(|version| (version.major, version.minor, version.patch));
    match release(tag.trim_start_matches('v')) {
        agent @ Some(_) if agent < release(OPERATOR_VERSION) => Err(AgentTooOld(image.into())),
        Some(_) | None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_tag_that_is_an_earlier_version_is_too_old() {
        for (image, is_too_old) in [
            ("lull-agent:0.2.0", true),
            ("localhost:5000/lull-agent:v0.1.0-fips@sha256:0a", true),
            (&format!("lull-agent:{OPERATOR_VERSION}"), false),
            (&format!("lull-agent:{OPERATOR_VERSION}-fips"), false),
            ("lull-agent:100.0.0", false),
            ("lull-agent:latest", false),
            ("localhost:5000/lull-agent", false),
            ("lull-agent@sha256:0a", false),
        ] {
            assert_eq!(check_agent_version(image).is_err(), is_too_old, "{image}");
        }
    }
}
