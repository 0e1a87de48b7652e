//! Takes out of a policy the parts that don't fit a pod. Each part is put to the code that would plan it.

use crate::{
    facts::Facts, injection::LeftOut, model::PodModel, original::OriginalPod, planning, ports, proxy, refusal::Refusal,
    steps::Steps,
};
use lull_crds::{Action, Check, GracefulPolicySpec, Scope, Startup};

/// Returns what it took out of `spec`, which must be an effective one.
pub fn trim(
    spec: &mut GracefulPolicySpec,
    scope: Scope,
    pod: &OriginalPod,
    facts: &Facts,
) -> Result<Vec<LeftOut>, Refusal> {
    let mut trimmer = Trimmer::default();
    if let Err(refusal) = PodModel::new(pod, spec.container.as_deref(), facts) {
        spec.container = None;
        trimmer.lacks_app = true;
        trimmer.note("spec.container".into(), &refusal);
        if spec.shutdown.as_mut().and_then(|shutdown| shutdown.app_drains.take_if(|drains| *drains)).is_some() {
            trimmer.note("spec.shutdown.appDrains".into(), &Refusal::ForAnotherContainer);
        }
    }
    let pod = PodModel::new(pod, spec.container.as_deref(), facts)?;
    trimmer.keep("spec.readinessGates", spec.readiness_gates.as_mut(), |gate| planning::check_gate(gate));
    trimmer.keep("spec.ports", spec.ports.as_mut(), |port| ports::check_exists(port, &pod));
    trimmer.trim_agent(spec, &pod, facts);
    trimmer.trim_proxy(spec, scope, &pod, facts)?;
    trimmer.trim_ignored_ports(spec, &pod);
    trimmer.trim_steps(spec, &pod);
    Ok(trimmer.left_out)
}

/// Takes every step out of a policy whose plan is too large.
pub fn remove_steps(spec: &mut GracefulPolicySpec, refusal: &Refusal) -> LeftOut {
    spec.startup =
        spec.startup.take().map(|startup| Startup { follow_probes: startup.follow_probes, ..Startup::default() });
    if let Some(shutdown) = &mut spec.shutdown {
        shutdown.on_stop = None;
        shutdown.until = None;
        shutdown.before_exit = None;
    }
    LeftOut { field: "every step".into(), reason: refusal.to_string(), is_expected: false }
}

#[derive(Default)]
struct Trimmer {
    left_out: Vec<LeftOut>,
    /// The pod has no container of the name in `spec.container`, so another stands in as the app.
    lacks_app: bool,
}

impl Trimmer {
    fn note(&mut self, field: String, refusal: &Refusal) {
        self.left_out.push(LeftOut { field, reason: refusal.to_string(), is_expected: false });
    }

    fn keep<T>(&mut self, field: &str, list: Option<&mut Vec<T>>, mut check: impl FnMut(&T) -> Result<(), Refusal>) {
        let Some(list) = list else { return };
        for (index, item) in std::mem::take(list).into_iter().enumerate() {
            match check(&item) {
                Ok(()) => list.push(item),
                Err(refusal) => self.note(format!("{field}[{index}]"), &refusal),
            }
        }
    }

    fn trim_agent(&mut self, spec: &mut GracefulPolicySpec, pod: &PodModel, facts: &Facts) {
        let image = planning::check_agent_image(spec, facts);
        let port = ports::agent_port(spec, pod, &ports::taken(spec, pod));
        let Some(agent) = &mut spec.agent else { return };
        if let Err(refusal) = image {
            agent.image = None;
            self.note("spec.agent.image".into(), &refusal);
        }
        if let Err(refusal @ Refusal::AgentPortTaken(_)) = port {
            agent.port = None;
            self.note("spec.agent.port".into(), &refusal);
        }
    }

    /// Entries can clash with each other, so each is tried together with those that were kept before it.
    fn trim_proxy(
        &mut self,
        spec: &mut GracefulPolicySpec,
        scope: Scope,
        pod: &PodModel,
        facts: &Facts,
    ) -> Result<(), Refusal> {
        let mut taken = ports::taken(spec, pod);
        let agent_port = ports::agent_port(spec, pod, &taken)?;
        taken.insert(agent_port);
        for (index, entry) in spec.proxy.take().into_iter().flatten().enumerate() {
            spec.proxy.get_or_insert_default().push(entry);
            let Err(refusal) = proxy::plan(spec, pod, facts, agent_port, taken.clone()) else { continue };
            spec.proxy.get_or_insert_default().pop();
            let lacks_port =
                matches!(refusal, Refusal::NoSuchPort(_) | Refusal::UndeclaredPort(_) | Refusal::UnnamedPort(..));
            self.left_out.push(LeftOut {
                field: format!("spec.proxy[{index}]"),
                reason: refusal.to_string(),
                is_expected: lacks_port && scope == Scope::Cluster,
            });
        }
        Ok(())
    }

    /// A port that is in both lists stays traffic, since waiting for it can lose nothing.
    fn trim_ignored_ports(&mut self, spec: &mut GracefulPolicySpec, pod: &PodModel) {
        let mut traffic = ports::numbers(&spec.ports, pod);
        traffic.extend(spec.proxy.iter().flatten().flat_map(|entry| pod.port_numbers(&entry.port)));
        self.keep("spec.ignorePorts", spec.ignore_ports.as_mut(), |port| {
            match pod.port_numbers(port).into_iter().find(|number| traffic.contains(number)) {
                Some(number) => Err(Refusal::PortAlsoIgnored(number)),
                None => Ok(()),
            }
        });
    }

    fn trim_steps(&mut self, spec: &mut GracefulPolicySpec, pod: &PodModel) {
        let whole = spec.clone();
        let steps = || Steps::new(&whole, pod);
        if let Err(refusal) = steps().registry() {
            spec.registry = None;
            self.note("spec.registry".into(), &refusal);
        }

        let lacks_app = self.lacks_app;
        let may_run = |is_in_container: bool, is_at_start: bool| match (is_in_container, is_at_start) {
            (true, _) if lacks_app => Err(Refusal::ForAnotherContainer),
            (true, true) => planning::own_start_hook(&pod.app).map(drop),
            (true, false) | (false, _) => Ok(()),
        };
        let check_fits = |check: &Check, is_at_start: bool| {
            steps().check(check)?;
            may_run(check.exec.is_some(), is_at_start)
        };
        let action_fits = |action: &Action, is_at_start: bool| {
            steps().action(action)?;
            may_run(action.http.is_none(), is_at_start)
        };

        if let Some(startup) = &mut spec.startup {
            if let Some(stages) = &mut startup.stages {
                for (index, stage) in stages.iter_mut().enumerate() {
                    let field = format!("spec.startup.stages[{index}].checks");
                    self.keep(&field, Some(&mut stage.checks), |check| check_fits(check, true));
                }
                stages.retain(|stage| !stage.checks.is_empty());
            }
            let requests = startup.warmup.as_mut().map(|warmup| &mut warmup.requests);
            self.keep("spec.startup.warmup.requests", requests, |request| steps().http(request, "/").map(drop));
            startup.warmup.take_if(|warmup| warmup.requests.is_empty());
            self.keep("spec.startup.onReady", startup.on_ready.as_mut(), |action| action_fits(action, true));
        }
        if let Some(shutdown) = &mut spec.shutdown {
            self.keep("spec.shutdown.onStop", shutdown.on_stop.as_mut(), |action| action_fits(action, false));
            self.keep("spec.shutdown.until", shutdown.until.as_mut(), |check| check_fits(check, false));
            self.keep("spec.shutdown.beforeExit", shutdown.before_exit.as_mut(), |action| action_fits(action, false));
        }
    }
}
