//! What the agent reaches of its pod without the network: the kubelet's volumes, and the app's process.

mod brief;
mod files;
mod info;
mod main_process;

pub use brief::{Addressee, BriefFile, Refused};
pub use files::Files;
pub use info::{PodInfo, USUAL_MEMORY_LIMIT};
pub use main_process::MainProcess;
