//! The admission webhook.

mod configuration;
mod limits;
mod lookup;
mod pods;
mod policies;
mod ports;
mod review;
mod route;
mod routes;
#[cfg(test)]
mod tests;
mod workloads;

pub use configuration::Configurations;
pub use lookup::Webhook;
pub use routes::routes;
