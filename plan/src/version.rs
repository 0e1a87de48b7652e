//! The version that a plan and a report carry, which is checked before the rest is read.

use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// The format of a plan or a report. It rises only when an older reader would misread one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version(u32);

impl Default for Version {
    fn default() -> Self {
        Self(1)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("it has format {0}, which needs a newer release of Lull")]
    Newer(u32),
    #[error("it is malformed: {0}")]
    Malformed(#[from] serde_json::Error),
}

pub(crate) fn decode<T: DeserializeOwned>(json: &str) -> Result<T, DecodeError> {
    #[derive(Deserialize)]
    struct Head {
        version: u32,
    }
    let Head { version } = serde_json::from_str(json)?;
    if version > Version::default().0 {
        return Err(DecodeError::Newer(version));
    }
    Ok(serde_json::from_str(json)?)
}
