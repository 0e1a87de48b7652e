//! The pod's lifecycle, as `step(event, now) → effects`.
//!
//! ```text
//! Checking → Warming → Registering → Serving → Leaving → Waiting ⇄ Draining → Finishing → Released
//!     ▲                                 │                                                    │
//!     └───────────── a crash ───────────┴──────────── the app's container restarts ──────────┘
//! ```
//!
//! Start with `machine`, which moves between the states of `state`. `start` has the phases before
//! Serving, and `stop` those after it. A stop can begin in any phase.

mod app_process;
mod budget;
mod cause;
mod current_job;
mod errors;
mod health;
mod held_hooks;
mod machine;
mod messages;
mod phase;
mod pod;
mod probe_state;
mod ramp;
mod readiness;
mod registration;
mod report_size;
mod saved;
mod start;
mod state;
mod stop;

pub use errors::{ProbeError, RegistryError};
pub use machine::Lifecycle;
pub use messages::{Effect, Event, Job, Shedding, Ticket};
pub use phase::Phase;
pub use saved::Saved;
