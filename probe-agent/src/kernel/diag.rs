//! Netlink `sock_diag`: a list of the open sockets, and word of each one that closes.

use crate::traffic::{Listener, Socket};
use netlink_packet_core::{NLM_F_DUMP, NLM_F_REQUEST, NetlinkHeader, NetlinkMessage, NetlinkPayload};
use netlink_packet_sock_diag::{
    SockDiagMessage,
    constants::{AF_INET, AF_INET6, IPPROTO_TCP, TCP_CLOSE_WAIT, TCP_CLOSING, TCP_FIN_WAIT1, TCP_LAST_ACK},
    inet::{ExtensionFlags, InetRequest, InetResponse, SocketId, StateFlags, nlas::Nla},
};
use netlink_sys::{AsyncSocket, AsyncSocketExt, TokioSocket, protocols::NETLINK_SOCK_DIAG};
use std::{io, net::SocketAddr, time::Duration};

/// `SKNLGRP_INET_TCP_DESTROY` and `SKNLGRP_INET6_TCP_DESTROY`.
const DESTROY_GROUPS: [u32; 2] = [1, 3];
/// The kernel sends no longer datagram than the buffer that it has seen us read with.
const BUFFER: usize = 32 * 1024;
/// The size that we ask for. The node's `rmem_max` caps it.
const EVENT_QUEUE: u32 = 4 * 1024 * 1024;
const ENOBUFS: i32 = 105;

/// Lists sockets.
pub struct Lister {
    socket: netlink_sys::Socket,
    buffer: Vec<u8>,
}

/// A subscription to closing sockets, which lasts until it is dropped.
pub struct Closes {
    socket: TokioSocket,
    buffer: Vec<u8>,
}

pub enum Close {
    Socket(Socket),
    /// The kernel dropped some closes, because we read too slowly.
    Lost,
}

impl Lister {
    /// After an error, make a new one: the rest of a listing may be waiting in this one.
    pub fn new() -> io::Result<Self> {
        let mut socket = netlink_sys::Socket::new(NETLINK_SOCK_DIAG)?;
        socket.bind_auto()?;
        Ok(Self { socket, buffer: Vec::with_capacity(BUFFER) })
    }

    /// Every listening socket, with its inode.
    pub fn listeners(&mut self) -> io::Result<Vec<(Listener, u32)>> {
        let mut listeners = Vec::new();
        self.list(StateFlags::LISTEN, ExtensionFlags::empty(), |response| {
            let id = &response.header.socket_id;
            let listener = Listener { id: u64::from_ne_bytes(id.cookie), port: id.source_port };
            listeners.push((listener, response.header.inode));
            io::Result::Ok(())
        })?;
        Ok(listeners)
    }

    /// Calls `each` with every connection that could still carry a request or a response, and with its inode.
    pub fn connections<E: From<io::Error>>(
        &mut self,
        mut each: impl FnMut(Socket, u32) -> Result<(), E>,
    ) -> Result<(), E> {
        let states = StateFlags::ESTABLISHED
            | StateFlags::CLOSE_WAIT
            | StateFlags::FIN_WAIT1
            | StateFlags::LAST_ACK
            | StateFlags::CLOSING;
        self.list(states, ExtensionFlags::INFO, |response| each(socket(response)?, response.header.inode))
    }

    /// Calls `each` with every connection that its peer has closed and the pod has not.
    pub fn abandoned(&mut self, mut each: impl FnMut(Socket)) -> io::Result<()> {
        self.list(StateFlags::CLOSE_WAIT, ExtensionFlags::INFO, |response| socket(response).map(&mut each))
    }

    fn list<E: From<io::Error>>(
        &mut self,
        states: StateFlags,
        extensions: ExtensionFlags,
        mut each: impl FnMut(&InetResponse) -> Result<(), E>,
    ) -> Result<(), E> {
        for (family, socket_id) in [(AF_INET, SocketId::new_v4()), (AF_INET6, SocketId::new_v6())] {
            let mut header = NetlinkHeader::default();
            header.flags = NLM_F_REQUEST | NLM_F_DUMP;
            let request = InetRequest {
                family,
                protocol: IPPROTO_TCP,
                extensions: extensions.clone(),
                states: states.clone(),
                socket_id,
            };
            let mut message = NetlinkMessage::new(header, SockDiagMessage::InetRequest(request).into());
            message.finalize();
            self.buffer.resize(message.buffer_len(), 0);
            message.serialize(&mut self.buffer);
            self.socket.send(&self.buffer, 0)?;
            let mut done = false;
            while !done {
                self.buffer.clear();
                self.socket.recv(&mut self.buffer, 0)?;
                done = parse(&self.buffer, &mut each)?;
            }
        }
        Ok(())
    }
}

impl Closes {
    pub fn subscribe() -> io::Result<Self> {
        let mut socket = TokioSocket::new(NETLINK_SOCK_DIAG)?;
        socket.socket_mut().bind_auto()?;
        socket.socket_ref().set_rx_buf_sz(EVENT_QUEUE)?;
        for group in DESTROY_GROUPS {
            socket.socket_ref().add_membership(group)?;
        }
        Ok(Self { socket, buffer: Vec::with_capacity(BUFFER) })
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
            Err(error) if error.raw_os_error() == Some(ENOBUFS) => return Ok(Close::Lost),
            received => received?,
        }
        let mut close = Close::Lost;
        parse(&self.buffer, |response| {
            close = Close::Socket(socket(response)?);
            io::Result::Ok(())
        })?;
        Ok(close)
    }
}

/// Calls `each` with the sockets in a datagram, and returns whether the datagram ends a listing.
fn parse<E: From<io::Error>>(mut rest: &[u8], mut each: impl FnMut(&InetResponse) -> Result<(), E>) -> Result<bool, E> {
    while !rest.is_empty() {
        let message = NetlinkMessage::<SockDiagMessage>::deserialize(rest).map_err(io::Error::other)?;
        match &message.payload {
            NetlinkPayload::InnerMessage(SockDiagMessage::InetResponse(response)) => each(response)?,
            // A kernel without the tcp_diag module ends the listing with an error code.
            NetlinkPayload::Done(done) if done.code < 0 => return Err(io::Error::from_raw_os_error(-done.code).into()),
            NetlinkPayload::Done(_) => return Ok(true),
            NetlinkPayload::Error(error) => return Err(error.to_io().into()),
            _ => {}
        }
        // Messages are aligned to four bytes.
        let length = (message.header.length as usize).next_multiple_of(4).max(4);
        rest = rest.get(length..).unwrap_or_default();
    }
    Ok(false)
}

fn socket(response: &InetResponse) -> io::Result<Socket> {
    let info =
        response.nlas.iter().find_map(|attribute| if let Nla::TcpInfo(info) = attribute { Some(info) } else { None });
    info.and_then(|info| decode(response, info))
        .ok_or_else(|| io::Error::other("the kernel's tcp_info is older than Linux 4.6"))
}

/// The offsets are those of `struct tcp_info`, which only ever grows at its end.
fn decode(response: &InetResponse, info: &[u8]) -> Option<Socket> {
    let u32_at = |offset: usize| Some(u32::from_ne_bytes(*info.get(offset..)?.first_chunk()?));
    let u64_at = |offset: usize| Some(u64::from_ne_bytes(*info.get(offset..)?.first_chunk()?));
    let millis_at = |offset: usize| Some(Duration::from_millis(u32_at(offset)?.into()));
    let header = &response.header;
    let id = &header.socket_id;
    // A FIN counts as a byte in its queue.
    let fin_in = u32::from([TCP_CLOSE_WAIT, TCP_LAST_ACK, TCP_CLOSING].contains(&header.state));
    let fin_out = u32::from([TCP_FIN_WAIT1, TCP_LAST_ACK, TCP_CLOSING].contains(&header.state));
    Some(Socket {
        id: u64::from_ne_bytes(id.cookie),
        // A server on `::` sees its IPv4 peers as mapped addresses.
        local: SocketAddr::new(id.source_address.to_canonical(), id.source_port),
        peer: SocketAddr::new(id.destination_address.to_canonical(), id.destination_port),
        queued: header.recv_queue > fin_in || header.send_queue > fin_out,
        since_out: millis_at(44)?,
        since_in: millis_at(52)?,
        since_ack: millis_at(56)?,
        bytes_out: u64_at(120)?,
        bytes_in: u64_at(128)?,
        segments_in: u32_at(152)?,
        segments_out: u32_at(156)?,
        reply_overdue: false,
    })
}
