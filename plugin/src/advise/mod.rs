//! `kubectl lull advise`: watches one pod of each workload, forecasts its stop, and restarts nothing.

mod advice;
mod attach;
mod forecast;
mod names;
mod rehearsal;
mod remedy;
mod report;
#[cfg(test)]
mod tests;

use crate::{
    agent,
    connection::{Cluster, Flags, describe, is_not_found},
    inventory::Inventory,
    objects::Objects,
    owners::Owners,
    reference::Reference,
    terminal::{is_confirmed, show_progress},
    workload::{has_condition, text},
};
use advice::{Advice, Diagnosis, has_opted_out};
use anyhow::{Context, bail, ensure};
use forecast::has_clients;
use futures::{StreamExt, future::join_all, stream};
use kube::api::ListParams;
use lull_admission::workload::WorkloadId;
use lull_plan::{Observation, names::OBSERVATION_PATH};
use names::Names;
pub use report::Report;
use serde_json::Value;
use std::{
    cell::Cell,
    collections::{BTreeSet, HashMap},
    ops::RangeInclusive,
    time::Duration,
};
use tokio::time::{Instant, sleep};

const DURATIONS: RangeInclusive<Duration> = Duration::from_secs(10)..=Duration::from_secs(600);
/// How many agents of one workload are asked, if the first has seen no client.
const MOST_ASKED: usize = 8;
const PROGRESS_PAUSE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Options {
    /// A workload, such as deploy/web. Default: every workload of the namespace.
    #[arg(num_args = 1..=2, value_name = "TYPE/NAME", conflicts_with = "all_namespaces")]
    workload: Vec<String>,
    /// Every namespace. Only pods that have the agent are watched.
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Only workloads that have these labels, or whose pods do, such as app=web.
    #[arg(short = 'l', long, conflicts_with = "workload")]
    selector: Option<String>,
    /// How long to watch, from 10s to 10m. An agent that has watched that long already answers at once.
    #[arg(long, default_value = "60s", value_parser = humantime::parse_duration)]
    duration: Duration,
    /// The agent's image, for pods that lack it. Default: the chart's.
    #[arg(long)]
    image: Option<String>,
    /// How many pods to watch at once.
    #[arg(long, default_value_t = 16, value_parser = clap::value_parser!(u8).range(1..=64))]
    concurrency: u8,
    /// Don't ask before attaching an ephemeral container.
    #[arg(short, long)]
    yes: bool,
}

struct Sample<'a> {
    workload: &'a Value,
    /// Its Ready pods, with the best one to watch first.
    pods: Vec<&'a Value>,
}

struct Watcher<'a> {
    cluster: &'a Cluster,
    objects: &'a Objects,
    owners: &'a Owners,
    names: Names<'a>,
    duration: Duration,
    /// The image to attach, or why none is attached.
    image: Result<String, String>,
}

impl Options {
    pub async fn run(self, flags: &Flags) -> anyhow::Result<Report> {
        ensure!(DURATIONS.contains(&self.duration), "--duration must be from 10s to 10m");
        let wanted = if self.workload.is_empty() { None } else { Some(Reference::parse(&self.workload)?) };
        let cluster = flags.connect().await?;
        let namespace = if self.all_namespaces { None } else { Some(cluster.namespace.as_str()) };
        let inventory = Inventory::fetch(&cluster, namespace, self.selector.clone()).await?;
        let Inventory { workloads, owners, left_out, .. } = match &wanted {
            Some(wanted) => {
                Inventory { workloads: vec![wanted.fetch(&cluster).await?], left_out: Vec::new(), ..inventory }
            }
            None => inventory.without_bare_pods(),
        };
        let mut objects = Objects::fetch(&cluster, namespace).await?;
        let pods = cluster.running_pods(namespace, ListParams::default()).await?;
        objects.add_all(pods.clone());
        let samples = sample(&workloads, &pods, &owners);
        let watcher = Watcher {
            cluster: &cluster,
            objects: &objects,
            owners: &owners,
            duration: self.duration,
            image: self.image_to_attach(&samples, &pods, &objects)?,
            names: Names::new(&cluster, &pods, &owners, self.all_namespaces).await,
        };
        let mut items = watcher.advise_all(&samples, self.concurrency.into()).await;
        // A cluster where nothing has the agent yet still gets its table.
        if !self.all_namespaces
            && items.iter().all(|advice| advice.diagnosis.is_none())
            && let Some(Advice { not_watched: Some(why), workload, .. }) = items.iter().find(|it| !it.opted_out)
        {
            bail!("{workload} was not watched{}: {why}", if items.len() > 1 { ", nor was any other" } else { "" });
        }
        items.sort_by_cached_key(|it| (std::cmp::Reverse(it.severity()), it.namespace.clone(), it.workload.clone()));
        Ok(Report { items, left_out, is_of_one: wanted.is_some() })
    }

    /// Asks the user, if any pod needs an ephemeral container.
    fn image_to_attach(
        &self,
        samples: &[Sample],
        pods: &[Value],
        objects: &Objects,
    ) -> anyhow::Result<Result<String, String>> {
        let bare: Vec<&Value> = samples
            .iter()
            .filter_map(|it| it.pods.first().copied())
            .filter(|pod| agent::container(pod).is_none())
            .collect();
        if self.all_namespaces || bare.is_empty() {
            return Ok(Err("it has no agent, and -A attaches none".into()));
        }
        let running = || Some(text(&pods.iter().find_map(agent::container)?["image"]).to_owned());
        let Some(image) = self.image.clone().or_else(|| objects.agent_image()).or_else(running) else {
            return Ok(Err("it has no agent, and no image of one is known: pass --image".into()));
        };
        let names: Vec<&str> = bare.iter().map(|pod| text(&pod["metadata"]["name"])).collect();
        eprintln!(
            "This adds an ephemeral container of {image} to: {}.\nIt watches the pod's sockets for {:?} in about 6 MiB of \
             the pod's memory, and exits. Nothing restarts, but the container stays in the pod's spec.",
            names.join(", "),
            self.duration
        );
        Ok(if self.yes || is_confirmed()? {
            Ok(image)
        } else {
            Err("nothing was attached: answer y, or pass --yes".into())
        })
    }
}

/// A pod with the agent needs nothing attached, and the oldest has seen the most.
fn sample<'a>(workloads: &'a [Value], pods: &'a [Value], owners: &Owners) -> Vec<Sample<'a>> {
    let mut ready: Vec<&Value> = pods.iter().filter(|pod| has_condition(pod, "Ready")).collect();
    ready.sort_by_key(|pod| (agent::container(pod).is_none(), text(&pod["metadata"]["creationTimestamp"])));
    let mut by_workload = HashMap::<_, Vec<&Value>>::new();
    for pod in ready {
        for workload in BTreeSet::from([owners.of_pod(pod), WorkloadId::of_object(pod)]) {
            by_workload.entry(workload).or_default().push(pod);
        }
    }
    let sample = |workload| {
        let pods = by_workload.remove(&WorkloadId::of_object(workload)).filter(|_| !has_opted_out(workload));
        Sample { workload, pods: pods.unwrap_or_default() }
    };
    workloads.iter().map(sample).collect()
}

impl Watcher<'_> {
    async fn advise_all(&self, samples: &[Sample<'_>], concurrency: usize) -> Vec<Advice> {
        let began = Instant::now();
        let done = Cell::new(0);
        let progress = |is_last: bool| {
            let line =
                format!("{:>4}s  {} of {} workloads watched", began.elapsed().as_secs(), done.get(), samples.len());
            show_progress(&line, is_last);
        };
        let advise = async |sample: &Sample<'_>| {
            let diagnosis = self.find(sample).await.map_err(|error| describe(&error));
            done.set(done.get() + 1);
            Advice::new(sample.workload, self.objects, diagnosis)
        };
        let mut all = std::pin::pin!(stream::iter(samples).map(advise).buffer_unordered(concurrency).collect());
        loop {
            tokio::select! {
                items = &mut all => {
                    progress(true);
                    return items;
                }
                () = sleep(PROGRESS_PAUSE) => progress(false),
            }
        }
    }

    async fn find(&self, sample: &Sample<'_>) -> anyhow::Result<Diagnosis> {
        ensure!(!has_opted_out(sample.workload), "it has opted out, with lull.dev/policy: none");
        let first = *sample.pods.first().context("it has no Ready pod")?;
        let (pod, seen) = if agent::container(first).is_some() {
            self.ask_agents(first, &sample.pods[1..]).await?
        } else {
            let image = self.image.as_ref().map_err(|why| anyhow::anyhow!("{why}"))?;
            let facts = self.objects.facts(sample.workload, &serde::Deserialize::deserialize(first)?)?;
            (first, attach::observe(self.cluster, first, image, self.duration, &facts).await?)
        };
        if let Some(reason) = seen.unseen {
            bail!("the agent can't see its traffic ({reason:?})");
        }
        ensure!(seen.watched >= self.duration / 2, "its pod stopped serving");
        let names = self.names.of_callers(&seen).await;
        Diagnosis::new(sample.workload, pod, seen, names, self.objects, self.owners)
    }

    /// A few kept connections reach only a few pods, so an idle pod doesn't speak for its workload.
    async fn ask_agents<'a>(&self, first: &'a Value, others: &[&'a Value]) -> anyhow::Result<(&'a Value, Observation)> {
        let seen = self.ask_agent(first).await?;
        if has_clients(&seen) {
            return Ok((first, seen));
        }
        let asked = others.iter().take(MOST_ASKED - 1).map(async |&pod| Some((pod, self.ask_agent(pod).await.ok()?)));
        let busy = join_all(asked).await.into_iter().flatten().find(|(_, seen)| has_clients(seen));
        Ok(busy.unwrap_or((first, seen)))
    }

    async fn ask_agent(&self, pod: &Value) -> anyhow::Result<Observation> {
        let ask = async || match agent::page(self.cluster, pod, OBSERVATION_PATH).await {
            Err(error) if is_not_found(&error) => bail!("its pod has gone, or has the agent of release 0.1.0"),
            page => Ok(Observation::decode(&page?).context("its agent's answer")?),
        };
        let seen = ask().await?;
        if seen.watched >= self.duration {
            return Ok(seen);
        }
        sleep(self.duration - seen.watched).await;
        ask().await
    }
}
