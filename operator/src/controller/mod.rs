//! What the leader does with running pods, workloads and policies.

mod bypass;
mod callers;
mod census;
mod deletion;
pub mod drain_event;
mod drain_ledger;
mod drain_words;
mod events;
mod fits;
pub(crate) mod gate;
pub(crate) mod gate_write;
mod injected;
pub(crate) mod injected_pod;
mod lags;
mod left_out;
pub(crate) mod outbox;
mod policy_status;
mod proxied_pods;
mod run;
mod survey;
#[cfg(test)]
mod tests;
mod warmup_event;
mod warmups;

pub(crate) use run::run;
