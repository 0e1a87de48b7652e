//! A workload's memory: `stops` keeps the last ones, and `learn` turns them into what the next one is told. It has no
//! I/O and no clock.

mod learn;
mod shortcuts;
mod stops;
mod words;

pub use learn::History;
pub use stops::{Damage, Stops, record_of};
pub use words::forecast;
