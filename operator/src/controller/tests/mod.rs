//! Runs the controllers against an API server that refuses writes, expires Events and outlives leaders.

mod api_server;
mod drains;
mod leader;
mod refusals;
mod warnings;
