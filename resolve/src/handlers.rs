//! Reads a container's probes and hooks. A field that this release doesn't know is passed over.

use crate::{mesh, pod};
use lull_crds::Port;
use lull_plan::{Address, Check, ExecProbe, Grpc, Http, Liveness, OwnHook, Probe};
use serde::Deserialize;
use serde_json::Value;
use std::time::Duration;

const DEFAULT_PERIOD_SECONDS: u32 = 10;
const DEFAULT_FAILURE_THRESHOLD: u32 = 3;

/// A container's own probes and hooks.
pub struct Handlers {
    pub readiness: OwnProbe,
    pub startup: OwnProbe,
    /// The readiness probe if it runs a command, which only a process in the container can repeat.
    pub exec_readiness: Option<Probe>,
    /// Its readiness probe asks the agent, as in a copy of a pod of 0.2.0. `readiness` is the one that it had before.
    pub is_delegated: bool,
    /// Its startup probe or `exec` readiness probe asks for Spring's overall health, which includes the registry's.
    pub kubelet_probes_overall_health: bool,
    pub liveness: Option<Liveness>,
    /// Those of its readiness and liveness probes that run a command.
    pub exec_probes: Vec<ExecProbe>,
    pub restart_probe: Option<RestartProbe>,
    /// The postStart hook.
    pub start_hook: Hook,
    /// The preStop hook.
    pub stop_hook: Hook,
    /// Only Lull's hook can run `stop_hook` now, as it has taken that one's place in a native sidecar.
    pub must_be_held: bool,
}

/// A readiness or a startup probe. The kubelet runs it in any case.
pub enum OwnProbe {
    Absent,
    /// The agent can make the same call.
    Copyable(Box<Probe>),
    /// It runs a command, or calls another host.
    KubeletOnly,
}

/// A probe of any kind whose failure restarts the container.
#[derive(Clone, Copy)]
pub struct RestartProbe {
    /// The probe's own `terminationGracePeriodSeconds`.
    pub grace_seconds: Option<u64>,
}

pub enum Hook {
    Absent,
    Supported(OwnHook),
    /// Lull can't run this hook on the container's behalf.
    Unsupported,
}

impl Handlers {
    pub fn read(container: &pod::Container, host_network: bool) -> Self {
        let read = |raw: &Value| OwnProbe::read(raw, container, host_network);
        let liveness = read(&container.liveness_probe)
            .copy()
            .and_then(|probe| Some(Liveness { port: probe.port()?, period: probe.period }));

        let start_hook = Hook::read(&container.lifecycle["postStart"], container);
        let pre_stop = &container.lifecycle["preStop"];
        // The kubelet has never run a `tcpSocket` hook, so there is nothing to keep of one.
        let stop_hook = if pre_stop["tcpSocket"].is_null() { Hook::read(pre_stop, container) } else { Hook::Absent };
        let exec_probes =
            [&container.readiness_probe, &container.liveness_probe].into_iter().filter_map(exec_probe).collect();
        Self {
            readiness: read(&container.readiness_probe),
            startup: read(&container.startup_probe),
            exec_readiness: probe(&container.readiness_probe, container)
                .filter(|probe| matches!(probe.check, Check::Exec(_))),
            is_delegated: false,
            kubelet_probes_overall_health: [&container.startup_probe, &container.readiness_probe["exec"]]
                .into_iter()
                .any(names_overall_health),
            liveness,
            exec_probes,
            restart_probe: restart_probe(container),
            start_hook,
            stop_hook,
            must_be_held: false,
        }
    }
}

impl OwnProbe {
    fn read(raw: &Value, container: &pod::Container, host_network: bool) -> Self {
        // A mesh's proxy is no part of the app, and nothing of Lull's waits for it.
        if raw.is_null() || mesh::is_proxy(&container.name) {
            return Self::Absent;
        }
        // The kubelet probes another host from the node's network, where the agent is only under `hostNetwork`.
        let is_in_reach = |probe: &Probe| probe.check.address().is_some_and(|to| host_network || to.host.is_none());
        probe(raw, container).filter(is_in_reach).map_or(Self::KubeletOnly, |probe| Self::Copyable(Box::new(probe)))
    }

    pub fn copy(&self) -> Option<Probe> {
        match self {
            Self::Copyable(probe) => Some(Probe::clone(probe)),
            Self::Absent | Self::KubeletOnly => None,
        }
    }
}

impl Hook {
    fn read(raw: &Value, container: &pod::Container) -> Self {
        if raw.is_null() {
            return Self::Absent;
        }
        own_hook(raw, container).map_or(Self::Unsupported, Self::Supported)
    }
}

impl From<Option<OwnHook>> for Hook {
    fn from(hook: Option<OwnHook>) -> Self {
        hook.map_or(Self::Absent, Self::Supported)
    }
}

/// The liveness probe, else the startup probe. Only the former can restart a container that has served.
fn restart_probe(container: &pod::Container) -> Option<RestartProbe> {
    let probe = [&container.liveness_probe, &container.startup_probe].into_iter().find(|probe| probe.is_object())?;
    Some(RestartProbe { grace_seconds: probe["terminationGracePeriodSeconds"].as_u64() })
}

fn exec_probe(raw: &Value) -> Option<ExecProbe> {
    // Kubernetes reads 0 as unset.
    let seconds = raw["periodSeconds"].as_u64().filter(|&seconds| seconds > 0).unwrap_or(DEFAULT_PERIOD_SECONDS.into());
    raw["exec"].is_object().then(|| ExecProbe { period: Duration::from_secs(seconds.min(u32::MAX.into())) })
}

/// The path may be a field of the probe or a part of its command.
fn names_overall_health(probe: &Value) -> bool {
    probe.to_string().split("/actuator/health").skip(1).any(|after| !after.starts_with('/'))
}

/// Kubernetes reads 0 as unset.
fn or_default(value: Option<u32>, default: u32) -> u32 {
    value.filter(|&value| value > 0).unwrap_or(default)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawProbe {
    exec: Option<RawExec>,
    http_get: Option<RawHttpGet>,
    tcp_socket: Option<RawTcpSocket>,
    grpc: Option<RawGrpc>,
    initial_delay_seconds: Option<u32>,
    period_seconds: Option<u32>,
    timeout_seconds: Option<u32>,
    success_threshold: Option<u32>,
    failure_threshold: Option<u32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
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
struct RawTcpSocket {
    host: Option<String>,
    port: Port,
}

#[derive(Deserialize)]
struct RawGrpc {
    port: u16,
    service: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawHook {
    exec: Option<RawExec>,
    http_get: Option<RawHttpGet>,
    sleep: Option<RawSleep>,
}

#[derive(Deserialize)]
struct RawExec {
    command: Vec<String>,
}

#[derive(Deserialize)]
struct RawSleep {
    seconds: u32,
}

fn probe(raw: &Value, container: &pod::Container) -> Option<Probe> {
    let raw = RawProbe::deserialize(raw).ok()?;
    let check = match (raw.http_get, raw.tcp_socket, raw.grpc) {
        (Some(get), None, None) => Check::HttpGet(http_get(get, container)?),
        (None, Some(tcp), None) => Check::TcpSocket(address(tcp.host, &tcp.port, container)?),
        (None, None, Some(RawGrpc { port, service })) => {
            Check::Grpc(Grpc { address: Address { host: None, port }, service: service.unwrap_or_default() })
        }
        (None, None, None) => Check::Exec(raw.exec?.command),
        _ => return None,
    };
    let seconds = |value: Option<u32>, default: u32| Duration::from_secs(or_default(value, default).into());
    Some(Probe {
        check,
        initial_delay: seconds(raw.initial_delay_seconds, 0),
        period: seconds(raw.period_seconds, DEFAULT_PERIOD_SECONDS),
        timeout: seconds(raw.timeout_seconds, 1),
        success_threshold: or_default(raw.success_threshold, 1),
        failure_threshold: or_default(raw.failure_threshold, DEFAULT_FAILURE_THRESHOLD),
    })
}

fn own_hook(raw: &Value, container: &pod::Container) -> Option<OwnHook> {
    let RawHook { exec, http_get: get, sleep } = RawHook::deserialize(raw).ok()?;
    match (exec, get, sleep) {
        (Some(RawExec { command }), None, None) => Some(OwnHook::Exec(command)),
        (None, Some(get), None) => http_get(get, container).map(OwnHook::HttpGet),
        (None, None, Some(RawSleep { seconds })) => Some(OwnHook::Sleep(Duration::from_secs(seconds.into()))),
        _ => None,
    }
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
