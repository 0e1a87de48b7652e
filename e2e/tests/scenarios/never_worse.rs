//! Pods that opting in could make worse, each beside the same pod without Lull. The production suite has those cases
//! that compare times.

use anyhow::{Result, ensure};
use lull_e2e::{
    App, Load, Namespace,
    cluster::run,
    merged,
    never_worse::{Pair, blocked, compare, end_within, pooled, settled_load},
    operator::{is_injected, plugin},
    stream,
};
use lull_fixture::{Connections, Stream};
use lull_plan::{Harm, HoldReason};
use serde_json::{Value, json};

/// Answers anything, with a folded header or over TLS with no length. The kubelet takes both.
const ODD_SERVER: &str = r#"
    const answer = text => socket => socket.on('error', () => {}).once('data', () => socket.write(text, () => socket.destroy()));
    require('net').createServer(answer('HTTP/1.1 200 OK\r\nA: b\r\n c\r\nContent-Length: 0\r\n\r\n')).listen(8080);
    require('tls').createServer({key: process.env.PEM, cert: process.env.PEM}, answer('HTTP/1.0 200 OK\r\n\r\nok')).listen(8443);
    process.on('SIGTERM', () => process.exit());"#;

async fn plugin_says(namespace: &Namespace, command: &[&str], words: &str) -> Result<()> {
    let (_, said, errors) = plugin(&[command, &["-n", &namespace.name]].concat(), "").await?;
    ensure!(said.contains(words), "{said}{errors}");
    Ok(())
}

async fn set_quota(namespace: &Namespace, cpu: &str) -> Result<()> {
    let spec = json!({"hard": {"requests.cpu": cpu}});
    namespace
        .apply(&json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "tight"}, "spec": spec}))
        .await?;
    let has_status = async || Ok(namespace.get("v1", "ResourceQuota", "tight").await?["status"].get("used").cloned());
    namespace.wait("the quota's status", has_status).await?;
    Ok(())
}

#[tokio::test]
async fn a_lone_store_is_not_held_for_doubts_and_everything_says_why() -> Result<()> {
    const WHY: &str = "because its Services have no other pod";
    let Pair { with_lull, control } = compare("lone", async |namespace| {
        let pod = namespace.deploy(&App::plain(&[]).stateful()).await?;
        let _load = settled_load(namespace, &[pooled("app"), blocked("app")]).await?;
        if !is_injected(&pod) {
            return namespace.end(&pod).await;
        }
        namespace.agent_when(&pod, "a brief", |status| status["dropped"][0]["because"] == "OnlyPod").await?;
        plugin_says(namespace, &["explain", "statefulset/app"], WHY).await?;
        let exit = namespace.end(&pod).await?;
        let event = namespace.event("DrainCutShort").await?;
        ensure!(event.contains(WHY) && !event.contains("raise"), "{event}");
        Ok(exit)
    })
    .await?;
    let report = with_lull.report()?;
    let dropped = Vec::from_iter(report.dropped.iter().map(|dropped| dropped.reason));
    assert_eq!(dropped, [HoldReason::OldConnections, HoldReason::LongWork], "{report:?}");
    assert_eq!(with_lull.exit_code("app"), control.exit_code("app"));
    Ok(())
}

#[tokio::test]
async fn the_first_pod_of_a_stateful_set_that_has_grown_finishes_a_long_request() -> Result<()> {
    let Pair { with_lull, control } = compare("grown", async |namespace| {
        let pod = namespace.deploy(&App::plain(&[]).stateful()).await?;
        if is_injected(&pod) {
            namespace.agent_when(&pod, "a brief", |status| status["dropped"].is_array()).await?;
        }
        namespace.kubectl(&["scale", "statefulset/app", "--replicas=2"], "").await?;
        namespace.ready_pods(2).await?;
        let load = Load::start(namespace, &[]).await?;
        if is_injected(&pod) {
            namespace.agent_when(&pod, "the brief to go", |status| status["dropped"].is_null()).await?;
        }
        let host = pod["status"]["podIP"].as_str().unwrap().into();
        load.add(&[Stream { host, connections: Connections::Burst(1), ..stream(1.0, 15_000) }]).await?;
        // By now the request is only a doubt.
        tokio::time::sleep(std::time::Duration::from_secs(4)).await;
        namespace.end(&pod).await?;
        Ok(load.stop().await?.succeeded)
    })
    .await?;
    assert_eq!((with_lull, control), (1, 0));
    Ok(())
}

#[tokio::test]
async fn an_app_saves_its_state_within_a_short_grace_period() -> Result<()> {
    let Pair { with_lull, control } = compare("notice", async |namespace| {
        let pod = namespace.deploy(&App::plain(&["--exit-seconds=8"])).await?;
        let _load = settled_load(namespace, &[pooled("app")]).await?;
        end_within(namespace, &pod, 15).await
    })
    .await?;
    let report = with_lull.report()?;
    assert_eq!([with_lull.exit_code("app"), control.exit_code("app")], [Some(0); 2], "{report:?}");
    assert!(report.dropped.iter().any(|dropped| dropped.because == Harm::Deadline), "{report:?}");
    Ok(())
}

#[tokio::test]
async fn a_placeholder_and_a_job_are_left_as_they_are_unless_annotated() -> Result<()> {
    let placeholder = App::plain(&[]).with_pod(&json!({"terminationGracePeriodSeconds": 0}));
    let job = App::plain(&[])
        .with_container(&json!({"ports": null, "readinessProbe": null}))
        .with_pod(&json!({"restartPolicy": "Never"}));
    let Pair { with_lull, control } = compare("unhelped", async |namespace| {
        let mut specs = Vec::new();
        for app in [&placeholder, &job] {
            let no_token = json!({"spec": {"automountServiceAccountToken": false}});
            specs.push(namespace.admit(&merged(app.pod("p"), &no_token)).await?["spec"].take());
            ensure!(is_injected(&namespace.admit(&app.clone().policy("default").pod("p")).await?));
        }
        Ok(specs)
    })
    .await?;
    assert_eq!(with_lull, control);
    Ok(())
}

#[tokio::test]
async fn a_replica_that_just_fits_its_quota_is_replaced_and_status_says_why_it_has_no_agent() -> Result<()> {
    compare("quota", async |namespace| {
        set_quota(namespace, "10m").await?;
        namespace.end(&namespace.deploy(&App::plain(&[])).await?).await?;
        let successor = namespace.ready_pods(1).await?;
        if successor["metadata"]["annotations"].is_object() {
            const WHY: &str = "ResourceQuota tight has no room for the agent's requests.cpu";
            plugin_says(namespace, &["status"], WHY).await?;
            plugin_says(namespace, &["explain", "deployment/app"], WHY).await?;
        }
        Ok(successor["metadata"]["annotations"]["lull.dev/skip-reason"].clone())
    })
    .await
    .map(|reasons| assert_eq!([reasons.with_lull, reasons.control], [json!("NoRoomForAgent"), Value::Null]))
}

#[tokio::test]
async fn a_quota_with_room_for_just_one_more_pod_still_lets_a_rollout_through() -> Result<()> {
    let rollouts = compare("surge", async |namespace| {
        set_quota(namespace, "20m").await?;
        namespace.deploy(&App::plain(&[])).await?;
        namespace.roll().await.map(|exits| exits.len())
    });
    rollouts.await.map(|replaced| assert_eq!([replaced.with_lull, replaced.control], [1, 1]))
}

#[tokio::test]
async fn odd_probes_stay_as_written_and_their_pod_turns_ready_even_with_a_start_step() -> Result<()> {
    let make_pem = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=app", "-keyout", "-"];
    let env = json!([{"name": "PEM", "value": run(&make_pem, "").await?.stdout}]);
    let server =
        json!({"image": "localhost/node:test", "command": ["/node", "-e", ODD_SERVER], "args": null, "env": env});
    let probes = [
        json!({"port": 8080, "path": "//a/b", "httpHeaders": [{"name": "Host", "value": ""}]}),
        json!({"port": 8443, "path": "https://example.com/whole", "scheme": "HTTPS"}),
    ];
    let Pair { with_lull, control } = compare("odd", async |namespace| {
        let stage = json!({"name": "listens", "checks": [{"tcpSocket": {"port": 8080}}]});
        namespace.set_policy("default", &json!({"startup": {"stages": [stage]}})).await?;
        let ready = probes.iter().zip(["plain", "tls"]).map(async |(get, name)| {
            let app =
                App::plain(&[]).with_container(&server).with_container(&json!({"readinessProbe": {"httpGet": get}}));
            let pod = namespace.ready(&namespace.apply(&app.pod(name)).await?).await?;
            anyhow::Ok((is_injected(&pod), pod["spec"]["containers"][0]["readinessProbe"].clone()))
        });
        Ok(futures::future::try_join_all(ready).await?.into_iter().unzip::<_, _, Vec<_>, Vec<_>>())
    })
    .await?;
    assert_eq!(with_lull, (vec![true; 2], control.1));
    Ok(())
}

#[tokio::test]
async fn a_debug_copy_turns_ready_and_kubectl_goes_straight_to_the_app() -> Result<()> {
    for (labels, app) in [(json!({}), App::protected(&[])), (json!({"lull.dev/policy": "default"}), App::plain(&[]))] {
        let namespace = Namespace::labelled("copy", &labels).await?;
        let pod = namespace.ready(&namespace.apply(&app.pod("p")).await?).await?;
        assert!(is_injected(&pod));
        assert_eq!(namespace.kubectl(&["logs", "p"], "").await?.stderr, "");
        namespace
            .kubectl(
                &["debug", "p", "--copy-to=copy", "--profile=general", "--set-image=app=localhost/fixture:test"],
                "",
            )
            .await?;
        namespace.ready(&json!({"metadata": {"name": "copy"}})).await?;
    }
    Ok(())
}
