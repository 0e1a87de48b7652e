//! `httpGet`, by the kubelet's rules: any status from 200 to 399 passes, and redirects are
//! followed on the same host.

use crate::steps::{SOME_BODY, Tools, passes};
use http::{
    HeaderValue,
    header::{CONNECTION, LOCATION, USER_AGENT},
};
use lull_plan::Http;

const MOST_REDIRECTS: usize = 10;
/// Apps keep probes out of their logs and metrics by this prefix.
const AGENT: &str = "kube-probe/lull";

pub async fn check(http: &Http, tools: &Tools) -> anyhow::Result<()> {
    let mut request = tools.request(http)?;
    request.headers.entry(USER_AGENT).or_insert(HeaderValue::from_static(AGENT));
    request.headers.entry(CONNECTION).or_insert(HeaderValue::from_static("close"));
    for _ in 0..MOST_REDIRECTS {
        let response = tools.send(&request, SOME_BODY).await?;
        let location = response.headers().get(LOCATION).filter(|_| response.status().is_redirection());
        // A Secret goes to no other port or scheme than it was meant for.
        let may_follow = |next: &url::Url| {
            next.host() == request.url.host()
                && (http.secret_headers.is_empty() || next.origin() == request.url.origin())
        };
        match location.and_then(|location| request.url.join(location.to_str().ok()?).ok()).filter(may_follow) {
            Some(next) => request.url = next,
            None => return passes(response.status()),
        }
    }
    anyhow::bail!("more than {MOST_REDIRECTS} redirects")
}
