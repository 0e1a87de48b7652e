//! The way between a client and the app: a lane in each direction, and the connection to the app while there is one.

use super::{
    budget::{Allowance, SMALLEST_BUFFER},
    connection::{Connection, Ending},
    failure::Failure,
    lane::{Broken, Follower, Lane, Moved},
    ledger::InFlight,
    wire::Wire,
};
use std::task::{Context, Poll};

pub struct Link<'a> {
    pub connection: &'a Connection,
    app: Option<Wire>,
    /// The allowance outlasts the connection to the app while the kernel still holds a response for the client.
    allowance: Option<Allowance>,
    /// From the client to the app.
    pub inward: Lane,
    pub outward: Lane,
}

/// What a connection goes on as.
pub enum Next {
    Http1,
    /// After an upgrade, the request that asked for it is the first stream.
    Http2 {
        upgraded: Option<Option<InFlight>>,
    },
    Tunnel {
        content: Content,
        /// It is false after an upgrade on one of the `ignorePaths`.
        is_traffic: bool,
    },
    Ended(Ending),
}

#[derive(Clone, Copy, Debug)]
pub enum Content {
    Opaque,
    /// A stop closes it between two messages.
    WebSocket,
}

impl Next {
    /// A connection that the proxy can't read, or can't read any further.
    pub const OPAQUE: Self = Self::Tunnel { content: Content::Opaque, is_traffic: true };
}

impl<'a> Link<'a> {
    pub fn new(connection: &'a Connection) -> Self {
        let lane = || Lane::new(connection.port.sockets.clone());
        Self { connection, app: None, allowance: None, inward: lane(), outward: lane() }
    }

    pub fn app(&self) -> Option<&Wire> {
        self.app.as_ref()
    }

    pub fn has_allowance(&self) -> bool {
        self.allowance.is_some()
    }

    /// Connects to the app, unless there is a connection.
    pub async fn dial(&mut self) -> Result<(), Failure> {
        if self.app.is_none() {
            let allowance = self.allowance.take().unwrap_or_else(|| self.connection.port.allow());
            self.connection.client.limit_unsent(allowance.for_responses).map_err(Failure::client)?;
            let app = Box::pin(self.connection.dial(&allowance)).await?;
            self.set_buffers(allowance.buffer);
            self.app = Some(app);
            self.allowance = Some(allowance);
        }
        Ok(())
    }

    pub fn hang_up(&mut self) {
        self.app = None;
        self.allowance.take_if(|_| self.outward.is_flushed() && self.connection.client.unsent() == 0);
        self.set_buffers(SMALLEST_BUFFER);
    }

    /// Hangs up, and returns the allowance that covers what the client has yet to be sent.
    pub fn end(mut self) -> Option<Allowance> {
        self.hang_up();
        self.allowance
    }

    pub fn end_writing_to_app(&self) {
        if let Some(app) = self.app() {
            app.end_writing();
        }
    }

    /// Makes the app get a reset, so that it doesn't take a part for the whole.
    pub fn abort_app(&self) {
        if let Some(app) = self.app() {
            app.abort();
        }
    }

    pub fn poll_inward(&mut self, cx: &mut Context, follower: &mut impl Follower) -> Poll<Result<Moved, Broken>> {
        let Connection { client, port, .. } = self.connection;
        let moved = self.inward.poll_step(cx, client, self.app.as_ref(), follower);
        if moved.is_pending() {
            // The kernel sizes this buffer by the client's distance, so no allowance covers it.
            self.inward.note_backlog(|| client.curb_receive_buffer(port.sockets.budget.is_short()));
        } else if !port.sockets.budget.is_short() {
            client.restore_receive_buffer();
        }
        moved
    }

    pub fn poll_outward(&mut self, cx: &mut Context, follower: &mut impl Follower) -> Poll<Result<Moved, Broken>> {
        let client = &self.connection.client;
        let moved = match &self.app {
            Some(app) => self.outward.poll_step(cx, app, Some(client), follower),
            None if self.outward.is_flushed() => Poll::Pending,
            None => self.outward.poll_flush(cx, client).map_ok(|()| Moved::Some).map_err(Broken::Writing),
        };
        if moved.is_pending() {
            self.outward.note_backlog(|| 2 * SMALLEST_BUFFER);
        } else if self.outward.is_piping() {
            self.connection.port.serves_bulk.set(true);
        }
        moved
    }

    /// Writes the client what has been passed for it.
    pub async fn flush_outward(&mut self) -> Result<(), Failure> {
        std::future::poll_fn(|cx| self.outward.poll_flush(cx, &self.connection.client)).await.map_err(Failure::client)
    }

    fn set_buffers(&mut self, size: usize) {
        self.inward.buffer = size;
        self.outward.buffer = size;
    }
}

impl Broken {
    /// The failure, if the bytes were going from the client to the app.
    pub fn inward(self) -> Failure {
        match self {
            Self::Reading(error) => Failure::client(error),
            Self::Writing(error) => Failure::app(error),
        }
    }

    /// The failure, if the bytes were going from the app to the client.
    pub fn outward(self) -> Failure {
        match self {
            Self::Reading(error) => Failure::app(error),
            Self::Writing(error) => Failure::client(error),
        }
    }
}
