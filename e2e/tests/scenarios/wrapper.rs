//! `lull-agent run` as PID 1 of a container that `ctr` starts, with no kubelet.

use anyhow::Result;
use lull_e2e::{cluster::on_node, until};
use lull_plan::Tally;
use std::time::Duration;

/// Returns the container's output, and then its exit code on a line.
async fn container(id: &str, command: &[&str]) -> Result<String> {
    let run = ["sh", "-c", r#"ctr -n k8s.io run --rm --net-host localhost/shell:test "$@"; echo $?"#, "sh", id];
    on_node(&[&run[..], command].concat(), "").await
}

/// Sends SIGTERM under slow requests that go on for a moment after it, as `docker stop` would.
async fn stop_under_load(wrapper: &[&str], port: u16) -> Result<(Tally, String)> {
    let id = format!("app-{}", fastrand::u32(..));
    let option = format!("--port={port}");
    let url = format!("http://127.0.0.1:{port}/work?ms=2500");
    let command = [wrapper, &["/lull-fixture", "serve", &option]].concat();
    let requests = async || {
        let page = on_node(&["curl", "-sf", "--noproxy", "*", &format!("http://127.0.0.1:{port}/metrics")], "").await?;
        anyhow::Ok(lull_e2e::operator::sum(&page, &["requests"]))
    };
    let callers = async {
        until("the app", async || requests().await.map(Some)).await?;
        let stop = async {
            while requests().await? < 60.0 {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            on_node(&["ctr", "-n", "k8s.io", "tasks", "kill", "-s", "TERM", &id], "").await
        };
        let load = format!("{id}-load");
        let command = ["/lull-agent", "load", "--rate=20", "--seconds=5", &url];
        let (log, _) = tokio::try_join!(container(&load, &command), stop)?;
        Ok(serde_json::from_str(log.lines().nth_back(1).unwrap())?)
    };
    tokio::try_join!(callers, container(&id, &command))
}

#[tokio::test]
async fn as_pid_1_with_no_policy_it_loses_nothing_where_the_bare_app_does() -> Result<()> {
    let wrapper = ["/lull-agent", "run", "--agent-port=19855", "--"];
    let ((with_lull, code), (control, _)) =
        tokio::try_join!(stop_under_load(&wrapper, 19080), stop_under_load(&[], 19081))?;
    assert!(
        with_lull.finished && with_lull.failed == 0 && control.failed > 0 && code == "0\n",
        "{with_lull:?} {control:?} {code}"
    );
    Ok(())
}

#[tokio::test]
async fn as_pid_1_it_reaps_orphans_and_returns_the_apps_exit_code() -> Result<()> {
    // An orphan that nobody reaps stays in /proc as a zombie.
    let script = r#"orphan=$( (/lull-fixture exit 0 & echo $!) ); tries=0
        while [ -e /proc/$orphan ] && [ $tries -lt 300000 ]; do tries=$((tries + 1)); done
        [ -e /proc/$orphan ] && echo zombie || echo reaped by $PPID; exit 7"#;
    let command = ["/lull-agent", "run", "--agent-port=19856", "--", "/bin/sh", "-c", script];
    assert_eq!(container(&format!("reaper-{}", fastrand::u32(..)), &command).await?, "reaped by 1\n7\n");
    Ok(())
}
