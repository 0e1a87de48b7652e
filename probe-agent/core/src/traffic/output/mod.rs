//! What the lull rule tells the lifecycle and `kubectl lull advise`.

pub mod details;
pub mod observation;
pub mod snapshot;
