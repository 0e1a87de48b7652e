//! One stop, from Leaving to Released. `transitions` says when each phase is over.

mod account;
mod closing;
mod data;
mod explain;
mod floor;
mod harm;
mod history;
mod observing;
mod order;
mod stage;
mod state_at_stop;
mod transitions;

pub use data::Stop;
pub use state_at_stop::StateAtStop;
