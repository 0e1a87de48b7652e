//! How a pod's proxy has taken its ports, as the pod's annotations and status tell.

use crate::names::{NOT_REDIRECTED, PROXIED, PROXY_PORTS, REDIRECTED};
use k8s_openapi::api::core::v1::ContainerStatus;
use lull_plan::{ProxiedPort, names::REDIRECT_CONTAINER};
use lull_resolve::{Injection, NoRedirect};
use std::collections::BTreeMap;

/// The default is that of a pod with no proxy.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProxiedPorts {
    /// Each has only its name and its numbers. The `listen_port` is 0 on a pod of release 0.1, which doesn't tell it.
    pub by_name: Vec<ProxiedPort>,
    pub redirected: Vec<u16>,
    /// Why no port is redirected, though the chart asks for that.
    pub not_redirected: Option<String>,
    /// What the kernel said, if it refused the redirect.
    pub refusal: Option<String>,
}

impl ProxiedPorts {
    pub fn of_injection(injection: &Injection) -> Self {
        let by_name = Vec::from_iter(injection.plan.proxied_by_name().cloned());
        // Only the pod can tell of a refused dry run, so it does even if that has left it no proxy.
        let is_news = |why: &&NoRedirect| {
            matches!(why, NoRedirect::Refused(_)) || (**why != NoRedirect::Off && !by_name.is_empty())
        };
        let no_redirect = injection.no_redirect.as_ref().filter(is_news);
        Self {
            redirected: injection.plan.redirected().map(|port| port.app_port).collect(),
            not_redirected: no_redirect.map(ToString::to_string),
            by_name,
            refusal: None,
        }
    }

    pub fn of_pod(annotations: &BTreeMap<String, String>, init_containers: &[ContainerStatus]) -> Self {
        let entries = |annotation: &str| annotations.get(annotation).into_iter().flat_map(|list| list.split(','));
        let numbers = |annotation: &str| -> BTreeMap<&str, u16> {
            let pairs = entries(annotation).filter_map(|entry| entry.split_once('='));
            pairs.filter_map(|(name, number)| Some((name, number.parse().ok()?))).collect()
        };
        let listen_ports = numbers(PROXY_PORTS);
        let port = |(name, app_port): (&str, u16)| {
            let listen_port = listen_ports.get(name).copied().unwrap_or_default();
            ProxiedPort { name: name.into(), app_port, listen_port, ..ProxiedPort::default() }
        };
        let redirector = init_containers.iter().find(|status| status.name == REDIRECT_CONTAINER);
        Self {
            by_name: numbers(PROXIED).into_iter().map(port).collect(),
            redirected: entries(REDIRECTED).filter_map(|number| number.parse().ok()).collect(),
            not_redirected: annotations.get(NOT_REDIRECTED).cloned(),
            refusal: redirector.and_then(|status| status.state.as_ref()?.terminated.as_ref()?.message.clone()),
        }
    }

    /// The value of each annotation that `of_pod` reads. One that is empty is left out.
    pub(crate) fn annotations(&self) -> [(&'static str, String); 4] {
        let by_name = |number: fn(&ProxiedPort) -> u16| {
            Vec::from_iter(self.by_name.iter().map(|port| format!("{}={}", port.name, number(port)))).join(",")
        };
        [
            (PROXIED, by_name(|port| port.app_port)),
            (PROXY_PORTS, by_name(|port| port.listen_port)),
            (REDIRECTED, Vec::from_iter(self.redirected.iter().map(u16::to_string)).join(",")),
            (NOT_REDIRECTED, self.not_redirected.clone().unwrap_or_default()),
        ]
    }

    /// Why the pod's traffic passes no proxy, where its template doesn't show that.
    pub fn failure(&self) -> Option<String> {
        match &self.refusal {
            Some(refusal) => Some(format!("a node's kernel refused the redirect: {refusal}")),
            None => self.not_redirected.clone().filter(|_| self.by_name.is_empty()),
        }
    }

    /// A line for each port, that says which way it is taken.
    pub fn describe(&self) -> Vec<String> {
        let why = self.not_redirected.as_ref().map(|why| format!(", since {why}")).unwrap_or_default();
        let by_name =
            |port: &ProxiedPort| format!("the proxy takes port {} by its name {}{why}", port.app_port, port.name);
        let redirected = self.redirected.iter().filter(|_| self.refusal.is_none());
        let redirected = redirected.map(|port| format!("the proxy takes port {port} by a redirect"));
        self.by_name.iter().map(by_name).chain(redirected).collect()
    }
}
