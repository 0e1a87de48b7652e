//! Calls to a registry over HTTP, with its credentials.

use crate::{
    facts::Facts,
    net::{Pem, Request, Trust},
    steps::Tools,
};
use anyhow::{Context, bail};
use base64::{Engine, prelude::BASE64_STANDARD};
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
    pub tools: Tools,
    /// Which of several servers to call. One that doesn't answer is passed over.
    server: usize,
}

pub fn address(entry: &Entry, facts: &Facts) -> String {
    let host = if facts.host_ip.contains(':') { format!("[{}]", facts.host_ip) } else { facts.host_ip.clone() };
    entry.address.replace("$(HOST_IP)", &host).replace(' ', "")
}

pub fn pem(access: &Access, facts: &Facts) -> anyhow::Result<Pem> {
    let Some(tls) = &access.tls else { return Ok(Pem::default()) };
    Ok(Pem {
        ca: tls.ca.as_ref().map(|ca| facts.secret(ca)).transpose()?,
        identity: tls.identity.as_ref().map(|both| facts.secrets(both)).transpose()?,
    })
}

/// Returns `None` for 404. An error never quotes the answer, which could echo a credential.
pub async fn send(
    mut request: Request,
    body: Option<Value>,
    access: &Access,
    tools: &Tools,
) -> anyhow::Result<Option<String>> {
    let authorization = match (&access.token, &access.login) {
        (Some(token), _) => Some(format!("Bearer {}", tools.facts.secret(token)?)),
        (None, Some(login)) => Some(
            tools
                .facts
                .secrets(login)
                .map(|(user, password)| format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))?,
        ),
        (None, None) => None,
    };
    if let Some(authorization) = authorization {
        request.headers.insert(AUTHORIZATION, authorization.try_into().context("the token")?);
    }
    let json = HeaderValue::from_static("application/json");
    if let Some(body) = body {
        request.headers.insert(CONTENT_TYPE, json.clone());
        request.body = body.to_string().into();
    }
    request.headers.insert(ACCEPT, json);
    let response = tools.send(&request, LARGEST_ANSWER).await?;
    match response.status() {
        StatusCode::NOT_FOUND => Ok(None),
        status if status.is_success() => Ok(Some(String::from_utf8_lossy(response.body()).into())),
        status => bail!("{} {}: HTTP status {}", request.method, request.url.path(), status.as_u16()),
    }
}

impl Rest {
    pub fn new(entry: Entry, tools: Tools) -> Self {
        Self { entry, tools, server: 0 }
    }

    /// Each of `path` stays one segment, whatever it holds.
    pub async fn call(
        &mut self,
        method: Method,
        path: &[&str],
        query: Option<&str>,
        body: Option<Value>,
    ) -> anyhow::Result<Option<String>> {
        let address = address(&self.entry, &self.tools.facts);
        let servers: Vec<&str> = address.split(',').collect();
        let server = self.server % servers.len();
        let mut url = Url::parse(servers[server]).context("the address is no URL")?;
        url.path_segments_mut().ok().context("the address is no URL")?.pop_if_empty().extend(path);
        url.set_query(query);
        let trust = Trust::Verified(pem(&self.entry.access, &self.tools.facts)?);
        let request = Request { method, url, headers: HeaderMap::new(), body: Default::default(), trust };

        // Moved on first, since a call that times out is dropped here.
        self.server = server + 1;
        let answer = send(request, body, &self.entry.access, &self.tools).await?;
        self.server = server;
        Ok(answer)
    }
}
