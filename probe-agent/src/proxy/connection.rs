//! What every protocol needs of a client's connection.

use super::{
    budget::Allowance,
    failure::{Failure, Fault},
    ledger::Visit,
    origin::Origin,
    port::Port,
    sockets::Lease,
    wire::Wire,
};
use lull_plan::ClientAddress;
use std::{cell::Cell, io, net::SocketAddr, rc::Rc};
use tokio::net::TcpStream;

pub struct Connection {
    pub port: Rc<Port>,
    pub client: Wire,
    pub visit: Visit,
    origin: Origin,
    local: SocketAddr,
    /// It has had a request that is traffic, and has not become a tunnel.
    pub carries_requests: Cell<bool>,
    /// Which faults have been counted for this connection.
    counted: [Cell<bool>; Fault::ALL.len()],
}

/// Why the proxy closes a client's connection without a reset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// One side closed before either had sent anything, as a TCP health check does.
    NothingSent,
    /// The protocol has come to its end: a side has closed, or the last response has gone.
    Finished,
    /// The connection was idle when the wait ended, or when the app stopped listening.
    ShedWhileIdle,
    IdleTooLong,
    /// An error has been reported, after which a reset could destroy what the client was last sent.
    Failed,
}

impl Connection {
    pub fn new(stream: TcpStream, peer: SocketAddr, lease: Lease, port: Rc<Port>) -> io::Result<Self> {
        let origin = Origin::of(&stream, peer, &port.plan, port.dialer.pod_ip)?;
        let local = origin.called_by(&stream)?;
        let client = Wire::new(stream, lease)?;
        client.keep_alive()?;
        if port.sockets.budget.is_short() || client.has_tiny_receive_buffer() {
            client.curb_receive_buffer(true);
        }
        let visit = port.ledger.admit(peer, port.plan.app_port);
        Ok(Self { port, client, visit, origin, local, carries_requests: Cell::new(false), counted: Default::default() })
    }

    /// Opens a connection to the app on this client's behalf, with the buffers of this allowance.
    pub async fn dial(&self, allowance: &Allowance) -> Result<Wire, Failure> {
        let app = self.port.dial(self.origin, allowance).await.map_err(|error| Failure::new(Fault::Connect, error))?;
        tracing::debug!("connected to the app");
        if self.port.plan.client_address == Some(ClientAddress::ProxyProtocol) {
            let line = proxy_protocol_line(self.visit.peer(), self.local);
            app.send(line.as_bytes()).await.map_err(Failure::app)?;
        }
        Ok(app)
    }

    /// Takes the connection out of the ledger.
    pub fn into_client(self) -> Wire {
        self.client
    }

    /// Logs a failure. Each kind is counted once for a connection, since one mishap can show in both directions.
    pub fn report(&self, failure: &Failure) {
        let is_repeat = self.counted[failure.fault as usize].replace(true);
        if is_repeat {
            return failure.log();
        }
        self.port.ledger.report(failure);
        if matches!(failure.fault, Fault::App) {
            self.count_failed_request();
        }
    }

    pub fn count_failed_request(&self) {
        if self.carries_requests.get() {
            self.port.ledger.count_failed_request();
        }
    }
}

fn proxy_protocol_line(from: SocketAddr, to: SocketAddr) -> String {
    let family = if from.is_ipv4() { "TCP4" } else { "TCP6" };
    format!("PROXY {family} {} {} {} {}\r\n", from.ip(), to.ip(), from.port(), to.port())
}
