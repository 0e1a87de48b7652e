//! Whether work is still in flight. `connections` follows each socket, and from those `habits` learns `pauses` and
//! `subscriptions`. `drain` then says which connections a stop waits for.

pub mod activity;
pub mod connection;
pub mod connections;
pub mod drain;
pub mod effort;
mod habits;
mod pauses;
mod response;
pub mod subscriptions;
