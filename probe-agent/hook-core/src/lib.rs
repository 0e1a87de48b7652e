//! What `lull-hook` and `lull-agent` share. The hook is copied into every pod and runs within the
//! app's memory limit, so this crate uses only `std`.

pub mod container;
pub mod listeners;
pub mod orders;
pub mod processes;
pub mod protocol;
