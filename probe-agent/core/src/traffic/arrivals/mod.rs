//! Whether requests have stopped arriving. `audience` passes each client's arrivals to `clients`, which learns a
//! `rhythm` for each. `judgement` then says whom a stop would wait for.

pub mod audience;
mod clients;
pub mod guesses;
pub mod judge;
pub mod judgement;
pub mod rhythm;
