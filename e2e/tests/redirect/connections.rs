//! Which connections come to the proxy, and what the app sees of them.

use crate::{PROXIED, blunt, deploy, namespace, status};
use anyhow::{Context, Result};
use lull_e2e::{
    App, Namespace, cluster, has_condition, merged,
    process::OnNode,
    protocols::{Protocol, Server},
};
use serde_json::{Value, json};
use std::net::{IpAddr, SocketAddr};

const REFUSED: &str = "Couldn't connect";

/// A pod whose network the test calls from.
struct Caller {
    pod: Value,
    process: OnNode,
}

impl Caller {
    async fn start(namespace: &Namespace, name: &str) -> Result<Self> {
        let pod = namespace.serve(name, "fixture", &json!({"args": ["serve"]}), &[8080]).await?;
        Ok(Self { process: OnNode::find(&pod, name).await?, pod })
    }

    async fn get(&self, address: impl Into<SocketAddr>, path: &str) -> Result<String> {
        let url = format!("http://{}{path}", address.into());
        self.process.in_its_network(&["curl", "-sSf", "--noproxy", "*", "--max-time", "3", &url]).await
    }

    async fn failure(&self, address: impl Into<SocketAddr>) -> String {
        format!("{:#}", self.get(address, "/work").await.unwrap_err())
    }
}

fn addresses(pod: &Value) -> [IpAddr; 2] {
    [0, 1].map(|family| pod["status"]["podIPs"][family]["ip"].as_str().unwrap().parse().unwrap())
}

/// With no probe, so that only the test's own calls come.
fn node() -> App {
    blunt(Server::Node, Protocol::Pooled).app.with_container(&json!({"readinessProbe": null})).policy(PROXIED)
}

async fn proxied_requests(namespace: &Namespace, pod: &Value) -> Result<u64> {
    namespace.agent_status(pod).await?["proxy"]["arrivals"].as_u64().context("the pod has no proxy")
}

#[tokio::test]
async fn the_app_sees_each_clients_own_address_and_its_pods_own_calls_go_straight_to_it() -> Result<()> {
    let namespace = namespace("address").await?;
    let pod = deploy(&namespace, &node()).await?;
    let caller = Caller::start(&namespace, "caller").await?;
    let itself = Caller { process: OnNode::find(&pod, "app").await?, pod: pod.clone() };
    for (app, client) in addresses(&pod).into_iter().zip(addresses(&caller.pod)) {
        assert_eq!(caller.get((app, 8080), "/peer").await?.parse::<IpAddr>()?.to_canonical(), client);
        assert_eq!(itself.get((app, 8080), "/peer").await?.parse::<IpAddr>()?.to_canonical(), app);
        // A NetworkPolicy that shuts the app's port must not be gone round by the proxy's.
        caller.failure((app, 5856)).await;
    }
    itself.get(([127, 0, 0, 1], 8080), "/").await?;
    assert_eq!(proxied_requests(&namespace, &pod).await?, 2);
    assert!(status(&namespace).await?.contains("the proxy takes port 8080 by a redirect"));
    Ok(())
}

#[tokio::test]
async fn a_host_port_leads_through_the_proxy() -> Result<()> {
    let namespace = namespace("host-port").await?;
    let ports = json!({"ports": [{"containerPort": 8080, "hostPort": 18888}]});
    let pod = deploy(&namespace, &node().with_container(&ports)).await?;
    let node: IpAddr = pod["status"]["hostIP"].as_str().unwrap().parse()?;
    Caller::start(&namespace, "caller").await?.get((node, 18888), "/").await?;
    assert_eq!(proxied_requests(&namespace, &pod).await?, 1);
    Ok(())
}

#[tokio::test]
async fn an_app_on_loopback_is_ready_and_stays_unreachable_from_outside() -> Result<()> {
    let namespace = namespace("loopback").await?;
    let app = App::plain(&["--bind=127.0.0.1"]).with_container(&json!({"readinessProbe": null})).policy(PROXIED);
    let pod = deploy(&namespace, &app).await?;
    let caller = Caller::start(&namespace, "caller").await?;
    for address in addresses(&pod) {
        assert!(caller.failure((address, 8080)).await.contains(REFUSED));
    }
    assert_eq!(namespace.call_inside(&pod, 8080, "/work").await?, "done\n");
    Ok(())
}

#[tokio::test]
async fn a_tcp_probe_fails_until_the_app_itself_listens() -> Result<()> {
    let namespace = namespace("tcp-probe").await?;
    let probe = json!({"startupProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 1, "failureThreshold": 90}});
    let app = App::plain(&["--boot-seconds=8"]).with_container(&probe).policy(PROXIED);
    let pod = namespace.apply(&app.pod("slow")).await?;
    let has_started = |pod: &Value| cluster::container_status(pod, "app")["started"] == true;
    let pod = namespace.pod_when(&pod, "started", has_started).await?;
    assert_eq!(namespace.call(&pod, 8080, "/work", None).await?.0, 200);
    assert!(namespace.event("Unhealthy").await?.contains("connection refused"));
    Ok(())
}

#[tokio::test]
async fn while_the_agent_is_down_new_connections_go_straight_to_the_app() -> Result<()> {
    let namespace = namespace("agent-down").await?;
    let pod = deploy(&namespace, &node()).await?;
    let caller = Caller::start(&namespace, "caller").await?;
    // The kubelet waits 10 s before a second restart.
    let pod = namespace.crash(&pod, "lull-agent").await?;
    let pod = namespace.ready(&pod).await?;
    cluster::signal_container(&pod, "lull-agent", "KILL").await?;
    let is_down = |pod: &Value| cluster::container_status(pod, "lull-agent")["state"]["running"].is_null();
    namespace.pod_when(&pod, "without its agent", is_down).await?;
    for address in addresses(&pod) {
        caller.get((address, 8080), "/").await?;
    }
    assert!(caller.failure((addresses(&pod)[0], 5855)).await.contains(REFUSED), "the agent was back too soon to tell");

    namespace.pod_when(&pod, "Ready again", |pod| !is_down(pod) && has_condition(pod, "Ready")).await?;
    caller.get((addresses(&pod)[0], 8080), "/").await?;
    assert_eq!(proxied_requests(&namespace, &pod).await?, 1);
    Ok(())
}

#[tokio::test]
async fn a_network_policy_for_the_apps_port_admits_and_denies_the_same_callers_as_before() -> Result<()> {
    let namespace = namespace("firewall").await?;
    let pod = deploy(&namespace, &node()).await?;
    let (friend, stranger) = (Caller::start(&namespace, "friend").await?, Caller::start(&namespace, "stranger").await?);
    let app = addresses(&pod)[0];
    stranger.get((app, 8080), "/").await?;

    let rule = json!({"from": [{"podSelector": {"matchLabels": {"app": "friend"}}}], "ports": [{"port": 8080}]});
    let spec = json!({"podSelector": {"matchLabels": {"app": "app"}}, "ingress": [rule]});
    let policy =
        json!({"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "friends"}});
    namespace.apply(&merged(policy, &json!({"spec": spec}))).await?;
    namespace.wait("the policy to be enforced", async || Ok(stranger.get((app, 8080), "/").await.err())).await?;

    let before = proxied_requests(&namespace, &pod).await?;
    for address in addresses(&pod) {
        friend.get((address, 8080), "/").await?;
        assert!(stranger.failure((address, 8080)).await.contains("timed out"));
        // This is what a Service that named the proxy's port would meet.
        assert!(friend.failure((address, 5856)).await.contains("timed out"));
    }
    assert_eq!(proxied_requests(&namespace, &pod).await?, before + 2);
    assert!(namespace.events("ProxyShutOut").await?.is_empty());
    Ok(())
}
