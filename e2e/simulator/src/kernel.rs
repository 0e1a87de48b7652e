//! What Linux shows of the pod's connections: the counters of `tcp_info`, with times that count in jiffies.

use lull_agent_core::traffic::Socket;
use std::{
    collections::BTreeMap,
    net::{Ipv4Addr, SocketAddr},
    time::Duration,
};

pub const POD: Ipv4Addr = Ipv4Addr::new(10, 0, 0, 100);
pub const PORT: u16 = 8080;

const SEGMENT_BYTES: u32 = 1448;
/// The pod waits this long for a reply to send before it acknowledges a request on its own.
const DELAYED_ACK: f64 = 0.04;

#[derive(Clone, Copy, Debug)]
pub struct Packet {
    /// Seconds since the pod turned ready.
    pub at: f64,
    pub connection: usize,
    pub segment: Segment,
}

#[derive(Clone, Copy, Debug)]
pub enum Segment {
    Open,
    /// This many bytes from the peer.
    In(u32),
    Out(u32),
    Close,
}

pub struct Kernel<'a> {
    /// The address of each connection.
    peers: &'a [Ipv4Addr],
    /// The length of a jiffy, in milliseconds.
    jiffy: u32,
    open: BTreeMap<usize, Counters>,
    /// How many connections have been accepted.
    pub accepted: u64,
}

#[derive(Clone, Copy, Default)]
struct Counters {
    bytes_in: u64,
    bytes_out: u64,
    segments_in: u32,
    segments_out: u32,
    last_in: f64,
    last_out: f64,
}

impl<'a> Kernel<'a> {
    pub fn new(peers: &'a [Ipv4Addr], jiffy: u32) -> Self {
        Self { peers, jiffy, open: BTreeMap::new(), accepted: 0 }
    }

    /// Returns the socket as the close feed would show it, if this packet closes it.
    pub fn take(&mut self, Packet { at, connection, segment }: Packet) -> Option<Socket> {
        let new = Counters { last_in: at, last_out: at, ..Counters::default() };
        let counters = self.open.entry(connection).or_insert(new);
        match segment {
            Segment::Open => self.accepted += 1,
            Segment::In(bytes) => {
                counters.bytes_in += u64::from(bytes);
                counters.segments_in += bytes.div_ceil(SEGMENT_BYTES);
                counters.last_in = at;
            }
            Segment::Out(bytes) => {
                counters.bytes_out += u64::from(bytes);
                counters.segments_out += bytes.div_ceil(SEGMENT_BYTES);
                counters.last_out = at;
            }
            Segment::Close => {
                let mut last = self.open.remove(&connection)?;
                // Each side's FIN counts as a byte.
                last.bytes_in += 1;
                last.bytes_out += 1;
                return Some(Socket { since_ack: Duration::ZERO, ..self.socket(connection, &last, at) });
            }
        }
        None
    }

    pub fn list(&self, now: f64) -> impl Iterator<Item = Socket> {
        self.open.iter().map(move |(&connection, counters)| self.socket(connection, counters, now))
    }

    fn socket(&self, connection: usize, counters: &Counters, now: f64) -> Socket {
        let jiffies = |at: f64| (at * 1000.0) as u64 / u64::from(self.jiffy);
        let since = |at: f64| Duration::from_millis(jiffies(now).saturating_sub(jiffies(at)) * u64::from(self.jiffy));
        let awaits_reply = counters.last_in > counters.last_out;
        Socket {
            id: connection as u64,
            local: SocketAddr::from((POD, PORT)),
            peer: SocketAddr::from((self.peers[connection], 32_768 + (connection % 28_000) as u16)),
            queued: false,
            bytes_in: counters.bytes_in,
            bytes_out: counters.bytes_out,
            segments_in: counters.segments_in,
            segments_out: counters.segments_out,
            since_in: since(counters.last_in),
            since_out: since(counters.last_out),
            // Real callers mostly acknowledge at once, which leaves a tie unsettled.
            since_ack: since(counters.last_in.max(counters.last_out)),
            reply_overdue: awaits_reply && now > counters.last_in + DELAYED_ACK,
            peer_has_closed: false,
        }
    }
}
