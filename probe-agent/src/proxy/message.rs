//! What the proxy does to a request and to a response, in either version of HTTP.

use super::{
    body::{EventStream, Relay},
    connection::Connection,
    flow::Flow,
    ledger::InFlight,
};
use crate::traffic::{
    Shape,
    classify::{self, Proxied},
};
use http::{
    HeaderMap, HeaderName, HeaderValue, Request, Response, StatusCode,
    header::{ACCEPT, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE},
};
use hyper::body::{Body, Incoming};
use lull_plan::ClientAddress;
use std::{net::IpAddr, sync::Arc};
use tokio::sync::Notify;

static FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
static SCRAPE_TIMEOUT: HeaderName = HeaderName::from_static("x-prometheus-scrape-timeout-seconds");

/// Prepares a request for the app, and records its arrival. Pass the `InFlight` on to `outward`.
pub fn inward(request: Request<Incoming>, connection: &Connection) -> (Request<Relay>, Option<InFlight>) {
    let plan = &connection.port.plan;
    let mut request = request.map(|body| Relay { frames: Some(body), ..Relay::default() });
    if plan.client_address == Some(ClientAddress::XForwardedFor) {
        append_caller(request.headers_mut(), connection.visit.peer().ip());
    }
    let class = classify::proxied(Proxied::Request { path: request.uri().path() }, plan);
    let in_flight = connection.visit.arrive(class, shape(&request));
    (request, in_flight)
}

/// Prepares a response for the client. The request stays in flight until the body has gone.
pub fn outward(response: Response<Incoming>, in_flight: Option<InFlight>, connection: &Connection) -> Response<Relay> {
    let port = &connection.port;
    let dismissal = can_end_between_events(response.headers()).then(Arc::<Notify>::default);
    let events = dismissal.clone().map(|dismissal| EventStream::new(port.time_to_close(dismissal)));
    // A response that has a length will end, so it is never a subscription.
    let has_length = response.body().size_hint().exact().is_some();
    let mut response = response.map(|body| Relay { frames: Some(body), events, ..Relay::default() });
    if has_length {
        response.body_mut()._in_flight = in_flight;
    } else {
        response.body_mut().flow = in_flight.map(|in_flight| Box::new(Flow::of_response(in_flight, port, dismissal)));
    }
    response
}

/// A response of the proxy's own, with no body.
pub fn refusal(status: StatusCode) -> Response<Relay> {
    let mut response = Response::new(Relay::default());
    *response.status_mut() = status;
    response
}

pub fn has_token(headers: &HeaderMap, name: HeaderName, token: &str) -> bool {
    let mut tokens = headers.get_all(name).into_iter().flat_map(|value| value.as_bytes().split(|&byte| byte == b','));
    tokens.any(|present| present.trim_ascii().eq_ignore_ascii_case(token.as_bytes()))
}

/// What the lull rule needs to tell a monitor's requests from others.
fn shape<B>(request: &Request<B>) -> Shape {
    let target = request.uri();
    let mut size = target.path_and_query().map_or(0, |target| target.as_str().len());
    let mut is_scrape = target.path().ends_with("/metrics");
    for (name, value) in request.headers() {
        size += value.len();
        let accepts_metrics = name == ACCEPT && value.as_bytes().starts_with(b"application/openmetrics-text");
        is_scrape |= accepts_metrics || name == SCRAPE_TIMEOUT;
    }
    Shape { request: size as u32, answer: 0, is_scrape }
}

fn append_caller(headers: &mut HeaderMap, caller: IpAddr) {
    let caller = caller.to_string();
    let mut hops: Vec<&[u8]> = headers.get_all(&FORWARDED_FOR).iter().map(HeaderValue::as_bytes).collect();
    hops.push(caller.as_bytes());
    // Values that were valid apart are valid together.
    if let Ok(joined) = HeaderValue::from_bytes(&hops.join(b", ".as_slice())) {
        headers.insert(&FORWARDED_FOR, joined);
    }
}

/// An event stream that has a length or is compressed can't be ended early and still be whole.
fn can_end_between_events(headers: &HeaderMap) -> bool {
    const EVENT_STREAM: &[u8] = b"text/event-stream";
    let is_event_stream = |kind: &HeaderValue| {
        kind.as_bytes().get(..EVENT_STREAM.len()).is_some_and(|kind| kind.eq_ignore_ascii_case(EVENT_STREAM))
    };
    !headers.contains_key(CONTENT_LENGTH)
        && headers.get(CONTENT_TYPE).is_some_and(is_event_stream)
        && !headers.contains_key(CONTENT_ENCODING)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scrape_is_known_by_its_path_or_by_either_of_its_headers() {
        let requests = [
            ("/actuator/metrics?all", ("accept", "*/*"), true),
            ("/stats", ("accept", "application/openmetrics-text;version=1.0.0"), true),
            ("/stats", ("X-Prometheus-Scrape-Timeout-Seconds", "10"), true),
            ("/metrics/cpu?next=/metrics", ("accept", "*/*"), false),
        ];
        for (target, (name, value), is_scrape) in requests {
            let shape = shape(&Request::get(target).header(name, value).body(()).unwrap());
            assert_eq!((shape.request as usize, shape.is_scrape), (target.len() + value.len(), is_scrape), "{target}");
        }
    }
}
