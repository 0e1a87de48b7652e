//! Reads and checks `--settings`, which the chart renders from its values.

use anyhow::anyhow;
use kube::Resource;
use lull_crds::{GracefulPolicy, GracefulPolicySpec, InvalidPolicy, check_policy, helm, manifest::drop_nulls};
use lull_resolve::{Settings, check_agent_version};
use serde_json::{Value, json};

pub fn parse(json: &str) -> anyhow::Result<Settings> {
    let settings: Value = serde_json::from_str(json)?;
    check_defaults(&settings["policyDefaults"]).map_err(|error| anyhow!("policyDefaults: {error}"))?;
    let settings: Settings = serde_json::from_value(settings)?;
    settings.agent_resources.check().map_err(|problem| anyhow!("agent.resources: {problem}"))?;
    check_agent_version(&settings.agent_image).map_err(|problem| anyhow!("agent.image: {problem}"))?;
    Ok(settings)
}

/// The defaults never pass through the API server, and Helm can't run the CRD's rules, so they are run here.
fn check_defaults(defaults: &Value) -> Result<(), InvalidPolicy> {
    GracefulPolicySpec::parse(defaults)?;

    let mut spec = defaults.as_object().cloned().unwrap_or_default();
    for field in helm::UNLIMITED_LISTS {
        spec.remove(field);
    }
    // Compiling the rules costs memory, which most installations need not spend.
    if spec.is_empty() {
        return Ok(());
    }
    let mut policy = json!({
        "apiVersion": GracefulPolicy::api_version(&()),
        "kind": GracefulPolicy::kind(&()),
        "metadata": {"name": "defaults"},
        "spec": spec,
    });
    drop_nulls(&mut policy);
    check_policy(&policy)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_defaults(defaults: &Value) -> anyhow::Result<Settings> {
        parse(&json!({"policyDefaults": defaults}).to_string())
    }

    #[test]
    fn defaults_that_the_chart_takes_are_read() {
        for defaults in [
            json!({}),
            json!({"shutdown": null, "agent": {"port": null, "logLevel": "debug"}}),
            json!({"shutdown": {"minWait": "1.5s", "maxWait": "1m30s", "deadline": "2m", "existingHook": "Before"}}),
            json!({"ignorePorts": ["http_Metrics_of_the_app", "08080", 9090]}),
            json!({"ignorePorts": (1..100).collect::<Vec<_>>()}),
            json!({"registry": {"consul": {"address": "http://consul:8500", "service": "web"}}}),
        ] {
            parse_defaults(&defaults).unwrap_or_else(|error| panic!("{defaults}: {error}"));
        }
    }

    #[test]
    fn an_agent_that_is_older_than_the_operator_is_refused() {
        let error = parse(r#"{"agentImage": "example.com/lull-agent:0.2.0"}"#).unwrap_err().to_string();
        assert!(error.starts_with("agent.image: ") && error.contains("older than the operator"), "{error}");
    }

    #[test]
    fn defaults_are_held_to_the_rules_of_a_policy() {
        for (defaults, advice) in [
            (json!({"shutdown": {"minWait": "9s", "maxWait": "1s"}}), "lower minWait"),
            (json!({"shutdown": {"onStop": [{}]}}), "write exactly one of: http, exec, signal"),
            (json!({"registry": {"consul": {"address": "http://a:b@consul", "service": "web"}}}), "put credentials in"),
            (json!({"ignorePorts": [0]}), "from 1 to 65535"),
        ] {
            let error = parse_defaults(&defaults).unwrap_err().to_string();
            assert!(error.starts_with("policyDefaults: ") && error.contains(advice), "{error}");
        }
    }
}
