//! The policy that `--policy` stands for.

use crate::{files, objects::Objects, workload::text};
use anyhow::{bail, ensure};
use lull_admission::{names::NO_POLICY, opt_in::check_name};
use lull_crds::Scope;
use std::collections::BTreeSet;

/// Returns the policy's name. One from a file is added to `objects`, as if it had been applied to each namespace.
pub fn name_of(argument: &str, namespaces: &BTreeSet<&str>, objects: &mut Objects) -> anyhow::Result<String> {
    let is_kind = |kind: &str| ["gp", "cgp"].contains(&kind) || kind.contains("gracefulpolic");
    let argument = argument.split_once('/').filter(|(kind, _)| is_kind(kind)).map_or(argument, |(_, name)| name);
    let is_file = check_name(argument).is_err() || files::has_manifest_extension(argument.as_ref());
    if !is_file {
        ensure!(argument != NO_POLICY, "--policy none opts out: write the name of a policy, or default");
        return Ok(argument.into());
    }
    let mut policies = files::read(&[argument.into()], "default")?.objects;
    policies.retain(|object| Scope::of_kind(text(&object["kind"])).is_some());
    let [policy] = &mut policies[..] else {
        bail!("{argument} holds {} policies, and --policy takes a file with one", policies.len());
    };
    let name = text(&policy["metadata"]["name"]).to_owned();
    for &namespace in namespaces {
        if policy["kind"] == Scope::Cluster.kind() && objects.scope_of(namespace, &name) == Some(Scope::Namespace) {
            eprintln!("warning: {namespace} has a GracefulPolicy {name}, which wins over the one in {argument}");
        }
        policy["metadata"]["namespace"] = namespace.into();
        objects.add_all(vec![policy.clone()]);
    }
    Ok(name)
}
