//! `Traffic`, which joins the parts of the lull rule. `step` is its only way in, and `messages` lists what goes in
//! and what comes out.

mod endings;
mod messages;
mod queries;
mod sockets;
mod state;
mod step;

pub use endings::Ending;
pub use messages::{Accepts, Datagrams, Input, Listing, Look, Output, ProxiedStream, Reading};
pub use queries::TrafficCounts;
pub use state::Traffic;
