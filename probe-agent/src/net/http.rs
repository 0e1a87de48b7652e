//! An HTTP/1.1 client that keeps one connection. It never retries and follows no redirect.

use super::{
    dial::Dialer,
    own_sockets::Claim,
    tls::{self, Trust},
};
use anyhow::Context;
use http::{
    HeaderMap, Method, Response,
    header::{ACCEPT, HOST, USER_AGENT},
};
use http_body_util::{BodyExt, Full};
use hyper::{body::Bytes, client::conn::http1};
use hyper_util::rt::TokioIo;
use lull_plan::Address;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::task::AbortOnDropHandle;
use url::{Position, Url};

const DEFAULT_USER_AGENT: &str = concat!("lull-agent/", env!("CARGO_PKG_VERSION"));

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
    open: Option<Connection>,
}

/// The task that does a connection's I/O. Dropping it closes the connection.
type Driver = AbortOnDropHandle<hyper::Result<()>>;

struct Connection {
    origin: url::Origin,
    sender: http1::SendRequest<Full<Bytes>>,
    _driver: Driver,
    _claim: Claim,
}

impl Client {
    pub fn new(dialer: &Dialer) -> Self {
        Self { dialer: dialer.clone(), open: None }
    }

    /// The answer's body is cut off once it is longer than `body_limit` bytes.
    pub async fn send(&mut self, request: &Request, body_limit: usize) -> anyhow::Result<Response<Vec<u8>>> {
        let mut connection = match self.take_usable(&request.url).await {
            Some(connection) => connection,
            None => self.connect(request).await?,
        };
        let response = connection.sender.send_request(request.build()?).await?;

        let (head, mut frames) = response.into_parts();
        let mut body = Vec::new();
        while body.len() <= body_limit {
            let Some(frame) = frames.frame().await else {
                // Only a connection whose answer has been read whole can be used again.
                self.open = Some(connection);
                break;
            };
            body.extend_from_slice(&frame?.into_data().unwrap_or_default());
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
        let host = url.host_str().context("the URL has no host")?.trim_matches(['[', ']']);
        let port = url.port_or_known_default().context("the URL has no port")?;
        let (stream, claim) = self.dialer.connect(&Address { host: Some(host.into()), port }).await?;
        let (sender, driver) = match url.scheme() {
            "https" => handshake(tls::connect(trust, host, stream).await.context("TLS")?).await?,
            _ => handshake(stream).await?,
        };
        Ok(Connection { origin: url.origin(), sender, _driver: driver, _claim: claim })
    }
}

async fn handshake(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
) -> hyper::Result<(http1::SendRequest<Full<Bytes>>, Driver)> {
    let (sender, connection) = http1::Builder::new().title_case_headers(true).handshake(TokioIo::new(stream)).await?;
    Ok((sender, AbortOnDropHandle::new(tokio::spawn(connection))))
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
