//! What SIGTERM did to the pod's clients, from how their connections ended and from the resets that the pod sent. It has
//! no I/O and no clock. This crate's README gives the reasoning.

mod aftermath;
mod resets;
mod suspect;
mod tie;

pub use aftermath::{Aftermath, Sighting};
pub use resets::Resets;
