//! What the scenarios, the benchmark and the demo share. All of it runs under
//! `e2e/cluster/cluster`, and reaches only the cluster that the script started.

pub mod advice;
mod app;
pub mod cluster;
mod exits;
pub mod faults;
pub mod history;
pub mod istio;
mod json;
mod load;
pub mod monitors;
mod namespace;
pub mod never_worse;
pub mod no_sock_diag;
pub mod nodes;
pub mod operator;
pub mod process;
pub mod protocols;
pub mod registries;
pub mod released;
pub mod rows;
mod waiting;

pub use app::{App, container, restricted};
pub use exits::{Exit, has_condition};
pub use json::merged;
pub use load::{Load, generator, stream, subscribers};
pub use namespace::Namespace;
pub use waiting::{slowness, until};
