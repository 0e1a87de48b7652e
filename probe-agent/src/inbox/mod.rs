//! All that an adapter knows of the agent's loop: the messages that the loop takes, and the status that it
//! replies with.

mod asker;
mod channel;
mod status;

pub use asker::{Answer, Asker};
pub use channel::{Handle, Message, channel};
pub use status::{SocketErrorCounts, Status, TrafficStatus};
