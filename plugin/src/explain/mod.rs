//! `kubectl lull explain`: runs the webhook's own decisions on workloads, and changes nothing.

mod changes;
mod decisions;
mod detail;
mod explanation;
mod overview;
mod preview;

use crate::{
    connection::Flags,
    files::{self, Manifests},
    inventory::Inventory,
    objects::Objects,
    output::Finding,
    reference::Reference,
    routes::AllRoutes,
    workload::{items, template, text, title},
};
use anyhow::{Context, ensure};
use explanation::{Explanation, Subject};
use lull_admission::workload::WorkloadId;
use lull_resolve::OptIn;
use serde::Serialize;
use serde_json::Value;
use std::{cmp::Reverse, collections::BTreeSet, fmt, path::PathBuf};

#[derive(clap::Args)]
pub struct Options {
    /// A workload to show in detail, such as deploy/web. Default: a line for each of the namespace, or of the files.
    #[arg(num_args = 1..=2, value_name = "TYPE/NAME")]
    workload: Vec<String>,
    /// Read files, folders with their subfolders, or - for standard input, and no cluster. It can be repeated.
    #[arg(short, long)]
    filename: Vec<PathBuf>,
    /// List every namespace.
    #[arg(short = 'A', long, conflicts_with_all = ["workload", "filename"])]
    all_namespaces: bool,
    /// Preview this policy for the named workload, or else as the namespace's label: a name, or a file that holds one.
    #[arg(long, value_name = "NAME|FILE")]
    policy: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanations {
    /// The worst comes first.
    items: Vec<Explanation>,
    left_out: Vec<String>,
    #[serde(skip)]
    is_of_one: bool,
    #[serde(skip)]
    has_unreadable_file: bool,
}

struct Input {
    workloads: Vec<Value>,
    objects: Objects,
    /// The namespace of an object that names none.
    namespace: String,
    left_out: Vec<String>,
    has_unreadable_file: bool,
}

impl Options {
    pub async fn run(self, flags: &Flags) -> anyhow::Result<Explanations> {
        let wanted = if self.workload.is_empty() { None } else { Some(Reference::parse(&self.workload)?) };
        let Input { workloads, mut objects, namespace, left_out, has_unreadable_file } = if self.filename.is_empty() {
            self.read_cluster(flags, wanted.as_ref()).await?
        } else {
            self.read_files(flags, wanted.as_ref())?
        };
        let mut namespaces = BTreeSet::from_iter(workloads.iter().map(|it| text(&it["metadata"]["namespace"])));
        namespaces.insert(&namespace);
        let preview = self.policy.as_deref().map(|it| preview::name_of(it, &namespaces, &mut objects)).transpose()?;
        // To name a file that holds one workload is to name that workload.
        let names_files = !self.filename.is_empty() && self.filename.iter().all(|path| path.is_file());
        let is_of_one = wanted.is_some() || (names_files && workloads.len() == 1);
        // A team opts a whole namespace in by its label, which passes over the pods that Lull can't help.
        let opt_in = if is_of_one { OptIn::Annotation } else { OptIn::Namespace };
        let routes = AllRoutes::new(&workloads, &objects);
        let mut items = Vec::new();
        for workload in workloads.iter().filter(|it| wanted.as_ref().is_none_or(|wanted| wanted.names(it))) {
            let subject = Subject { workload, routes: &routes, objects: &objects };
            items.push(subject.explain(preview.as_deref(), opt_in).with_context(|| title(workload))?);
        }
        items.sort_by_cached_key(|item| (Reverse(item.severity()), item.namespace.clone(), item.workload.clone()));
        Ok(Explanations { items, left_out, has_unreadable_file, is_of_one })
    }

    fn read_files(&self, flags: &Flags, wanted: Option<&Reference>) -> anyhow::Result<Input> {
        let namespace = flags.namespace.as_deref().unwrap_or("default");
        let Manifests { objects: read, mut left_out, has_unreadable_file } = files::read(&self.filename, namespace)?;
        let objects = Objects::from_files(&read);
        let (mut workloads, others): (Vec<_>, Vec<_>) = read.into_iter().partition(|it| template(it).is_some());
        let is_partial = |it: &mut Value| items(&template(it).unwrap_or_default()["spec"]["containers"]).is_empty();
        let partial = workloads.extract_if(.., is_partial);
        left_out.extend(partial.map(|it| format!("{} has no containers, as in a patch", title(&it))));
        left_out.extend(kinds_that_may_have_pods(&others));

        let what = wanted.map_or("workload".into(), Reference::to_string);
        ensure!(
            workloads.iter().any(|workload| wanted.is_none_or(|wanted| wanted.names(workload))),
            "the files hold no {what}: add its file with another -f{}",
            left_out.iter().take(3).map(|line| format!("; {line}")).collect::<String>()
        );
        Ok(Input { workloads, objects, namespace: namespace.into(), left_out, has_unreadable_file })
    }

    async fn read_cluster(&self, flags: &Flags, wanted: Option<&Reference>) -> anyhow::Result<Input> {
        let cluster = flags.connect().await?;
        let namespace = if self.all_namespaces { None } else { Some(cluster.namespace.as_str()) };
        let objects = Objects::fetch(&cluster, namespace).await?;
        let Inventory { workloads, left_out, .. } = match wanted {
            Some(wanted) => Inventory { workloads: vec![wanted.fetch(&cluster).await?], ..Inventory::default() },
            None => Inventory::fetch(&cluster, namespace, None).await?.without_bare_pods(),
        };
        Ok(Input { workloads, objects, namespace: cluster.namespace, left_out, has_unreadable_file: false })
    }
}

/// A file doesn't show whether an operator makes pods for a kind of its own.
fn kinds_that_may_have_pods(objects: &[Value]) -> Option<String> {
    let is_custom = |group: &str| group.contains('.') && !group.ends_with(".k8s.io") && group != "lull.dev";
    let ids = objects.iter().map(WorkloadId::of_object).filter(|id| is_custom(&id.group));
    let kinds = Vec::from_iter(BTreeSet::from_iter(ids.map(|id| id.kind)));
    (!kinds.is_empty()).then(|| format!("any pods of these kinds, which have no pod template: {}", kinds.join(", ")))
}

impl Finding for Explanations {
    fn is_good(&self) -> bool {
        !self.has_unreadable_file && self.items.iter().all(|item| !item.is_unfit)
    }
}

impl fmt::Display for Explanations {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.is_of_one {
            f.write_str(&self.items.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))?;
        } else {
            overview::write(f, &self.items)?;
        }
        if self.is_of_one && !self.has_unreadable_file {
            return Ok(());
        }
        crate::output::write_left_out(f, &self.left_out)
    }
}
