//! The CRD, as the API server enforces and explains it.

use anyhow::Result;
use lull_e2e::{App, Namespace, cluster};
use serde_json::{Value, json};

#[tokio::test]
async fn the_api_server_refuses_a_bad_policy_with_what_to_write_and_the_operator_reads_the_rest() -> Result<()> {
    let namespace = Namespace::new("validation").await?;
    for case in serde_json::from_str::<Vec<Value>>(include_str!("../../../crds/tests/policies.json"))? {
        let policy = json!({"apiVersion": "lull.dev/v1alpha1", "kind": "GracefulPolicy", "metadata": {"name": "p"}, "spec": case["spec"]});
        let stored =
            namespace.kubectl(&["create", "--dry-run=server", "-o=json", "-f", "-"], &policy.to_string()).await;
        match (stored.map(|stored| stored.stdout), case["refused"].as_str()) {
            (Ok(stored), None) => {
                drop(lull_crds::GracefulPolicySpec::parse(&serde_json::from_str::<Value>(&stored)?["spec"])?)
            }
            (Err(error), Some(advice))
                if error.to_string().contains(advice) && !error.to_string().contains("evaluating") => {}
            (result, _) => panic!("{case}: {result:?}"),
        }
    }
    assert!(namespace.set_policy("none", &json!({})).await.unwrap_err().to_string().contains("choose another name"));
    Ok(())
}

#[tokio::test]
async fn a_policy_past_its_limit_of_size_is_refused() -> Result<()> {
    let namespace = Namespace::new("size").await?;
    let request = json!({"body": "x".repeat(16_000)});
    let of = |count: usize| json!({"startup": {"warmup": {"requests": vec![&request; count]}}});
    namespace.set_policy("p", &of(4)).await?;
    assert!(namespace.set_policy("p", &of(5)).await.unwrap_err().to_string().contains("the limit is 65536"));
    Ok(())
}

#[tokio::test]
async fn server_side_apply_can_remove_the_last_field_of_any_part() -> Result<()> {
    let namespace = Namespace::new("emptied").await?;
    let full = json!({"shutdown": {"timeout": "1s"}, "agent": {"resources": {"limits": {"cpu": 1}}}});
    for emptied in [json!({"shutdown": {}, "agent": {"resources": {"limits": {}}}}), json!({})] {
        namespace.set_policy("p", &full).await?;
        let spec = lull_crds::GracefulPolicySpec::parse(&namespace.set_policy("p", &emptied).await?["spec"])?;
        assert_eq!(spec.shutdown().timeout, None);
    }
    Ok(())
}

#[tokio::test]
async fn kubectl_explain_gives_a_fields_meaning_default_and_unit() -> Result<()> {
    let text = cluster::run(&["kubectl", "explain", "gracefulpolicy.spec.shutdown.maxWait"], "").await?.stdout;
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        ["longest to wait for traffic", "(ms, s, m or h)", "Default: 30s"].iter().all(|words| text.contains(words)),
        "{text}"
    );
    Ok(())
}

#[tokio::test]
async fn every_example_applies_without_a_warning_and_its_policy_injects() -> Result<()> {
    for file in std::fs::read_dir(format!("{}/examples", cluster::REPOSITORY))? {
        let namespace = Namespace::new("example").await?;
        let path = file?.path();
        assert_eq!(namespace.kubectl(&["apply", "-f", path.to_str().unwrap()], "").await?.stderr, "", "{path:?}");
        let applied = namespace.kubectl(&["get", "-f", path.to_str().unwrap(), "-o=name"], "").await?.stdout;
        let policy = applied.lines().find(|object| object.contains("gracefulpolicy")).unwrap();
        let name = policy.rsplit('/').next().unwrap();
        let ports = json!([{"name": "http", "containerPort": 8080}, {"name": "metrics", "containerPort": 9090}]);
        let pod =
            namespace.admit(&App::plain(&[]).with_container(&json!({"ports": ports})).policy(name).pod("p")).await?;
        assert_eq!(pod["metadata"]["labels"]["lull.dev/injected"], "true", "{path:?}");
        // A cluster's policy would outlive the namespace.
        namespace.kubectl(&["delete", policy], "").await?;
    }
    Ok(())
}

/// A block is a file of chart values, a whole policy, or a part of one from `spec` or just below.
#[tokio::test]
async fn every_yaml_block_of_the_manual_is_accepted() -> Result<()> {
    let pages = std::fs::read_dir(format!("{}/docs", cluster::REPOSITORY))?.map(|page| page.unwrap().path());
    let text: String = pages
        .chain([format!("{}/README.md", cluster::REPOSITORY).into()])
        .map(|page| std::fs::read_to_string(page).unwrap())
        .collect();
    let namespace = Namespace::new("manual").await?;
    let head = "apiVersion: lull.dev/v1alpha1\nkind: GracefulPolicy\nmetadata: {name: p}\n";
    let blocks: Vec<&str> = text.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    assert!(blocks.len() > 10);
    for block in blocks {
        let policy = match block.split([':', '\n']).next() {
            Some("# values.yaml") => {
                cluster::run(&["helm", "template", "charts/lull", "-f", "-"], block).await?;
                continue;
            }
            Some("apiVersion") => block.into(),
            Some("spec") => format!("{head}{block}"),
            _ => format!("{head}spec:\n  {}", block.replace('\n', "\n  ")),
        };
        namespace.kubectl(&["create", "--dry-run=server", "-f", "-"], &policy).await?;
    }
    Ok(())
}
