//! What the leader does with running pods, workloads and policies.

mod bypass;
mod deletion;
pub mod drain_event;
mod drain_ledger;
mod drain_words;
mod events;
pub(crate) mod gate;
pub(crate) mod gate_write;
mod injected;
pub(crate) mod injected_pod;
pub(crate) mod outbox;
mod policy_status;
mod run;
mod survey;
#[cfg(test)]
mod tests;
mod uncopied;

pub(crate) use run::run;
