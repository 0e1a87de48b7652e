//! A client's connection, from its accept to its close.

use super::{
    connection::{Connection, Ending},
    failure::Failure,
    http1, http2,
    opening::{self, Opening},
    port::Port,
    sniff::Kind,
    sockets::Lease,
    tunnel::{self, Content},
};
use crate::traffic::{
    Shape,
    classify::{self, Proxied},
};
use std::{net::SocketAddr, rc::Rc};
use tokio::net::TcpStream;
use tracing::{Span, debug, field};

pub async fn serve(stream: TcpStream, peer: SocketAddr, lease: Lease, port: Rc<Port>) {
    debug!("opened");
    let connection = match Connection::new(stream, peer, lease, port.clone()) {
        Ok(connection) => Rc::new(connection),
        Err(error) => return port.ledger.report(&Failure::client(error)),
    };
    match relay(&connection).await {
        Ok(why) => debug!(?why, "closed"),
        Err(failure) => {
            connection.report(&failure);
            debug!("closed with a reset");
            return connection.client.abort();
        }
    }
    connection.client.close().await;
}

/// Each protocol's state is boxed, so that a connection pays only for its own.
async fn relay(connection: &Rc<Connection>) -> Result<Ending, Failure> {
    let (kind, app) = match Box::pin(opening::open(connection)).await? {
        Opening::Speaks(kind, app) => (kind, app),
        Opening::Ended(why) => return Ok(why),
    };
    if tracing::enabled!(tracing::Level::DEBUG) {
        Span::current().record("protocol", field::debug(kind));
        debug!("sniffed");
    }
    match kind {
        Kind::Http1 => http1::serve(connection, app).await,
        Kind::Http2 => Box::pin(http2::serve(connection, app)).await,
        Kind::Opaque => {
            let shape = Shape { request: connection.client.unread_len() as u32, answer: 0, is_scrape: false };
            let in_flight = connection.visit.arrive(classify::proxied(Proxied::Tunnel, &connection.port.plan), shape);
            Box::pin(tunnel::run(connection, &app, in_flight, Content::Opaque)).await
        }
    }
}
