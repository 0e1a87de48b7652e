//! Reads the operator's briefs. One that can't be read or trusted counts as none, so the agent acts on its plan.

use aws_lc_rs::signature::{ED25519, UnparsedPublicKey};
use base64::prelude::{BASE64_STANDARD, Engine};
use lull_plan::{Brief, BriefError, LARGEST_BRIEF, names::BRIEF_FILE};
use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

/// What tells this pod's briefs from any other.
#[derive(Clone, Default)]
pub struct Addressee {
    pub pod_uid: String,
    /// The operator's public key, in Base64. It is empty if the pod has none.
    pub operator_key: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Refused {
    #[error("it lacks the operator's signature")]
    NotSigned,
    #[error(transparent)]
    Unusable(#[from] BriefError),
}

/// The brief in the pod's annotation, which only those who may change the pod can write.
pub struct BriefFile {
    path: PathBuf,
    pod_uid: String,
    last_read: Vec<u8>,
    /// Why the file is not used, if it isn't.
    pub problem: Option<String>,
}

impl Addressee {
    /// Opens a brief that came over the network, where anyone could have sent it.
    pub fn open(&self, body: &[u8], signature: &[u8]) -> Result<Brief, Refused> {
        let [key, signature] = [self.operator_key.as_bytes(), signature].map(|text| BASE64_STANDARD.decode(text).ok());
        let (key, signature) = key.zip(signature).ok_or(Refused::NotSigned)?;
        UnparsedPublicKey::new(&ED25519, key).verify(body, &signature).map_err(|_| Refused::NotSigned)?;
        Ok(Brief::decode(&String::from_utf8_lossy(body), &self.pod_uid)?)
    }
}

impl BriefFile {
    pub fn new(facts_dir: &Path, pod_uid: &str) -> Self {
        Self { path: facts_dir.join(BRIEF_FILE), pod_uid: pod_uid.into(), last_read: Vec::new(), problem: None }
    }

    /// Returns the brief if it has changed since the last call.
    pub fn read_change(&mut self) -> Option<Brief> {
        let mut text = Vec::new();
        File::open(&self.path).and_then(|file| file.take(LARGEST_BRIEF as u64 + 1).read_to_end(&mut text)).ok()?;
        if text == self.last_read {
            return None;
        }
        let read = if text.is_empty() {
            Ok(Brief::default())
        } else {
            Brief::decode(&String::from_utf8_lossy(&text), &self.pod_uid)
        };
        self.problem =
            read.as_ref().err().map(|error| format!("the annotation lull.dev/brief is not used, as {error}"));
        self.last_read = text;
        // The kubelet stops updating this file when the pod is deleted, so no deadline in it can be a real one.
        Some(Brief { grace: None, ..read.unwrap_or_default() })
    }
}
