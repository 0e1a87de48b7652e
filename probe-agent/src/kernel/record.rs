//! What `sock_diag` says of one socket.

use crate::traffic::{Listener, Socket};
use netlink_packet_core::{NlasIterator, Parseable};
use netlink_packet_sock_diag::{
    constants::{
        INET_DIAG_INFO, INET_DIAG_SKMEMINFO, TCP_CLOSE_WAIT, TCP_CLOSING, TCP_FIN_WAIT1, TCP_LAST_ACK, TCP_SYN_RECV,
    },
    inet::InetResponseHeader,
};
use std::{
    io,
    net::{IpAddr, SocketAddr},
    time::Duration,
};

/// The size of `struct inet_diag_msg`.
const HEADER: usize = 72;
/// The place of `SK_MEMINFO_DROPS`, which came with Linux 4.7.
const DROPS_OFFSET: usize = 32;
/// The part of `struct tcp_info` that is read. The struct only ever grows at its end.
const TCP_INFO: usize = 160;

#[derive(Clone, Copy, Debug)]
pub struct ListeningSocket {
    pub listener: Listener,
    pub address: IpAddr,
    pub inode: u32,
    /// The kernel drops new handshakes until the app accepts a connection.
    pub is_full: bool,
    /// All the packets that it has dropped, for whatever reason.
    pub drops: u32,
}

#[derive(Clone, Copy, Debug)]
pub enum Connection {
    /// The inode is 0 if no process holds the socket.
    Open { socket: Socket, inode: u32 },
    /// The client's handshake is unfinished. All the socket's counters are 0.
    HalfOpen(Socket),
}

pub(super) struct Record<'a> {
    header: InetResponseHeader,
    attributes: &'a [u8],
}

impl<'a> Record<'a> {
    pub fn parse(payload: &'a [u8]) -> io::Result<Self> {
        let header = InetResponseHeader::parse(payload).map_err(io::Error::other)?;
        Ok(Self { header, attributes: payload.get(HEADER..).unwrap_or_default() })
    }

    pub fn listening_socket(&self) -> ListeningSocket {
        let header = &self.header;
        let id = &header.socket_id;
        ListeningSocket {
            listener: Listener { id: u64::from_ne_bytes(id.cookie), port: id.source_port },
            address: id.source_address.to_canonical(),
            inode: header.inode,
            // A listener's two queues are the connections that wait to be accepted, and its backlog.
            is_full: header.recv_queue > header.send_queue,
            drops: self.read(INET_DIAG_SKMEMINFO, |memory| u32_at(memory, DROPS_OFFSET)).unwrap_or(0),
        }
    }

    pub fn connection(&self) -> io::Result<Connection> {
        if self.header.state == TCP_SYN_RECV
            && let Some(socket) = self.ends()
        {
            return Ok(Connection::HalfOpen(socket));
        }
        Ok(Connection::Open { socket: self.socket()?, inode: self.header.inode })
    }

    /// Only its addresses, which is all that is left of a connection in `TIME_WAIT`.
    pub fn ends(&self) -> Option<Socket> {
        self.decode(&[0; TCP_INFO])
    }

    pub fn socket(&self) -> io::Result<Socket> {
        self.read(INET_DIAG_INFO, |info| self.decode(info))
            .ok_or_else(|| io::Error::other("the kernel's tcp_info is older than Linux 4.6"))
    }

    fn read<T>(&self, kind: u16, decode: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        let mut attributes = NlasIterator::new(self.attributes).map_while(Result::ok);
        decode(attributes.find(|attribute| attribute.kind() == kind)?.value())
    }

    /// The offsets are those of `struct tcp_info`.
    fn decode(&self, info: &[u8]) -> Option<Socket> {
        let u64_at = |offset: usize| Some(u64::from_ne_bytes(*info.get(offset..)?.first_chunk()?));
        let millis_at = |offset: usize| Some(Duration::from_millis(u32_at(info, offset)?.into()));
        let header = &self.header;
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
            segments_in: u32_at(info, 152)?,
            segments_out: u32_at(info, 156)?,
            reply_overdue: false,
            peer_has_closed: header.state == TCP_CLOSE_WAIT,
        })
    }
}

fn u32_at(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_ne_bytes(*bytes.get(offset..)?.first_chunk()?))
}
