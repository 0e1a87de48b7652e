//! Turns a policy's checks, actions and registry into the plan's. Port names become numbers, and
//! the Secrets that the agent must mount are noted on the way.
//!
//! Checks and actions are destructured in full, so that a new kind doesn't compile until it is handled here.

use crate::{model::PodModel, ports, refusal::Refusal};
use lull_crds::{self as policy, GracefulPolicySpec, Port, RegistryKind, Scheme, SecretKeyRef};
use lull_plan::{
    Access, Action, Address, Check, Entry, Grpc, Http, Metric, NacosScope, Registry, Secret, Signal, Stage, Startup,
    StopSteps, Target, Timed, Tls, Warmup,
};
use std::{collections::BTreeSet, time::Duration};

const DUBBO_QOS_PORT: u16 = 22222;

pub struct Steps<'a> {
    policy: &'a GracefulPolicySpec,
    pod: &'a PodModel<'a>,
    /// The Secrets that the steps resolved so far refer to.
    pub secrets: BTreeSet<Secret>,
}

type Resolved<T> = Result<T, Refusal>;

impl<'a> Steps<'a> {
    pub fn new(policy: &'a GracefulPolicySpec, pod: &'a PodModel<'a>) -> Self {
        Self { policy, pod, secrets: BTreeSet::new() }
    }

    pub fn startup(&mut self) -> Resolved<Startup> {
        let Some(startup) = &self.policy.startup else { return Ok(Startup::default()) };
        Ok(Startup {
            stages: self.each(startup.stages.iter().flatten(), Self::stage)?,
            warmup: startup.warmup.as_ref().map(|warmup| self.warmup(warmup)).transpose()?,
            on_ready: self.each(startup.on_ready.iter().flatten(), Self::action)?,
        })
    }

    pub fn stop_steps(&mut self) -> Resolved<StopSteps> {
        let shutdown = self.policy.shutdown();
        Ok(StopSteps {
            on_stop: self.each(shutdown.on_stop.iter().flatten(), Self::action)?,
            until: self.each(shutdown.until.iter().flatten(), Self::check)?,
            before_exit: self.each(shutdown.before_exit.iter().flatten(), Self::action)?,
        })
    }

    pub fn registry(&mut self) -> Resolved<Option<Registry>> {
        let Some(registry) = &self.policy.registry else { return Ok(None) };
        let planned = match registry.kind().ok_or(Refusal::NoKind("spec.registry"))? {
            RegistryKind::Consul(entry) => Registry::Consul(self.entry(entry)?),
            RegistryKind::Eureka(entry) => Registry::Eureka(self.entry(entry)?),
            RegistryKind::Zookeeper(entry) => Registry::Zookeeper(self.entry(entry)?),
            RegistryKind::Nacos(nacos) => Registry::Nacos(self.entry(&nacos.entry)?, nacos_scope(nacos)),
            RegistryKind::Actuator(actuator) => self.actuator(actuator)?,
            RegistryKind::Dubbo(policy::Dubbo { port: Some(port) }) => Registry::Dubbo(self.port(Some(port))?),
            RegistryKind::Dubbo(policy::Dubbo { port: None }) => Registry::Dubbo(DUBBO_QOS_PORT),
        };
        Ok(Some(planned))
    }

    fn actuator(&mut self, actuator: &policy::Actuator) -> Resolved<Registry> {
        let policy::Actuator { port, path, scheme, access, consul } = actuator.clone();
        if let Some(consul) = consul {
            return Ok(Registry::ActuatorOnConsul(self.entry(&consul)?));
        }
        let request = policy::Request { port, path, scheme, ..policy::Request::default() };
        let endpoint = self.http(&request, "/actuator/serviceregistry")?;
        Ok(Registry::Actuator(endpoint, self.access(&access, None)))
    }

    fn each<'b, T: 'b, U>(
        &mut self,
        items: impl IntoIterator<Item = &'b T>,
        resolve: impl Fn(&mut Self, &T) -> Resolved<U>,
    ) -> Resolved<Vec<U>> {
        items.into_iter().map(|item| resolve(self, item)).collect()
    }

    fn stage(&mut self, stage: &policy::Stage) -> Resolved<Stage> {
        Ok(Stage { name: stage.name.clone(), checks: self.each(&stage.checks, Self::check)? })
    }

    fn warmup(&mut self, warmup: &policy::Warmup) -> Resolved<Warmup> {
        Ok(Warmup {
            requests: self.each(&warmup.requests, |steps, request| steps.http(request, "/"))?,
            concurrency: warmup.concurrency(),
            timeout: warmup.timeout(),
            required: warmup.required.unwrap_or(false),
            min_requests: warmup.min_requests,
        })
    }

    pub fn check(&mut self, check: &policy::Check) -> Resolved<Timed<Check>> {
        let policy::Check { http_get, tcp_socket, grpc, exec, metric, timeout: _ } = check;
        let step = if let Some(request) = http_get {
            Check::HttpGet(self.http(request, "/")?)
        } else if let Some(socket) = tcp_socket {
            Check::TcpSocket(self.address(&socket.host, &socket.port)?)
        } else if let Some(grpc) = grpc {
            let address = self.address(&grpc.address.host, &grpc.address.port)?;
            Check::Grpc(Grpc { address, service: grpc.service.clone().unwrap_or_default() })
        } else if let Some(exec) = exec {
            Check::Exec(exec.command.clone())
        } else if let Some(metric) = metric {
            Check::Metric(self.metric(metric)?)
        } else {
            return Err(Refusal::NoKind("a check"));
        };
        Ok(Timed { step, timeout: check.timeout() })
    }

    fn metric(&mut self, metric: &policy::Metric) -> Resolved<Metric> {
        Ok(Metric {
            source: self.http(&metric.source, "/metrics")?,
            name: metric.name.clone(),
            labels: metric.labels.clone().unwrap_or_default(),
            at_least: metric.at_least,
            at_most: metric.at_most,
        })
    }

    pub fn action(&mut self, action: &policy::Action) -> Resolved<Timed<Action>> {
        let policy::Action { http, exec, signal, timeout: _ } = action;
        let step = if let Some(request) = http {
            let method = request.method.unwrap_or(policy::Method::Post);
            Action::Http(self.http(&policy::Request { method: Some(method), ..request.clone() }, "/")?)
        } else if let Some(exec) = exec {
            Action::Exec(exec.command.clone())
        } else if let Some(signal) = signal {
            Action::Signal(self.signal(signal)?)
        } else {
            return Err(Refusal::NoKind("an action"));
        };
        Ok(Timed { step, timeout: action.timeout() })
    }

    fn signal(&self, signal: &policy::Signal) -> Resolved<Signal> {
        if self.pod.host_pid {
            return Err(Refusal::SignalOutsideApp("hostPID, where it could reach the node's processes"));
        }
        if self.pod.share_process_namespace && signal.process.is_none() {
            let setting = "shareProcessNamespace, where PID 1 is not the app's: name a process";
            return Err(Refusal::SignalOutsideApp(setting));
        }
        let target = match (&signal.process, signal.target) {
            (Some(name), _) => Target::Named(name.clone()),
            (None, Some(policy::Target::Children)) => Target::Children,
            (None, Some(policy::Target::Main) | None) => Target::Main,
        };
        Ok(Signal { number: signal.name as u8, target, wait: signal.wait.unwrap_or(false) })
    }

    pub fn http(&mut self, request: &policy::Request, default_path: &str) -> Resolved<Http> {
        let mut http = Http {
            address: self.address(&request.host, &request.port)?,
            tls: request.scheme == Some(Scheme::Https),
            path: request.path.clone().unwrap_or_else(|| default_path.into()),
            method: request.method.map(|method| format!("{method:?}").to_uppercase()),
            body: request.body.clone().unwrap_or_default(),
            ..Http::default()
        };
        for header in request.http_headers.iter().flatten() {
            match self.secret(&header.secret_key_ref) {
                Some(secret) => http.secret_headers.push((header.name.clone(), secret)),
                None => http.headers.push((header.name.clone(), header.value.clone().unwrap_or_default())),
            }
        }
        Ok(http)
    }

    fn entry(&mut self, entry: &policy::Entry) -> Resolved<Entry> {
        let ramp = self.policy.registry.as_ref().and_then(|registry| registry.ramp);
        Ok(Entry {
            address: entry.address.clone(),
            service: entry.service.clone(),
            port: self.port(entry.port.as_ref())?,
            metadata: entry.metadata.clone().unwrap_or_default(),
            tags: entry.tags.clone().unwrap_or_default(),
            access: self.access(&entry.access, entry.tls.as_ref()),
            ramp: ramp.map_or(Duration::ZERO, policy::Duration::get),
        })
    }

    fn access(&mut self, access: &policy::Access, tls: Option<&policy::Tls>) -> Access {
        Access {
            token: self.secret(&access.token),
            login: self.secret(&access.username).zip(self.secret(&access.password)),
            tls: tls.map(|tls| Tls {
                ca: self.secret(&tls.ca),
                identity: self.secret(&tls.certificate).zip(self.secret(&tls.key)),
            }),
        }
    }

    fn secret(&mut self, reference: &Option<SecretKeyRef>) -> Option<Secret> {
        let SecretKeyRef { name, key } = reference.clone()?;
        let secret = Secret { name, key };
        self.secrets.insert(secret.clone());
        Some(secret)
    }

    fn address(&self, host: &Option<String>, port: &Option<Port>) -> Resolved<Address> {
        match (host, port) {
            (Some(host), None) => Err(Refusal::HostWithoutPort(host.clone())),
            _ => Ok(Address { host: host.clone(), port: self.port(port.as_ref())? }),
        }
    }

    /// A port that is left out is the first TCP port in `spec.ports`, else the app's first that is not ignored.
    fn port(&self, written: Option<&Port>) -> Resolved<u16> {
        let first_listed = self.policy.ports.iter().flatten().find(|port| self.pod.udp_only_port(port).is_none());
        if let Some(port) = written.or(first_listed) {
            let numbers = self.pod.port_numbers(port);
            return numbers.first().copied().ok_or_else(|| Refusal::NoSuchPort(port.to_string()));
        }
        let ignored = ports::numbers(&self.policy.ignore_ports, self.pod);
        let mut of_app = self.pod.app.ports.iter().map(|port| port.number);
        of_app.find(|number| !ignored.contains(number)).ok_or(Refusal::NoDefaultPort)
    }
}

fn nacos_scope(nacos: &policy::Nacos) -> NacosScope {
    // Nacos's own clients write the public namespace as an empty one.
    let or_default = |written: &Option<String>, default: &str| {
        written.as_deref().filter(|name| !name.is_empty()).unwrap_or(default).to_owned()
    };
    NacosScope {
        namespace: or_default(&nacos.namespace, "public"),
        group: or_default(&nacos.group, "DEFAULT_GROUP"),
        cluster: or_default(&nacos.cluster, "DEFAULT"),
    }
}
