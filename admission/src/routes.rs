//! Finds the Services that go round a workload's proxy, or that name a port which none of its next pods will have.
//! Warnings, conditions, Events and `kubectl lull` all say it so.

use crate::{admit::Admission, proxied::ProxiedPorts};
use k8s_openapi::{
    api::core::v1::{Service, ServicePort},
    apimachinery::pkg::util::intstr::IntOrString,
};
use lull_crds::Port;
use lull_resolve::{Policy, Settings, pod::Pod};
use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

type Labels = BTreeMap<String, String>;

/// Where a Service that selects pods sends its TCP traffic.
#[derive(Clone, Debug, PartialEq)]
pub struct Routes {
    pub service: String,
    pub uid: Option<String>,
    selector: Labels,
    targets: Vec<IntOrString>,
    is_headless: bool,
}

/// What a Service sees of a workload's next pods.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Backend {
    pub labels: Labels,
    port_names: BTreeSet<String>,
}

/// What the proxy asks of a workload's Services, in any of its pods. The default asks nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProxyNeeds {
    /// The number and the name of each port that is taken by name.
    by_name: BTreeSet<(u16, String)>,
    /// The names that Services may have been given for the proxy's sake.
    names: BTreeSet<String>,
    failure: Option<String>,
}

/// The worst comes first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RouteFault {
    NoPod { service: String, name: String },
    Bypassed { service: String, name: String },
    Headless { service: String },
    RedirectFailed(String),
}

impl Routes {
    pub fn of(service: &Service) -> Option<Self> {
        let spec = service.spec.as_ref()?;
        let is_tcp = |port: &&ServicePort| matches!(port.protocol.as_deref(), None | Some("TCP"));
        let target = |port: &ServicePort| port.target_port.clone().unwrap_or(IntOrString::Int(port.port));
        Some(Self {
            service: service.metadata.name.clone().unwrap_or_default(),
            uid: service.metadata.uid.clone(),
            selector: spec.selector.clone().filter(|selector| !selector.is_empty())?,
            targets: spec.ports.as_ref()?.iter().filter(is_tcp).map(target).collect(),
            is_headless: spec.cluster_ip.as_deref() == Some("None"),
        })
    }

    pub fn selects(&self, labels: &Labels) -> bool {
        self.selector.iter().all(|(key, value)| labels.get(key) == Some(value))
    }

    fn has_name(&self, name: &str) -> bool {
        self.targets.iter().any(|target| matches!(target, IntOrString::String(it) if it == name))
    }

    fn has_number(&self, number: u16) -> bool {
        self.targets.contains(&IntOrString::Int(number.into()))
    }
}

impl Backend {
    pub fn new(labels: Labels, template: &Pod) -> Self {
        let ports = template.spec.running().flat_map(|(container, _)| container.tcp_ports());
        Self { labels, port_names: ports.filter_map(|(name, _)| name.map(str::to_owned)).collect() }
    }
}

impl ProxyNeeds {
    pub fn of_pod(ports: &ProxiedPorts) -> Self {
        let mut needs = Self::default();
        needs.add_pod(ports);
        needs
    }

    /// `admission` is that of a workload's next pod under this policy.
    pub fn of_next_pod(policy: Option<&Policy>, admission: &Admission, settings: &Settings) -> Self {
        let mut needs = Self::default();
        let proxied = policy.into_iter().flat_map(|policy| policy.proxied_ports(settings));
        needs.add_names(proxied.filter_map(|port| if let Port::Name(name) = port { Some(name) } else { None }));
        if let Admission::Inject(injection) = admission {
            needs.add_pod(&ProxiedPorts::of_injection(injection));
        }
        needs
    }

    pub fn add_pod(&mut self, ports: &ProxiedPorts) {
        self.by_name.extend(ports.by_name.iter().map(|port| (port.app_port, port.name.clone())));
        self.add_names_of(ports);
        self.failure = self.failure.take().or_else(|| ports.failure());
    }

    /// A pod that is leaving needs nothing, but still shows which names Services may have been given.
    pub fn add_names_of(&mut self, ports: &ProxiedPorts) {
        self.add_names(ports.by_name.iter().map(|port| port.name.clone()));
    }

    pub fn add_names(&mut self, names: impl IntoIterator<Item = String>) {
        self.names.extend(names);
    }

    /// `services` are those of the namespace. `others` are its other workloads, any of which may serve a port too.
    pub fn faults(&self, backend: &Backend, services: &[Routes], others: &[&Backend]) -> BTreeSet<RouteFault> {
        let mut faults = self.bypasses(&backend.labels, services);
        faults.extend(self.failure.clone().map(RouteFault::RedirectFailed));
        for name in self.names.difference(&backend.port_names) {
            for routes in services.iter().filter(|routes| routes.has_name(name) && routes.selects(&backend.labels)) {
                if !others.iter().any(|other| other.port_names.contains(name) && routes.selects(&other.labels)) {
                    faults.insert(RouteFault::NoPod { service: routes.service.clone(), name: name.clone() });
                }
            }
        }
        faults
    }

    pub fn bypasses(&self, labels: &Labels, services: &[Routes]) -> BTreeSet<RouteFault> {
        let selecting = || services.iter().filter(|routes| routes.selects(labels));
        let mut faults = BTreeSet::new();
        for (number, name) in &self.by_name {
            let reaching = selecting().filter(|routes| routes.has_name(name) || routes.has_number(*number));
            let (headless, others): (Vec<_>, Vec<_>) = reaching.partition(|routes| routes.is_headless);
            for Routes { service, .. } in others.iter().filter(|routes| routes.has_number(*number)) {
                faults.insert(RouteFault::Bypassed { service: service.clone(), name: name.clone() });
            }
            // No edit brings a headless Service's clients to the proxy, so it counts only where no others come.
            if others.is_empty() {
                faults.extend(headless.iter().map(|routes| RouteFault::Headless { service: routes.service.clone() }));
            }
        }
        faults
    }
}

impl RouteFault {
    pub fn service(&self) -> Option<&str> {
        match self {
            Self::NoPod { service, .. } | Self::Bypassed { service, .. } | Self::Headless { service } => Some(service),
            Self::RedirectFailed(_) => None,
        }
    }

    /// As a condition's reason, and as a metric's label.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::NoPod { .. } => "ServiceHasNoPod",
            Self::Bypassed { .. } | Self::Headless { .. } | Self::RedirectFailed(_) => "ProxyBypassed",
        }
    }
}

impl fmt::Display for RouteFault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NoPod { service, name } => write!(
                f,
                "service/{service} has targetPort: {name}, and new pods have no port of that name, so every call will \
                 fail: write the port's number there, or name the port again"
            ),
            Self::Bypassed { service, name } => write!(
                f,
                "service/{service} goes round the proxy, so its busy connections can still lose requests: write \
                 targetPort: {name}"
            ),
            Self::Headless { service } => write!(
                f,
                "service/{service} is headless and goes round the proxy, so its busy connections can still lose \
                 requests: set the chart's agent.redirect"
            ),
            Self::RedirectFailed(why) => write!(f, "traffic goes round the proxy, since {why}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use lull_plan::ProxiedPort;
    use serde_json::{Value, json};

    fn service(name: &str, target: &Value, cluster_ip: &str) -> Routes {
        let ports = json!([{"port": 80, "targetPort": target}]);
        let spec = json!({"selector": {"app": "web"}, "clusterIP": cluster_ip, "ports": ports});
        Routes::of(&serde_json::from_value(json!({"metadata": {"name": name}, "spec": spec})).unwrap()).unwrap()
    }

    fn backend(app: &str, port_names: &[&str]) -> Backend {
        let port_names = port_names.iter().map(ToString::to_string).collect();
        Backend { labels: [("app".into(), app.into())].into(), port_names }
    }

    fn faults(backend: &Backend, services: &[Routes], others: &[&Backend]) -> Vec<(&'static str, String)> {
        let mut needs = ProxyNeeds::default();
        let http = ProxiedPort { name: "http".into(), app_port: 8080, ..ProxiedPort::default() };
        needs.add_pod(&ProxiedPorts { by_name: vec![http], ..ProxiedPorts::default() });
        let faults = needs.faults(backend, services, others);
        faults.iter().map(|fault| (fault.reason(), fault.service().unwrap().into())).collect()
    }

    #[test]
    fn a_service_has_no_pod_if_no_workload_that_it_selects_has_the_proxied_name() {
        let by_name = [service("web", &json!("http"), ""), service("metrics", &json!("not-proxied"), "")];
        let (named, unnamed) = (backend("web", &["http"]), backend("web", &[]));
        assert_eq!(faults(&named, &by_name, &[]), []);
        assert_eq!(faults(&unnamed, &by_name, &[&backend("shop", &["http"])]), [("ServiceHasNoPod", "web".into())]);
        assert_eq!(faults(&unnamed, &by_name, &[&named]), []);
        assert_eq!(faults(&backend("shop", &[]), &by_name, &[]), []);
    }

    #[test]
    fn a_number_goes_round_the_proxy_but_a_headless_service_may_stand_beside_one_that_does_not() {
        let named = backend("web", &["http"]);
        let [by_name, by_number, headless] =
            [("web", json!("http"), ""), ("old", json!(8080), ""), ("pods", json!(8080), "None")]
                .map(|(name, target, cluster_ip)| service(name, &target, cluster_ip));
        assert_eq!(faults(&named, &[by_name, by_number, headless.clone()], &[]), [("ProxyBypassed", "old".into())]);
        assert_eq!(faults(&named, &[headless], &[]), [("ProxyBypassed", "pods".into())]);
        assert_eq!(faults(&named, &[service("pods", &json!("http"), "None")], &[]), [("ProxyBypassed", "pods".into())]);
    }
}
