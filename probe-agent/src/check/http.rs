//! `httpGet`: any status from 200 to 399 passes, redirects are followed on the same host, and a
//! certificate is not verified. All of that is the kubelet's rule.

use super::{Dialer, Failure, tls};
use anyhow::{Context, anyhow};
use http::{
    Request, Response, StatusCode,
    header::{ACCEPT, CONNECTION, HOST, HeaderName, HeaderValue, LOCATION, USER_AGENT},
};
use http_body_util::{BodyExt, Empty, Limited};
use hyper::body::Bytes;
use hyper_util::rt::TokioIo;
use lull_plan::{Address, HttpGet};
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use url::{Position, Url};

const MOST_REDIRECTS: usize = 10;
const BODY_READ: usize = 10 * 1024;
/// Apps keep probes out of their logs and metrics by this prefix.
const AGENT: &str = "kube-probe/lull";

pub async fn check(request: &HttpGet, dialer: &Dialer) -> Result<(), Failure> {
    let status = get(request, dialer).await?;
    if status.is_success() || status.is_redirection() {
        Ok(())
    } else {
        Err(anyhow!("HTTP status {}", status.as_u16()).into())
    }
}

pub async fn get(request: &HttpGet, dialer: &Dialer) -> Result<StatusCode, Failure> {
    let scheme = if request.tls { "https" } else { "http" };
    let slash = if request.path.starts_with('/') { "" } else { "/" };
    let url = format!("{scheme}://{}{slash}{}", dialer.authority(&request.address), request.path);
    let mut url = Url::parse(&url).context("the host and path make no URL")?;
    for _ in 0..MOST_REDIRECTS {
        let response = fetch(&url, request, dialer).await?;
        let location = response.headers().get(LOCATION).filter(|_| response.status().is_redirection());
        match location.and_then(|location| url.join(location.to_str().ok()?).ok()) {
            Some(next) if next.host() == url.host() => url = next,
            _ => return Ok(response.status()),
        }
    }
    Err(anyhow!("more than {MOST_REDIRECTS} redirects").into())
}

async fn fetch(url: &Url, probe: &HttpGet, dialer: &Dialer) -> Result<Response<()>, Failure> {
    let address =
        Address { host: probe.address.host.clone(), port: url.port_or_known_default().unwrap_or(probe.address.port) };
    let request = request(url, &probe.headers)?;
    let (stream, _claim) = dialer.connect(&address).await?;
    if url.scheme() != "https" {
        return Ok(exchange(stream, request).await?);
    }
    let name = address.host.and_then(|host| ServerName::try_from(host).ok()).unwrap_or(dialer.pod_ip.into());
    let stream = tls::unverified(name, stream).await.context("TLS")?;
    Ok(exchange(stream, request).await?)
}

fn request(url: &Url, headers: &[(String, String)]) -> anyhow::Result<Request<Empty<Bytes>>> {
    let mut request = Request::get(&url[Position::BeforePath..Position::AfterQuery]).body(Empty::new())?;
    for (name, value) in headers {
        let value = HeaderValue::try_from(value).with_context(|| format!("the header {name}"))?;
        request.headers_mut().try_append(HeaderName::try_from(name)?, value)?;
    }
    let host = &url[Position::BeforeHost..Position::AfterPort];
    for (name, default) in [(HOST, host), (USER_AGENT, AGENT), (ACCEPT, "*/*"), (CONNECTION, "close")] {
        // An empty value of the user's own takes the header away.
        if request.headers_mut().entry(&name).or_insert(default.try_into()?).is_empty() {
            request.headers_mut().remove(name);
        }
    }
    Ok(request)
}

async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    request: Request<Empty<Bytes>>,
) -> anyhow::Result<Response<()>> {
    let (mut sender, connection) =
        hyper::client::conn::http1::Builder::new().title_case_headers(true).handshake(TokioIo::new(stream)).await?;
    let response = async move {
        let (head, body) = sender.send_request(request).await?.into_parts();
        // Read, so that the app meets no reset. What it says doesn't matter.
        drop(Limited::new(body, BODY_READ).collect().await);
        anyhow::Ok(Response::from_parts(head, ()))
    };
    // The connection's errors reach the response too.
    tokio::select! {
        response = response => response,
        never = async { drop(connection.await); std::future::pending().await } => never,
    }
}
