//! One request after another, from a client to the app and back.

use crate::{
    lifecycle::Shedding,
    proxy::{
        LARGEST_HEAD,
        body::Relay,
        connection::Connection,
        ledger::InFlight,
        message::{self, has_token},
        turns::Turn,
        wire::Wire,
    },
};
use http::{
    HeaderValue, Method, Request, Response, StatusCode,
    header::{CONNECTION, EXPECT, TRANSFER_ENCODING, UPGRADE},
};
use hyper::{
    body::{Body, Incoming},
    client::conn::http1,
};
use hyper_util::rt::TokioIo;
use std::{
    cell::{Cell, RefCell},
    future::poll_fn,
    io,
    pin::Pin,
    rc::Rc,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};
use tokio::sync::Notify;

/// An app need not send `100 Continue`, and a client need not wait for it.
const CONTINUE_LIMIT: Duration = Duration::from_secs(1);

pub struct Upgrade {
    pub websocket: bool,
    pub in_flight: Option<InFlight>,
}

pub struct Exchanges<'a> {
    connection: &'a Connection,
    turn: &'a Turn,
    /// The connection to the app, and hyper's hold on it.
    wire: RefCell<Option<Wire>>,
    sender: RefCell<Option<http1::SendRequest<Relay>>>,
    driver: RefCell<Option<http1::Connection<TokioIo<Wire>, Relay>>>,
    /// These have one more owner while a request is being sent, and until its response has been.
    sending: Rc<()>,
    answering: Rc<()>,
    count: Cell<u64>,
    upgrade: RefCell<Option<Upgrade>>,
}

impl<'a> Exchanges<'a> {
    pub fn new(connection: &'a Connection, app: Option<Wire>, turn: &'a Turn) -> Self {
        let (sender, driver, sending, answering, count, upgrade) = Default::default();
        Self { connection, turn, wire: app.into(), sender, driver, sending, answering, count, upgrade }
    }

    pub fn count(&self) -> u64 {
        self.count.get()
    }

    pub fn is_idle(&self) -> bool {
        Rc::strong_count(&self.sending) == 1 && Rc::strong_count(&self.answering) == 1
    }

    /// The app's connection, while it has the whole of a request and has yet to finish its answer.
    pub fn awaited_app(&self) -> Option<Wire> {
        let awaited = Rc::strong_count(&self.sending) == 1 && Rc::strong_count(&self.answering) > 1;
        self.wire.borrow().as_ref().filter(|app| awaited && app.is_flushed()).cloned()
    }

    pub fn drive_app(&self, cx: &mut Context) {
        let ended = self.driver.borrow_mut().take_if(|driver| Pin::new(driver).poll(cx).is_ready());
        if let Some(driver) = ended {
            // After an upgrade, these are the first bytes of the new protocol.
            let http1::Parts { io, read_buf, .. } = driver.into_parts();
            io.inner().put_back(&read_buf);
        }
    }

    /// The app's connection, if there is more to do on it.
    pub fn end(&self) -> (Option<Wire>, Option<Upgrade>) {
        self.drive_app(&mut self.turn.context());
        let upgrade = self.upgrade.take();
        let is_open = self.sender.borrow().is_none() || self.driver.borrow().is_some();
        (self.wire.take().filter(|app| upgrade.is_some() || is_open && !app.has_ended_writing()), upgrade)
    }

    /// An error closes the client's connection with no answer, which is what the app has done.
    pub async fn forward(&self, request: Request<Incoming>) -> io::Result<Response<Relay>> {
        self.count.set(self.count.get() + 1);
        let answering = self.answering.clone();
        let (mut request, mut in_flight) = message::inward(request, self.connection);
        request.body_mut()._exchange = Some(self.sending.clone());
        let is_connect = request.method() == Method::CONNECT;
        // In a tunnel no GOAWAY could be sent. The client goes on with HTTP/1.1.
        if has_token(request.headers(), UPGRADE, "h2c") {
            request.headers_mut().remove(UPGRADE);
        }
        if request.headers().contains_key(EXPECT) {
            await_continue(&mut request);
        }

        let response = match self.send(request).await? {
            Ok(response) => response,
            Err(error) if error.is_parse() => return Ok(closing(message::refusal(StatusCode::BAD_GATEWAY))),
            Err(error) => return Err(io::Error::other(error)),
        };
        let status = response.status();
        let upgrades = status == StatusCode::SWITCHING_PROTOCOLS || is_connect && status.is_success();
        if upgrades {
            let websocket = has_token(response.headers(), UPGRADE, "websocket");
            self.upgrade.replace(Some(Upgrade { websocket, in_flight: in_flight.take() }));
        }
        let ends_by_closing =
            response.body().size_hint().exact().is_none() && !response.headers().contains_key(TRANSFER_ENCODING);
        let mut response = message::outward(response, in_flight, self.connection);
        response.body_mut()._exchange = Some(answering);
        let is_last = !upgrades && (ends_by_closing || self.connection.port.shedding() != Shedding::Off);
        Ok(if is_last { closing(response) } else { response })
    }

    async fn send(&self, mut request: Request<Relay>) -> io::Result<hyper::Result<Response<Incoming>>> {
        let mut may_redial = true;
        loop {
            if self.sender.borrow().is_none() {
                Box::pin(self.connect()).await?;
            }
            let is_ready = |cx: &mut Context| match &mut *self.sender.borrow_mut() {
                Some(sender) => sender.poll_ready(cx).map(|ready| ready.is_ok()),
                None => Poll::Ready(false),
            };
            if poll_fn(is_ready).await && self.wire.borrow().as_ref().is_some_and(|app| !app.has_ended_writing()) {
                let sent = self.sender.borrow_mut().as_mut().map(|sender| sender.try_send_request(request));
                match sent.ok_or(io::ErrorKind::NotConnected)?.await {
                    Ok(response) => return Ok(Ok(response)),
                    // hyper gives a request back only if it has written none of it.
                    Err(mut failure) => match failure.take_message() {
                        Some(unsent) => request = unsent,
                        None => return Ok(Err(failure.into_error())),
                    },
                }
            }
            if !std::mem::take(&mut may_redial) {
                return Err(io::ErrorKind::ConnectionAborted.into());
            }
            drop((self.sender.take(), self.driver.take(), self.wire.take()));
        }
    }

    async fn connect(&self) -> io::Result<()> {
        let app = match self.wire.take() {
            Some(app) => app,
            None => self.connection.dial().await?,
        };
        let handshake = http1::Builder::new()
            .preserve_header_case(true)
            .allow_spaces_after_header_name_in_responses(true)
            .allow_obsolete_multiline_headers_in_responses(true)
            .writev(false)
            .max_header_size(LARGEST_HEAD)
            .max_buf_size(2 * LARGEST_HEAD)
            .handshake(TokioIo::new(app.clone()));
        let (sender, driver) = handshake.await.map_err(io::Error::other)?;
        drop((self.wire.replace(Some(app)), self.sender.replace(Some(sender)), self.driver.replace(Some(driver))));
        self.turn.wake();
        Ok(())
    }
}

/// hyper tells the client to continue when the body is first asked for, so that waits for the app's word.
fn await_continue(request: &mut Request<Relay>) {
    let word = Arc::new(Notify::new());
    let heard = word.clone();
    hyper::ext::on_informational(request, move |response| {
        if response.status() == StatusCode::CONTINUE {
            word.notify_one();
        }
    });
    let gate = async move { drop(tokio::time::timeout(CONTINUE_LIMIT, heard.notified()).await) };
    request.body_mut().gate = Some(Box::pin(gate));
}

fn closing(mut response: Response<Relay>) -> Response<Relay> {
    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    response.headers_mut().remove("keep-alive");
    response
}
