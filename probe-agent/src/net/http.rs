//! An HTTP client that keeps one connection. It never retries and follows no redirect.

use super::{
    dial::Dialer,
    lookup::Lookup,
    own_sockets::Claim,
    tls::{self, Trust},
};
use anyhow::Context;
use http::{
    HeaderMap, Method, Response,
    header::{ACCEPT, HOST, USER_AGENT},
};
use http_body_util::{BodyExt, Full};
use hyper::{
    body::{Bytes, Incoming},
    client::conn::{http1, http2},
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use lull_plan::Address;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::task::AbortOnDropHandle;
use url::{Position, Url};

const DEFAULT_USER_AGENT: &str = concat!("lull-agent/", env!("CARGO_PKG_VERSION"));
const H2: &[u8] = b"h2";
const ONLY_H2: &[&[u8]] = &[H2];

#[derive(Clone)]
pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub trust: Trust,
}

pub struct Client {
    dialer: Dialer,
    /// The application protocols to offer over TLS. With none, a server speaks HTTP/1.1.
    protocols: &'static [&'static [u8]],
    lookup: Option<Lookup>,
    open: Option<Connection>,
}

/// The task that does a connection's I/O. Dropping it closes the connection.
type Driver = AbortOnDropHandle<hyper::Result<()>>;

struct Connection {
    origin: url::Origin,
    sender: Sender,
    _driver: Driver,
    _claim: Claim,
}

enum Sender {
    Http1(http1::SendRequest<Full<Bytes>>),
    Http2(http2::SendRequest<Full<Bytes>>),
}

#[derive(Debug, thiserror::Error)]
#[error("the connection closed before the request was sent")]
struct NeverSent;

impl Client {
    pub fn new(dialer: &Dialer) -> Self {
        Self { dialer: dialer.clone(), protocols: &[], lookup: None, open: None }
    }

    /// Returns a maker of clients for this URL's server alone. They share one `Lookup` of its name.
    pub fn many_for(dialer: &Dialer, url: &Url) -> anyhow::Result<impl Fn() -> Self + use<>> {
        let (dialer, lookup) = (dialer.clone(), dialer.keep_looking_up(&address_of(url)?));
        Ok(move || Self { lookup: Some(lookup.clone()), ..Self::new(&dialer) })
    }

    /// A client that speaks HTTP/2 to an HTTPS server that prefers it, as the kubelet does.
    pub fn like_the_kubelet(dialer: &Dialer) -> Self {
        Self { protocols: &[H2, b"http/1.1"], ..Self::new(dialer) }
    }

    /// Makes it speak only HTTP/2, also without TLS.
    pub fn only_http2(self) -> Self {
        Self { protocols: ONLY_H2, ..self }
    }

    /// The answer's body is cut off once it is longer than `body_limit` bytes. Its trailers are among its headers.
    pub async fn send(&mut self, request: &Request, body_limit: usize) -> anyhow::Result<Response<Vec<u8>>> {
        let mut connection = match self.take_usable(&request.url).await {
            Some(connection) => connection,
            None => self.connect(request).await?,
        };
        let response = match connection.sender.send(request).await {
            // A GOAWAY has come just before the request, which has not left.
            Err(error) if error.is::<NeverSent>() => {
                connection = self.connect(request).await?;
                connection.sender.send(request).await?
            }
            sent => sent?,
        };

        let (mut head, mut frames) = response.into_parts();
        let mut body = Vec::new();
        while body.len() <= body_limit {
            let Some(frame) = frames.frame().await else {
                // Only a connection whose answer has been read whole can be used again.
                self.open = Some(connection);
                break;
            };
            match frame?.into_data() {
                Ok(data) => body.extend_from_slice(&data),
                Err(other) => head.headers.extend(other.into_trailers().unwrap_or_default()),
            }
        }
        Ok(Response::from_parts(head, body))
    }

    /// Returns the kept connection, if it leads to this URL's server and is still open.
    async fn take_usable(&mut self, url: &Url) -> Option<Connection> {
        let mut connection = self.open.take().filter(|open| open.origin == url.origin())?;
        connection.sender.ready().await.ok()?;
        Some(connection)
    }

    async fn connect(&self, Request { url, trust, .. }: &Request) -> anyhow::Result<Connection> {
        let (stream, claim) = self.dialer.connect_by(self.lookup.as_ref(), &address_of(url)?).await?;
        let (sender, driver) = if url.scheme() == "https" {
            let stream = tls::connect(self.protocols, trust, host_of(url)?, stream).await.context("TLS")?;
            match stream.get_ref().1.alpn_protocol() {
                Some(H2) => start_http2(stream).await?,
                _ => start_http1(stream).await?,
            }
        } else if self.protocols == ONLY_H2 {
            start_http2(stream).await?
        } else {
            start_http1(stream).await?
        };
        Ok(Connection { origin: url.origin(), sender, _driver: driver, _claim: claim })
    }
}

fn host_of(url: &Url) -> anyhow::Result<&str> {
    Ok(url.host_str().context("the URL has no host")?.trim_matches(['[', ']']))
}

fn address_of(url: &Url) -> anyhow::Result<Address> {
    Ok(Address { host: Some(host_of(url)?.into()), port: url.port_or_known_default().context("the URL has no port")? })
}

async fn start_http1(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) -> hyper::Result<(Sender, Driver)> {
    let (sender, connection) = http1::Builder::new().title_case_headers(true).handshake(TokioIo::new(stream)).await?;
    Ok((Sender::Http1(sender), AbortOnDropHandle::new(tokio::spawn(connection))))
}

async fn start_http2(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) -> hyper::Result<(Sender, Driver)> {
    let (sender, connection) = http2::handshake(TokioExecutor::new(), TokioIo::new(stream)).await?;
    Ok((Sender::Http2(sender), AbortOnDropHandle::new(tokio::spawn(connection))))
}

impl Sender {
    async fn ready(&mut self) -> hyper::Result<()> {
        match self {
            Self::Http1(sender) => sender.ready().await,
            Self::Http2(sender) => sender.ready().await,
        }
    }

    async fn send(&mut self, wanted: &Request) -> anyhow::Result<Response<Incoming>> {
        let mut request = wanted.build()?;
        match self {
            Self::Http1(sender) => Ok(sender.send_request(request).await?),
            Self::Http2(sender) => {
                // HTTP/2 has the scheme and the host in the request's target.
                let host = request.headers_mut().remove(HOST).context("HTTP/2 needs a Host")?;
                let mut target = request.uri().clone().into_parts();
                target.scheme = Some(wanted.url.scheme().try_into()?);
                target.authority = Some(host.as_bytes().try_into()?);
                *request.uri_mut() = target.try_into()?;
                sender.try_send_request(request).await.map_err(|failure| match failure.message() {
                    Some(_) => NeverSent.into(),
                    None => failure.into_error().into(),
                })
            }
        }
    }
}

impl Request {
    fn build(&self) -> anyhow::Result<http::Request<Full<Bytes>>> {
        let mut headers = self.headers.clone();
        let host = &self.url[Position::BeforeHost..Position::AfterPort];
        for (name, default) in [(HOST, host), (USER_AGENT, DEFAULT_USER_AGENT), (ACCEPT, "*/*")] {
            let value = headers.entry(&name).or_insert(default.try_into()?);
            // An empty value of the user's own takes the header away.
            if value.is_empty() {
                headers.remove(name);
            }
        }
        let target = &self.url[Position::BeforePath..Position::AfterQuery];
        let mut request =
            http::Request::builder().method(&self.method).uri(target).body(Full::new(self.body.clone()))?;
        *request.headers_mut() = headers;
        Ok(request)
    }
}
