//! Which pods stand behind each Service, as its EndpointSlices tell.

use k8s_openapi::{
    api::discovery::v1::{EndpointConditions, EndpointSlice},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use kube::{Resource, ResourceExt};
use lull_admission::irreplaceable::{Alternatives, Selection};
use serde::Deserialize;
use std::collections::{BTreeMap, HashMap};

const SERVICE_NAME: &str = "kubernetes.io/service-name";

/// The parts of an EndpointSlice that are read.
#[derive(Clone, Debug, Default, Deserialize, Resource)]
#[resource(inherit = EndpointSlice)]
#[serde(default)]
pub struct Slice {
    metadata: ObjectMeta,
    endpoints: Option<Vec<RawEndpoint>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RawEndpoint {
    conditions: EndpointConditions,
    node_name: String,
    target_ref: Target,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Target {
    name: String,
}

/// What is kept of one slice.
#[derive(PartialEq)]
pub struct Endpoints {
    service: String,
    members: Box<[Member]>,
}

#[derive(PartialEq)]
struct Member {
    pod: Box<str>,
    node: Box<str>,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Ready,
    Unready,
    Terminating,
}

/// The Services of one namespace, by the pods that stand behind them.
#[derive(Default)]
pub struct Memberships<'a> {
    by_pod: HashMap<&'a str, BTreeMap<Share<'a>, (&'a Selection, State)>>,
    counts: HashMap<Share<'a>, Count>,
}

/// A Service, with a node if its clients reach only their own node's pods.
type Share<'a> = (&'a str, Option<&'a str>);

#[derive(Clone, Copy, Default)]
struct Count {
    ready: usize,
    started: usize,
}

impl Endpoints {
    pub fn of(slice: &Slice) -> Option<Self> {
        let member = |endpoint: &RawEndpoint| {
            // Under `publishNotReadyAddresses`, the condition `ready` is always true.
            let state = match endpoint.conditions {
                EndpointConditions { terminating: Some(true), .. } => State::Terminating,
                EndpointConditions { serving: Some(false), .. } => State::Unready,
                _ => State::Ready,
            };
            Member { pod: endpoint.target_ref.name.as_str().into(), node: endpoint.node_name.as_str().into(), state }
        };
        let members = slice.endpoints.iter().flatten().map(member).collect();
        Some(Self { service: slice.labels().get(SERVICE_NAME)?.clone(), members })
    }
}

impl<'a> Memberships<'a> {
    pub fn new(
        slices: impl Iterator<Item = &'a Endpoints>,
        selection_of: impl Fn(&str) -> Option<&'a Selection>,
    ) -> Self {
        let mut all = Self::default();
        for Endpoints { service, members } in slices {
            let Some(selection) = selection_of(service) else { continue };
            for Member { pod, node, state } in members {
                let share = (service.as_str(), selection.is_node_local().then_some(&**node));
                // A pod with two addresses is in two slices.
                if all.by_pod.entry(pod).or_default().insert(share, (selection, *state)).is_none() {
                    let count = all.counts.entry(share).or_default();
                    count.ready += usize::from(*state == State::Ready);
                    count.started += usize::from(*state != State::Terminating);
                }
            }
        }
        all
    }

    /// Each Service of this pod, with what else it has.
    pub fn alternatives_to(&self, pod: &str) -> impl Iterator<Item = Alternatives<'a>> {
        self.by_pod.get(pod).into_iter().flatten().map(|(share, &(selection, state))| {
            let count = self.counts.get(share).copied().unwrap_or_default();
            let has_started = count.started > usize::from(state != State::Terminating);
            // Only a ready pod can be the last of several. Otherwise all the pods of a workload that starts would be.
            let has_ready = if state == State::Ready { count.ready > 1 } else { has_started };
            Alternatives { selection, has_ready, has_started }
        })
    }
}
