//! HTTP/2 through the proxy, frame by frame where the order matters.

use crate::proxied::{End, Proxied};
use h2::{Reason, RecvStream, client::SendRequest, server::SendResponse};
use http::{HeaderMap, Request, Response};
use hyper::body::Bytes;
use lull_framing::http2::frame::{self, DATA, END_HEADERS, END_STREAM, GOAWAY, HEADERS, Header, PING};
use lull_plan::ClientAddress;
use std::{future::poll_fn, time::Duration};
use tokio::{net::TcpStream, sync::mpsc, time::timeout};

type Calls = mpsc::UnboundedReceiver<(Request<RecvStream>, SendResponse<Bytes>)>;

fn to_tokio(End(stream): End) -> TcpStream {
    stream.set_nonblocking(true).unwrap();
    TcpStream::from_std(stream).unwrap()
}

/// Plays the app, which speaks before the client has, as gRPC servers do.
fn serve(app: End) -> Calls {
    let (calls, received) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        let mut server = h2::server::handshake(to_tokio(app)).await.unwrap();
        while let Some(Ok(call)) = server.accept().await {
            drop(calls.send(call));
        }
    });
    received
}

async fn connect(proxied: &Proxied) -> (SendRequest<Bytes>, Calls) {
    let (client, app) = proxied.connect();
    let calls = serve(app);
    tokio::time::sleep(Duration::from_millis(50)).await;
    let handshake = h2::client::Builder::new().initial_connection_window_size(1 << 20).handshake(to_tokio(client));
    let (sender, connection) = handshake.await.unwrap();
    tokio::spawn(connection);
    (sender, calls)
}

fn settings() -> Vec<u8> {
    frame::encode(4, 0, 0, b"")
}

fn preface() -> Vec<u8> {
    [b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", &settings()[..]].concat()
}

/// GET http://a/, from HPACK's static table.
fn get(stream: u32) -> Vec<u8> {
    frame::encode(HEADERS, END_HEADERS | END_STREAM, stream, b"\x82\x86\x84\x01\x01a")
}

/// The payload of the next frame of this kind.
fn next(end: &End, wanted: u8) -> Vec<u8> {
    loop {
        let header = Header::parse(&end.take(frame::HEADER_SIZE)).unwrap();
        let payload = end.take(header.length);
        if header.kind == wanted {
            return payload;
        }
    }
}

fn post() -> Request<()> {
    Request::post("http://app/call").header("te", "trailers").body(()).unwrap()
}

#[tokio::test]
async fn a_stream_passes_both_ways_with_its_trailers_and_one_that_is_stalled_stops_only_itself() {
    let proxied = Proxied::new();
    let (mut client, mut calls) = connect(&proxied).await;
    let (_unread, _) = client.send_request(post(), true).unwrap();
    let mut flood = calls.recv().await.unwrap().1.send_response(Response::new(()), false).unwrap();
    let mut sent = 0;
    loop {
        flood.reserve_capacity(1 << 14);
        let Ok(Some(Ok(room))) = timeout(Duration::from_millis(500), poll_fn(|cx| flood.poll_capacity(cx))).await
        else {
            break;
        };
        flood.send_data(vec![0; room].into(), false).unwrap();
        sent += room;
        assert!(sent < 1 << 20, "flow control is lost");
    }

    let (response, mut upload) = client.send_request(post(), false).unwrap();
    let (mut request, mut respond) = calls.recv().await.unwrap();
    assert_eq!((request.uri(), request.headers()), (post().uri(), post().headers()));
    let mut download = respond.send_response(Response::new(()), false).unwrap();
    let mut response = response.await.unwrap();
    let trailers = HeaderMap::from_iter([("grpc-status".parse().unwrap(), 0.into())]);
    for (from, to) in [(&mut upload, request.body_mut()), (&mut download, response.body_mut())] {
        from.send_data("message".into(), false).unwrap();
        assert_eq!(to.data().await.unwrap().unwrap(), "message");
        from.send_trailers(trailers.clone()).unwrap();
        assert!(to.data().await.is_none());
        assert_eq!(to.trailers().await.unwrap().as_ref(), Some(&trailers));
    }
}

#[tokio::test]
async fn a_reset_passes_either_way_and_is_never_taken_for_an_end() {
    let proxied = Proxied::new();
    let (mut client, mut calls) = connect(&proxied).await;
    for ended in [false, true] {
        let (_response, mut upload) = client.send_request(post(), ended).unwrap();
        let (mut request, mut respond) = calls.recv().await.unwrap();
        upload.send_reset(Reason::CANCEL);
        assert_eq!(poll_fn(|cx| respond.poll_reset(cx)).await.unwrap(), Reason::CANCEL);
        assert!(ended || request.body_mut().data().await.unwrap().is_err());
    }
    let (response, _) = client.send_request(post(), true).unwrap();
    calls.recv().await.unwrap().1.send_reset(Reason::ENHANCE_YOUR_CALM);
    assert_eq!(response.await.unwrap_err().reason(), Some(Reason::ENHANCE_YOUR_CALM));
}

#[tokio::test]
async fn each_stream_that_the_app_resets_is_counted_before_its_head_or_after() {
    let proxied = Proxied::new();
    let (mut client, mut calls) = connect(&proxied).await;
    let (response, _) = client.send_request(post(), true).unwrap();
    calls.recv().await.unwrap().1.send_reset(Reason::INTERNAL_ERROR);
    response.await.unwrap_err();
    assert_eq!(proxied.status()["proxy"]["errors"]["stream"], 1);

    let (response, _) = client.send_request(post(), true).unwrap();
    let mut download = calls.recv().await.unwrap().1.send_response(Response::new(()), false).unwrap();
    let mut response = response.await.unwrap();
    download.send_reset(Reason::INTERNAL_ERROR);
    response.body_mut().data().await.unwrap().unwrap_err();
    assert_eq!(proxied.status()["proxy"]["errors"]["stream"], 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stop_sends_two_goaways_and_a_stream_that_crossed_the_first_is_served() {
    let proxied = Proxied::new();
    let (client, app) = proxied.connect();
    let mut calls = serve(app);
    let next = |wanted| next(&client, wanted);
    let get = |stream| client.send(get(stream));
    client.send(preface());
    get(1);
    let first = calls.recv().await.unwrap().1;

    let mut hook = proxied.stop();
    assert_eq!(next(GOAWAY), b"\x7f\xff\xff\xff\0\0\0\0");
    let ping = next(PING);
    get(3);
    client.send(frame::encode(PING, frame::ACK, 0, &ping));
    // A client may answer a ping ahead of the requests that it has queued.
    assert!(client.is_quiet_for(Duration::from_millis(300)));
    get(5);

    for mut respond in [first, calls.recv().await.unwrap().1, calls.recv().await.unwrap().1] {
        tokio::time::sleep(Duration::from_millis(700)).await;
        assert!(hook.is_running());
        respond.send_response(Response::new(()), true).unwrap();
        next(HEADERS);
    }
    assert_eq!(next(GOAWAY), b"\0\0\0\x05\0\0\0\0");
    assert!(client.rest().is_empty() && hook.succeeds());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn streams_that_are_subscriptions_are_not_waited_for_and_a_call_beside_them_is() {
    let proxied = Proxied::with(|plan| plan.shutdown.limits.timeout = Duration::from_secs(2));
    let mut connections = Vec::new();
    for has_a_call in [false, true] {
        let (mut client, mut calls) = connect(&proxied).await;
        let (watch, _) = client.send_request(post(), true).unwrap();
        let mut updates = calls.recv().await.unwrap().1.send_response(Response::new(()), false).unwrap();
        tokio::spawn(async move {
            while updates.send_data("update".into(), false).is_ok() {
                tokio::time::sleep(Duration::from_millis(250)).await;
            }
        });
        let call = has_a_call.then(|| client.send_request(post(), true).unwrap());
        connections.push((client, calls, watch, call));
    }
    tokio::time::sleep(Duration::from_secs(8)).await;
    assert!(proxied.stop().succeeds());
    let report = proxied.pod.report();
    assert_eq!((report.handed_over.count, report.cut_off.count), (2, 1), "{report:?}");
}

#[test]
fn after_an_upgrade_to_h2c_frames_pass_as_they_are_and_a_stop_still_sheds_the_connection() {
    let proxied = Proxied::new();
    let (client, app) = proxied.connect();
    client.pass(
        "GET / HTTP/1.1\r\nConnection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: \r\n\r\n",
        &app,
    );
    app.pass([&b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: h2c\r\n\r\n"[..], &settings()].concat(), &client);
    client.pass([preface(), frame::encode(0xfa, 0xff, 7, b"unknown"), get(3)].concat(), &app);
    proxied.in_flight(2);

    let status_200 = |stream| frame::encode(HEADERS, END_HEADERS, stream, b"\x88");
    app.pass([status_200(1), frame::encode(DATA, END_STREAM | frame::PADDED, 1, b"\x01ok\0")].concat(), &client);
    proxied.in_flight(1);
    let hook = proxied.stop();
    client.send(frame::encode(PING, frame::ACK, 0, &next(&client, PING)));
    app.pass([status_200(3), frame::encode(DATA, END_STREAM, 3, b"")].concat(), &client);
    client.expect(frame::go_away(3, 0));
    assert!(client.rest().is_empty() && app.rest().is_empty() && hook.succeeds());
}

#[test]
fn a_stop_waits_for_a_slow_reader_that_sends_frames_long_after_the_app_is_done() {
    let proxied = Proxied::new();
    let (client, app) = proxied.connect();
    socket2::SockRef::from(&client.0).set_recv_buffer_size(4096).unwrap();
    client.pass([preface(), get(1)].concat(), &app);
    app.pass([settings(), frame::encode(HEADERS, END_HEADERS, 1, b"\x88")].concat(), &client);
    let hook = proxied.stop();
    client.send(frame::encode(PING, frame::ACK, 0, &next(&client, PING)));
    let part = |flags| frame::encode(DATA, flags, 1, &[b'x'; 15_000]);
    let body = [part(0).repeat(5), part(END_STREAM)].concat();
    app.send(&body);

    std::thread::sleep(Duration::from_secs(3));
    client.send(frame::encode(8, 0, 0, &15_000_u32.to_be_bytes()));
    client.expect([body, frame::go_away(1, 0)].concat());
    assert!(hook.succeeds());
}

#[test]
fn requests_that_grow_with_the_callers_address_are_read_only_as_the_app_takes_them() {
    let proxied = Proxied::with(|plan| plan.proxy[0].client_address = Some(ClientAddress::XForwardedFor));
    let (client, app) = proxied.connect();
    let request = |stream, fields: &[u8]| frame::encode(HEADERS, END_HEADERS | END_STREAM, stream, fields);
    // The first puts a field of 4,000 bytes in the table, and each of the others names it 16 times.
    let first = request(1, &[&b"\x40\x01a\x7f\xa1\x1e"[..], &[b'x'; 4000]].concat());
    let others = (1..1000).flat_map(|number| request(2 * number + 1, &[0xbe; 16]));
    client.send([preface(), first, others.collect()].concat());
    app.expect(preface());
    std::thread::sleep(Duration::from_millis(500));
    assert!(proxied.status()["proxy"]["inFlight"].as_u64().unwrap() < 200);
    (0..1000).for_each(|_| drop(next(&app, HEADERS)));
}

#[test]
fn a_client_that_comes_back_in_a_stop_is_told_to_go_just_after_a_request() {
    let proxied = Proxied::with(|plan| plan.shutdown.limits.min_wait = plan.shutdown.limits.timeout);
    let _hook = proxied.stop();
    let (client, app) = proxied.connect();
    client.pass(preface(), &app);
    app.pass(settings(), &client);
    for stream in (1..).step_by(2) {
        client.pass(get(stream), &app);
        app.send(frame::encode(HEADERS, END_HEADERS | END_STREAM, stream, b"\x88"));
        if client.take(10)[3] == GOAWAY {
            break;
        }
    }
    assert!(app.is_quiet_for(Duration::from_millis(100)));
}

#[tokio::test]
async fn the_callers_address_joins_those_that_the_request_has_in_every_stream() {
    let proxied = Proxied::with(|plan| plan.proxy[0].client_address = Some(ClientAddress::XForwardedFor));
    let (mut client, mut calls) = connect(&proxied).await;
    let long = "x".repeat(40_000);
    for _ in 0..3 {
        let request = Request::get("http://app/").header("x-forwarded-for", "10.0.0.1").header("a", &long);
        let (_response, mut upload) = client.send_request(request.body(()).unwrap(), false).unwrap();
        let (mut request, _respond) = calls.recv().await.unwrap();
        let hops = Vec::from_iter(request.headers().get_all("x-forwarded-for"));
        assert!(hops == ["10.0.0.1, 127.0.0.1"] && request.headers()["a"] == long, "{hops:?}");
        upload.send_trailers(post().headers().clone()).unwrap();
        assert_eq!(request.body_mut().trailers().await.unwrap().as_ref(), Some(post().headers()));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_event_stream_ends_cleanly_and_is_cancelled_at_the_app() {
    let proxied = Proxied::with(|plan| {
        plan.shutdown.limits.timeout = Duration::from_secs(6);
        plan.shutdown.limits.close_streams = Duration::from_secs(3);
    });
    let (mut client, mut calls) = connect(&proxied).await;
    let (response, _) = client.send_request(post(), true).unwrap();
    let head = Response::builder().header("content-type", "text/event-stream").body(()).unwrap();
    let mut events = calls.recv().await.unwrap().1.send_response(head, false).unwrap();
    events.send_data("data: a\n\n".into(), false).unwrap();
    let mut body = response.await.unwrap().into_body();
    let hook = proxied.stop();
    let mut received = Vec::new();
    while let Some(part) = body.data().await {
        received.extend(part.unwrap());
    }
    assert_eq!(received, b"data: a\n\n");
    assert_eq!(poll_fn(|cx| events.poll_reset(cx)).await.unwrap(), Reason::CANCEL);
    assert!(hook.succeeds() && proxied.pod.report().cut_off.is_empty());
}
