//! Counts and logs the connections that fail.

use crate::metrics::METRICS;
use std::{
    io,
    net::SocketAddr,
    sync::{Mutex, PoisonError},
    time::Duration,
};
use tokio::time::Instant;

/// Anyone who can reach a port can make connections fail, so each server warns at most this often.
const WARNING_PAUSE: Duration = Duration::from_secs(10);

/// How far a connection had come when it failed.
#[derive(Clone, Copy)]
pub enum Stage {
    Accept,
    Handshake,
    Transfer,
}

impl Stage {
    const ALL: [Self; 3] = [Self::Accept, Self::Handshake, Self::Transfer];

    fn label(self) -> &'static str {
        match self {
            Self::Accept => "accept",
            Self::Handshake => "handshake",
            Self::Transfer => "transfer",
        }
    }
}

pub struct ConnectionErrors {
    server: &'static str,
    last_warning: Mutex<Option<Instant>>,
}

impl ConnectionErrors {
    /// `server` is a metric's label.
    pub fn new(server: &'static str) -> Self {
        // Prometheus sees no increase in a counter that first shows at 1.
        for stage in Stage::ALL {
            METRICS.connection_errors(server, stage.label());
        }
        Self { server, last_warning: Mutex::default() }
    }

    pub fn note(&self, stage: Stage, peer: Option<SocketAddr>, error: &io::Error) {
        let server = self.server;
        let stage = stage.label();
        let peer = peer.map(tracing::field::display);
        METRICS.connection_errors(server, stage).inc();
        if self.take_turn_to_warn() {
            tracing::warn!(server, stage, peer, "a connection failed: {error}");
        } else {
            tracing::debug!(server, stage, peer, "a connection failed: {error}");
        }
    }

    fn take_turn_to_warn(&self) -> bool {
        let mut last_warning = self.last_warning.lock().unwrap_or_else(PoisonError::into_inner);
        if last_warning.is_some_and(|time| time.elapsed() < WARNING_PAUSE) {
            return false;
        }
        *last_warning = Some(Instant::now());
        true
    }
}
