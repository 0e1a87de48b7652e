//! Accepts the clients of one port.

use super::{
    budget::{LARGEST_BUFFER, SMALLEST_BUFFER},
    failure::Fault,
    limits::WAIT_FOR_ROOM,
    port::Port,
    serve::serve,
    wire::canonical,
};
use socket2::SockRef;
use std::{io, net::SocketAddr, rc::Rc, time::Duration};
use tokio::{
    net::{TcpListener, TcpStream},
    time::{Instant, sleep},
};
use tracing::Instrument;

/// Without a pause, a shortage of files or memory would make the loop spin.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);
const BETWEEN_WARNINGS: Duration = Duration::from_secs(60);

pub async fn accept_forever(listener: TcpListener, port: Rc<Port>) {
    let mut warned: Option<Instant> = None;
    let mut was_short = false;
    loop {
        // A client can fill its receive buffer before it is accepted, and that has the size of the listener's.
        let is_short = port.sockets.budget.is_short();
        if is_short != std::mem::replace(&mut was_short, is_short) {
            // If this fails, each connection is still curbed once it is accepted.
            drop(SockRef::from(&listener).set_recv_buffer_size(if is_short {
                SMALLEST_BUFFER
            } else {
                LARGEST_BUFFER
            }));
        }
        // New clients wait in the kernel's queue meanwhile.
        while port.sockets.budget.is_spent() {
            sleep(WAIT_FOR_ROOM).await;
        }
        match listener.accept().await {
            Ok((stream, peer)) => admit(stream, peer, &port),
            Err(error) => {
                port.ledger.count_error(Fault::Accept);
                if warned.is_none_or(|at| at.elapsed() >= BETWEEN_WARNINGS) {
                    tracing::warn!(port = port.plan.app_port, %error, "the proxy can't accept a connection");
                    warned = Some(Instant::now());
                }
                if !concerns_one_client(&error) {
                    sleep(PAUSE_AFTER_ERROR).await;
                }
            }
        }
    }
}

/// After such an error the next client in the queue can be accepted at once.
fn concerns_one_client(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::ConnectionAborted | io::ErrorKind::ConnectionReset)
}

fn admit(stream: TcpStream, peer: SocketAddr, port: &Rc<Port>) {
    port.dialer.own.count_open();
    let peer = canonical(peer);
    let span = tracing::debug_span!("connection", %peer, port = port.plan.app_port, protocol = tracing::field::Empty);
    match port.sockets.lease_for_client() {
        Some(lease) => {
            tokio::task::spawn_local(serve(stream, peer, lease, port.clone()).instrument(span));
        }
        None => {
            port.ledger.count_refusal();
            span.in_scope(|| tracing::debug!("refused, because the proxy has all the sockets that it may"));
            // If the reset can't be arranged, the client gets a plain close.
            drop(stream.set_zero_linger());
        }
    }
}
