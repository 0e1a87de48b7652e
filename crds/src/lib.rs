//! The `GracefulPolicy` resource. Field comments become the text of `kubectl explain`.
//!
//! No field has a default in the schema, so a stored policy always tells set from unset.

mod agent;
mod duration;
mod policy;
mod port;
mod shutdown;

pub use agent::{Agent, Resources};
pub use duration::Duration;
pub use policy::{GracefulPolicy, GracefulPolicySpec, InvalidPolicy, READY_GATE, definition};
pub use port::Port;
pub use shutdown::{ExistingHook, MARGIN, Shutdown};
