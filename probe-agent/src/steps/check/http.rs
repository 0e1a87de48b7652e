//! `httpGet`, by the kubelet's rules: any status from 200 to 399 passes, and redirects are
//! followed on the same host.

use crate::steps::{
    http::{STATUS_ONLY_BODY, check_status},
    pod_access::PodAccess,
};
use http::{
    HeaderValue, Response,
    header::{CONNECTION, LOCATION, USER_AGENT},
};
use lull_plan::Http;
use url::Url;

const MOST_REDIRECTS: usize = 10;
/// Apps keep probes out of their logs and metrics by this prefix.
const PROBE_USER_AGENT: &str = "kube-probe/lull";

pub async fn check(http: &Http, pod: &PodAccess) -> anyhow::Result<()> {
    let mut request = pod.request(http)?;
    request.headers.entry(USER_AGENT).or_insert(HeaderValue::from_static(PROBE_USER_AGENT));
    request.headers.entry(CONNECTION).or_insert(HeaderValue::from_static("close"));
    for _ in 0..MOST_REDIRECTS {
        let response = pod.send_as_kubelet(&request, STATUS_ONLY_BODY).await?;
        match redirect_target(&response, &request.url) {
            Some(next) if may_follow(http, &request.url, &next) => request.url = next,
            _ => return check_status(response.status()),
        }
    }
    anyhow::bail!("more than {MOST_REDIRECTS} redirects")
}

fn redirect_target(response: &Response<Vec<u8>>, from: &Url) -> Option<Url> {
    if !response.status().is_redirection() {
        return None;
    }
    let location = response.headers().get(LOCATION)?.to_str().ok()?;
    from.join(location).ok()
}

/// A Secret goes to no other port or scheme than it was meant for.
fn may_follow(http: &Http, from: &Url, to: &Url) -> bool {
    if http.secret_headers.is_empty() { to.host() == from.host() } else { to.origin() == from.origin() }
}
