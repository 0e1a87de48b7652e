//! The operator's two servers, for the webhook and for the metrics.

mod errors;
mod observed;
mod serve;

pub use serve::{listen, serve_http, serve_https};
