//! A client's connection, from its accept to its close.

use super::{
    connection::{Connection, Ending},
    failure::Failure,
    http1, http2,
    link::{Link, Next},
    opening,
    port::Port,
    sockets::Lease,
    tail::keep_until_sent,
    tunnel,
};
use std::{net::SocketAddr, rc::Rc, time::Duration};
use tokio::net::TcpStream;
use tracing::debug;

/// A close waits this long for the client to close too.
const LINGER: Duration = Duration::from_secs(2);

pub async fn serve(stream: TcpStream, peer: SocketAddr, lease: Lease, port: Rc<Port>) {
    debug!("opened");
    let connection = match Connection::new(stream, peer, lease, port.clone()) {
        Ok(connection) => connection,
        Err(error) => return port.ledger.report(&Failure::client(error)),
    };
    let mut link = Link::new(&connection);
    let relayed = relay(&mut link).await;
    let allowance = link.end();
    match relayed {
        Ok(why) => debug!(?why, "closed"),
        Err(failure) => {
            connection.report(&failure);
            debug!("closed with a reset");
            return connection.client.abort();
        }
    }
    connection.client.close_within(LINGER).await;
    if let Some(allowance) = allowance {
        Box::pin(keep_until_sent(connection.into_client(), allowance)).await;
    }
}

/// Each protocol's state is boxed, so that a connection pays only for its own.
async fn relay(link: &mut Link<'_>) -> Result<Ending, Failure> {
    let mut next = Box::pin(opening::open(link)).await?;
    loop {
        link.inward.look_again();
        link.outward.look_again();
        next = match next {
            Next::Http1 => Box::pin(http1::serve(link)).await?,
            Next::Http2 { upgraded } => Box::pin(http2::serve(link, upgraded)).await?,
            Next::Tunnel { content, is_traffic } => Box::pin(tunnel::run(link, content, is_traffic)).await?,
            Next::Ended(why) => return Ok(why),
        };
    }
}
