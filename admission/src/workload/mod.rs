//! Workloads of any kind: which one a pod belongs to, and what its next pod will be.

mod callers;
mod identity;
mod kinds;
mod succession;

pub use callers::{describe_pod, running_pods_at};
pub use identity::{Controller, WorkloadId};
pub use kinds::{BuiltIn, Role, next_pod};
pub use succession::{Succession, is_scaled_to_zero, pods_to_come};
