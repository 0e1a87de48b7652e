//! Decides, from one pod at a time, its gate and what is to be told of it.

mod deletion;
mod drain_ledger;
pub mod gate;
mod injected_pod;
pub mod left_out;
mod stop;
mod warmups;

pub use drain_ledger::DrainLedger;
pub use gate::release as released_gate;
pub use injected_pod::InjectedPod;
pub use stop::{News, Source, Stop, Subject};
pub use warmups::Warmups;
