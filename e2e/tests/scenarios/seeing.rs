//! What a platform team sees of a namespace: advice, previews, stops under way, lags and the causes of failed probes.

use anyhow::Result;
use lull_e2e::{
    App, Load, Namespace, cluster,
    operator::{self, name, plugin, sum},
    rows::lagged,
    stream,
};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

fn named(app: App, name: &str) -> Value {
    let labels = json!({"app": name});
    let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}});
    app.with(&json!({"metadata": {"name": name}, "spec": spec})).deployment
}

#[tokio::test]
async fn advise_attaches_only_when_it_is_told_to_and_puts_the_worst_workload_first() -> Result<()> {
    let namespace = Namespace::new("advise").await?;
    let pod = namespace.deploy(&App::plain(&[])).await?;
    namespace.apply(&named(App::protected(&[]), "a-quiet")).await?;
    namespace.kubectl(&["rollout", "status", "deploy/a-quiet"], "").await?;
    let _load = Load::start(&namespace, &[stream(10.0, 2000)]).await?;
    let advise = async |options: &[&str], answer: &str| {
        plugin(&[&["advise", "-n", &namespace.name, "--duration=10s"], options].concat(), answer).await
    };

    let (code, _, errors) = advise(&["deploy/app"], "n\n").await?;
    assert!(code == 2 && errors.contains(name(&pod)) && errors.contains("nothing was attached"), "{errors}");
    let (_, everywhere, _) = advise(&["-A", "--yes", "--concurrency=64"], "y\n").await?;
    assert!(everywhere.lines().any(|line| line.contains(&namespace.name) && line.contains("-A attaches none")));
    assert!(namespace.app_pods()[0]["spec"]["ephemeralContainers"].is_null());

    let (code, table, errors) = advise(&[], "y\n").await?;
    let rows: Vec<Vec<&str>> = table.lines().map(|line| line.split_whitespace().skip(1).take(2).collect()).collect();
    assert!(
        code == 0 && rows[1..3] == [["deployment/app", "likely"], ["deployment/a-quiet", "none"]],
        "{table}{errors}"
    );
    let now = namespace.get("v1", "Pod", name(&pod)).await?["status"].take();
    assert!(now["containerStatuses"][0]["restartCount"] == 0);
    assert_eq!(now["ephemeralContainerStatuses"][0]["state"]["terminated"]["exitCode"], 0);

    let (_, yaml, _) = advise(&["deploy/a-quiet", "-o=yaml"], "").await?;
    assert!(namespace.kubectl(&["apply", "-f", "-"], &yaml).await?.stdout.contains("a-quiet created"));
    let (code, preview, _) = plugin(&["explain", "-n", &namespace.name, "--policy=a-quiet"], "").await?;
    assert!(code == 0 && preview.matches("Injected").count() == 2, "{preview}");
    Ok(())
}

#[tokio::test]
async fn a_stop_shows_as_it_happens_and_leaves_its_lag_and_its_callers_name() -> Result<()> {
    let namespace = Namespace::new("timeline").await?;
    let pod = namespace.deploy(&App::protected(&[])).await?;
    let load = Load::start(&namespace, &[lagged(stream(20.0, 20))]).await?;
    load.answered(120).await?;
    let mut watch = tokio::process::Command::new(format!("{}/target/debug/kubectl-lull", cluster::REPOSITORY));
    watch.args(["status", "--watch", "-n", &namespace.name]).stdout(std::process::Stdio::piped()).kill_on_drop(true);
    let mut watch = watch.spawn()?;
    let mut lines = BufReader::new(watch.stdout.take().unwrap()).lines();
    lines.next_line().await?;

    let held = format!("{} has been terminating for", name(&pod));
    let status = async || anyhow::Ok(Some(plugin(&["status", "-n", &namespace.name], "").await?.1));
    let is_held =
        async || Ok(status().await?.filter(|table: &String| table.contains(&held) && table.contains("held by")));
    tokio::try_join!(namespace.roll(), namespace.wait("status to show the stop", is_held))?;
    let mut timeline = String::new();
    while !timeline.contains("Gone") {
        timeline += &format!("{}\n", lines.next_line().await?.unwrap());
    }
    let steps = ["  Ready", "  Deleted", "Waiting, held by traffic from", "Gone, Drained: Held SIGTERM"];
    assert!(steps.iter().all(|step| timeline.contains(step)), "{timeline}");

    let event = namespace.event("Drained").await?;
    assert!(event.contains(&format!("was pod {}/load.", namespace.name)), "{event}");
    let lag = async || {
        let status = plugin(&["status", "-n", &namespace.name, "-o=json"], "").await?.1;
        Ok(serde_json::from_str::<Value>(&status)?["items"][0]["lagSeconds"].as_f64())
    };
    let lag = namespace.wait("the lag", lag).await?;
    let metrics = operator::metrics().await?;
    let of_workload = |series: &str| sum(&metrics, &[series, &namespace.name, r#"workload="deployment/app""#]);
    assert!(lag > 3.0 && of_workload("lull_workload_lag_seconds") == lag, "{lag}");
    assert_eq!(of_workload("lull_workload_drains_total"), 1.0);
    Ok(())
}

#[tokio::test]
async fn a_failed_probe_shows_its_real_cause_and_the_agent_fails_none_in_a_slow_start() -> Result<()> {
    let namespace = &Namespace::new("causes").await?;
    let unhealthy = async |pod: &str| {
        let events = namespace.events("Unhealthy").await?.into_iter();
        let of_pod = events.filter(|event| event["involvedObject"]["name"] == pod);
        anyhow::Ok(of_pod.map(|event| event["message"].as_str().unwrap().to_owned()).collect::<Vec<_>>().join("\n"))
    };
    let failures = [
        ("closed", json!({"httpGet": {"port": 9999}}), ":9999: connect: connection refused"),
        ("closed-tcp", json!({"httpGet": null, "tcpSocket": {"port": 9999}}), ":9999: connect: connection refused"),
        ("absent", json!({"httpGet": {"path": "/absent"}}), "statuscode: 404"),
    ];
    let failures = failures.map(async |(name, probe, cause)| {
        namespace.apply(&App::protected(&[]).with_container(&json!({"readinessProbe": probe})).pod(name)).await?;
        namespace.wait(cause, async || Ok(unhealthy(name).await?.contains(cause).then_some(()))).await?;
        anyhow::ensure!(!lull_e2e::has_condition(&namespace.get("v1", "Pod", name).await?, "Ready"));
        Ok(())
    });
    let slow = async {
        namespace.ready(&namespace.apply(&App::protected(&["--boot-seconds=6"]).pod("slow")).await?).await?;
        // The app's port is closed while it boots, and on a crowded node the kubelet's first probe can beat the agent's start.
        let events = unhealthy("slow").await?;
        anyhow::ensure!(events.lines().all(|event| event.contains("connect: connection refused")), "{events}");
        Ok(())
    };
    tokio::try_join!(futures::future::try_join_all(failures), slow).map(drop)
}
