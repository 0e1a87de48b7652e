//! The smallest changes that would fix what a forecast has found: to the policy, the workload and its Services.

use super::forecast::Scene;
use crate::{
    owners::Owners,
    workload::{can_be_rolled, is_headless, items, selects, text, title},
};
use lull_crds::{GracefulPolicySpec, Port, Proxy, Shutdown};
use lull_plan::{HoldReason, Plan, Sample};
use lull_resolve::FIRST_MINOR_VERSION;
use serde::Serialize;
use serde_json::{Value, json};
use std::{collections::BTreeSet, time::Duration};

/// A limit is raised once what was seen takes this share of it, and then to `HEADROOM` times that.
const TOO_CLOSE: f64 = 0.67;
const HEADROOM: u32 = 2;
const TLS_PORTS: [u16; 2] = [443, 8443];
/// The usual ports and port names of stores and brokers, whose protocols the proxy can't close.
const NOT_HTTP: [(u16, &str); 9] = [
    (2181, "zookeeper"),
    (3306, "mysql"),
    (4222, "nats"),
    (5432, "postgres"),
    (5672, "amqp"),
    (6379, "redis"),
    (9092, "kafka"),
    (11211, "memcache"),
    (27017, "mongo"),
];

pub struct Surroundings<'a> {
    pub workload: &'a Value,
    /// The Services that select its pods.
    pub services: &'a [&'a Value],
    /// The running pods of its namespace.
    pub pods: &'a [&'a Value],
    pub owners: &'a Owners,
    /// The plan that its pods get from the policy as it is.
    pub plan: &'a Plan,
    pub minor_version: Option<u32>,
    /// The proxy would take its ports by a redirect.
    pub redirects: bool,
}

pub struct Remedy {
    pub spec: GracefulPolicySpec,
    /// The pod template, with any port named that the proxy needs.
    pub template: Value,
    /// The ports whose clients the proxy would move.
    pub proxied: BTreeSet<u16>,
    /// In the order in which to make them.
    pub changes: Vec<Change>,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Change {
    pub why: String,
    /// `None` where only the workload's owner can choose how.
    pub command: Option<String>,
}

impl Remedy {
    /// `spec` is the policy as it is. The cheapest remedies come first.
    pub fn new(spec: GracefulPolicySpec, template: Value, scene: &Scene, around: &Surroundings) -> Self {
        let mut remedy = Self { spec, template, proxied: BTreeSet::new(), changes: Vec::new() };
        if scene.is_lone {
            // Any longer hold would only keep its successor away. A store can't simply be run twice.
            if scene.has_clients() && around.workload["kind"] == "Deployment" {
                remedy.advise(
                    "No policy can save a pod that has no successor: run two replicas, or let it surge.".into(),
                );
            }
            return remedy;
        }
        remedy.raise_limits(scene, around.plan);
        let publishes_unready =
            |service: &&&Value| service["spec"]["publishNotReadyAddresses"] == true && !is_headless(service);
        for service in around.services.iter().filter(publishes_unready) {
            remedy.advise(format!(
                "{} has publishNotReadyAddresses, so it sends to a pod until that has gone. Give clients one without it.",
                title(service)
            ));
        }
        // The proxy costs every request, and an app that stops gracefully gains nothing by it.
        for port in scene.cut_ports().filter(|_| scene.stops.has_cut_requests()) {
            if let Err(obstacle) = remedy.proxy(port, around) {
                remedy.advise(format!(
                    "Clients keep their connections to port {port}, but {obstacle}. Have the app close each after its \
                     answer once it gets SIGTERM."
                ));
            }
        }
        remedy
    }

    fn advise(&mut self, why: String) {
        self.changes.push(Change { why, command: None });
    }

    fn raise_limits(&mut self, scene: &Scene, plan: &Plan) {
        let raised = |seen: Duration, limit: Duration| {
            let whole_tens = Duration::from_secs((seen * HEADROOM).as_secs().max(1).next_multiple_of(10));
            (seen > limit.mul_f64(TOO_CLOSE) && whole_tens > limit).then_some(whole_tens)
        };
        let limits = plan.shutdown.limits;
        // Work that a whole drain has not seen end is a long poll, which no longer one would see end either.
        let ending = scene.seen.longest.iter().find(|it| !scene.lessons.never_ends(it.port, HoldReason::LongWork));
        if let Some(timeout) = ending.and_then(|request| raised(request.took, limits.timeout)) {
            self.spec.shutdown.get_or_insert_default().timeout = Some(timeout.into());
        }
        // Pinned clients call for as long as any wait lasts, so their lag is no balancer's.
        let lag = if scene.pinned.is_empty() { scene.lag } else { None };
        if let Some(max_wait) = lag.and_then(|lag| raised(lag, limits.max_wait)) {
            // A short wait hides the rest of the lag, and a long limit costs nothing once traffic stops.
            let max_wait = max_wait.max(Shutdown::default().max_wait());
            self.spec.shutdown.get_or_insert_default().max_wait = Some(max_wait.into());
        }
    }

    /// The error says why the proxy would not help.
    fn proxy(&mut self, port: u16, around: &Surroundings) -> Result<(), &'static str> {
        let declared = self.declaration(port);
        let name = declared.as_ref().and_then(|at| self.template.pointer(at)?["name"].as_str()).map(str::to_owned);
        let is_proxied = around.plan.proxy.iter().any(|proxied| proxied.app_port == port);
        let routes = routes_to(port, name.as_deref(), around.services);
        if !around.redirects && around.minor_version.is_some_and(|minor| minor < FIRST_MINOR_VERSION) {
            return Err("the proxy that would move them needs Kubernetes 1.33");
        }
        if TLS_PORTS.contains(&port) || name.as_ref().is_some_and(|name| name.contains("https") || name.contains("tls"))
        {
            return Err("that port looks like TLS, which the proxy can't close for the app");
        }
        if NOT_HTTP
            .iter()
            .any(|&(number, word)| number == port || name.as_ref().is_some_and(|name| name.contains(word)))
        {
            return Err("that port doesn't look like HTTP, which is all that the proxy can close for the app");
        }
        if around.redirects {
            if is_proxied {
                return Err("the proxy has not moved them");
            }
            if declared.is_none() {
                let command = self.name_port(port, &format!("port-{port}"), None, around);
                let why =
                    format!("The proxy takes only a port that the pod declares. Declaring {port} rolls the workload.");
                self.changes.push(Change { why, command: Some(command) });
            }
            self.add_proxy(Port::Number(port));
            self.proxied.insert(port);
            return Ok(());
        }
        if routes.is_empty() || (is_proxied && routes.iter().all(|route| !route.is_by_number)) {
            return Err("they call the pod's own address, and so go round any proxy");
        }

        let (name, naming) = match name {
            Some(name) => (name, None),
            None => {
                let name = format!("port-{port}");
                let naming = self.name_port(port, &name, declared, around);
                (name, Some(naming))
            }
        };
        if !is_proxied {
            self.add_proxy(Port::Name(name.clone()));
        }
        let by_number: Vec<Route> = routes.into_iter().filter(|route| route.is_by_number).collect();
        if !by_number.is_empty() {
            self.changes.push(reroute(&by_number, port, &name, naming, around));
        }
        self.proxied.insert(port);
        Ok(())
    }

    fn add_proxy(&mut self, port: Port) {
        let entry = Proxy { port, listen_port: None, protocol: None, client_address: None, ignore_paths: None };
        self.spec.proxy.get_or_insert_default().push(entry);
    }

    /// The JSON pointer to the template's declaration of a TCP port.
    fn declaration(&self, port: u16) -> Option<String> {
        items(&self.template["spec"]["containers"]).iter().enumerate().find_map(|(container, raw)| {
            let is_it = |declared: &Value| declared["containerPort"] == port && text(&declared["protocol"]) != "UDP";
            Some(format!("/spec/containers/{container}/ports/{}", items(&raw["ports"]).iter().position(is_it)?))
        })
    }

    /// Names the port in the template, and returns the command that does so in the workload.
    fn name_port(&mut self, port: u16, name: &str, declared: Option<String>, around: &Surroundings) -> String {
        let containers = items(&self.template["spec"]["containers"]);
        let app = containers.iter().position(|container| container["name"] == around.plan.app).unwrap_or(0);
        let ports = format!("/spec/containers/{app}/ports");
        let declaration = json!({"name": name, "containerPort": port});
        let (path, value) = match declared {
            Some(declared) => (format!("{declared}/name"), json!(name)),
            None if self.template.pointer(&ports).is_some() => (format!("{ports}/-"), declaration),
            None => (ports, json!([declaration])),
        };
        let add = |within: &str| json!([{"op": "add", "path": format!("{within}{path}"), "value": value}]);
        // If this fails, the forecast is made without the proxy, which is then right.
        drop(
            serde_json::from_value(add(""))
                .map(|patch: json_patch::Patch| json_patch::patch(&mut self.template, &patch)),
        );
        format!("{} --type=json -p '{}'", kubectl("patch", around.workload), add("/spec/template"))
    }
}

/// Points Services at the port's name. `naming` is the command that gives the workload that name, if it lacks it.
/// A Service sends nothing to a pod without the name, so there is a command only if no such pod would be left.
fn reroute(routes: &[Route], port: u16, name: &str, naming: Option<String>, around: &Surroundings) -> Change {
    let services: Vec<String> = routes.iter().map(|route| title(route.service)).collect();
    let mut why =
        format!("Traffic through {} would go round the proxy: write targetPort: {name}.", services.join(", "));
    let spec = &around.workload["spec"];
    // Only Kubernetes' own kinds have `kubectl rollout status`.
    let rolls = can_be_rolled(around.workload)
        && lull_admission::workload::WorkloadId::of_object(around.workload).built_in().is_some()
        && spec["paused"] != true
        && spec["updateStrategy"]["type"] != "OnDelete"
        && spec["updateStrategy"]["rollingUpdate"]["partition"].as_u64().unwrap_or(0) == 0;
    let will_get_name = |pod: &Value| naming.is_some() && rolls && around.owners.belongs_to(pod, around.workload);
    let selected = around.pods.iter().filter(|pod| routes.iter().any(|route| selects(route.service, pod)));
    let left_behind: Sample =
        selected.filter(|pod| !has_port_named(pod, name) && !will_get_name(pod)).map(|pod| title(pod)).collect();
    if !left_behind.is_empty() {
        why += &format!(" First give port {port} that name in {left_behind}, or they would get no traffic.");
        return Change { why, command: None };
    }

    let mut commands = Vec::new();
    if let Some(naming) = naming {
        why += &format!(" Port {port} needs that name first, which rolls the workload.");
        commands.extend([naming, kubectl("rollout status", around.workload)]);
    }
    for Route { service, index, .. } in routes {
        let patch = json!([{"op": "add", "path": format!("/spec/ports/{index}/targetPort"), "value": name}]);
        commands.push(format!("{} --type=json -p '{patch}'", kubectl("patch", service)));
    }
    Change { why, command: Some(commands.join(" && ")) }
}

fn has_port_named(pod: &Value, name: &str) -> bool {
    let containers = items(&pod["spec"]["containers"]).iter().chain(items(&pod["spec"]["initContainers"]));
    containers.flat_map(|container| items(&container["ports"])).any(|port| port["name"] == name)
}

/// A Service's port that leads to the pod's.
struct Route<'a> {
    service: &'a Value,
    index: usize,
    is_by_number: bool,
}

/// The clients of a headless Service dial the pod's own number, so it is no route.
fn routes_to<'a>(port: u16, name: Option<&str>, services: &[&'a Value]) -> Vec<Route<'a>> {
    let mut routes = Vec::new();
    for &service in services.iter().filter(|service| !is_headless(service)) {
        for (index, entry) in items(&service["spec"]["ports"]).iter().enumerate() {
            let target = entry.get("targetPort").unwrap_or(&entry["port"]);
            if entry["protocol"] != "UDP" && (*target == port || name.is_some_and(|name| target == name)) {
                routes.push(Route { service, index, is_by_number: *target == port });
            }
        }
    }
    routes
}

/// A command on an object. The API server allows no name that a shell would read as more than a word.
pub fn kubectl(verb: &str, object: &Value) -> String {
    format!("kubectl -n {} {verb} {}", text(&object["metadata"]["namespace"]), title(object))
}
