//! A cleartext HTTP/2 connection, which a stop ends with two GOAWAYs and a ping between them.

use super::{LARGEST_HEAD, body::Relay, connection::Connection, message, wire::Wire};
use crate::lifecycle::Shedding;
use http::{Method, Request, Response, StatusCode};
use hyper::{
    body::Incoming,
    client::conn::http2::{self as client, SendRequest},
    server::conn::http2 as server,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use std::{error::Error, io, pin::pin, rc::Rc, time::Duration};
use tokio::sync::{Mutex, Notify};

const MOST_STREAMS: u32 = 1000;
/// What one stream can have waiting in the proxy, each way.
const STREAM_WINDOW: u32 = 128 * 1024;
/// So that streams which are stalled never stall the others.
const CONNECTION_WINDOW: u32 = MOST_STREAMS * STREAM_WINDOW;
const SEND_BUFFER: usize = 32 * 1024;
/// A client that comes back to a stopping pod has no other. gRPC takes a connection that ends at once
/// for a failure, and fails its calls while it backs off.
const SHORTEST_LIFE: Duration = Duration::from_secs(1);

type Failure = Box<dyn Error + Send + Sync>;

#[derive(Clone, Copy)]
struct OnThisThread;

impl<F: Future + 'static> hyper::rt::Executor<F> for OnThisThread {
    fn execute(&self, future: F) {
        tokio::task::spawn_local(future);
    }
}

struct Streams {
    connection: Rc<Connection>,
    sender: Mutex<SendRequest<Relay>>,
    /// The app has closed a connection, or sent a GOAWAY of its own.
    app_left: Rc<Notify>,
}

pub async fn serve(connection: &Rc<Connection>, app: Wire) -> io::Result<()> {
    let app_left = Rc::<Notify>::default();
    let sender = handshake(app, &app_left).await.map_err(io::Error::other)?.into();
    let streams = Rc::new(Streams { connection: connection.clone(), sender, app_left: app_left.clone() });
    let mut serving = pin!(
        server::Builder::new(OnThisThread)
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
    // After an error hyper has sent its GOAWAY, which a reset could destroy.
    tokio::select! {
        _ = &mut serving => return Ok(()),
        () = stop => {}
        () = app_left.notified() => {}
    }
    serving.as_mut().graceful_shutdown();
    drop(serving.await);
    Ok(())
}

async fn handshake(app: Wire, app_left: &Rc<Notify>) -> hyper::Result<SendRequest<Relay>> {
    let (sender, driver) = client::Builder::new(OnThisThread)
        .max_header_list_size(LARGEST_HEAD as u32)
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_send_buf_size(SEND_BUFFER)
        .max_concurrent_reset_streams(MOST_STREAMS as usize)
        .handshake(TokioIo::new(app))
        .await?;
    let app_left = app_left.clone();
    tokio::task::spawn_local(async move {
        drop(driver.await);
        app_left.notify_one();
    });
    Ok(sender)
}

impl Streams {
    /// An error resets the client's stream, with the app's own code if it gave one.
    async fn forward(self: Rc<Self>, request: Request<Incoming>) -> Result<Response<Relay>, Failure> {
        if request.method() == Method::CONNECT {
            return Ok(message::refusal(StatusCode::NOT_IMPLEMENTED));
        }
        let (request, in_flight) = message::inward(request, &self.connection);
        let sent = self.sender.lock().await.try_send_request(request);
        let response = match sent.await {
            Ok(response) => Ok(response),
            // hyper gives a request back only if it has written none of it.
            Err(mut failure) => match failure.take_message() {
                Some(unsent) => self.redial().await.map_err(|_| refused())?.send_request(unsent).await,
                None => Err(failure.into_error()),
            },
        };
        let response = response.map_err(|error| {
            let cause = error.source().and_then(|cause| cause.downcast_ref::<h2::Error>());
            if cause.is_some_and(|cause| cause.is_go_away() && cause.is_remote()) { refused() } else { error.into() }
        })?;
        Ok(message::outward(response, in_flight, &self.connection))
    }

    async fn redial(&self) -> Result<SendRequest<Relay>, Failure> {
        let mut sender = self.sender.lock().await;
        if sender.is_closed() {
            *sender = handshake(self.connection.dial().await?, &self.app_left).await?;
        }
        Ok(sender.clone())
    }
}

/// Tells the client that the app has not seen its request.
fn refused() -> Failure {
    h2::Error::from(h2::Reason::REFUSED_STREAM).into()
}
