//! Netlink `sock_diag`: a list of the open sockets, and word of each one that closes.

use super::{
    port_filter::PortFilter,
    record::{Connection, ListeningSocket, Record},
};
use crate::traffic::Socket;
use netlink_packet_core::{NLM_F_DUMP, NLM_F_REQUEST, NLMSG_DONE, NLMSG_ERROR, NetlinkBuffer};
use netlink_packet_sock_diag::{
    constants::SOCK_DIAG_BY_FAMILY,
    inet::{ExtensionFlags, StateFlags},
};
use netlink_sys::{AsyncSocket, AsyncSocketExt, TokioSocket, protocols::NETLINK_SOCK_DIAG};
use socket2::SockRef;
use std::io;

/// `SKNLGRP_INET_TCP_DESTROY` and `SKNLGRP_INET6_TCP_DESTROY`.
const DESTROY_GROUPS: [u32; 2] = [1, 3];
/// This request lists IPv4 and IPv6 in one walk of the node's sockets, where `SOCK_DIAG_BY_FAMILY` needs two.
/// With a port filter, that walk is nearly all of a listing's cost.
const TCPDIAG_GETSOCK: u16 = 18;
/// The kernel sends no longer datagram than the buffer that it has seen us read with.
const BUFFER: usize = 32 * 1024;
/// The size that we ask for. The node's `rmem_max` caps it.
const EVENT_QUEUE: u32 = 4 * 1024 * 1024;

/// Lists sockets.
pub struct Lister {
    socket: netlink_sys::Socket,
    buffer: Vec<u8>,
}

/// A feed of closing sockets, which lasts until it is dropped.
pub struct Closes {
    socket: TokioSocket,
    buffer: Vec<u8>,
}

pub enum Close {
    Socket(Socket),
    /// The kernel dropped some closes, because we read too slowly.
    Lost,
}

/// Whether the kernel has no `sock_diag` at all, as gVisor's has not. One that only refuses it gives another error.
pub fn is_absent() -> bool {
    Lister::new().is_err_and(|error| error.raw_os_error() == Some(libc::EPROTONOSUPPORT))
}

impl Lister {
    /// After an error, make a new one: the rest of a listing may be waiting in this one.
    pub fn new() -> io::Result<Self> {
        let mut socket = netlink_sys::Socket::new(NETLINK_SOCK_DIAG)?;
        socket.bind_auto()?;
        Ok(Self { socket, buffer: Vec::with_capacity(BUFFER) })
    }

    pub fn listeners(&mut self) -> io::Result<Vec<ListeningSocket>> {
        let mut listeners = Vec::new();
        self.list(StateFlags::LISTEN, ExtensionFlags::SKMEMINFO, None, |record| {
            listeners.push(record.listening_socket());
            io::Result::Ok(())
        })?;
        Ok(listeners)
    }

    /// Calls `each` with every connection on the filter's ports that could still carry a request or a response.
    pub fn connections<E: From<io::Error>>(
        &mut self,
        filter: &PortFilter,
        mut each: impl FnMut(Connection) -> Result<(), E>,
    ) -> Result<(), E> {
        let states = StateFlags::SYN_RECV
            | StateFlags::ESTABLISHED
            | StateFlags::CLOSE_WAIT
            | StateFlags::FIN_WAIT1
            | StateFlags::LAST_ACK
            | StateFlags::CLOSING;
        self.list(states, ExtensionFlags::INFO, filter.for_listings(), |record| each(record.connection()?))
    }

    /// Calls `each` with every connection that its peer has closed and the pod has not.
    pub fn abandoned(&mut self, mut each: impl FnMut(Socket)) -> io::Result<()> {
        self.list(StateFlags::CLOSE_WAIT, ExtensionFlags::INFO, None, |record| record.socket().map(&mut each))
    }

    /// Calls `each` with every connection on the filter's ports that the pod has closed before its peer did.
    pub fn closed_first(&mut self, filter: &PortFilter, mut each: impl FnMut(Socket)) -> io::Result<()> {
        let states = StateFlags::FIN_WAIT2 | StateFlags::TIME_WAIT;
        self.list(states, ExtensionFlags::empty(), filter.for_listings(), |record| {
            record.ends().into_iter().for_each(&mut each);
            Ok(())
        })
    }

    fn list<E: From<io::Error>>(
        &mut self,
        states: StateFlags,
        extensions: ExtensionFlags,
        bytecode: Option<&[u8]>,
        mut each: impl FnMut(&Record) -> Result<(), E>,
    ) -> Result<(), E> {
        write_request(&mut self.buffer, states, extensions, bytecode);
        self.socket.send(&self.buffer, 0)?;
        loop {
            self.buffer.clear();
            self.socket.recv(&mut self.buffer, 0)?;
            if parse(&self.buffer, &mut each)? {
                return Ok(());
            }
        }
    }
}

impl Closes {
    pub fn open(filter: &PortFilter) -> io::Result<Self> {
        let mut socket = TokioSocket::new(NETLINK_SOCK_DIAG)?;
        socket.socket_mut().bind_auto()?;
        socket.socket_ref().set_rx_buf_sz(EVENT_QUEUE)?;
        let closes = Self { socket, buffer: Vec::with_capacity(BUFFER) };
        // A kernel that refuses the filter tells of every close, which costs more and misses nothing.
        if let Err(error) = closes.set_filter(filter) {
            tracing::debug!("can't filter closing connections by port: {error}");
        }
        for group in DESTROY_GROUPS {
            closes.socket.socket_ref().add_membership(group)?;
        }
        Ok(closes)
    }

    /// The kernel swaps filters in one step, so no close falls between two. After an error the old one stays.
    pub fn set_filter(&self, filter: &PortFilter) -> io::Result<()> {
        SockRef::from(self.socket.socket_ref()).attach_filter(&filter.for_closes())
    }

    pub async fn next(&mut self) -> io::Result<Close> {
        self.buffer.clear();
        let received = self.socket.recv(&mut self.buffer).await;
        self.decode_close(received)
    }

    /// The next close if one is waiting, whether or not the runtime has noticed yet.
    pub fn try_next(&mut self) -> Option<io::Result<Close>> {
        self.buffer.clear();
        match self.socket.socket_ref().recv(&mut self.buffer, 0) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => None,
            received => Some(self.decode_close(received.map(drop))),
        }
    }

    fn decode_close(&self, received: io::Result<()>) -> io::Result<Close> {
        match received {
            Err(error) if error.raw_os_error() == Some(libc::ENOBUFS) => return Ok(Close::Lost),
            received => received?,
        }
        let mut close = Close::Lost;
        parse(&self.buffer, |record| {
            close = Close::Socket(record.socket()?);
            io::Result::Ok(())
        })?;
        Ok(close)
    }
}

/// Writes a netlink header, a `struct inet_diag_req` and the bytecode's attribute. No crate has the last two.
fn write_request(buffer: &mut Vec<u8>, states: StateFlags, extensions: ExtensionFlags, bytecode: Option<&[u8]>) {
    const HEADER_AND_REQUEST: usize = 76;
    const EXTENSIONS_OFFSET: usize = 19;
    const STATES_OFFSET: usize = 68;
    const ATTRIBUTE_HEADER: usize = 4;
    const INET_DIAG_REQ_BYTECODE: u16 = 1;

    buffer.clear();
    buffer.resize(HEADER_AND_REQUEST, 0);
    buffer[EXTENSIONS_OFFSET] = extensions.bits();
    buffer[STATES_OFFSET..][..size_of::<u32>()].copy_from_slice(&states.bits().to_ne_bytes());
    if let Some(bytecode) = bytecode {
        buffer.extend(((ATTRIBUTE_HEADER + bytecode.len()) as u16).to_ne_bytes());
        buffer.extend(INET_DIAG_REQ_BYTECODE.to_ne_bytes());
        buffer.extend(bytecode);
    }
    let length = buffer.len() as u32;
    let mut header = NetlinkBuffer::new(buffer);
    header.set_length(length);
    header.set_message_type(TCPDIAG_GETSOCK);
    header.set_flags(NLM_F_REQUEST | NLM_F_DUMP);
}

/// Calls `each` with the sockets in a datagram, and returns whether the datagram ends a listing.
fn parse<E: From<io::Error>>(mut rest: &[u8], mut each: impl FnMut(&Record) -> Result<(), E>) -> Result<bool, E> {
    while !rest.is_empty() {
        let message = NetlinkBuffer::new_checked(rest).map_err(io::Error::other)?;
        match message.message_type() {
            TCPDIAG_GETSOCK | SOCK_DIAG_BY_FAMILY => each(&Record::parse(message.payload())?)?,
            NLMSG_DONE | NLMSG_ERROR => {
                // A kernel without the tcp_diag module ends the listing with an error code.
                let code = message.payload().first_chunk().map_or(0, |code| i32::from_ne_bytes(*code));
                return if code < 0 { Err(io::Error::from_raw_os_error(-code).into()) } else { Ok(true) };
            }
            _ => {}
        }
        // Messages are aligned to four bytes.
        let length = (message.length() as usize).next_multiple_of(4).max(4);
        rest = rest.get(length..).unwrap_or_default();
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::{
        collections::BTreeSet,
        net::{TcpListener, TcpStream},
        time::Duration,
    };

    /// Three ports, each with one connection: over IPv4, over IPv6, and over mapped IPv4.
    fn served() -> Vec<(u16, [TcpStream; 2])> {
        let ends = [("127.0.0.1", "127.0.0.1"), ("::1", "::1"), ("::", "127.0.0.1")];
        let connect = |(bound, called)| {
            let listener = TcpListener::bind((bound, 0)).unwrap();
            let port = listener.local_addr().unwrap().port();
            (port, [TcpStream::connect((called, port)).unwrap(), listener.accept().unwrap().0])
        };
        ends.into_iter().map(connect).collect()
    }

    fn listed_ports(filter: &PortFilter) -> BTreeSet<u16> {
        let mut ports = BTreeSet::new();
        let each = |connection| {
            let (Connection::Open { socket, .. } | Connection::HalfOpen(socket)) = connection;
            ports.insert(socket.local.port());
            io::Result::Ok(())
        };
        Lister::new().unwrap().connections(filter, each).unwrap();
        ports
    }

    #[test]
    fn a_listing_has_every_port_of_its_filter_and_no_other() {
        let served = served();
        for chosen in 0..1 << served.len() {
            let is_chosen = |index: &usize| chosen & (1 << index) != 0;
            let ports: BTreeSet<u16> = (0..served.len()).filter(is_chosen).map(|index| served[index].0).collect();
            assert_eq!(listed_ports(&PortFilter::new(ports.iter().copied())), ports);
        }
    }

    #[tokio::test]
    async fn no_number_of_ports_makes_the_kernel_refuse_a_filter_or_miss_one() {
        let (port, _connection) = served().remove(0);
        for others in [127, 128, 10_000] {
            let filter = PortFilter::new((1..=others).chain([port]));
            assert!(listed_ports(&filter).contains(&port), "{others}");
            Closes::open(&filter).unwrap().set_filter(&filter).unwrap();
        }
    }

    #[tokio::test]
    async fn a_feed_hears_the_ports_of_its_latest_filter_and_no_other() {
        let wanted = served();
        let others = served();
        let ports: BTreeSet<u16> = wanted.iter().map(|(port, _)| *port).collect();
        let mut closes = Closes::open(&PortFilter::new([].into_iter())).unwrap();
        closes.set_filter(&PortFilter::new(ports.iter().copied())).unwrap();
        drop(others);
        drop(wanted);

        let mut heard = BTreeSet::new();
        while !heard.is_superset(&ports) {
            let close = tokio::time::timeout(Duration::from_secs(60), closes.next()).await.unwrap().unwrap();
            let Close::Socket(socket) = close else { panic!("closes were lost") };
            heard.insert(socket.local.port());
        }
        assert_eq!(heard, ports);
    }
}
