//! Runs the controllers against an API server that fails writes, expires Events and outlives leaders.

mod briefs;
mod drains;
mod failures;
mod history;
mod leader;
mod reasons;
mod refusals;
mod warnings;
mod workloads;
