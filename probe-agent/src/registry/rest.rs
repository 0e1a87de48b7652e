//! Calls to a registry over HTTP, with its credentials.

use super::access::{address, authorization, pem};
use crate::{
    net::{Request, Trust},
    steps::PodAccess,
};
use anyhow::{Context, ensure};
use http::{
    HeaderMap, HeaderValue, Method, StatusCode,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE},
};
use lull_plan::{Access, Entry};
use serde_json::Value;
use url::Url;

const LARGEST_ANSWER: usize = 1024 * 1024;
const JSON: HeaderValue = HeaderValue::from_static("application/json");

pub struct Rest {
    pub entry: Entry,
    pub pod: PodAccess,
    /// Which of several servers to call. One that doesn't answer is passed over.
    server: usize,
}

#[derive(Debug, thiserror::Error)]
#[error("{method} {path}: HTTP status {}", status.as_u16())]
pub struct Rejected {
    method: Method,
    path: String,
    pub status: StatusCode,
}

/// Sends JSON with the policy's credentials. Returns `None` for 404.
pub async fn send(
    mut request: Request,
    body: Option<Value>,
    access: &Access,
    pod: &PodAccess,
) -> anyhow::Result<Option<String>> {
    authorize(&mut request, authorization(access, &pod.info)?)?;
    if let Some(body) = body {
        request.headers.insert(CONTENT_TYPE, JSON);
        request.body = body.to_string().into();
    }
    send_as_it_is(request, pod).await
}

/// `authorization` is the header's value, if there is to be one.
pub fn authorize(request: &mut Request, authorization: Option<String>) -> anyhow::Result<()> {
    if let Some(authorization) = authorization {
        request.headers.insert(AUTHORIZATION, authorization.try_into().context("the token")?);
    }
    Ok(())
}

/// Returns `None` for 404. An error never quotes the answer, which could echo a credential.
pub async fn send_as_it_is(mut request: Request, pod: &PodAccess) -> anyhow::Result<Option<String>> {
    request.headers.insert(ACCEPT, JSON);
    let response = pod.send(&request, LARGEST_ANSWER).await?;
    ensure!(response.body().len() <= LARGEST_ANSWER, "{}: the answer is larger than 1 MiB", request.url.path());
    match response.status() {
        StatusCode::NOT_FOUND => Ok(None),
        status if status.is_success() => Ok(Some(String::from_utf8_lossy(response.body()).into())),
        status => Err(Rejected { method: request.method, path: request.url.path().into(), status }.into()),
    }
}

impl Rest {
    pub fn new(entry: Entry, pod: PodAccess) -> Self {
        Self { entry, pod, server: 0 }
    }

    /// Returns `None` for 404.
    pub async fn call(
        &mut self,
        method: Method,
        path: &[&str],
        query: Option<&str>,
        body: Option<Value>,
    ) -> anyhow::Result<Option<String>> {
        let mut request = self.begin(method, "", path)?;
        request.url.set_query(query);
        let answer = send(request, body, &self.entry.access, &self.pod).await?;
        self.keep_server();
        Ok(answer)
    }

    /// A request to the server whose turn it is. `root` stands in if that one's URL has no path. Each element of
    /// `path` stays one segment of the URL, whatever it holds.
    ///
    /// The turn passes on at once, because a call that times out is dropped with no chance to do that.
    pub fn begin(&mut self, method: Method, root: &str, path: &[&str]) -> anyhow::Result<Request> {
        let address = address(&self.entry, &self.pod.info);
        let servers: Vec<&str> = address.split(',').collect();
        let mut url = Url::parse(servers[self.server % servers.len()]).context("the address is no URL")?;
        self.server += 1;
        if url.path() == "/" {
            url.set_path(root);
        }
        url.path_segments_mut().ok().context("the address is no URL")?.pop_if_empty().extend(path);
        let trust = Trust::Verified(pem(&self.entry.access, &self.pod.info)?);
        Ok(Request { method, url, headers: HeaderMap::new(), body: Default::default(), trust })
    }

    /// Gives the turn back to the server of the last `begin`, which has answered.
    pub fn keep_server(&mut self) {
        self.server -= 1;
    }
}
