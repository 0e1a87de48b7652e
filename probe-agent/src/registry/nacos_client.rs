//! Calls to Nacos's instance API: the login, and which of its two HTTP APIs a server has.

use super::{
    access::authorization,
    rest::{self, Rejected, Rest},
};
use crate::{net::Request, steps::PodAccess};
use anyhow::{Context, bail};
use http::{HeaderValue, Method, StatusCode, header::CONTENT_TYPE};
use lull_plan::Entry;
use serde::Deserialize;
use std::time::Duration;
use tokio::time::Instant;
use url::form_urlencoded;

const DEFAULT_ROOT: &str = "nacos";
const LOGIN_PATHS: [&[&str]; 2] = [&["v3", "auth", "user", "login"], &["v1", "auth", "login"]];
const NO_API: &str = "it has neither API at this address, whose path must be the server's context path";
/// What a server answers, besides 404, for an API that it lacks or has turned off.
const NO_SUCH_API: [StatusCode; 2] = [StatusCode::GONE, StatusCode::NOT_IMPLEMENTED];

/// Nacos 2 has only the old one, and Nacos 3.2 only the new.
#[derive(Clone, Copy, PartialEq)]
pub enum Api {
    V3,
    V1,
}

pub struct Call {
    pub method: Method,
    /// What follows `instance` in the path.
    pub path: &'static [&'static str],
    pub parameters: Vec<(&'static str, String)>,
}

pub struct NacosClient {
    rest: Rest,
    /// The one that last answered.
    api: Api,
    session: Option<Session>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Session {
    access_token: String,
    token_ttl: u64,
    #[serde(skip, default = "Instant::now")]
    began: Instant,
}

impl Api {
    fn instance_path(self) -> &'static [&'static str] {
        match self {
            Self::V3 => &["v3", "client", "ns", "instance"],
            Self::V1 => &["v1", "ns", "instance"],
        }
    }
}

impl NacosClient {
    pub fn new(entry: Entry, pod: PodAccess) -> Self {
        Self { rest: Rest::new(entry, pod), api: Api::V3, session: None }
    }

    /// Makes the call in the API that last answered, or else in the other, since a server may be upgraded.
    pub async fn call(&mut self, in_api: impl Fn(Api) -> Call) -> anyhow::Result<String> {
        let authorization = self.authorization().await?;
        for api in if self.api == Api::V3 { [Api::V3, Api::V1] } else { [Api::V1, Api::V3] } {
            let Call { method, path, parameters } = in_api(api);
            let mut request = self.rest.begin(method, DEFAULT_ROOT, &[api.instance_path(), path].concat())?;
            request.url.query_pairs_mut().extend_pairs(parameters);
            rest::authorize(&mut request, authorization.clone())?;
            if let Some(answer) = self.send(request).await? {
                self.api = api;
                return Ok(answer);
            }
        }
        bail!(NO_API)
    }

    /// Returns `None` if the server lacks the request's API.
    async fn send(&mut self, request: Request) -> anyhow::Result<Option<String>> {
        let answer = rest::send_as_it_is(request, &self.rest.pod).await;
        let answer = match answer.as_ref().err().and_then(|error| error.downcast_ref::<Rejected>()) {
            Some(rejected) if NO_SUCH_API.contains(&rejected.status) => None,
            // A server that has restarted may have forgotten the token.
            Some(Rejected { status: StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, .. }) => {
                self.session = None;
                return answer.context("check username, password, that user's rights and the path in address");
            }
            _ => answer?,
        };
        self.rest.keep_server();
        Ok(answer)
    }

    /// The value of the `Authorization` header. A login's token is renewed at half of its life.
    async fn authorization(&mut self) -> anyhow::Result<Option<String>> {
        let info = &self.rest.pod.info;
        let Some(login) = &self.rest.entry.access.login else { return authorization(&self.rest.entry.access, info) };
        let is_fresh = |session: &Session| session.began.elapsed() < Duration::from_secs(session.token_ttl / 2);
        let session = match self.session.take().filter(is_fresh) {
            Some(session) => session,
            None => self.log_in(&info.secret_pair(login)?).await.context("logging in")?,
        };
        Ok(Some(format!("Bearer {}", self.session.insert(session).access_token)))
    }

    async fn log_in(&mut self, (user, password): &(String, String)) -> anyhow::Result<Session> {
        let credentials = [("username", user), ("password", password)];
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(credentials).finish();
        for path in LOGIN_PATHS {
            let mut request = self.rest.begin(Method::POST, DEFAULT_ROOT, path)?;
            request.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded"));
            request.body = form.clone().into();
            if let Some(answer) = self.send(request).await? {
                // The parser's own error is dropped, because it could quote the token.
                return serde_json::from_str(&answer).ok().context("the answer holds no token");
            }
        }
        bail!(NO_API)
    }
}
