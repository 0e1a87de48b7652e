//! The second stage: which container is the app, what the others are, and who owns each port.

use crate::{
    facts::Facts,
    handlers::Handlers,
    mesh,
    names::DEFAULT_CONTAINER,
    original::OriginalPod,
    pod::{Container, Spec},
    redirect::{self, NoRedirect},
    refusal::Refusal,
};
use lull_crds::Port;
use std::{collections::BTreeSet, time::Duration};

pub struct PodModel<'a> {
    /// The regular containers, and then the native sidecars.
    pub containers: Vec<RunningContainer<'a>>,
    /// This is one of `containers` too.
    pub app: RunningContainer<'a>,
    /// The ports that a mesh's proxy listens on, whether it declares them or not.
    pub mesh_ports: BTreeSet<u16>,
    /// The name and number of each UDP port that a container declares.
    udp_ports: Vec<(Option<&'a str>, u16)>,
    pub host_network: bool,
    pub host_pid: bool,
    pub share_process_namespace: bool,
    /// The grace period that the pod asked for.
    pub grace: Duration,
    /// The port that the agent must use, if the pod leaves no choice.
    pub fixed_agent_port: Option<u16>,
    /// Why its ports can't be redirected to the proxy.
    pub no_redirect: Option<NoRedirect>,
}

/// A container that runs beside the agent.
#[derive(Clone)]
pub struct RunningContainer<'a> {
    pub name: &'a str,
    pub role: Role,
    pub ports: Vec<DeclaredPort<'a>>,
    pub handlers: &'a Handlers,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// The container whose restart drains the pod.
    App,
    /// Any other regular container.
    Helper,
    /// An init container that keeps running. The kubelet stops it last, so it needs no hook.
    NativeSidecar,
}

/// A TCP port that a container declares.
#[derive(Clone, Copy)]
pub struct DeclaredPort<'a> {
    /// The name of that container.
    pub owner: &'a str,
    pub name: Option<&'a str>,
    pub number: u16,
}

impl<'a> PodModel<'a> {
    /// `wanted_app` is the policy's `spec.container`.
    pub fn new(pod: &'a OriginalPod, wanted_app: Option<&str>, facts: &Facts) -> Result<Self, Refusal> {
        let app_name = app_name(pod, wanted_app);
        let mut containers = Vec::new();
        for ((container, is_native_sidecar), handlers) in pod.spec.running().zip(&pod.handlers) {
            let name = container.name.as_str();
            let role = if is_native_sidecar {
                Role::NativeSidecar
            } else if app_name == Some(name) {
                Role::App
            } else {
                Role::Helper
            };
            containers.push(RunningContainer { name, role, ports: declared_ports(container), handlers });
        }
        let Some(app) = containers.iter().find(|container| container.role == Role::App).cloned() else {
            return Err(no_such_container(&pod.spec, wanted_app));
        };
        Ok(Self {
            mesh_ports: containers.iter().flat_map(|container| mesh::ports(container.name)).copied().collect(),
            containers,
            app,
            udp_ports: pod.spec.running().flat_map(|(container, _)| container.udp_ports()).collect(),
            host_network: pod.spec.host_network,
            host_pid: pod.spec.host_pid,
            share_process_namespace: pod.spec.share_process_namespace,
            grace: pod.grace,
            fixed_agent_port: pod.fixed_agent_port,
            no_redirect: redirect::obstacle(pod, facts),
        })
    }

    pub fn declared_ports(&self) -> impl Iterator<Item = &DeclaredPort<'a>> {
        self.containers.iter().flat_map(|container| &container.ports)
    }

    /// The number of a policy's port, if the pod declares it for UDP and not for TCP.
    pub fn udp_only_port(&self, port: &Port) -> Option<u16> {
        let is_meant = |name: Option<&str>, number: u16| match port {
            Port::Number(wanted) => number == *wanted,
            Port::Name(wanted) => name == Some(wanted.as_str()),
        };
        let is_tcp = self.declared_ports().any(|declared| is_meant(declared.name, declared.number));
        self.udp_ports.iter().find(|&&(name, number)| !is_tcp && is_meant(name, number)).map(|&(_, number)| number)
    }

    /// The TCP ports that a policy's port stands for. Several containers may each have a port of one name.
    pub fn port_numbers(&self, port: &Port) -> Vec<u16> {
        match port {
            Port::Number(number) => vec![*number],
            Port::Name(name) => {
                let named = self.declared_ports().filter(|declared| declared.name == Some(name.as_str()));
                named.map(|declared| declared.number).collect()
            }
        }
    }
}

/// The app is the container that the policy names, else kubectl's default, else the first that is no mesh's proxy.
fn app_name<'a>(pod: &'a OriginalPod, wanted: Option<&str>) -> Option<&'a str> {
    let names = || pod.spec.containers.iter().map(|container| container.name.as_str());
    if let Some(wanted) = wanted {
        return names().find(|name| *name == wanted);
    }
    let kubectl_default = pod.metadata.annotations.get(DEFAULT_CONTAINER).map(String::as_str);
    names()
        .find(|name| Some(*name) == kubectl_default)
        .or_else(|| names().find(|name| !mesh::is_proxy(name)))
        .or_else(|| names().next())
}

fn no_such_container(spec: &Spec, wanted: Option<&str>) -> Refusal {
    let present: Vec<&str> = spec.containers.iter().map(|container| container.name.as_str()).collect();
    Refusal::NoSuchContainer { wanted: wanted.unwrap_or_default().into(), present: present.join(", ") }
}

fn declared_ports(container: &Container) -> Vec<DeclaredPort<'_>> {
    container.tcp_ports().map(|(name, number)| DeclaredPort { owner: &container.name, name, number }).collect()
}
