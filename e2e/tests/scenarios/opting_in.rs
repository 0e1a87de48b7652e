//! Every way in and out.

use anyhow::Result;
use lull_e2e::{App, Namespace, merged};
use lull_plan::Plan;
use serde_json::{Value, json};

/// The policy that an admitted pod's plan was made from.
fn policy_of(pod: &Value) -> Option<String> {
    Some(Plan::decode(pod["spec"]["initContainers"][0]["env"][0]["value"].as_str()?).unwrap().policy)
}

fn on_template(name: &str) -> Value {
    json!({"spec": {"template": {"metadata": {"annotations": {"lull.dev/policy": name}}}}})
}

#[tokio::test]
async fn the_nearest_of_pod_and_namespace_wins() -> Result<()> {
    for (on_namespace, on_pod, expected) in [
        (None, None, None),
        (None, Some("default"), Some("default")),
        (Some("far"), None, Some("far")),
        (Some("far"), Some("near"), Some("near")),
        (Some("far"), Some("none"), None),
        (Some("none"), None, None),
        (Some("none"), Some("near"), Some("near")),
        (Some("far"), Some("off"), None),
    ] {
        let namespace = Namespace::labelled("nearest", &json!({"lull.dev/policy": on_namespace})).await?;
        for (name, enabled) in [("far", true), ("near", true), ("off", false)] {
            namespace.set_policy(name, &json!({"enabled": enabled})).await?;
        }
        let app = on_pod.map_or(App::plain(&[]), |name| App::plain(&[]).policy(name));
        assert_eq!(
            policy_of(&namespace.admit(&app.pod("p")).await?).as_deref(),
            expected,
            "{on_namespace:?} {on_pod:?}"
        );
    }
    Ok(())
}

#[tokio::test]
async fn a_stateful_set_and_a_daemon_set_opt_in_like_a_deployment() -> Result<()> {
    for (kind, strategy) in
        [("StatefulSet", json!({"strategy": null})), ("DaemonSet", json!({"strategy": null, "replicas": null}))]
    {
        let namespace = Namespace::new("kinds").await?;
        let app = App::protected(&[]).with(&json!({"kind": kind, "spec": strategy}));
        assert_eq!(policy_of(&namespace.deploy(&app).await?).as_deref(), Some("default"), "{kind}");
    }
    Ok(())
}

#[tokio::test]
async fn the_copy_on_a_template_follows_every_change_and_never_replaces_its_own() -> Result<()> {
    let plain = App::plain(&[]).with(&json!({"spec": {"replicas": 0}}));
    let annotated = |name: &str| plain.clone().policy(name).deployment;
    let steps = [
        (annotated("a"), json!({"lull.dev/policy": "a", "lull.dev/policy-copied": "a"})),
        (annotated("none"), json!({"lull.dev/policy": "none", "lull.dev/policy-copied": "none"})),
        (plain.deployment.clone(), json!(null)),
        (annotated("b"), json!({"lull.dev/policy": "b", "lull.dev/policy-copied": "b"})),
        // Moved from the workload to its template.
        (merged(plain.deployment.clone(), &on_template("b")), json!({"lull.dev/policy": "b"})),
        (merged(annotated("a"), &on_template("own")), json!({"lull.dev/policy": "own"})),
        (annotated("a"), json!({"lull.dev/policy": "a", "lull.dev/policy-copied": "a"})),
    ];
    for mode in ["--server-side=false", "--server-side=true"] {
        let namespace = Namespace::new("copy").await?;
        for (step, (manifest, expected)) in steps.iter().enumerate() {
            namespace.kubectl(&["apply", mode, "-f", "-"], &manifest.to_string()).await?;
            let stored = namespace.get("apps/v1", "Deployment", "app").await?;
            assert_eq!(&stored["spec"]["template"]["metadata"]["annotations"], expected, "{mode}, step {step}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_missing_policy_warns_at_apply_and_holds_the_pod_back_until_it_exists() -> Result<()> {
    let namespace = Namespace::new("missing").await?;
    let app = App::plain(&[]).policy("late");
    let warning = namespace.kubectl(&["apply", "-f", "-"], &app.deployment.to_string()).await?.stderr;
    assert!(
        warning.starts_with("Warning:") && warning.contains(r#"GracefulPolicy "late" does not exist"#),
        "{warning}"
    );
    assert!(namespace.event("FailedCreate").await?.contains(r#"GracefulPolicy "late" does not exist"#));

    namespace.set_policy("late", &json!({})).await?;
    assert_eq!(policy_of(&namespace.deploy(&app).await?).as_deref(), Some("late"));
    Ok(())
}

#[tokio::test]
async fn a_policy_applied_a_moment_earlier_is_found_and_a_change_is_used_once_it_is_observed() -> Result<()> {
    let namespace = Namespace::new("moment").await?;
    let grace = async |name: &str| {
        anyhow::Ok(
            namespace.admit(&App::plain(&[]).policy(name).pod("p")).await?["spec"]["terminationGracePeriodSeconds"]
                .take(),
        )
    };
    for round in 0..20 {
        let name = format!("p{round}");
        namespace.apply_policy(&name, &json!({"shutdown": {"timeout": format!("{round}s")}})).await?;
        assert_eq!(grace(&name).await?, 65 + round);
    }
    namespace.set_policy("p0", &json!({"shutdown": {"timeout": "100s"}})).await?;
    assert_eq!(grace("p0").await?, 165);
    Ok(())
}

#[tokio::test]
async fn a_name_that_no_policy_could_have_is_refused_as_such() -> Result<()> {
    let namespace = Namespace::new("bad-name").await?;
    for name in ["", "Web", "..", "../../secrets/x", "web?watch=1", " default"] {
        let refusal = namespace.admit(&App::plain(&[]).policy(name).pod("p")).await.unwrap_err().to_string();
        assert!(refusal.contains("can't be a policy's name"), "{name:?}: {refusal}");
    }
    Ok(())
}
