//! A socket to a client or to the app.

use super::{
    budget::{LARGEST_BUFFER, SMALLEST_BUFFER},
    pipes::Pipe,
    sockets::Lease,
};
use crate::net::Claim;
use socket2::{SockRef, TcpKeepalive};
use std::{
    cell::Cell,
    future::poll_fn,
    io,
    mem::MaybeUninit,
    net::{Shutdown, SocketAddr},
    os::fd::AsRawFd,
    task::{Context, Poll, ready},
    time::Duration,
};
use tokio::{
    io::{Interest, ReadBuf},
    net::TcpStream,
};

/// TCP's keep-alive probes find a peer that has vanished.
const KEEPALIVE: TcpKeepalive = TcpKeepalive::new().with_time(Duration::from_secs(300));
/// Linux adds to a socket's last unsent segment, up to this size, before it looks at the limit of unsent bytes.
const LARGEST_SEGMENT: usize = 64 * 1024;
const HUGE_RECEIVE_BUFFER: usize = 2 << 20;

pub struct Wire {
    stream: TcpStream,
    /// The most bytes that may wait in the kernel to be sent.
    unsent_limit: Cell<usize>,
    /// The socket's receive buffer has been made the smallest.
    is_pinched: Cell<bool>,
    has_ended_writing: Cell<bool>,
    lease: Lease,
}

impl Wire {
    pub fn new(stream: TcpStream, lease: Lease) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        Ok(Self {
            stream,
            unsent_limit: Cell::new(usize::MAX),
            is_pinched: Cell::new(false),
            has_ended_writing: Cell::new(false),
            lease,
        })
    }

    /// `None` for a wire to a client.
    pub fn claim(&self) -> Option<&Claim> {
        self.lease.to_app.as_ref()
    }

    pub fn keep_alive(&self) -> io::Result<()> {
        self.socket().set_tcp_keepalive(&KEEPALIVE)
    }

    /// Bytes that are on their way are not limited, so this doesn't slow a distant peer.
    pub fn limit_unsent(&self, bytes: usize) -> io::Result<()> {
        self.unsent_limit.set(bytes);
        self.socket().set_tcp_notsent_lowat(bytes as u32)
    }

    /// How many bytes the kernel has yet to send.
    #[expect(unsafe_code, reason = "neither std nor rustix can ask for a socket's unsent bytes")]
    pub fn unsent(&self) -> usize {
        let mut unsent: libc::c_int = 0;
        // SAFETY: The socket is open, and this request writes one int.
        unsafe { libc::ioctl(self.stream.as_raw_fd(), libc::SIOCOUTQNSD as _, &raw mut unsent) };
        // The count stays when a reset has thrown the bytes away.
        if unsent > 0 && self.stream.peer_addr().is_ok() { unsent as usize } else { 0 }
    }

    /// Keeps the kernel from holding megabytes for a reader that is slow, or much at all if memory is short. Returns
    /// the most that it will then hold.
    pub fn curb_receive_buffer(&self, is_short: bool) -> usize {
        let size = || self.socket().recv_buffer_size().unwrap_or_default();
        if is_short || size() > HUGE_RECEIVE_BUFFER {
            self.is_pinched.set(is_short);
            self.set_receive_buffer(if is_short { SMALLEST_BUFFER } else { LARGEST_BUFFER });
        }
        size()
    }

    /// Linux doubles the size that it is asked for.
    pub fn has_tiny_receive_buffer(&self) -> bool {
        self.socket().recv_buffer_size().is_ok_and(|size| size <= 2 * SMALLEST_BUFFER)
    }

    pub fn restore_receive_buffer(&self) {
        if self.is_pinched.replace(false) {
            self.set_receive_buffer(LARGEST_BUFFER);
        }
    }

    fn set_receive_buffer(&self, size: usize) {
        // The call fails only if the connection is over.
        drop(self.socket().set_recv_buffer_size(size));
    }

    pub fn has_ended_writing(&self) -> bool {
        self.has_ended_writing.get()
    }

    /// Asks the kernel whether bytes are waiting. Call it before giving up on a silent peer: the runtime knows only
    /// what it last heard, which on a starved node can be seconds old.
    pub fn has_more_now(&self) -> bool {
        self.socket().peek(&mut [MaybeUninit::uninit()]).is_ok_and(|count| count > 0)
    }

    /// Resolves to `true` when more bytes have come, and to `false` when the peer has closed. It reads nothing.
    pub fn poll_more(&self, cx: &mut Context) -> Poll<io::Result<bool>> {
        self.stream.poll_peek(cx, &mut ReadBuf::new(&mut [0])).map_ok(|count| count > 0)
    }

    /// Resolves to 0 once the peer has closed.
    pub fn poll_read(&self, cx: &mut Context, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        let mut count = 0;
        while count == 0 {
            ready!(self.stream.poll_read_ready(cx))?;
            let read = self.stream.try_io(Interest::READABLE, || {
                count = rustix::net::recv(&self.stream, &mut *buffer, rustix::net::RecvFlags::empty())?.0;
                // A short read has emptied the socket. Saying so saves the call that would find that out.
                if 0 < count && count < buffer.len() { Err(io::ErrorKind::WouldBlock.into()) } else { Ok(()) }
            });
            if unless_blocked(read)?.is_some() {
                break;
            }
        }
        Poll::Ready(Ok(count))
    }

    pub fn poll_write(&self, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let ends_segment = if self.unsent_limit.get() < LARGEST_SEGMENT { libc::MSG_EOR } else { 0 };
        self.poll_io(cx, Interest::WRITABLE, || self.socket().send_with_flags(bytes, libc::MSG_NOSIGNAL | ends_segment))
    }

    /// Like `poll_read`, but into an empty pipe.
    pub fn poll_fill(&self, cx: &mut Context, pipe: &mut Pipe, most: usize) -> Poll<io::Result<usize>> {
        self.poll_io(cx, Interest::READABLE, || pipe.fill_from(&self.stream, most))
    }

    pub fn poll_drain(&self, cx: &mut Context, pipe: &mut Pipe) -> Poll<io::Result<()>> {
        self.poll_io(cx, Interest::WRITABLE, || pipe.drain_to(&self.stream))
    }

    pub async fn send(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            bytes = &bytes[poll_fn(|cx| self.poll_write(cx, bytes)).await?..];
        }
        Ok(())
    }

    pub fn end_writing(&self) {
        if !self.has_ended_writing.replace(true) {
            // The call fails only if the connection is over.
            drop(self.socket().shutdown(Shutdown::Write));
        }
    }

    /// Ends our side and waits for the peer's end. Closing with bytes unread would send a reset, which can destroy
    /// the last response on its way.
    pub async fn close_within(&self, limit: Duration) {
        self.end_writing();
        let discard = async { while let Ok(1..) = poll_fn(|cx| self.poll_read(cx, &mut [0; 4096])).await {} };
        drop(tokio::time::timeout(limit, discard).await);
    }

    /// Makes the peer get a reset when the wire is dropped.
    pub fn abort(&self) {
        // The call fails only if the connection is over.
        drop(self.stream.set_zero_linger());
    }

    fn poll_io<T>(
        &self,
        cx: &mut Context,
        interest: Interest,
        mut attempt: impl FnMut() -> io::Result<T>,
    ) -> Poll<io::Result<T>> {
        loop {
            let stream = &self.stream;
            ready!(if interest.is_readable() { stream.poll_read_ready(cx) } else { stream.poll_write_ready(cx) })?;
            if let Some(done) = unless_blocked(stream.try_io(interest, &mut attempt))? {
                return Poll::Ready(Ok(done));
            }
        }
    }

    fn socket(&self) -> SockRef<'_> {
        SockRef::from(&self.stream)
    }
}

fn unless_blocked<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
        other => other.map(Some),
    }
}

/// A listener on `::` sees IPv4 peers as mapped addresses, which this turns back.
pub fn canonical(address: SocketAddr) -> SocketAddr {
    SocketAddr::new(address.ip().to_canonical(), address.port())
}
