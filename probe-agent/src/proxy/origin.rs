//! The addresses between which the proxy calls the app for one client.

use super::wire::canonical;
use crate::redirect::POSING_TTL;
use lull_plan::ProxiedPort;
use socket2::SockRef;
use std::{
    io,
    net::{IpAddr, SocketAddr},
};
use tokio::net::{TcpSocket, TcpStream};

#[derive(Clone, Copy)]
pub struct Origin {
    /// The pod's address that is called. It is never loopback's, where a remote caller would pass for a local one.
    app: SocketAddr,
    /// The client's address, if the kernel will show the app that one.
    pub posing_as: Option<IpAddr>,
}

impl Origin {
    /// A redirected port refuses a client that has called the proxy's own number, since a firewall has judged it by that.
    pub fn of(client: &TcpStream, peer: SocketAddr, plan: &ProxiedPort, pod_ip: IpAddr) -> io::Result<Self> {
        if !plan.redirected {
            return Ok(Self { app: SocketAddr::new(pod_ip, plan.app_port), posing_as: None });
        }
        let socket = SockRef::from(client);
        let called = if peer.is_ipv4() { socket.original_dst_v4() } else { socket.original_dst_v6() }?;
        match called.as_socket() {
            Some(app) if app.port() == plan.app_port => Ok(Self { app, posing_as: Some(peer.ip()) }),
            Some(_) | None => Err(io::Error::other("the connection was not redirected")),
        }
    }

    /// The address and the port that the client takes itself to be connected to.
    pub fn called_by(self, client: &TcpStream) -> io::Result<SocketAddr> {
        if self.posing_as.is_some() { Ok(self.app) } else { client.local_addr().map(canonical) }
    }

    pub async fn connect(self, plan: &ProxiedPort, source_port: Option<u16>, buffer: usize) -> io::Result<TcpStream> {
        let socket = if self.app.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
        socket.set_reuseaddr(true)?;
        // The app is no distance away, so a fixed size does, and Linux would let this grow to megabytes.
        socket.set_recv_buffer_size(buffer as u32)?;
        let mut source = self.app;
        source.set_port(source_port.unwrap_or(0));
        let Some(client) = self.posing_as else {
            if source_port.is_some() {
                socket.bind(source)?;
            }
            return socket.connect(self.app).await;
        };
        // The redirect's rules turn this call round, so that it goes to our address and comes from the client's.
        let options = SockRef::from(&socket);
        if client.is_ipv4() {
            options.set_ttl_v4(POSING_TTL.into())
        } else {
            options.set_unicast_hops_v6(POSING_TTL.into())
        }?;
        socket.bind(source)?;
        let mut target = self.app;
        target.set_ip(client);
        target.set_port(plan.listen_port);
        socket.connect(target).await
    }
}
