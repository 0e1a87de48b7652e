//! Reads a container's probes and preStop hook into the plan.

use super::{Refusal, mesh};
use crate::pod;
use lull_crds::Port;
use lull_plan::{Address, Check, Container, Grpc, Http, Liveness, OwnHook, Probe, names::hook_path};
use serde::Deserialize;
use serde_json::Value;
use std::time::Duration;

/// Returns `None` if the container's own hook would be lost.
pub fn plan_container(
    container: &pod::Container,
    sidecar: bool,
    earlier: Option<&Container>,
    host_network: bool,
) -> Option<Container> {
    let mut planned = earlier.cloned().unwrap_or_else(|| with_probes(container, host_network));
    planned.sidecar = sidecar;
    planned.ports = container.tcp_ports().map(|(_, number)| number).collect();

    let hook = &container.lifecycle["preStop"];
    if !sidecar && hook["exec"]["command"][0] != hook_path() {
        // The kubelet has never run a `tcpSocket` hook.
        let runs = !hook.is_null() && hook["tcpSocket"].is_null();
        planned.own_hook = if runs { Some(own_hook(hook, container)?) } else { None };
    }
    Some(planned)
}

/// The postStart hook that Lull's has to run for the app.
pub fn own_start_hook(app: &pod::Container, planned: &Container) -> Result<Option<OwnHook>, Refusal> {
    match &app.lifecycle["postStart"] {
        Value::Null => Ok(None),
        hook if hook["exec"]["command"][0] == hook_path() => Ok(planned.own_start_hook.clone()),
        hook => {
            own_hook(hook, app).filter(|hook| matches!(hook, OwnHook::Exec(_))).map(Some).ok_or(Refusal::OwnStartHook)
        }
    }
}

fn with_probes(container: &pod::Container, host_network: bool) -> Container {
    // A probe of another host means what it does from the node, which the agent can't repeat.
    let of_pod = |raw: &Value| {
        probe(raw, container)
            .filter(|probe| host_network || probe.check.address().is_some_and(|address| address.host.is_none()))
    };
    let of_pod = |raw: &Value| of_pod(raw).filter(|_| !mesh::is_proxy(container));
    let readiness = of_pod(&container.readiness_probe);
    // The kubelet's first question then tells the agent that the startup probes are over.
    let only_startup = container.readiness_probe.is_null() && of_pod(&container.startup_probe).is_some();
    Container {
        name: container.name.clone(),
        delegated: readiness.is_some() || only_startup,
        readiness,
        liveness: of_pod(&container.liveness_probe)
            .and_then(|probe| Some(Liveness { port: probe.port()?, period: probe.period })),
        ..Container::default()
    }
}

/// The network handlers, whole: one with a field that we don't know stays with the kubelet.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct RawProbe {
    http_get: Option<RawHttpGet>,
    tcp_socket: Option<RawTcpSocket>,
    grpc: Option<RawGrpc>,
    initial_delay_seconds: Option<u32>,
    period_seconds: Option<u32>,
    timeout_seconds: Option<u32>,
    success_threshold: Option<u32>,
    failure_threshold: Option<u32>,
    #[serde(rename = "terminationGracePeriodSeconds")]
    _grace: Option<i64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct RawHttpGet {
    host: Option<String>,
    port: Port,
    scheme: Option<String>,
    path: Option<String>,
    http_headers: Option<Vec<RawHeader>>,
}

#[derive(Deserialize)]
struct RawHeader {
    name: String,
    value: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawTcpSocket {
    host: Option<String>,
    port: Port,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawGrpc {
    port: u16,
    service: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
enum RawHook {
    Exec { command: Vec<String> },
    HttpGet(RawHttpGet),
    Sleep { seconds: u32 },
}

fn probe(raw: &Value, container: &pod::Container) -> Option<Probe> {
    let raw = RawProbe::deserialize(raw).ok()?;
    let check = match (raw.http_get, raw.tcp_socket, raw.grpc) {
        (Some(get), None, None) => Check::HttpGet(http_get(get, container)?),
        (None, Some(tcp), None) => Check::TcpSocket(address(tcp.host, &tcp.port, container)?),
        (None, None, Some(RawGrpc { port, service })) => {
            Check::Grpc(Grpc { address: Address { host: None, port }, service: service.unwrap_or_default() })
        }
        _ => return None,
    };
    // Kubernetes reads 0 as unset.
    let or = |value: Option<u32>, default: u32| value.filter(|&value| value > 0).unwrap_or(default);
    let seconds = |value: Option<u32>, default: u32| Duration::from_secs(or(value, default).into());
    Some(Probe {
        check,
        initial_delay: seconds(raw.initial_delay_seconds, 0),
        period: seconds(raw.period_seconds, 10),
        timeout: seconds(raw.timeout_seconds, 1),
        success_threshold: or(raw.success_threshold, 1),
        failure_threshold: or(raw.failure_threshold, 3),
    })
}

fn own_hook(raw: &Value, container: &pod::Container) -> Option<OwnHook> {
    Some(match RawHook::deserialize(raw).ok()? {
        RawHook::Exec { command } => OwnHook::Exec(command),
        RawHook::HttpGet(get) => OwnHook::HttpGet(http_get(get, container)?),
        RawHook::Sleep { seconds } => OwnHook::Sleep(Duration::from_secs(seconds.into())),
    })
}

fn http_get(raw: RawHttpGet, container: &pod::Container) -> Option<Http> {
    Some(Http {
        address: address(raw.host, &raw.port, container)?,
        tls: raw.scheme.as_deref() == Some("HTTPS"),
        path: raw.path.unwrap_or_default(),
        headers: raw.http_headers.into_iter().flatten().map(|header| (header.name, header.value)).collect(),
        ..Http::default()
    })
}

fn address(host: Option<String>, port: &Port, container: &pod::Container) -> Option<Address> {
    let port = match port {
        Port::Number(number) => *number,
        Port::Name(name) => container.port_named(name)?,
    };
    Some(Address { host: host.filter(|host| !host.is_empty()), port })
}
