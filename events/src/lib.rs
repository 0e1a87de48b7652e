//! What Lull's Events say. The operator sends them, and `kubectl lull` tells a drain in the same words.

mod account;
mod cure;
pub mod drain;
mod notice;
pub mod warmup;

pub use account::detail;
pub use notice::{LONGEST_DRAIN_NOTE, Notice, Reason};
