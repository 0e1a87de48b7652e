//! The app's side of a session: a connection that is made when a request needs one, and hyper's client on it.

use crate::proxy::{
    body::Relay,
    connection::Connection,
    failure::{Failure, Fault},
    limits::LARGEST_HEAD,
    turns::Turn,
    wire::Wire,
};
use http::{Request, Response};
use hyper::{body::Incoming, client::conn::http1};
use hyper_util::rt::TokioIo;
use std::{
    cell::RefCell,
    future::poll_fn,
    io,
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

/// The app's keep-alive limit may be about to close a connection that has been silent for this long. A rest
/// closes it sooner, but its timer is late when the proxy has had no CPU.
const STALE: Duration = Duration::from_millis(1500);

pub struct App<'a> {
    connection: &'a Connection,
    /// The session polls `drive` when this is due.
    turn: &'a Turn,
    wire: RefCell<Option<Wire>>,
    /// These two are hyper's hold on the wire, from the first request on. The driver goes when it has ended.
    sender: RefCell<Option<http1::SendRequest<Relay>>>,
    driver: RefCell<Option<http1::Connection<TokioIo<Wire>, Relay>>>,
}

/// How one try to send a request has gone, short of a failure.
enum Attempt {
    Answered(Response<Incoming>),
    /// The connection is of no more use, and the app has seen no byte of the request.
    Unsent(Box<Request<Relay>>),
}

impl<'a> App<'a> {
    pub fn new(connection: &'a Connection, wire: Option<Wire>, turn: &'a Turn) -> Self {
        Self { connection, turn, wire: RefCell::new(wire), sender: RefCell::default(), driver: RefCell::default() }
    }

    pub fn wire(&self) -> Option<Wire> {
        self.wire.borrow().clone()
    }

    /// Lets hyper read from the app and write to it.
    pub fn drive(&self, cx: &mut Context) {
        let polled = self.driver.borrow_mut().as_mut().map(|driver| Pin::new(driver).poll(cx));
        let Some(Poll::Ready(ended)) = polled else { return };
        if let Err(error) = ended {
            self.connection.report(&self.failure(&error));
        }
        if let Some(driver) = self.driver.take() {
            // After an upgrade, these are the first bytes of the new protocol.
            let http1::Parts { io, read_buf, .. } = driver.into_parts();
            io.inner().put_back(&read_buf);
        }
    }

    /// Lets hyper finish with the wire, and returns whether the wire could carry another request.
    pub fn finish(&self) -> bool {
        self.drive(&mut self.turn.context());
        let hyper_has_ended = self.sender.borrow().is_some() && self.driver.borrow().is_none();
        !hyper_has_ended && !self.client_has_left()
    }

    /// Sends on the connection that is kept, or else on a new one.
    pub async fn send(&self, mut request: Request<Relay>) -> Result<Response<Incoming>, Failure> {
        const ATTEMPTS: usize = 2;
        for _ in 0..ATTEMPTS {
            if self.sender.borrow().is_none() {
                Box::pin(self.connect()).await?;
            }
            match self.try_send(request).await? {
                Attempt::Answered(response) => return Ok(response),
                Attempt::Unsent(unsent) => request = *unsent,
            }
            self.sender.take();
            self.driver.take();
            self.wire.take();
        }
        Err(Failure::app(io::Error::other("the app closed a new connection before a request could be sent")))
    }

    /// Whose fault it is that an answer did not come, or broke off.
    pub fn fault_for_a_cut_answer(&self) -> Fault {
        if self.client_has_left() { Fault::Client } else { Fault::App }
    }

    async fn try_send(&self, request: Request<Relay>) -> Result<Attempt, Failure> {
        let is_ready = poll_fn(|cx| match &mut *self.sender.borrow_mut() {
            Some(sender) => sender.poll_ready(cx).map(|ready| ready.is_ok()),
            None => Poll::Ready(false),
        });
        let is_usable = is_ready.await && !self.client_has_left() && !self.is_stale();
        let sent = match &mut *self.sender.borrow_mut() {
            Some(sender) if is_usable => sender.try_send_request(request),
            _ => return Ok(Attempt::Unsent(Box::new(request))),
        };
        match sent.await {
            Ok(response) => Ok(Attempt::Answered(response)),
            // hyper gives a request back only if it has written none of it.
            Err(mut error) => match error.take_message() {
                Some(unsent) => Ok(Attempt::Unsent(Box::new(unsent))),
                None => Err(self.failure(error.error())),
            },
        }
    }

    async fn connect(&self) -> Result<(), Failure> {
        let wire = match self.wire.take() {
            Some(wire) => wire,
            None => self.connection.dial().await?,
        };
        let handshake = http1::Builder::new()
            .preserve_header_case(true)
            .allow_spaces_after_header_name_in_responses(true)
            .allow_obsolete_multiline_headers_in_responses(true)
            .writev(false)
            .max_header_size(LARGEST_HEAD)
            .max_buf_size(2 * LARGEST_HEAD)
            .handshake(TokioIo::new(wire.clone()));
        let (sender, driver) = handshake.await.map_err(Failure::app)?;
        self.wire.replace(Some(wire));
        self.sender.replace(Some(sender));
        self.driver.replace(Some(driver));
        self.turn.wake();
        Ok(())
    }

    /// Whether the client's close has been passed on to the app.
    fn client_has_left(&self) -> bool {
        self.wire.borrow().as_ref().is_some_and(Wire::has_ended_writing)
    }

    fn is_stale(&self) -> bool {
        // A wire that isn't flushed is still sending the end of the last request.
        self.wire.borrow().as_ref().is_some_and(|wire| wire.is_flushed() && wire.has_been_silent_for(STALE))
    }

    fn failure(&self, error: &hyper::Error) -> Failure {
        let fault = if error.is_parse() {
            Fault::Response
        } else if error.is_user() {
            // To hyper's client the user is the request's body, which comes from our client.
            Fault::Client
        } else {
            self.fault_for_a_cut_answer()
        };
        Failure::new(fault, error)
    }
}
