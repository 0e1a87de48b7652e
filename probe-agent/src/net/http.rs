//! An HTTP/1.1 client that keeps one connection. It never retries and follows no redirect.

use super::{Dialer, Trust, dial::Claim, tls};
use anyhow::Context;
use http::{
    HeaderMap, Method, Response,
    header::{ACCEPT, HOST, USER_AGENT},
};
use http_body_util::{BodyExt, Full};
use hyper::{body::Bytes, client::conn::http1};
use hyper_util::rt::TokioIo;
use lull_plan::Address;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    task::JoinSet,
};
use url::{Position, Url};

const AGENT: &str = concat!("lull-agent/", env!("CARGO_PKG_VERSION"));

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

struct Connection {
    origin: url::Origin,
    sender: http1::SendRequest<Full<Bytes>>,
    /// Dropping it closes the connection.
    _driver: JoinSet<hyper::Result<()>>,
    _claim: Claim,
}

impl Client {
    pub fn new(dialer: &Dialer) -> Self {
        Self { dialer: dialer.clone(), open: None }
    }

    /// The body is cut off once it is longer than `most` bytes.
    pub async fn send(&mut self, request: &Request, most: usize) -> anyhow::Result<Response<Vec<u8>>> {
        let mut kept = self.open.take().filter(|open| open.origin == request.url.origin());
        if let Some(open) = &mut kept
            && open.sender.ready().await.is_err()
        {
            kept = None;
        }
        let mut connection = match kept {
            Some(open) => open,
            None => self.connect(request).await?,
        };

        let (head, mut frames) = connection.sender.send_request(request.build()?).await?.into_parts();
        let mut body = Vec::new();
        while body.len() <= most {
            let Some(frame) = frames.frame().await else {
                self.open = Some(connection);
                break;
            };
            body.extend_from_slice(&frame?.into_data().unwrap_or_default());
        }
        Ok(Response::from_parts(head, body))
    }

    async fn connect(&self, Request { url, trust, .. }: &Request) -> anyhow::Result<Connection> {
        let host = url.host_str().context("the URL has no host")?.trim_matches(['[', ']']);
        let address =
            Address { host: Some(host.into()), port: url.port_or_known_default().context("the URL has no port")? };
        let (stream, _claim) = self.dialer.connect(&address).await?;
        let mut _driver = JoinSet::new();
        let sender = match url.scheme() {
            "https" => handshake(tls::connect(trust, host, stream).await.context("TLS")?, &mut _driver).await?,
            _ => handshake(stream, &mut _driver).await?,
        };
        Ok(Connection { origin: url.origin(), sender, _driver, _claim })
    }
}

async fn handshake(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    driver: &mut JoinSet<hyper::Result<()>>,
) -> hyper::Result<http1::SendRequest<Full<Bytes>>> {
    let (sender, connection) = http1::Builder::new().title_case_headers(true).handshake(TokioIo::new(stream)).await?;
    driver.spawn(connection);
    Ok(sender)
}

impl Request {
    fn build(&self) -> anyhow::Result<http::Request<Full<Bytes>>> {
        let target = &self.url[Position::BeforePath..Position::AfterQuery];
        let mut request =
            http::Request::builder().method(&self.method).uri(target).body(Full::new(self.body.clone()))?;
        request.headers_mut().clone_from(&self.headers);
        for (name, default) in
            [(HOST, &self.url[Position::BeforeHost..Position::AfterPort]), (USER_AGENT, AGENT), (ACCEPT, "*/*")]
        {
            // An empty value of the user's own takes the header away.
            if request.headers_mut().entry(&name).or_insert(default.try_into()?).is_empty() {
                request.headers_mut().remove(name);
            }
        }
        Ok(request)
    }
}
