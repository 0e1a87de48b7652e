//! What the proxy does to a request and to a response, in either version of HTTP.

use super::{
    body::{EventStream, Relay},
    connection::Connection,
    ledger::InFlight,
};
use http::{
    HeaderMap, HeaderName, HeaderValue, Request, Response, StatusCode,
    header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE},
};
use hyper::body::Incoming;
use lull_plan::ClientAddress;

static FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");

/// Counts the request, unless its path is listed.
pub fn inward(request: Request<Incoming>, connection: &Connection) -> (Request<Relay>, Option<InFlight>) {
    let (plan, mut request) =
        (&connection.port.plan, request.map(|body| Relay { frames: Some(body), ..Relay::default() }));
    if plan.client_address == Some(ClientAddress::XForwardedFor) {
        let (headers, caller) = (request.headers_mut(), connection.visit.peer().ip().to_string());
        let chain = headers.get_all(&FORWARDED_FOR).iter().map(HeaderValue::as_bytes).chain([caller.as_bytes()]);
        // Values that were valid apart are valid together.
        if let Ok(chain) = HeaderValue::from_bytes(&chain.collect::<Vec<_>>().join(&b", "[..])) {
            headers.insert(&FORWARDED_FOR, chain);
        }
    }
    let in_flight = (!plan.ignores(request.uri().path())).then(|| connection.visit.arrive());
    (request, in_flight)
}

pub fn outward(response: Response<Incoming>, in_flight: Option<InFlight>, connection: &Connection) -> Response<Relay> {
    let headers = response.headers();
    let is_events = |kind: &HeaderValue| {
        kind.as_bytes().get(..17).is_some_and(|kind| kind.eq_ignore_ascii_case(b"text/event-stream"))
    };
    // One that has a length or is compressed can't be ended early and still be whole.
    let can_end = !headers.contains_key(CONTENT_LENGTH)
        && headers.get(CONTENT_TYPE).is_some_and(is_events)
        && !headers.contains_key(CONTENT_ENCODING);
    let events = can_end.then(|| EventStream::new(connection.port.time_to_close()));
    response.map(|body| Relay { frames: Some(body), events, _in_flight: in_flight, ..Relay::default() })
}

pub fn refusal(status: StatusCode) -> Response<Relay> {
    let mut response = Response::new(Relay::default());
    *response.status_mut() = status;
    response
}

pub fn has_token(headers: &HeaderMap, name: HeaderName, token: &str) -> bool {
    let mut tokens = headers.get_all(name).into_iter().flat_map(|value| value.as_bytes().split(|&byte| byte == b','));
    tokens.any(|present| present.trim_ascii().eq_ignore_ascii_case(token.as_bytes()))
}
