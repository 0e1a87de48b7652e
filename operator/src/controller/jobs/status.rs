//! Writes a policy's status.

use crate::{
    api::{self, Outcome},
    catalog::api_of,
};
use kube::{
    Client,
    api::{Patch, PatchParams},
};
use lull_crds::GracefulPolicyStatus;
use serde_json::json;

pub struct StatusWrite {
    /// The policy's namespace, or `CLUSTER`.
    pub home: String,
    pub name: String,
    /// With this, the write fails on a later policy of the same name.
    pub uid: Option<String>,
    pub status: GracefulPolicyStatus,
}

impl StatusWrite {
    pub(super) async fn attempt(&self, client: &Client) -> Outcome {
        let patch = Patch::Merge(json!({"metadata": {"uid": self.uid}, "status": self.status}));
        api::write("status", api_of(client, &self.home).patch_status(&self.name, &PatchParams::default(), &patch)).await
    }
}
