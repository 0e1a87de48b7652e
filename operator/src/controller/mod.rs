//! What the leader does with running pods, workloads and policies.
//!
//! `leader.rs` has the one loop. It hands each change to the controllers in `pods/`, `briefs/`, `survey/` and `proxy/`,
//! which never wait: they put their work in the `outbox`, and `jobs/` carries it out.

mod briefs;
mod jobs;
mod leader;
mod outbox;
mod pods;
mod proxy;
mod survey;
#[cfg(test)]
mod tests;
mod watches;

pub use jobs::GateWrite;
pub use leader::run;
pub use pods::{InjectedPod, released_gate};
