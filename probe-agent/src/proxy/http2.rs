//! A cleartext HTTP/2 connection, which a stop ends with two GOAWAYs and a ping between them.

use super::{
    body::Relay,
    connection::{Connection, Ending},
    failure::{Failure, Fault},
    limits::LARGEST_HEAD,
    message,
    wire::Wire,
};
use crate::lifecycle::Shedding;
use http::{Method, Request, Response, StatusCode};
use hyper::{
    body::Incoming,
    client::conn::http2::{self as client, SendRequest},
    server::conn::http2 as server,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use std::{error::Error, pin::pin, rc::Rc, time::Duration};
use tokio::sync::{Mutex, Notify};
use tracing::{Instrument, Span, debug};

const MOST_STREAMS: u32 = 1000;
/// One stream can have this much waiting in the proxy, each way.
const STREAM_WINDOW: u32 = 128 * 1024;
/// The connection has room for every stream's window, so that stalled streams never stall the others.
const CONNECTION_WINDOW: u32 = MOST_STREAMS * STREAM_WINDOW;
const SEND_BUFFER: usize = 32 * 1024;
/// A client that comes back to a stopping pod has no other pod. gRPC takes a connection that ends at once
/// for a failure, and fails its calls while it backs off.
const SHORTEST_LIFE: Duration = Duration::from_secs(1);

/// hyper resets the client's stream with the code of the `h2::Error` that it finds in this, if there is one.
type Reset = Box<dyn Error + Send + Sync>;

/// Runs hyper's tasks on the proxy's thread, in their connection's span.
#[derive(Clone)]
struct Executor(Span);

impl<F: Future + 'static> hyper::rt::Executor<F> for Executor {
    fn execute(&self, future: F) {
        tokio::task::spawn_local(future.instrument(self.0.clone()));
    }
}

/// What the streams of one client's connection share.
struct Streams {
    connection: Rc<Connection>,
    sender: Mutex<SendRequest<Relay>>,
    /// This is notified when the app has closed a connection, or sent a GOAWAY of its own.
    app_left: Rc<Notify>,
}

pub async fn serve(connection: &Rc<Connection>, app: Wire) -> Result<Ending, Failure> {
    let app_left = Rc::new(Notify::new());
    let sender = Mutex::new(handshake(connection, app, &app_left).await?);
    let streams = Rc::new(Streams { connection: connection.clone(), sender, app_left: app_left.clone() });
    let mut serving = pin!(
        server::Builder::new(Executor(Span::current()))
            .auto_date_header(false)
            .max_concurrent_streams(MOST_STREAMS)
            .max_pending_accept_reset_streams(MOST_STREAMS as usize)
            .max_header_list_size(LARGEST_HEAD as u32)
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_send_buf_size(SEND_BUFFER)
            .serve_connection(
                TokioIo::new(connection.client.clone()),
                service_fn(move |request| streams.clone().forward(request))
            )
    );
    let stop = async {
        tokio::time::sleep(SHORTEST_LIFE).await;
        connection.port.until(|shedding| *shedding != Shedding::Off).await;
    };
    tokio::select! {
        served = &mut serving => return Ok(ending(connection, served)),
        () = stop => debug!("shed with GOAWAY"),
        () = app_left.notified() => debug!("sent GOAWAY, because the app has ended its connection"),
    }
    serving.as_mut().graceful_shutdown();
    Ok(ending(connection, serving.await))
}

/// Even an error ends in a plain close, because hyper has sent a GOAWAY, which a reset could destroy.
fn ending(connection: &Connection, served: hyper::Result<()>) -> Ending {
    match served {
        Ok(()) => Ending::Finished,
        Err(error) => {
            connection.report(&Failure::client(error));
            Ending::Failed
        }
    }
}

async fn handshake(connection: &Connection, app: Wire, app_left: &Rc<Notify>) -> Result<SendRequest<Relay>, Failure> {
    let (sender, driver) = client::Builder::new(Executor(Span::current()))
        .max_header_list_size(LARGEST_HEAD as u32)
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_send_buf_size(SEND_BUFFER)
        .max_concurrent_reset_streams(MOST_STREAMS as usize)
        .handshake(TokioIo::new(app))
        .await
        .map_err(Failure::app)?;
    // The driver holds the ledger and not the connection, whose socket it must not keep open.
    let ledger = connection.port.ledger.clone();
    let app_left = app_left.clone();
    let drive = async move {
        if let Err(error) = driver.await {
            ledger.report(&Failure::app(error));
        }
        app_left.notify_one();
    };
    tokio::task::spawn_local(drive.in_current_span());
    Ok(sender)
}

impl Streams {
    /// An error resets the client's stream, with the app's own code if it gave one.
    async fn forward(self: Rc<Self>, request: Request<Incoming>) -> Result<Response<Relay>, Reset> {
        if request.method() == Method::CONNECT {
            return Ok(message::refusal(StatusCode::NOT_IMPLEMENTED));
        }
        let ledger = &self.connection.port.ledger;
        let (mut request, in_flight) = message::inward(request, &self.connection);
        request.body_mut().report_to = Some(ledger.clone());
        let response = self.send(request).await?;
        let mut response = message::outward(response, in_flight, &self.connection);
        response.body_mut().report_to = Some(ledger.clone());
        Ok(response)
    }

    async fn send(&self, request: Request<Relay>) -> Result<Response<Incoming>, Reset> {
        let sent = self.sender.lock().await.try_send_request(request);
        let mut failure = match sent.await {
            Ok(response) => return Ok(response),
            Err(failure) => failure,
        };
        // hyper gives a request back only if it has written none of it.
        let Some(unsent) = failure.take_message() else { return Err(self.reset_for(failure.into_error())) };
        match self.redial().await {
            Ok(mut sender) => sender.send_request(unsent).await.map_err(|error| self.reset_for(error)),
            Err(failure) => {
                self.connection.report(&failure);
                Err(refused())
            }
        }
    }

    async fn redial(&self) -> Result<SendRequest<Relay>, Failure> {
        let mut sender = self.sender.lock().await;
        // Another stream may have dialled while this one waited for the lock.
        if sender.is_closed() {
            let app = self.connection.dial().await?;
            *sender = handshake(&self.connection, app, &self.app_left).await?;
        }
        Ok(sender.clone())
    }

    /// Reports a request that has failed, and says how to reset the client's stream.
    fn reset_for(&self, error: hyper::Error) -> Reset {
        self.connection.port.ledger.report(&Failure::new(Fault::Stream, &error));
        let cause = error.source().and_then(|cause| cause.downcast_ref::<h2::Error>());
        let crossed_apps_goaway = cause.is_some_and(|cause| cause.is_go_away() && cause.is_remote());
        if crossed_apps_goaway { refused() } else { error.into() }
    }
}

/// Tells the client that the app has not seen its request.
fn refused() -> Reset {
    h2::Error::from(h2::Reason::REFUSED_STREAM).into()
}
