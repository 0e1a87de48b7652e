//! One request after another, from a client to the app and back.

use super::app::App;
use crate::proxy::{
    body::Relay,
    connection::Connection,
    failure::{Failure, Fault},
    ledger::InFlight,
    message::{self, has_token},
    tally::Tally,
    tunnel::Content,
    wire::Wire,
};
use http::{
    HeaderValue, Method, Request, Response, StatusCode,
    header::{CONNECTION, EXPECT, TRANSFER_ENCODING, UPGRADE},
};
use hyper::body::{Body, Incoming};
use std::{
    cell::{Cell, RefCell},
    sync::Arc,
    time::Duration,
};
use tokio::sync::Notify;

/// The wait for the app's `100 Continue` is limited, because an app need not send one.
const CONTINUE_LIMIT: Duration = Duration::from_secs(1);

/// The app has agreed to turn the connection into a tunnel.
pub struct Upgrade {
    pub content: Content,
    pub in_flight: Option<InFlight>,
}

pub struct Exchanges<'a> {
    connection: &'a Connection,
    pub app: App<'a>,
    /// Requests whose bodies are still being sent to the app.
    sending: Tally,
    /// Requests whose responses have yet to be written in full.
    answering: Tally,
    requests: Cell<u64>,
    upgrade: RefCell<Option<Upgrade>>,
}

impl<'a> Exchanges<'a> {
    pub fn new(connection: &'a Connection, app: App<'a>) -> Self {
        Self {
            connection,
            app,
            sending: Tally::default(),
            answering: Tally::default(),
            requests: Cell::new(0),
            upgrade: RefCell::new(None),
        }
    }

    /// How many requests there have been.
    pub fn requests(&self) -> u64 {
        self.requests.get()
    }

    pub fn is_idle(&self) -> bool {
        self.sending.is_zero() && self.answering.is_zero()
    }

    /// The app's connection, while the app has the whole of a request and has yet to finish its answer.
    pub fn awaited_app(&self) -> Option<Wire> {
        let is_awaited = self.sending.is_zero() && !self.answering.is_zero();
        if is_awaited { self.app.wire().filter(Wire::is_flushed) } else { None }
    }

    pub fn take_upgrade(&self) -> Option<Upgrade> {
        self.upgrade.take()
    }

    /// An error closes the client's connection with no answer, which is what the app has done.
    pub async fn forward(&self, request: Request<Incoming>) -> Result<Response<Relay>, Failure> {
        self.requests.update(|count| count + 1);
        let answering = self.answering.add_one();
        let (mut request, mut in_flight) = message::inward(request, self.connection);
        request.body_mut()._unfinished = Some(self.sending.add_one());
        let is_connect = request.method() == Method::CONNECT;
        // An upgrade to h2c would be a tunnel, in which no GOAWAY could be sent. The client goes on with HTTP/1.1.
        if has_token(request.headers(), UPGRADE, "h2c") {
            request.headers_mut().remove(UPGRADE);
        }
        if request.headers().contains_key(EXPECT) {
            await_continue(&mut request);
        }

        let response = match self.app.send(request).await {
            Ok(response) => response,
            Err(failure) if failure.fault == Fault::Response => {
                self.connection.report(&failure);
                return Ok(closing(message::refusal(StatusCode::BAD_GATEWAY)));
            }
            Err(failure) => return Err(failure),
        };
        let status = response.status();
        let upgrades = status == StatusCode::SWITCHING_PROTOCOLS || (is_connect && status.is_success());
        if upgrades {
            let is_websocket = has_token(response.headers(), UPGRADE, "websocket");
            let content = if is_websocket { Content::WebSocket } else { Content::Opaque };
            self.upgrade.replace(Some(Upgrade { content, in_flight: in_flight.take() }));
        }
        let ends_by_closing =
            response.body().size_hint().exact().is_none() && !response.headers().contains_key(TRANSFER_ENCODING);
        let mut response = message::outward(response, in_flight, self.connection);
        response.body_mut()._unfinished = Some(answering);

        if upgrades {
            Ok(response)
        } else if self.connection.port.is_shedding() {
            tracing::debug!("shed with Connection: close");
            Ok(closing(response))
        } else if ends_by_closing {
            Ok(closing(response))
        } else {
            Ok(response)
        }
    }
}

/// hyper tells the client to continue when the body is first read, so that read is held until the app has said so.
fn await_continue(request: &mut Request<Relay>) {
    let app_said_continue = Arc::new(Notify::new());
    let notifier = app_said_continue.clone();
    hyper::ext::on_informational(request, move |response| {
        if response.status() == StatusCode::CONTINUE {
            notifier.notify_one();
        }
    });
    let gate = async move { drop(tokio::time::timeout(CONTINUE_LIMIT, app_said_continue.notified()).await) };
    request.body_mut().gate = Some(Box::pin(gate));
}

/// Makes this response the connection's last.
fn closing(mut response: Response<Relay>) -> Response<Relay> {
    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    response.headers_mut().remove("keep-alive");
    response
}
