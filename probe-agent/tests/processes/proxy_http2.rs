//! HTTP/2 through the proxy, frame by frame where the order matters.

use crate::proxied::{End, Proxied};
use h2::{Reason, RecvStream, client::SendRequest, server::SendResponse};
use http::{HeaderMap, Request, Response};
use hyper::body::Bytes;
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
    const HEADERS: u8 = 1;
    const PING: u8 = 6;
    const GOAWAY: u8 = 7;
    let proxied = Proxied::new();
    let (client, app) = proxied.connect();
    let mut calls = serve(app);
    let send = |kind: u8, flags: u8, stream: u8, payload: &[u8]| {
        client.send([&[0, 0, payload.len() as u8, kind, flags, 0, 0, 0, stream], payload].concat());
    };
    let next = |wanted: u8| loop {
        let head = client.take(9);
        let payload = client.take(usize::from(head[1]) << 8 | usize::from(head[2]));
        if head[3] == wanted {
            return payload;
        }
    };
    // GET http://a/, from HPACK's static table.
    let get = |stream: u8| send(HEADERS, 5, stream, b"\x82\x86\x84\x01\x01a");
    client.send("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");
    send(4, 0, 0, b"");
    get(1);
    let first = calls.recv().await.unwrap().1;

    let mut hook = proxied.stop();
    assert_eq!(next(GOAWAY), b"\x7f\xff\xff\xff\0\0\0\0");
    let ping = next(PING);
    get(3);
    send(PING, 1, 0, &ping);
    assert_eq!(next(GOAWAY), b"\0\0\0\x03\0\0\0\0");

    for mut respond in [first, calls.recv().await.unwrap().1] {
        tokio::time::sleep(Duration::from_secs(1)).await;
        assert!(hook.is_running());
        respond.send_response(Response::new(()), true).unwrap();
        next(HEADERS);
    }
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
