//! How much of the traffic the agent has seen, and so how much a silence proves.

pub mod coverage;
pub mod hindrances;
pub mod recent;
pub mod sampling;
