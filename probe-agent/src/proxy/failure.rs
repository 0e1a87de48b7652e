//! The proxy's errors, each with the kind that it is counted under.

use std::error::Error;

/// What has gone wrong. Its label is in /status and /metrics.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The kernel could not hand over a new connection.
    Accept,
    /// The app could not be reached.
    Connect,
    /// The client's connection broke, or the client left in the middle of a request.
    Client,
    /// The app's connection broke, or the app closed it in the middle of an answer.
    App,
    /// The head of an HTTP/1 request was malformed, too large or too slow.
    Request,
    /// The head of an HTTP/1 response was malformed or too large.
    Response,
    /// An HTTP/2 stream failed.
    Stream,
}

impl Fault {
    /// Every fault, in the order of declaration, so that `fault as usize` is an index into this list.
    pub const ALL: [Self; 7] =
        [Self::Accept, Self::Connect, Self::Client, Self::App, Self::Request, Self::Response, Self::Stream];

    pub fn label(self) -> &'static str {
        match self {
            Self::Accept => "accept",
            Self::Connect => "connect",
            Self::Client => "client",
            Self::App => "app",
            Self::Request => "request",
            Self::Response => "response",
            Self::Stream => "stream",
        }
    }
}

/// The cause is logged, so it must never quote a request or a response.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Failure {
    pub fault: Fault,
    cause: String,
}

impl Failure {
    pub fn new(fault: Fault, error: impl Error) -> Self {
        let mut cause = error.to_string();
        for source in std::iter::successors(error.source(), |&source| source.source()) {
            cause = format!("{cause}: {source}");
        }
        Self { fault, cause }
    }

    pub fn client(error: impl Error) -> Self {
        Self::new(Fault::Client, error)
    }

    pub fn app(error: impl Error) -> Self {
        Self::new(Fault::App, error)
    }

    pub fn log(&self) {
        tracing::debug!(kind = self.fault.label(), error = self.cause, "failed");
    }
}
