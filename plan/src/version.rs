//! The format number that each document carries, which is checked before the rest is read.

use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// The format of a document whose latest format is `LATEST`. Each kind of document counts its own, and the number rises
/// only when an older reader would misread one. Plans and observations are in format 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version<const LATEST: u32 = 1>(u32);

impl<const LATEST: u32> Default for Version<LATEST> {
    fn default() -> Self {
        Self(LATEST)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("it has format {0}, which needs a newer release of Lull")]
    Newer(u32),
    #[error("it is malformed: {0}")]
    Malformed(#[from] serde_json::Error),
}

impl<const LATEST: u32> Version<LATEST> {
    /// Reads a document of any format up to `LATEST`.
    pub(crate) fn decode<T: DeserializeOwned>(json: &str) -> Result<T, DecodeError> {
        #[derive(Deserialize)]
        struct Head {
            version: u32,
        }
        let Head { version } = serde_json::from_str(json)?;
        if version > LATEST {
            return Err(DecodeError::Newer(version));
        }
        Ok(serde_json::from_str(json)?)
    }
}
