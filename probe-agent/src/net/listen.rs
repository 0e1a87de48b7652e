//! Opens a listening port.

use socket2::SockRef;
use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener},
};

/// The kernel lowers this to the pod's `somaxconn`.
const BACKLOG: i32 = 4096;

/// Listens on every address of the pod. The listener is non-blocking, so any runtime can take it.
pub fn listen(port: u16) -> io::Result<TcpListener> {
    let any = [SocketAddr::from((Ipv6Addr::UNSPECIFIED, port)), SocketAddr::from((Ipv4Addr::UNSPECIFIED, port))];
    let listener = TcpListener::bind(&any[..])?;
    SockRef::from(&listener).listen(BACKLOG)?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}
