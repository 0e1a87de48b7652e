//! Errors on the agent's port and on the hooks' socket. Each one is counted, and a sample is logged.

use serde::Serialize;
use std::{
    fmt::Display,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};
use tokio::time::Instant;

/// Anyone who reaches the port can cause errors, so each kind is a warning at most this often.
const WARNING_PERIOD: Duration = Duration::from_secs(60);
/// Accepting fails for want of files or memory, and would fail again at once.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// The errors of one listening socket. Its clones share their counts.
#[derive(Clone)]
pub struct SocketErrors {
    socket: &'static str,
    logs: Arc<Mutex<ErrorLogs>>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct ErrorCounts {
    pub accept: u64,
    pub connection: u64,
}

#[derive(Default)]
struct ErrorLogs {
    accept: ErrorLog,
    connection: ErrorLog,
}

#[derive(Default)]
struct ErrorLog {
    total: u64,
    last_warning: Option<Instant>,
}

impl SocketErrors {
    /// `socket` names the socket in the log.
    pub fn new(socket: &'static str) -> Self {
        Self { socket, logs: Arc::default() }
    }

    /// Notes the error, and then pauses so that the caller may try again.
    pub async fn accept_failed(&self, error: impl Display) {
        self.logs().accept.add(format_args!("can't accept a connection on {}: {error}", self.socket));
        tokio::time::sleep(ACCEPT_PAUSE).await;
    }

    pub fn connection_failed(&self, error: impl Display) {
        self.logs().connection.add(format_args!("a connection to {} failed: {error}", self.socket));
    }

    pub fn counts(&self) -> ErrorCounts {
        let logs = self.logs();
        ErrorCounts { accept: logs.accept.total, connection: logs.connection.total }
    }

    fn logs(&self) -> MutexGuard<'_, ErrorLogs> {
        self.logs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ErrorLog {
    fn add(&mut self, message: impl Display) {
        self.total += 1;
        if self.last_warning.is_some_and(|at| at.elapsed() < WARNING_PERIOD) {
            tracing::debug!(total = self.total, "{message}");
        } else {
            self.last_warning = Some(Instant::now());
            tracing::warn!(total = self.total, "{message}");
        }
    }
}
