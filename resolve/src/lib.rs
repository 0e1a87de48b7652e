//! Decides what a pod gets, from its policy and a few facts about the cluster.
//!
//! ```text
//! pod ─▶ original pod ─▶ pod model ─▶ plan
//! ```
//!
//! Start at `stages.rs`, which runs these stages in order. `lull_admission` turns the result into a patch.

mod agent_image;
mod allowances;
mod callers;
mod chart;
mod facts;
mod handlers;
mod helpable;
mod injection;
mod mesh;
mod model;
mod names;
mod order;
mod original;
mod planning;
pub mod pod;
mod policy;
mod ports;
mod proxy;
mod quit;
mod quota;
mod redirect;
mod refusal;
mod resources;
mod revision;
mod settings;
mod skip;
mod sleep;
mod slips;
mod stages;
mod steps;
mod timeline;
mod trim;

pub use agent_image::{AgentTooOld, check_agent_version};
pub use allowances::{Allowances, UnfitPolicy};
pub use chart::{Chart, MissingPolicy, UnknownMissingPolicy};
pub use facts::{FIRST_MINOR_VERSION, Facts, OptIn, minor_version};
pub use injection::{Injection, LeftOut, NotInjected};
pub use mesh::{Istio, Mesh, is_proxy as is_mesh_proxy};
pub use names::{DEFAULT_CONTAINER, FACTS_VOLUME, POLICY, VOLUME};
pub use policy::Policy;
pub use quota::Quotas;
pub use redirect::{NamespaceRules, NoRedirect};
pub use refusal::Refusal;
pub use revision::Revision;
pub use settings::Settings;
pub use skip::Skip;
pub use slips::slips_of;
pub use stages::injection;
