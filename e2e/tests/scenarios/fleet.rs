//! What the operator shows of the pods that it protects.

use anyhow::Result;
use lull_e2e::{
    App, Load, Namespace,
    cluster::{REPOSITORY, run},
    operator::{self, name, sum},
    released, stream, until,
};
use serde_json::{Value, json};

#[tokio::test]
async fn a_policys_status_counts_its_pods_and_tells_of_its_last_drain() -> Result<()> {
    let namespace = Namespace::new("status").await?;
    let counts = async |[protected, stale, missed]: [u32; 3]| {
        let pods = json!({"protected": protected, "observed": 0, "stale": stale, "missed": missed, "skipped": 0});
        namespace.policy_when("web", |status| status["pods"] == pods).await
    };
    namespace.set_policy("web", &json!({})).await?;
    let pod = namespace.deploy(&App::plain(&[])).await?;
    namespace.kubectl(&["label", "namespace", &namespace.name, "lull.dev/policy=web"], "").await?;
    counts([0, 0, 1]).await?;
    namespace.event("NotInjected").await?;
    namespace.kubectl(&["wait", "gp/web", "--for=condition=Protected=False"], "").await?;

    namespace.end(&pod).await?;
    counts([1, 0, 0]).await?;
    namespace.set_policy("web", &json!({"shutdown": {"timeout": "5s"}})).await?;
    let conditions = counts([1, 1, 0]).await?["status"]["conditions"].take();
    assert_eq!(
        json!([conditions[2]["type"], conditions[2]["status"], conditions[2]["observedGeneration"]]),
        json!(["UpToDate", "False", 2])
    );

    namespace.ready(&namespace.app_pods()[0]).await?;
    let old = namespace.roll().await?.remove(0).name;
    namespace.policy_when("web", |status| status["lastDrain"]["pod"] == old).await?;
    counts([1, 0, 0]).await?;
    let table = namespace.kubectl(&["get", "gp"], "").await?.stdout;
    let words: Vec<Vec<&str>> = table.lines().map(|line| line.split_whitespace().take(7).collect()).collect();
    assert_eq!(
        words,
        [
            ["NAME", "READY", "PROTECTED", "OBSERVED", "STALE", "MISSED", "LAST-DRAIN"],
            ["web", "True", "1", "0", "0", "0", "Drained"]
        ]
    );
    Ok(())
}

#[tokio::test]
async fn the_metrics_hold_all_that_the_alerts_and_the_dashboard_ask_for_and_logs_are_json() -> Result<()> {
    let namespace = Namespace::new("metrics").await?;
    namespace.set_policy("default", &json!({})).await?;
    let pod = namespace.deploy(&App::protected(&[])).await?;
    let agents = namespace.kubectl(&["logs", name(&pod), "-c", "lull-agent"], "").await?.stdout;
    let load = Load::start(&namespace, &[stream(20.0, 20)]).await?;
    load.answered(20).await?;
    namespace
        .apply(
            &App::plain(&[])
                .policy("absent")
                .with(&json!({"metadata": {"name": "refused"}, "spec": {"replicas": 0}}))
                .deployment,
        )
        .await?;
    namespace.roll().await?;
    load.stop().await?;
    namespace.event("Drained").await?;
    namespace.event("PolicyDoesNotFit").await?;
    // The record is written a moment after the Event.
    let metrics = until("the released metrics", async || {
        let metrics = operator::metrics().await?;
        released::assert_operator_has_metrics(&metrics)?;
        Ok(Some(metrics))
    })
    .await?;
    assert!(
        sum(&metrics, &["lull_drains_total", "Drained"]) >= 1.0
            && sum(&metrics, &["lull_drain_phase_seconds_sum", "Waiting"]) >= 2.0
    );
    assert!(sum(&metrics, &["lull_leader"]) == 1.0);
    let mut named = metrics.lines().filter(|line| line.contains(&namespace.name));
    assert!(named.all(|line| line.starts_with("lull_workload_")));

    let read = |file: &str| std::fs::read_to_string(format!("{REPOSITORY}/charts/lull/files/{file}"));
    let rules = read("rules.yaml")?;
    let dashboard = read("dashboard.json")?;
    for series in format!("{rules}{dashboard}")
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        // No pod here is killed or misrouted, so those series may be absent. Other tests have them.
        .filter(|word| word.starts_with("lull_"))
        .filter(|word| !["lull_workload_kills_total", "lull_workload_misrouted"].contains(word))
    {
        assert!(metrics.lines().any(|line| line.split([' ', '{']).next() == Some(series)), "{series}");
    }
    prometheus_accepts(&serde_json::from_str(&dashboard)?).await?;

    let operators = operator::kubectl(&["logs", "deployment/lull-operator"]).await?;
    for log in [agents, operators] {
        assert!(
            !log.is_empty()
                && log
                    .lines()
                    .all(|line| serde_json::from_str::<Value>(line).is_ok_and(|line| line["level"].is_string())),
            "{log}"
        );
    }
    Ok(())
}

/// A real Prometheus scrapes the operator, evaluates the rules and answers the dashboard's queries.
async fn prometheus_accepts(dashboard: &Value) -> Result<()> {
    let dir = tempfile::tempdir()?;
    let address = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    let targets: Vec<String> = operator::pods()
        .await?
        .iter()
        .map(|pod| format!("{}:8080", pod["status"]["podIP"].as_str().unwrap()))
        .collect();
    let config = json!({
        "global": {"scrape_interval": "2s", "evaluation_interval": "2s"},
        "rule_files": [format!("{REPOSITORY}/charts/lull/files/rules.yaml")],
        "scrape_configs": [{"job_name": "lull", "static_configs": [{"targets": targets}]}],
    });
    std::fs::write(dir.path().join("prometheus.yml"), config.to_string())?;
    let mut command = tokio::process::Command::new("prometheus");
    let _server = command
        .args([&format!("--web.listen-address={address}"), "--log.level=error"])
        .current_dir(&dir)
        .kill_on_drop(true)
        .spawn()?;
    let ask = async |path: &str, query: &str| {
        let curl = [
            "curl",
            "-sfG",
            "--noproxy",
            "*",
            &format!("http://{address}/api/v1/{path}"),
            "--data-urlencode",
            &format!("query={query}"),
        ];
        anyhow::Ok(serde_json::from_str::<Value>(&run(&curl, "").await?.stdout)?["data"].take())
    };

    for target in dashboard["panels"].as_array().unwrap().iter().flat_map(|panel| panel["targets"].as_array().unwrap())
    {
        let query = target["expr"].as_str().unwrap().replace("$__rate_interval", "1m");
        until(&query, async || Ok(ask("query", &query).await?["result"].get(0).map(drop))).await?;
    }
    let healthy = |rules: &Value| rules.as_array().is_some_and(|rules| rules.iter().all(|rule| rule["health"] == "ok"));
    until("the rules", async || Ok(healthy(&ask("rules", "").await?["groups"][0]["rules"]).then_some(()))).await
}

#[tokio::test]
async fn the_last_releases_routes_are_served_and_its_values_render() -> Result<()> {
    released::assert_webhook_has_routes().await?;
    run(&["helm", "template", "charts/lull", "-f", "-"], &released::read("values.yaml")?).await.map(drop)
}

#[tokio::test]
async fn a_review_past_the_limit_is_refused_before_its_body_is_sent() -> Result<()> {
    let (replica, path) = (operator::pods().await?.remove(0), operator::webhook_paths().await?.remove(0));
    let answer =
        operator::call_webhook(&replica, &path, &["--http1.1", "-H", "Content-Length: 8000000", "-d", "{"]).await?;
    assert_eq!(answer, (413, "a review can be at most 7 MiB".into()));
    Ok(())
}
