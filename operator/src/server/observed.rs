//! axum-server discards the error that ends an open connection, so this notes it where it arises: in the stream.

use super::errors::{ConnectionErrors, Stage};
use axum_server::accept::Accept;
use futures::{FutureExt, TryFutureExt, future::BoxFuture};
use std::{
    io::{self, IoSlice},
    net::SocketAddr,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
};

#[derive(Clone)]
pub struct ObservingAcceptor<A> {
    pub inner: A,
    pub errors: Arc<ConnectionErrors>,
}

impl<A: Accept<TcpStream, S, Future: Send + 'static>, S> Accept<TcpStream, S> for ObservingAcceptor<A> {
    type Stream = ObservedStream<A::Stream>;
    type Service = A::Service;
    type Future = BoxFuture<'static, io::Result<(Self::Stream, Self::Service)>>;

    fn accept(&self, stream: TcpStream, service: S) -> Self::Future {
        let peer = stream.peer_addr().ok();
        let errors = self.errors.clone();
        let observe = move |(inner, service)| (ObservedStream { inner, peer, errors, has_failed: false }, service);
        self.inner.accept(stream, service).map_ok(observe).boxed()
    }
}

pub struct ObservedStream<S> {
    inner: S,
    peer: Option<SocketAddr>,
    errors: Arc<ConnectionErrors>,
    /// A connection is counted once, though its reads and its writes may both fail.
    has_failed: bool,
}

impl<S: Unpin> ObservedStream<S> {
    fn observe<T>(&mut self, operation: impl FnOnce(Pin<&mut S>) -> Poll<io::Result<T>>) -> Poll<io::Result<T>> {
        let poll = operation(Pin::new(&mut self.inner));
        if let Poll::Ready(Err(error)) = &poll
            && !self.has_failed
        {
            self.has_failed = true;
            self.errors.note(Stage::Transfer, self.peer, error);
        }
        poll
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for ObservedStream<S> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        self.observe(|stream| stream.poll_read(cx, buffer))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for ObservedStream<S> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.observe(|stream| stream.poll_write(cx, bytes))
    }

    fn poll_write_vectored(mut self: Pin<&mut Self>, cx: &mut Context, slices: &[IoSlice]) -> Poll<io::Result<usize>> {
        self.observe(|stream| stream.poll_write_vectored(cx, slices))
    }

    fn is_write_vectored(&self) -> bool {
        self.inner.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        self.observe(|stream| stream.poll_flush(cx))
    }

    /// This fails whenever the peer has closed first, which is no fault.
    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_shutdown(cx)
    }
}
