//! Tells clients from probes, monitors and the pod's own calls. `classify` goes by addresses and ports, and
//! `monitors` by the history of a caller.

pub mod ambient;
pub mod classify;
mod clockwork;
mod kubelet;
pub mod monitors;
pub mod series;
