//! What the operator and the agent exchange. Pods outlive the operator that admitted them, so
//! both documents carry a version, and a field that is added later must have a default.

mod millis;
pub mod names;
mod plan;
mod report;
mod version;

pub use plan::*;
pub use report::*;
pub use version::{DecodeError, Version};
