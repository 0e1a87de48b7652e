//! Turns a policy's checks, actions and registry into the plan's: port names become numbers, and
//! the Secrets that the agent must mount are noted on the way.

use super::{Refusal, ports};
use crate::pod::{Container, Spec};
use lull_crds::{self as policy, GracefulPolicySpec, Port, Scheme, SecretKeyRef};
use lull_plan::{
    Access, Action, Address, Check, Entry, Grpc, Http, Metric, Registry, Secret, Signal, Stage, Startup, StopSteps,
    Target, Timed, Tls, Warmup,
};
use std::collections::BTreeSet;

const DUBBO_QOS_PORT: u16 = 22222;

pub struct Steps<'a> {
    policy: &'a GracefulPolicySpec,
    pod: &'a Spec,
    app: &'a Container,
    pub secrets: BTreeSet<Secret>,
}

type Resolved<T> = Result<T, Refusal>;

impl<'a> Steps<'a> {
    pub fn new(policy: &'a GracefulPolicySpec, pod: &'a Spec, app: &'a Container) -> Self {
        Self { policy, pod, app, secrets: BTreeSet::new() }
    }

    pub fn startup(&mut self) -> Resolved<Startup> {
        let Some(startup) = &self.policy.startup else { return Ok(Startup::default()) };
        let stage = |steps: &mut Self, stage: &policy::Stage| {
            Ok(Stage { name: stage.name.clone(), checks: steps.each(&stage.checks, Self::check)? })
        };
        Ok(Startup {
            stages: self.each(startup.stages.iter().flatten(), stage)?,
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
        Ok(Some(match registry {
            policy::Registry { consul: Some(entry), .. } => Registry::Consul(self.entry(entry)?),
            policy::Registry { eureka: Some(entry), .. } => Registry::Eureka(self.entry(entry)?),
            policy::Registry { zookeeper: Some(entry), .. } => Registry::Zookeeper(self.entry(entry)?),
            policy::Registry { actuator: Some(actuator), .. } => {
                let (port, path, scheme) = (actuator.port.clone(), actuator.path.clone(), actuator.scheme);
                let endpoint = self.http(
                    &policy::Request { port, path, scheme, ..policy::Request::default() },
                    "/actuator/serviceregistry",
                )?;
                Registry::Actuator(endpoint, self.access(&actuator.access, None))
            }
            policy::Registry { dubbo: Some(dubbo), .. } => {
                Registry::Dubbo(self.port(dubbo.port.as_ref().or(Some(&Port::Number(DUBBO_QOS_PORT))))?)
            }
            _ => return Err(Refusal::NoKind("spec.registry")),
        }))
    }

    fn each<'b, T: 'b, U>(
        &mut self,
        items: impl IntoIterator<Item = &'b T>,
        resolve: impl Fn(&mut Self, &T) -> Resolved<U>,
    ) -> Resolved<Vec<U>> {
        items.into_iter().map(|item| resolve(self, item)).collect()
    }

    fn warmup(&mut self, warmup: &policy::Warmup) -> Resolved<Warmup> {
        Ok(Warmup {
            requests: self.each(&warmup.requests, |steps, request| steps.http(request, "/"))?,
            concurrency: warmup.concurrency(),
            timeout: warmup.timeout(),
            required: warmup.required.unwrap_or(false),
        })
    }

    fn check(&mut self, check: &policy::Check) -> Resolved<Timed<Check>> {
        let address = |at: &policy::TcpSocket| self.address(&at.host, &at.port);
        let step = match check {
            policy::Check { http_get: Some(request), .. } => Check::HttpGet(self.http(request, "/")?),
            policy::Check { tcp_socket: Some(at), .. } => Check::TcpSocket(address(at)?),
            policy::Check { grpc: Some(grpc), .. } => Check::Grpc(Grpc {
                address: address(&grpc.address)?,
                service: grpc.service.clone().unwrap_or_default(),
            }),
            policy::Check { exec: Some(exec), .. } => Check::Exec(exec.command.clone()),
            policy::Check { metric: Some(metric), .. } => Check::Metric(Metric {
                source: self.http(&metric.source, "/metrics")?,
                name: metric.name.clone(),
                labels: metric.labels.clone().unwrap_or_default(),
                at_least: metric.at_least,
                at_most: metric.at_most,
            }),
            _ => return Err(Refusal::NoKind("a check")),
        };
        Ok(Timed { step, timeout: check.timeout() })
    }

    fn action(&mut self, action: &policy::Action) -> Resolved<Timed<Action>> {
        let step = match action {
            policy::Action { http: Some(request), .. } => Action::Http(self.http(
                &policy::Request { method: request.method.or(Some(policy::Method::Post)), ..request.clone() },
                "/",
            )?),
            policy::Action { exec: Some(exec), .. } => Action::Exec(exec.command.clone()),
            policy::Action { signal: Some(signal), .. } => Action::Signal(self.signal(signal)?),
            _ => return Err(Refusal::NoKind("an action")),
        };
        Ok(Timed { step, timeout: action.timeout() })
    }

    fn signal(&self, signal: &policy::Signal) -> Resolved<Signal> {
        let target = match (&signal.process, signal.target) {
            _ if self.pod.host_pid => {
                return Err(Refusal::SignalOutsideApp("hostPID, where it could reach the node's processes"));
            }
            (Some(name), _) => Target::Named(name.clone()),
            _ if self.pod.share_process_namespace => {
                return Err(Refusal::SignalOutsideApp(
                    "shareProcessNamespace, where PID 1 is not the app's: name a process",
                ));
            }
            (None, Some(policy::Target::Children)) => Target::Children,
            (None, _) => Target::Main,
        };
        Ok(Signal { number: signal.name as u8, target, wait: signal.wait.unwrap_or(false) })
    }

    fn http(&mut self, request: &policy::Request, default_path: &str) -> Resolved<Http> {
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
        Ok(Entry {
            address: entry.address.clone(),
            service: entry.service.clone(),
            port: self.port(entry.port.as_ref())?,
            metadata: entry.metadata.clone().unwrap_or_default(),
            tags: entry.tags.clone().unwrap_or_default(),
            access: self.access(&entry.access, entry.tls.as_ref()),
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

    fn port(&self, port: Option<&Port>) -> Resolved<u16> {
        if let Some(port) = port.or_else(|| self.policy.ports.iter().flatten().next()) {
            return ports::numbers(port, self.pod)
                .first()
                .copied()
                .ok_or_else(|| Refusal::NoSuchPort(port.to_string()));
        }
        let ignored: Vec<u16> =
            self.policy.ignore_ports.iter().flatten().flat_map(|port| ports::numbers(port, self.pod)).collect();
        self.app.tcp_ports().map(|(_, port)| port).find(|port| !ignored.contains(port)).ok_or(Refusal::NoDefaultPort)
    }
}
