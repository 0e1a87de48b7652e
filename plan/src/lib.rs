//! What the operator and the agent exchange. Pods outlive the operator that admitted them, so
//! each document carries a version, and a field that is added later must have a default.

mod brief;
mod callers;
mod failed_step;
mod hold;
mod lessons;
mod log_level;
pub mod millis;
pub mod names;
mod observation;
mod party;
mod plan;
mod proxy;
mod registry;
mod report;
mod sample;
mod steps;
mod tally;
mod unset;
mod verdict;
mod version;
mod warmup;

pub use brief::*;
pub use callers::*;
pub use failed_step::*;
pub use hold::*;
pub use lessons::*;
pub use log_level::{LogLevel, UnknownLogLevel};
pub use observation::*;
pub use party::*;
pub use plan::*;
pub use proxy::*;
pub use registry::*;
pub use report::*;
pub use sample::Sample;
pub use steps::*;
pub use tally::*;
pub use verdict::*;
pub use version::{DecodeError, Version};
pub use warmup::*;

use unset::is_default;
