//! A client's connection, from its accept until its protocol is known.

use super::{
    LONGEST_IDLE, http1, http2,
    ledger::Visit,
    port::{Lease, Port},
    sniff::{self, Kind},
    tunnel,
    wire::Wire,
};
use crate::lifecycle::Shedding;
use lull_plan::{ClientAddress, Protocol};
use std::{io, net::SocketAddr, pin::pin, rc::Rc, time::Duration};
use tokio::{
    net::{TcpListener, TcpStream},
    time::{sleep, timeout},
};

/// A connection this new is waited for in a drain, though it has sent nothing.
const NEW: Duration = Duration::from_secs(5);
/// A client that stops for this long in what could be a request line speaks something else.
const SNIFF_LIMIT: Duration = Duration::from_secs(1);

pub struct Connection {
    pub port: Rc<Port>,
    pub client: Wire,
    pub visit: Visit,
    local: SocketAddr,
}

pub async fn accept(listener: TcpListener, port: Rc<Port>) -> io::Result<()> {
    loop {
        let Ok((stream, peer)) = listener.accept().await else {
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        port.dialer.own.count_open();
        match port.lease_for_client() {
            Some(lease) => drop(tokio::task::spawn_local(serve(stream, canonical(peer), lease, port.clone()))),
            None => {
                drop(stream.set_zero_linger());
                port.proxy.ledger.refuse();
            }
        }
    }
}

/// Each protocol's state is boxed, so that a connection pays only for its own.
async fn serve(stream: TcpStream, peer: SocketAddr, lease: Lease, port: Rc<Port>) -> io::Result<()> {
    let (local, visit) = (canonical(stream.local_addr()?), port.proxy.ledger.admit(peer, port.plan.app_port));
    let connection = Rc::new(Connection { client: Wire::new(stream, lease)?, port, visit, local });
    let served = async {
        match Box::pin(connection.open()).await? {
            Some((Kind::Http1, app)) => http1::serve(&connection, app).await,
            Some((Kind::Http2, app)) => Box::pin(http2::serve(&connection, app)).await,
            Some((Kind::Opaque, app)) => {
                Box::pin(tunnel::run(&connection, &app, Some(connection.visit.arrive()), false)).await
            }
            None => Ok(()),
        }
    };
    match served.await {
        Ok(()) => connection.client.close().await,
        Err(_) => connection.client.abort(),
    }
    Ok(())
}

/// A listener on `::` sees IPv4 peers as mapped addresses.
fn canonical(address: SocketAddr) -> SocketAddr {
    SocketAddr::new(address.ip().to_canonical(), address.port())
}

impl Connection {
    pub async fn dial(&self) -> io::Result<Wire> {
        let app = self.port.dial().await?;
        if self.port.plan.client_address == Some(ClientAddress::ProxyProtocol) {
            let (from, to) = (self.visit.peer(), self.local);
            let family = if from.is_ipv4() { "TCP4" } else { "TCP6" };
            let line = format!("PROXY {family} {} {} {} {}\r\n", from.ip(), to.ip(), from.port(), to.port());
            app.send(line.as_bytes()).await?;
        }
        Ok(app)
    }

    /// Returns `None` for a connection that ends with nothing said, such as a health check's.
    async fn open(&self) -> io::Result<Option<(Kind, Wire)>> {
        let new = self.visit.hold();
        self.client.keep_alive()?;
        // At once, since the app may be the one to speak first.
        let app = self.dial().await?;
        let kind = {
            let mut sniffing = pin!(self.sniff(&app));
            match timeout(NEW, &mut sniffing).await {
                Ok(kind) => kind?,
                Err(_) => {
                    drop(new);
                    tokio::select! {
                        biased;
                        kind = sniffing => kind?,
                        () = self.port.until(Shedding::closes_idle) => None,
                        () = sleep(LONGEST_IDLE) => None,
                    }
                }
            }
        };
        Ok(kind.map(|kind| (kind, app)))
    }

    async fn sniff(&self, app: &Wire) -> io::Result<Option<Kind>> {
        let protocol = self.port.plan.protocol;
        let mut sent = loop {
            tokio::select! {
                biased;
                chunk = self.client.chunk() => break Vec::from(chunk?),
                chunk = app.chunk(), if protocol != Protocol::Http && !app.has_unread() => {
                    let chunk = chunk?;
                    app.put_back(&chunk);
                    if protocol == Protocol::Tcp || !sniff::is_http2_settings(&chunk) {
                        return Ok(app.has_unread().then_some(Kind::Opaque));
                    }
                }
            }
        };
        let kind = loop {
            if sent.is_empty() {
                return Ok(None);
            }
            if let Some(kind) =
                if protocol == Protocol::Tcp { Some(Kind::Opaque) } else { sniff::kind(&sent, protocol) }
            {
                break kind;
            }
            match timeout(SNIFF_LIMIT, self.client.chunk()).await.unwrap_or(Ok(Default::default()))? {
                more if more.is_empty() => break if protocol == Protocol::Http { Kind::Http1 } else { Kind::Opaque },
                more => sent.extend(more),
            }
        };
        self.client.put_back(&sent);
        Ok(Some(kind))
    }
}
