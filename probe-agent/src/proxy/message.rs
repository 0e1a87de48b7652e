//! What the proxy does to a request and to a response, in either version of HTTP.

use super::{
    body::{EventStream, Relay},
    connection::Connection,
    ledger::InFlight,
};
use crate::traffic::classify::{self, Proxied};
use http::{
    HeaderMap, HeaderName, HeaderValue, Request, Response, StatusCode,
    header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE},
};
use hyper::body::Incoming;
use lull_plan::ClientAddress;
use std::net::IpAddr;

static FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");

/// Prepares a request for the app, and records its arrival. Pass the `InFlight` on to `outward`.
pub fn inward(request: Request<Incoming>, connection: &Connection) -> (Request<Relay>, Option<InFlight>) {
    let plan = &connection.port.plan;
    let mut request = request.map(|body| Relay { frames: Some(body), ..Relay::default() });
    if plan.client_address == Some(ClientAddress::XForwardedFor) {
        append_caller(request.headers_mut(), connection.visit.peer().ip());
    }
    let class = classify::proxied(Proxied::Request { path: request.uri().path() }, plan);
    (request, connection.visit.arrive(class))
}

/// Prepares a response for the client. The request stays in flight until the body has gone.
pub fn outward(response: Response<Incoming>, in_flight: Option<InFlight>, connection: &Connection) -> Response<Relay> {
    let events = can_end_between_events(response.headers()).then(|| EventStream::new(connection.port.time_to_close()));
    response.map(|body| Relay { frames: Some(body), events, _in_flight: in_flight, ..Relay::default() })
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
