//! `lull-agent require-version`, as the chart's init container runs it.

use std::process::Command;

const AGENT: &str = env!("CARGO_BIN_EXE_lull-agent");
const OWN_VERSION: &str = env!("CARGO_PKG_VERSION");

/// Returns the exit code and what was written to standard error.
fn require(minimum: &str) -> (Option<i32>, String) {
    let output = Command::new(AGENT).args(["require-version", minimum]).output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn an_agent_as_new_as_its_operator_or_newer_passes_in_silence() {
    for minimum in [OWN_VERSION, "0.1.0"] {
        assert_eq!(require(minimum), (Some(0), String::new()));
    }
}

#[test]
fn an_older_agent_names_both_versions_and_the_value_to_set() {
    let (code, error) = require("99.0.0");
    assert_eq!(code, Some(1));
    assert!(error.contains(&format!("this agent is {OWN_VERSION}, and the operator is 99.0.0")), "{error}");
    assert!(error.contains("set agent.image"), "{error}");
}

#[test]
fn a_minimum_that_is_no_version_is_a_usage_error() {
    let (code, error) = require("latest");
    assert!(code == Some(2) && error.contains("latest"), "{error}");
}
