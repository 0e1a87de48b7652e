//! What Lull's Events say. The operator sends them, and `kubectl lull` tells a drain in the same words.

pub mod drain;
mod drain_words;
mod notice;
pub mod warmup;

pub use notice::{Notice, Reason};
