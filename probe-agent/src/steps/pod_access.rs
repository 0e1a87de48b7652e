//! The ways in which a step or a registry reaches the pod: its network, its `PodInfo` and its app's container.

use super::order_queue::OrderQueue;
use crate::{
    net::{Client, Dialer, Pem, Request, Trust},
    pod::PodInfo,
};
use anyhow::Context;
use http::{HeaderMap, HeaderName, HeaderValue, Response, header::CONTENT_TYPE};
use lull_plan::Http;
use std::net::IpAddr;
use url::Url;

#[derive(Clone)]
pub struct PodAccess {
    pub dialer: Dialer,
    pub info: PodInfo,
    pub orders: OrderQueue,
}

impl PodAccess {
    pub fn new(pod_ip: IpAddr, info: PodInfo) -> Self {
        Self { dialer: Dialer { pod_ip, own: Default::default() }, info, orders: OrderQueue::default() }
    }

    /// Builds the request that the plan describes, with its Secrets as they are now.
    pub fn request(&self, http: &Http) -> anyhow::Result<Request> {
        let scheme = if http.tls { "https" } else { "http" };
        let slash = if http.path.starts_with('/') { "" } else { "/" };
        let url = format!("{scheme}://{}{slash}{}", self.dialer.authority(&http.address), http.path);
        let sends_secret_away = http.address.host.is_some() && !http.secret_headers.is_empty();
        Ok(Request {
            headers: self.headers(http)?,
            method: http.method.as_deref().unwrap_or("GET").parse()?,
            url: Url::parse(&url).context("the host and path make no URL")?,
            body: http.body.clone().into(),
            trust: if sends_secret_away { Trust::Verified(Pem::default()) } else { Trust::Anyone },
        })
    }

    /// Sends one request on a connection of its own, and reads about `body_limit` bytes of the answer at most.
    pub async fn send(&self, request: &Request, body_limit: usize) -> anyhow::Result<Response<Vec<u8>>> {
        Client::new(&self.dialer).send(request, body_limit).await
    }

    /// Like `send`, for a request that the kubelet would otherwise have made.
    pub async fn send_as_kubelet(&self, request: &Request, body_limit: usize) -> anyhow::Result<Response<Vec<u8>>> {
        Client::like_the_kubelet(&self.dialer).send(request, body_limit).await
    }

    fn headers(&self, http: &Http) -> anyhow::Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        for (name, value) in &http.headers {
            append(&mut headers, name, value)?;
        }
        for (name, secret) in &http.secret_headers {
            append(&mut headers, name, &self.info.secret(secret)?)?;
        }
        let body_is_json = serde_json::from_str::<serde::de::IgnoredAny>(&http.body).is_ok();
        if body_is_json {
            headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
        }
        Ok(headers)
    }
}

fn append(headers: &mut HeaderMap, name: &str, value: &str) -> anyhow::Result<()> {
    let value = HeaderValue::try_from(value).with_context(|| format!("the header {name}"))?;
    headers.try_append(HeaderName::try_from(name)?, value)?;
    Ok(())
}
