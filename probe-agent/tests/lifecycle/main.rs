//! The lifecycle, on a clock of the test's own.
#![cfg(test)]

mod findings;
mod generators;
mod inputs;
mod order;
mod pod;
mod properties;
mod restarts;
mod starts;
mod stops;
