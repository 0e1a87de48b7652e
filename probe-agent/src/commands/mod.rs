//! The command line of `lull-agent`, with a file for each way to start it. `lull-agent run` has the folder `run`.

mod load;
mod look;
mod options;
mod redirect;
mod require_version;
mod sidecar;

pub use options::Options;
