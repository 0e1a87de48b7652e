//! A socket that hyper can borrow: the proxy still watches it meanwhile, and has it back afterwards.

use super::port::Lease;
use hyper::body::Bytes;
use socket2::{SockRef, TcpKeepalive};
use std::{
    cell::{Cell, RefCell},
    future::poll_fn,
    io,
    net::Shutdown,
    pin::Pin,
    rc::Rc,
    task::{Context, Poll, ready},
    time::Duration,
};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf},
    net::TcpStream,
};

const CHUNK: usize = 32 * 1024;
/// Finds a peer that has vanished.
const KEEPALIVE: TcpKeepalive = TcpKeepalive::new().with_time(Duration::from_secs(300));
const LINGER: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Wire(Rc<Socket>);

struct Socket {
    stream: RefCell<TcpStream>,
    /// Read already, and still to be passed on.
    unread: Cell<Bytes>,
    has_unread: Cell<bool>,
    /// The last write found the kernel's buffer full.
    blocked: Cell<bool>,
    ended: Cell<bool>,
    _lease: Lease,
}

impl Wire {
    pub fn new(stream: TcpStream, _lease: Lease) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        let (unread, has_unread, blocked, ended) = Default::default();
        Ok(Self(Rc::new(Socket { stream: stream.into(), unread, has_unread, blocked, ended, _lease })))
    }

    pub fn keep_alive(&self) -> io::Result<()> {
        SockRef::from(&*self.0.stream.borrow()).set_tcp_keepalive(&KEEPALIVE)
    }

    /// Copies, so that a few bytes don't keep a whole buffer.
    pub fn put_back(&self, bytes: &[u8]) {
        let unread = Bytes::from([bytes, &self.0.unread.take()].concat());
        self.0.has_unread.set(!unread.is_empty());
        self.0.unread.set(unread);
    }

    pub fn has_unread(&self) -> bool {
        self.0.has_unread.get()
    }

    pub fn is_flushed(&self) -> bool {
        !self.0.blocked.get()
    }

    pub fn has_ended_writing(&self) -> bool {
        self.0.ended.get()
    }

    /// Ready with whether more has come, or else the peer's end.
    pub fn poll_more(&self, cx: &mut Context) -> Poll<io::Result<bool>> {
        self.0.stream.borrow().poll_peek(cx, &mut ReadBuf::new(&mut [0])).map_ok(|count| count > 0)
    }

    /// What has come, which is empty at the end. It holds no buffer while it waits.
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
        if !self.0.ended.replace(true) {
            // It fails only if the connection is over.
            drop(SockRef::from(&*self.0.stream.borrow()).shutdown(Shutdown::Write));
        }
    }

    /// Closing with bytes unread would send a reset, which can destroy the last response on its way.
    pub async fn close(&self) {
        self.end_writing();
        drop(tokio::time::timeout(LINGER, self.discard_the_rest()).await);
    }

    /// The peer gets a reset when this is dropped.
    pub fn abort(&self) {
        drop(self.0.stream.borrow().set_zero_linger());
    }
}

impl AsyncRead for Wire {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        if !self.has_unread() {
            return Pin::new(&mut *self.0.stream.borrow_mut()).poll_read(cx, buffer);
        }
        let mut unread = self.0.unread.take();
        buffer.put_slice(&unread.split_to(unread.len().min(buffer.remaining())));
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

    /// Not hyper's to do, since it only borrows.
    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
