//! One stop, from Leaving to Released. `transitions` says when each phase is over.

mod account;
mod data;
mod explain;
mod floor;
mod order;
mod stage;
mod standing;
mod transitions;

pub use data::Stop;
pub use standing::Standing;
