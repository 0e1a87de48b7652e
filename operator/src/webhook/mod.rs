//! The admission webhook.

mod limits;
mod lookup;
mod owners;
mod pods;
mod review;
mod routes;
#[cfg(test)]
mod tests;
mod workloads;

pub use crate::admit::MissingPolicy;
pub use lookup::Webhook;
pub use routes::routes;
