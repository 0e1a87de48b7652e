//! Calls to a registry over HTTP, with its credentials.

use super::access::{address, authorization, pem};
use crate::{
    net::{Request, Trust},
    steps::PodAccess,
};
use anyhow::{Context, bail};
use http::{
    HeaderMap, HeaderValue, Method, StatusCode,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE},
};
use lull_plan::{Access, Entry};
use serde_json::Value;
use url::Url;

const LARGEST_ANSWER: usize = 1024 * 1024;

pub struct Rest {
    pub entry: Entry,
    pub pod: PodAccess,
    /// Which of several servers to call. One that doesn't answer is passed over.
    server: usize,
}

/// Returns `None` for 404. An error never quotes the answer, which could echo a credential.
pub async fn send(
    mut request: Request,
    body: Option<Value>,
    access: &Access,
    pod: &PodAccess,
) -> anyhow::Result<Option<String>> {
    if let Some(authorization) = authorization(access, &pod.facts)? {
        request.headers.insert(AUTHORIZATION, authorization.try_into().context("the token")?);
    }
    let json = HeaderValue::from_static("application/json");
    if let Some(body) = body {
        request.headers.insert(CONTENT_TYPE, json.clone());
        request.body = body.to_string().into();
    }
    request.headers.insert(ACCEPT, json);
    let response = pod.send(&request, LARGEST_ANSWER).await?;
    match response.status() {
        StatusCode::NOT_FOUND => Ok(None),
        status if status.is_success() => Ok(Some(String::from_utf8_lossy(response.body()).into())),
        status => bail!("{} {}: HTTP status {}", request.method, request.url.path(), status.as_u16()),
    }
}

impl Rest {
    pub fn new(entry: Entry, pod: PodAccess) -> Self {
        Self { entry, pod, server: 0 }
    }

    /// Returns `None` for 404. Each element of `path` stays one segment of the URL, whatever it holds.
    pub async fn call(
        &mut self,
        method: Method,
        path: &[&str],
        query: Option<&str>,
        body: Option<Value>,
    ) -> anyhow::Result<Option<String>> {
        let address = address(&self.entry, &self.pod.facts);
        let servers: Vec<&str> = address.split(',').collect();
        let server = self.server % servers.len();
        let mut url = Url::parse(servers[server]).context("the address is no URL")?;
        url.path_segments_mut().ok().context("the address is no URL")?.pop_if_empty().extend(path);
        url.set_query(query);
        let trust = Trust::Verified(pem(&self.entry.access, &self.pod.facts)?);
        let request = Request { method, url, headers: HeaderMap::new(), body: Default::default(), trust };

        // The next server is chosen before the call and given up on success, because a call that
        // times out is dropped and never gets past the `await`.
        self.server = server + 1;
        let answer = send(request, body, &self.entry.access, &self.pod).await?;
        self.server = server;
        Ok(answer)
    }
}
