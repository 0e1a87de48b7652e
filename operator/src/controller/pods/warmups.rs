//! Finds the pods that have just warmed up, so that each is asked for the result once for each start.

use super::injected_pod::InjectedPod;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use lull_admission::names::WARMUP_PORT;
use std::{collections::HashMap, net::SocketAddr};

/// A pod whose containers turned ready longer ago than this is no news, as when a new leader lists every pod.
const NEWS_FOR: SignedDuration = SignedDuration::from_mins(5);

#[derive(Default)]
pub struct Warmups {
    /// When the containers of each pod that has been asked turned ready, by its UID and its count of restarts.
    asked: HashMap<(String, i32), Timestamp>,
}

impl Warmups {
    /// The address of the pod's agent, if the pod has a warm-up, has just turned ready and has not been asked.
    pub fn agent_to_ask(&mut self, pod: &InjectedPod, now: Timestamp) -> Option<SocketAddr> {
        let is_news = |ready_at: &Timestamp| now.duration_since(*ready_at) < NEWS_FOR;
        let (agent, ready_at) = agent_address(pod).zip(containers_ready_at(pod).filter(is_news))?;
        let restarts = pod.status.container_statuses.iter().map(|container| container.restart_count).sum();
        if self.asked.insert((pod.uid().unwrap_or_default(), restarts), ready_at).is_some() {
            return None;
        }
        self.asked.retain(|_, ready_at| is_news(ready_at));
        Some(agent)
    }
}

/// The address is the one that the kubelet has written, so a pod can't send the operator to another.
fn agent_address(pod: &InjectedPod) -> Option<SocketAddr> {
    let port = pod.annotations().get(WARMUP_PORT)?.parse().ok()?;
    Some(SocketAddr::new(pod.status.pod_ip.parse().ok()?, port))
}

fn containers_ready_at(pod: &InjectedPod) -> Option<Timestamp> {
    let mut conditions = pod.status.conditions.iter();
    let ready = conditions.find(|condition| condition.type_ == "ContainersReady" && condition.status == "True")?;
    Some(ready.last_transition_time.as_ref()?.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use k8s_openapi::api::core::v1::ContainerStatus;
    use serde_json::json;

    #[test]
    fn a_pod_is_asked_once_for_each_start_and_only_if_it_has_a_warm_up_and_has_just_turned_ready() {
        let pod = |uid: &str, port: &str, ready: &str, minute: u8| -> InjectedPod {
            let time = format!("2026-01-01T00:{minute}:00Z");
            let condition = json!({"type": "ContainersReady", "status": ready, "lastTransitionTime": time});
            let metadata = json!({"uid": uid, "annotations": {WARMUP_PORT: port}});
            let status = json!({"podIP": "fd00::1", "conditions": [condition]});
            serde_json::from_value(json!({"metadata": metadata, "status": status})).unwrap()
        };
        let mut restarted = pod("new", "5855", "True", 30);
        restarted.status.container_statuses.push(ContainerStatus { restart_count: 1, ..Default::default() });
        let mut warmups = Warmups::default();
        for (pod, is_asked) in [
            (pod("new", "5855", "False", 29), false),
            (pod("new", "5855", "True", 30), true),
            (pod("new", "5855", "True", 30), false),
            (pod("old", "5855", "True", 10), false),
            (pod("tampered", "80/other", "True", 30), false),
            (restarted, true),
        ] {
            let agent = warmups.agent_to_ask(&pod, "2026-01-01T00:30:01Z".parse().unwrap());
            assert_eq!(agent, is_asked.then(|| "[fd00::1]:5855".parse().unwrap()), "{pod:?}");
        }
    }
}
