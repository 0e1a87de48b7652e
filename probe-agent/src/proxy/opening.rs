//! Reads a new connection until its protocol is known.

use super::{
    connection::{Connection, Ending},
    failure::Failure,
    limits::LONGEST_IDLE,
    sniff::{self, Kind},
    wire::Wire,
};
use crate::lifecycle::Shedding;
use hyper::body::Bytes;
use lull_plan::Protocol;
use std::{pin::pin, time::Duration};
use tokio::time::{sleep, timeout};

/// A connection this new is waited for in a drain, though it has sent nothing.
const NEW: Duration = Duration::from_secs(5);
/// A client that stops for this long in what could be a request line speaks something else.
const SNIFF_LIMIT: Duration = Duration::from_secs(1);

pub enum Opening {
    /// The protocol, and the connection to the app. Whatever was read has been put back.
    Speaks(Kind, Wire),
    Ended(Ending),
}

/// Who has been the first to send or to close.
enum First {
    /// The bytes are empty if the client has closed.
    Client(Bytes),
    App,
    AppClosed,
}

pub async fn open(connection: &Connection) -> Result<Opening, Failure> {
    let while_new = connection.visit.hold();
    // The app is called at once, since it may be the one to speak first.
    let app = connection.dial().await?;
    let mut sniffing = pin!(sniff(connection, app));
    if let Ok(opening) = timeout(NEW, &mut sniffing).await {
        return opening;
    }
    drop(while_new);
    let why = tokio::select! {
        biased;
        opening = &mut sniffing => return opening,
        () = connection.port.until(Shedding::closes_idle) => Ending::ShedWhileIdle,
        () = sleep(LONGEST_IDLE) => Ending::IdleTooLong,
    };
    if connection.client.has_more_now() { sniffing.await } else { Ok(Opening::Ended(why)) }
}

async fn sniff(connection: &Connection, app: Wire) -> Result<Opening, Failure> {
    let client = &connection.client;
    let protocol = connection.port.plan.protocol;
    let kind = match first_to_speak(client, &app, protocol).await? {
        First::Client(sent) if !sent.is_empty() => kind_of_client(client, sent.into(), protocol).await?,
        First::App => Kind::Opaque,
        First::Client(_) | First::AppClosed => return Ok(Opening::Ended(Ending::NothingSent)),
    };
    Ok(Opening::Speaks(kind, app))
}

async fn first_to_speak(client: &Wire, app: &Wire, protocol: Protocol) -> Result<First, Failure> {
    loop {
        let app_may_speak = protocol != Protocol::Http && !app.has_unread();
        let greeting = tokio::select! {
            biased;
            sent = client.chunk() => return sent.map(First::Client).map_err(Failure::client),
            greeting = app.chunk(), if app_may_speak => greeting.map_err(Failure::app)?,
        };
        if greeting.is_empty() {
            return Ok(First::AppClosed);
        }
        app.put_back(&greeting);
        // An HTTP/2 server may send its settings first, and then it is still the client's bytes that decide.
        if protocol == Protocol::Tcp || !sniff::is_http2_settings(&greeting) {
            return Ok(First::App);
        }
    }
}

async fn kind_of_client(client: &Wire, mut sent: Vec<u8>, protocol: Protocol) -> Result<Kind, Failure> {
    let kind = loop {
        if let Some(kind) = sniff::kind(&sent, protocol) {
            break kind;
        }
        match timeout(SNIFF_LIMIT, client.chunk()).await {
            Ok(Ok(more)) if !more.is_empty() => sent.extend_from_slice(&more),
            Ok(Err(error)) => return Err(Failure::client(error)),
            // It was the proxy that stalled, and not the client.
            Err(_) if client.has_more_now() => {}
            // The client has closed or paused.
            _ if protocol == Protocol::Http => break Kind::Http1,
            _ => break Kind::Opaque,
        }
    };
    client.put_back(&sent);
    Ok(kind)
}
