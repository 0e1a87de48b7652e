//! Carries out the policy's steps: probes, checks, actions and the warm-up.

mod action;
mod check;
pub mod jobs;
pub mod prober;
pub mod runner;
mod settling;
mod warmup;

use crate::{
    facts::Facts,
    net::{Client, Dialer, Pem, Request, Trust},
};
use anyhow::{Context, anyhow, ensure};
use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode, header::CONTENT_TYPE};
use lull_plan::Http;
use runner::Runner;
use std::time::Duration;
use url::Url;

/// How much of a body is read when only the status matters, so that the app meets no reset.
pub const SOME_BODY: usize = 10 * 1024;

/// What a step can reach.
#[derive(Clone)]
pub struct Tools {
    pub dialer: Dialer,
    pub facts: Facts,
    pub runner: Runner,
}

impl Tools {
    pub fn request(&self, http: &Http) -> anyhow::Result<Request> {
        let scheme = if http.tls { "https" } else { "http" };
        let slash = if http.path.starts_with('/') { "" } else { "/" };
        let url = Url::parse(&format!("{scheme}://{}{slash}{}", self.dialer.authority(&http.address), http.path));

        let mut headers = HeaderMap::new();
        let secrets = http.secret_headers.iter().map(|(name, secret)| Ok((name.clone(), self.facts.secret(secret)?)));
        for header in http.headers.iter().cloned().map(anyhow::Ok).chain(secrets) {
            let (name, value) = header?;
            let value = HeaderValue::try_from(value).with_context(|| format!("the header {name}"))?;
            headers.try_append(HeaderName::try_from(name)?, value)?;
        }
        if serde_json::from_str::<serde::de::IgnoredAny>(&http.body).is_ok() {
            headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
        }
        let sends_secret_away = http.address.host.is_some() && !http.secret_headers.is_empty();
        Ok(Request {
            method: http.method.as_deref().unwrap_or("GET").parse()?,
            url: url.context("the host and path make no URL")?,
            headers,
            body: http.body.clone().into(),
            trust: if sends_secret_away { Trust::Verified(Pem::default()) } else { Trust::Anyone },
        })
    }

    /// One request, on a connection of its own.
    pub async fn send(&self, request: &Request, most: usize) -> anyhow::Result<Response<Vec<u8>>> {
        Client::new(&self.dialer).send(request, most).await
    }
}

pub async fn within<T>(limit: Duration, attempt: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    tokio::time::timeout(limit, attempt).await.unwrap_or_else(|_| Err(anyhow!("no answer within {limit:?}")))
}

fn passes(status: StatusCode) -> anyhow::Result<()> {
    ensure!(status.is_success() || status.is_redirection(), "HTTP status {}", status.as_u16());
    Ok(())
}

/// A request by its method and path. The query and the headers may hold what should not be shown.
fn describe(http: &Http) -> String {
    format!("{} {}", http.method.as_deref().unwrap_or("GET"), http.path.split('?').next().unwrap_or_default())
}
