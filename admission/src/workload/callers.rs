//! Names the pod that has a caller's address.

use super::{identity::WorkloadId, kinds::BuiltIn};
use k8s_openapi::api::core::v1::Pod;
use kube::core::params::ListParams;
use std::net::IpAddr;

/// Any version will do, so the API server answers from its cache and doesn't read every pod from etcd.
pub fn running_pods_at(address: IpAddr) -> ListParams {
    ListParams::default().fields(&format!("status.podIP={address},status.phase=Running")).match_any()
}

/// Names a caller for people: the pod with its workload, or the node if the pod is on the node's network.
pub fn describe_pod(pod: &Pod, workload: &WorkloadId) -> Option<String> {
    let spec = pod.spec.as_ref()?;
    if spec.host_network == Some(true) {
        return Some(format!("node {}", spec.node_name.as_ref()?));
    }
    let name = format!("pod {}/{}", pod.metadata.namespace.as_ref()?, pod.metadata.name.as_ref()?);
    Some(if workload.built_in() == Some(BuiltIn::Pod) { name } else { format!("{name} of {workload}") })
}
