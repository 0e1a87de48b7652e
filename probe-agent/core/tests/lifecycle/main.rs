//! The lifecycle, on a clock of the test's own.
#![cfg(test)]

mod closing_streams;
mod generators;
mod history;
mod holds;
mod inputs;
mod observing;
mod order;
mod own_probes;
mod pod;
mod probe_copies;
mod properties;
mod ramp;
mod restarts;
mod starts;
mod stops;
mod traffic_details;
