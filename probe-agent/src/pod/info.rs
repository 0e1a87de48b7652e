//! What the kubelet tells the agent of its pod. Files are read at each use, so a Secret can rotate.

use super::brief::Addressee;
use anyhow::Context;
use lull_plan::{Secret, names::OUT_OF_SERVICE_FILE};
use std::{fs, path::PathBuf};

/// The limit that the webhook gives an agent with a proxy, and what one with no limit keeps to.
pub const USUAL_MEMORY_LIMIT: usize = 256 << 20;

#[derive(Clone)]
pub struct PodInfo {
    /// The volume with the annotations and the Secrets.
    pub dir: PathBuf,
    /// The pod's name and namespace, which tell it from any other.
    pub instance: String,
    /// The node's address, or empty.
    pub host_ip: String,
    /// The bytes that the agent may use.
    pub memory_limit: usize,
    pub addressee: Addressee,
}

impl PodInfo {
    pub fn is_out_of_service(&self) -> bool {
        fs::read_to_string(self.dir.join(OUT_OF_SERVICE_FILE))
            .is_ok_and(|value| value.trim().eq_ignore_ascii_case("true"))
    }

    /// Returns the value without the line end that a Secret has if it was made from a file.
    pub fn secret(&self, secret: &Secret) -> anyhow::Result<String> {
        let value = fs::read_to_string(self.dir.join(secret.path()))
            .with_context(|| format!("reading {} of Secret {}", secret.key, secret.name))?;
        Ok(value.trim_end_matches(['\r', '\n']).into())
    }

    pub fn secret_pair(&self, (one, other): &(Secret, Secret)) -> anyhow::Result<(String, String)> {
        Ok((self.secret(one)?, self.secret(other)?))
    }
}
