//! Decides what becomes of a pod, and of a workload's next pod. Nothing here has an API client or reads a clock, so
//! the webhook, the controllers and `kubectl lull` share it and can't disagree.
//!
//! Start at `admit.rs`.

pub mod admit;
pub mod inject;
pub mod irreplaceable;
pub mod json;
pub mod names;
pub mod network_policy;
pub mod opt_in;
pub mod proxied;
pub mod routes;
pub mod skip_code;
pub mod standing;
pub mod trouble;
pub mod workload;
