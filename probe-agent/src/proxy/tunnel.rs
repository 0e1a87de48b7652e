//! Passes bytes both ways untouched: TLS, other TCP, and what follows an upgrade.

use super::{
    connection::Connection,
    ledger::InFlight,
    websocket::{CLOSE, Frames},
    wire::Wire,
};
use std::{cell::Cell, io, pin::pin, time::Duration};
use tokio::time::timeout;

/// Once the app has ended its side, a client that is silent for this long is let go, as Linux would.
const HALF_CLOSED: Duration = Duration::from_secs(60);
/// For the client to answer our Close, and the app to hear that.
const CLOSING_HANDSHAKE: Duration = Duration::from_secs(1);

pub async fn run(connection: &Connection, app: &Wire, in_flight: Option<InFlight>, websocket: bool) -> io::Result<()> {
    let (client, moved) = (&connection.client, Cell::new(false));
    let mut inward = pin!(pass(client, app, || moved.set(true)));
    let mut outward =
        pin!(async { if websocket { pass_websocket(connection, app).await } else { pass(app, client, || ()).await } });
    let passed = async {
        tokio::select! {
            ended = &mut outward => ended?,
            ended = &mut inward => {
                // An app that has stopped reading may still have an answer on its way.
                if ended.is_err_and(|failure| matches!(failure, Failure::Reading)) {
                    return Err(Failure::Reading);
                }
                return outward.await;
            }
        }
        drop(in_flight);
        loop {
            match timeout(HALF_CLOSED, &mut inward).await {
                Err(_) if moved.take() => {}
                _ => return Ok(()),
            }
        }
    };
    // A reset on one side is a reset on the other, so that neither takes a part for the whole.
    passed.await.map_err(|_| {
        app.abort();
        io::ErrorKind::ConnectionReset.into()
    })
}

enum Failure {
    Reading,
    Writing,
}

async fn pass(from: &Wire, to: &Wire, moved: impl Fn()) -> Result<(), Failure> {
    while let Some(chunk) = next(from).await? {
        moved();
        send(to, &chunk).await?;
    }
    to.end_writing();
    Ok(())
}

/// Closes as the app would: the client's own Close then reaches the app, which ends its side.
async fn pass_websocket(connection: &Connection, app: &Wire) -> Result<(), Failure> {
    let (client, mut frames, mut due) = (&connection.client, Frames::default(), false);
    let mut time_to_close = pin!(connection.port.time_to_close());
    while !(due && frames.is_between_messages()) {
        tokio::select! {
            biased;
            () = &mut time_to_close, if !due => due = true,
            chunk = next(app) => {
                let Some(chunk) = chunk? else { return pass(app, client, || ()).await };
                let mut end = frames.follow(&chunk);
                while end < chunk.len() && !due {
                    end += frames.follow(&chunk[end..]);
                }
                send(client, &chunk[..end]).await?;
            }
        }
    }
    if !frames.closed {
        send(client, &CLOSE).await?;
    }
    drop(timeout(CLOSING_HANDSHAKE, app.discard_the_rest()).await);
    client.end_writing();
    Ok(())
}

async fn next(from: &Wire) -> Result<Option<hyper::body::Bytes>, Failure> {
    Ok(Some(from.chunk().await.map_err(|_| Failure::Reading)?).filter(|chunk| !chunk.is_empty()))
}

async fn send(to: &Wire, bytes: &[u8]) -> Result<(), Failure> {
    to.send(bytes).await.map_err(|_| Failure::Writing)
}
