//! Passes bytes both ways untouched: TLS, other TCP, and what follows an upgrade.

use super::{
    connection::{Connection, Ending},
    failure::Failure,
    ledger::InFlight,
    websocket::{CLOSE, Frames},
    wire::Wire,
};
use std::{cell::Cell, io, pin::pin, time::Duration};
use tokio::time::timeout;

/// Once the app has ended its side, a client that is silent for this long is let go, as Linux would.
const HALF_CLOSED: Duration = Duration::from_secs(60);
/// The client has this long to answer our Close, and the app to hear that answer.
const CLOSING_HANDSHAKE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug)]
pub enum Content {
    Opaque,
    /// A stop closes it between two messages.
    WebSocket,
}

/// How one direction has failed.
enum Broken {
    Reading(io::Error),
    Writing(io::Error),
}

pub async fn run(
    connection: &Connection,
    app: &Wire,
    in_flight: Option<InFlight>,
    content: Content,
) -> Result<Ending, Failure> {
    let passed = pass_both_ways(connection, app, in_flight, content).await;
    // A reset on one side is a reset on the other, so that neither takes a part for the whole.
    if passed.is_err() {
        app.abort();
    }
    passed.map(|()| Ending::Finished)
}

async fn pass_both_ways(
    connection: &Connection,
    app: &Wire,
    in_flight: Option<InFlight>,
    content: Content,
) -> Result<(), Failure> {
    let client = &connection.client;
    let client_has_sent = Cell::new(false);
    let mut inward = pin!(pass(client, app, || client_has_sent.set(true)));
    let mut outward = pin!(async {
        let passed = match content {
            Content::Opaque => pass(app, client, || ()).await,
            Content::WebSocket => pass_websocket(connection, app).await,
        };
        passed.map_err(Broken::outward)
    });
    tokio::select! {
        ended = &mut outward => ended?,
        ended = &mut inward => {
            match ended {
                Ok(()) => {}
                Err(broken @ Broken::Reading(_)) => return Err(broken.inward()),
                // An app that has stopped reading may still have an answer on its way.
                Err(broken @ Broken::Writing(_)) => connection.report(&broken.inward()),
            }
            return outward.await;
        }
    }

    // The app has ended its side, so a drain need not wait for what the client still sends.
    drop(in_flight);
    loop {
        match timeout(HALF_CLOSED, &mut inward).await {
            Ok(Ok(())) => break,
            Ok(Err(broken)) => {
                connection.report(&broken.inward());
                break;
            }
            Err(_) if client_has_sent.get() => client_has_sent.set(false),
            Err(_) => break,
        }
    }
    Ok(())
}

async fn pass(from: &Wire, to: &Wire, on_chunk: impl Fn()) -> Result<(), Broken> {
    loop {
        let chunk = from.chunk().await.map_err(Broken::Reading)?;
        if chunk.is_empty() {
            to.end_writing();
            return Ok(());
        }
        on_chunk();
        to.send(&chunk).await.map_err(Broken::Writing)?;
    }
}

/// Passes the app's messages on, and when it is time closes as the app would. The client's own Close then
/// reaches the app, which ends its side.
async fn pass_websocket(connection: &Connection, app: &Wire) -> Result<(), Broken> {
    let client = &connection.client;
    let mut frames = Frames::default();
    let mut time_to_close = pin!(connection.port.time_to_close());
    let mut is_closing = false;
    while !(is_closing && frames.is_between_messages()) {
        tokio::select! {
            biased;
            () = &mut time_to_close, if !is_closing => is_closing = true,
            chunk = app.chunk() => {
                let chunk = chunk.map_err(Broken::Reading)?;
                if chunk.is_empty() {
                    client.end_writing();
                    return Ok(());
                }
                // When it is closing, only the rest of the current message is passed on.
                let mut end = frames.follow(&chunk);
                while end < chunk.len() && !is_closing {
                    end += frames.follow(&chunk[end..]);
                }
                client.send(&chunk[..end]).await.map_err(Broken::Writing)?;
            }
        }
    }
    if !frames.closed {
        tracing::debug!("shed with a WebSocket Close");
        client.send(&CLOSE).await.map_err(Broken::Writing)?;
    }
    drop(timeout(CLOSING_HANDSHAKE, app.discard_the_rest()).await);
    client.end_writing();
    Ok(())
}

impl Broken {
    /// The failure, if the bytes were going from the client to the app.
    fn inward(self) -> Failure {
        match self {
            Self::Reading(error) => Failure::client(error),
            Self::Writing(error) => Failure::app(error),
        }
    }

    /// The failure, if the bytes were going from the app to the client.
    fn outward(self) -> Failure {
        match self {
            Self::Reading(error) => Failure::app(error),
            Self::Writing(error) => Failure::client(error),
        }
    }
}
