//! HTTP/1.0 and HTTP/1.1 (RFC 9112).

mod body;
mod head;
mod scanner;

pub use body::{Body, Piece};
pub use head::{Asked, Request, Response, has_token, rewrite, values};
pub use scanner::Scanner;
