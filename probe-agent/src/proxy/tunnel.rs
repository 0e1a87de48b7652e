//! Passes bytes both ways untouched: TLS, other TCP, and what follows an upgrade.

use super::{
    connection::{Connection, Ending},
    failure::Failure,
    flow::Flow,
    ledger::InFlight,
    websocket::{CLOSE, Frames},
    wire::Wire,
};
use std::{
    cell::{Cell, RefCell},
    io,
    pin::pin,
    sync::Arc,
    time::Duration,
};
use tokio::{sync::Notify, time::timeout};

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
    let dismissal = match content {
        Content::Opaque => None,
        Content::WebSocket => Some(Arc::<Notify>::default()),
    };
    let flow = RefCell::new(in_flight.map(|in_flight| Flow::of_tunnel(in_flight, &connection.port, dismissal.clone())));
    let client_has_sent = Cell::new(false);
    let from_client = |bytes| {
        client_has_sent.set(true);
        match (flow.borrow_mut().as_mut(), bytes) {
            (_, 0) => connection.visit.leave(),
            (Some(flow), _) => flow.client_sent(bytes),
            (None, _) => {}
        }
    };
    let from_app = |bytes| match (flow.borrow_mut().as_mut(), bytes) {
        (Some(flow), 0) => flow.app_ended(),
        (Some(flow), _) => flow.app_sent(bytes),
        (None, _) => {}
    };
    let mut inward = pin!(pass(client, app, from_client));
    let mut outward = pin!(async {
        let passed = match dismissal {
            None => pass(app, client, from_app).await,
            Some(dismissal) => pass_websocket(connection, app, dismissal, from_app).await,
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
    flow.take();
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

/// `on_chunk` is given the size of each chunk, and 0 at the end.
async fn pass(from: &Wire, to: &Wire, on_chunk: impl Fn(usize)) -> Result<(), Broken> {
    loop {
        let chunk = from.chunk().await.map_err(Broken::Reading)?;
        on_chunk(chunk.len());
        if chunk.is_empty() {
            to.end_writing();
            return Ok(());
        }
        to.send(&chunk).await.map_err(Broken::Writing)?;
    }
}

/// Passes the app's messages on, and when it is time closes as the app would. The client's own Close then
/// reaches the app, which ends its side.
async fn pass_websocket(
    connection: &Connection,
    app: &Wire,
    dismissal: Arc<Notify>,
    on_chunk: impl Fn(usize),
) -> Result<(), Broken> {
    let client = &connection.client;
    let mut frames = Frames::default();
    let mut time_to_close = pin!(connection.port.time_to_close(dismissal));
    let mut is_closing = false;
    while !(is_closing && frames.is_between_messages()) {
        tokio::select! {
            biased;
            () = &mut time_to_close, if !is_closing => is_closing = true,
            chunk = app.chunk() => {
                let chunk = chunk.map_err(Broken::Reading)?;
                on_chunk(chunk.len());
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
