//! Serves routes on a port. Each server has a name, which labels its failed connections.

use super::{
    errors::{ConnectionErrors, Stage},
    observed::ObservingAcceptor,
};
use anyhow::Context;
use axum::Router;
use axum_server::{Handle, Server, tls_rustls::RustlsConfig};
use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener},
    sync::Arc,
};

/// Listens on every address, and on IPv4's alone where the node has no IPv6.
pub fn listen(port: u16) -> anyhow::Result<TcpListener> {
    let addresses = [SocketAddr::from((Ipv6Addr::UNSPECIFIED, port)), SocketAddr::from((Ipv4Addr::UNSPECIFIED, port))];
    let listener = TcpListener::bind(&addresses[..]).with_context(|| format!("listening on port {port}"))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

pub async fn serve_http(name: &'static str, listener: TcpListener, routes: Router) -> anyhow::Result<()> {
    let server = noting_errors(name, axum_server::from_tcp(listener)?);
    Ok(server.serve(routes.into_make_service()).await?)
}

/// Returns once `handle` has shut the server down.
pub async fn serve_https(
    name: &'static str,
    listener: TcpListener,
    routes: Router,
    tls: RustlsConfig,
    handle: Handle<SocketAddr>,
) -> anyhow::Result<()> {
    let server = noting_errors(name, axum_server::from_tcp_rustls(listener, tls)?);
    Ok(server.handle(handle).serve(routes.into_make_service()).await?)
}

fn noting_errors<A>(name: &'static str, server: Server<SocketAddr, A>) -> Server<SocketAddr, ObservingAcceptor<A>> {
    let errors = Arc::new(ConnectionErrors::new(name));
    let server = server.map(|inner| ObservingAcceptor { inner, errors: errors.clone() });
    // The peer is known only once the kernel has accepted its connection.
    server.accept_error_handler(move |peer, error| match peer {
        None => errors.note(Stage::Accept, None, error),
        Some(&peer) => errors.note(Stage::Handshake, Some(peer), error),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::metrics::METRICS;
    use std::time::Duration;
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        net::TcpStream,
    };

    const REQUEST: &[u8] = b"GET / HTTP/1.1\r\nHost: lull\r\n\r\n";

    fn loopback() -> (TcpListener, SocketAddr) {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        listener.set_nonblocking(true).unwrap();
        let address = listener.local_addr().unwrap();
        (listener, address)
    }

    async fn send_request(address: SocketAddr) -> TcpStream {
        let mut stream = TcpStream::connect(address).await.unwrap();
        stream.write_all(REQUEST).await.unwrap();
        stream
    }

    /// Returns the server's counts for each stage, once any has risen.
    async fn first_errors(server: &'static str) -> [u64; 3] {
        let counts = || ["accept", "handshake", "transfer"].map(|stage| METRICS.connection_errors(server, stage).get());
        let risen = async {
            while counts() == [0; 3] {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(30), risen).await.expect("no error was counted");
        counts()
    }

    #[tokio::test]
    async fn a_reset_is_counted_and_a_polite_close_is_not() {
        let (listener, address) = loopback();
        tokio::spawn(serve_http("plain", listener, Router::new()));

        let mut polite = send_request(address).await;
        assert_eq!(polite.read_u8().await.unwrap(), b'H');
        polite.shutdown().await.unwrap();
        polite.read_to_end(&mut Vec::new()).await.unwrap();
        assert_eq!(METRICS.connection_errors("plain", "transfer").get(), 0);

        // Closing a socket that has unread bytes resets its connection.
        let mut abrupt = send_request(address).await;
        assert_eq!(abrupt.read_u8().await.unwrap(), b'H');
        drop(abrupt);
        assert_eq!(first_errors("plain").await, [0, 0, 1]);
    }

    #[tokio::test]
    async fn a_failed_handshake_is_counted() {
        drop(rustls::crypto::aws_lc_rs::default_provider().install_default());
        let pair = rcgen::generate_simple_self_signed(["lull".to_owned()]).unwrap();
        let tls =
            RustlsConfig::from_pem(pair.cert.pem().into(), pair.signing_key.serialize_pem().into()).await.unwrap();
        let (listener, address) = loopback();
        tokio::spawn(serve_https("secure", listener, Router::new(), tls, Handle::new()));

        let _without_tls = send_request(address).await;
        assert_eq!(first_errors("secure").await, [0, 1, 0]);
    }
}
