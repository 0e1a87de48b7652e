//! A socket that hyper can borrow: the proxy still watches it meanwhile, and has it back afterwards.

use super::sockets::Lease;
use hyper::body::Bytes;
use socket2::{SockRef, TcpKeepalive};
use std::{
    cell::{Cell, RefCell},
    future::poll_fn,
    io,
    mem::MaybeUninit,
    net::{Shutdown, SocketAddr},
    pin::Pin,
    rc::Rc,
    task::{Context, Poll, ready},
    time::Duration,
};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf},
    net::TcpStream,
    time::Instant,
};

const CHUNK: usize = 32 * 1024;
/// TCP's keep-alive probes find a peer that has vanished.
const KEEPALIVE: TcpKeepalive = TcpKeepalive::new().with_time(Duration::from_secs(300));
/// A close waits this long for the peer to close too.
const LINGER: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Wire(Rc<Socket>);

struct Socket {
    stream: RefCell<TcpStream>,
    /// These bytes have been read already, and are still to be passed on.
    unread: Cell<Bytes>,
    has_unread: Cell<bool>,
    /// The last write found the kernel's buffer full.
    blocked: Cell<bool>,
    has_ended_writing: Cell<bool>,
    /// When hyper last read from the socket.
    last_read: Cell<Option<Instant>>,
    _lease: Lease,
}

impl Wire {
    pub fn new(stream: TcpStream, lease: Lease) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        Ok(Self(Rc::new(Socket {
            stream: RefCell::new(stream),
            unread: Cell::default(),
            has_unread: Cell::new(false),
            blocked: Cell::new(false),
            has_ended_writing: Cell::new(false),
            last_read: Cell::new(None),
            _lease: lease,
        })))
    }

    pub fn keep_alive(&self) -> io::Result<()> {
        SockRef::from(&*self.0.stream.borrow()).set_tcp_keepalive(&KEEPALIVE)
    }

    /// Makes these bytes the next to be read. They are copied, so that a few bytes don't keep a whole buffer.
    pub fn put_back(&self, bytes: &[u8]) {
        let unread = Bytes::from([bytes, &self.0.unread.take()].concat());
        self.0.has_unread.set(!unread.is_empty());
        self.0.unread.set(unread);
    }

    pub fn has_unread(&self) -> bool {
        self.0.has_unread.get()
    }

    pub fn unread_len(&self) -> usize {
        let unread = self.0.unread.take();
        let len = unread.len();
        self.0.unread.set(unread);
        len
    }

    pub fn is_flushed(&self) -> bool {
        !self.0.blocked.get()
    }

    pub fn has_ended_writing(&self) -> bool {
        self.0.has_ended_writing.get()
    }

    /// Whether hyper has read from the socket, and not for this long.
    pub fn has_been_silent_for(&self, time: Duration) -> bool {
        self.0.last_read.get().is_some_and(|at| at.elapsed() >= time)
    }

    /// Asks the kernel whether bytes are waiting. Call it before giving up on a silent peer: the runtime knows only
    /// what it last heard, which on a starved node can be seconds old.
    pub fn has_more_now(&self) -> bool {
        SockRef::from(&*self.0.stream.borrow()).peek(&mut [MaybeUninit::uninit()]).is_ok_and(|count| count > 0)
    }

    /// Resolves to `true` when more bytes have come, and to `false` when the peer has closed. It reads nothing.
    pub fn poll_more(&self, cx: &mut Context) -> Poll<io::Result<bool>> {
        self.0.stream.borrow().poll_peek(cx, &mut ReadBuf::new(&mut [0])).map_ok(|count| count > 0)
    }

    /// The next bytes, which are empty once the peer has closed. It holds no buffer while it waits.
    pub async fn chunk(&self) -> io::Result<Bytes> {
        if self.0.has_unread.take() {
            return Ok(self.0.unread.take());
        }
        poll_fn(|cx| {
            let stream = self.0.stream.borrow();
            loop {
                ready!(stream.poll_read_ready(cx))?;
                let mut chunk = Vec::with_capacity(CHUNK);
                match stream.try_read_buf(&mut chunk) {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                    read => return Poll::Ready(read.map(|_| chunk.into())),
                }
            }
        })
        .await
    }

    pub async fn send(&self, bytes: &[u8]) -> io::Result<()> {
        self.clone().write_all(bytes).await
    }

    pub async fn discard_the_rest(&self) {
        while self.chunk().await.is_ok_and(|chunk| !chunk.is_empty()) {}
    }

    pub fn end_writing(&self) {
        if !self.0.has_ended_writing.replace(true) {
            // It fails only if the connection is over.
            drop(SockRef::from(&*self.0.stream.borrow()).shutdown(Shutdown::Write));
        }
    }

    /// Ends our side and waits for the peer's end. Closing with bytes unread would send a reset, which can destroy
    /// the last response on its way.
    pub async fn close(&self) {
        self.end_writing();
        drop(tokio::time::timeout(LINGER, self.discard_the_rest()).await);
    }

    /// Makes the peer get a reset when the wire is dropped.
    pub fn abort(&self) {
        // It fails only if the connection is over.
        drop(self.0.stream.borrow().set_zero_linger());
    }
}

/// A listener on `::` sees IPv4 peers as mapped addresses, which this turns back.
pub fn canonical(address: SocketAddr) -> SocketAddr {
    SocketAddr::new(address.ip().to_canonical(), address.port())
}

impl AsyncRead for Wire {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        if !self.has_unread() {
            ready!(Pin::new(&mut *self.0.stream.borrow_mut()).poll_read(cx, buffer))?;
            self.0.last_read.set(Some(Instant::now()));
            return Poll::Ready(Ok(()));
        }
        let mut unread = self.0.unread.take();
        let count = unread.len().min(buffer.remaining());
        buffer.put_slice(&unread.split_to(count));
        self.put_back(&unread);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Wire {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut *self.0.stream.borrow_mut()).poll_write(cx, bytes);
        self.0.blocked.set(written.is_pending());
        written
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    /// This does nothing, since hyper only borrows the socket.
    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
