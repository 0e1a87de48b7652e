//! Streams that will never end, and monitors, through the proxy.

use crate::proxied::{End, GET, OK, Proxied};
use lull_plan::{Plan, WaitEnd};
use std::{
    io::Write,
    net::Shutdown,
    thread::{sleep, spawn},
    time::{Duration, Instant},
};

const TIMEOUT: Duration = Duration::from_secs(2);
/// Streams that have outlived three times the `timeout` are subscriptions.
const OLD: Duration = Duration::from_secs(8);
const EVENTS: &str = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n";
const EVENT: &str = "9\r\ndata: a\n\n\r\n";
const CHUNKED: &str = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
const LAST_CHUNK: &str = "0\r\n\r\n";
const MESSAGE: &[u8] = b"\x81\x02hi";
const CLOSE: &[u8] = b"\x88\x02\x03\xe9";

fn proxied(change: impl FnOnce(&mut Plan)) -> Proxied {
    Proxied::with(|plan| {
        plan.shutdown.limits.timeout = TIMEOUT;
        change(plan);
    })
}

/// The app sends `part` four times a second until its connection ends, or for a minute. Returns the client's end.
fn subscribe(proxied: &Proxied, request: &[u8], head: &str, part: &'static [u8]) -> End {
    let (client, app) = proxied.connect();
    client.pass(request, &app);
    app.pass(head, &client);
    spawn(move || {
        for _ in 0..240 {
            if (&app.0).write_all(part).is_err() {
                break;
            }
            sleep(Duration::from_millis(250));
        }
    });
    client
}

fn event_stream(proxied: &Proxied) -> End {
    subscribe(proxied, GET.as_bytes(), EVENTS, EVENT.as_bytes())
}

fn chunked_stream(proxied: &Proxied) -> End {
    subscribe(proxied, GET.as_bytes(), CHUNKED, EVENT.as_bytes())
}

fn name(client: &End, proxied: &Proxied) -> String {
    format!("{} to :{}", client.0.local_addr().unwrap(), proxied.app.local_addr().unwrap().port())
}

#[test]
fn subscriptions_that_the_proxy_cannot_end_are_left_open_and_not_waited_for() {
    let proxied = proxied(|_| {});
    let chunked = [(); 3].map(|()| chunked_stream(&proxied));
    let _tunnels = [(); 3].map(|()| subscribe(&proxied, b"\x16\x03 a request in TLS", "", b"a record"));
    sleep(OLD);
    assert!(proxied.stop().succeeds());
    let report = proxied.pod.report();
    assert_eq!((report.handed_over.count, report.cut_off.count), (6, 0), "{report:?}");
    // This is more than the app has sent so far.
    chunked[0].take(EVENT.len() * 60);
}

#[test]
fn event_streams_and_websockets_that_are_subscriptions_are_ended_politely() {
    let proxied = proxied(|_| {});
    let events = [(); 3].map(|()| event_stream(&proxied));
    let upgrade = b"GET / HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n";
    let upgraded = "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n\r\n";
    let sockets = [(); 3].map(|()| subscribe(&proxied, upgrade, upgraded, MESSAGE));
    sleep(OLD);
    let hook = proxied.stop();
    for client in events {
        let mut received = Vec::new();
        while !received.ends_with(LAST_CHUNK.as_bytes()) {
            received.extend(client.take(1));
        }
        assert!(received.ends_with(format!("\n\n\r\n{LAST_CHUNK}").as_bytes()));
    }
    for client in sockets {
        while client.take(MESSAGE.len()) != CLOSE {}
    }
    assert!(hook.succeeds());
    assert_eq!(proxied.pod.report().handed_over.count, 6);
}

#[test]
fn an_app_that_drains_itself_is_left_to_end_its_own_subscriptions() {
    let proxied = proxied(|plan| plan.shutdown.app_drains = true);
    let events = [(); 3].map(|()| event_stream(&proxied));
    sleep(OLD);
    assert!(proxied.stop().succeeds());
    // This is more than the app has sent so far.
    events[0].expect(EVENT.repeat(60));
}

#[test]
fn subscriptions_are_waited_for_if_the_policy_says_so() {
    let proxied = proxied(|plan| plan.shutdown.waits_for_subscriptions = true);
    let _clients = [(); 3].map(|()| chunked_stream(&proxied));
    sleep(OLD);
    assert!(proxied.stop().succeeds());
    let report = proxied.pod.report();
    assert_eq!((report.handed_over.count, report.cut_off.count), (0, 3), "{report:?}");
}

#[test]
fn a_trickling_answer_that_has_a_length_is_waited_for_beside_subscriptions() {
    let proxied = proxied(|_| {});
    let _subscribers = [(); 3].map(|()| chunked_stream(&proxied));
    let download = subscribe(&proxied, GET.as_bytes(), "HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n", b"part");
    sleep(OLD);
    assert!(proxied.stop().succeeds());
    assert_eq!(proxied.pod.report().cut_off.words(), [name(&download, &proxied)]);
}

#[test]
fn one_old_stream_may_be_a_long_answer_and_is_waited_for() {
    let proxied = proxied(|_| {});
    let client = chunked_stream(&proxied);
    sleep(OLD);
    assert!(proxied.stop().succeeds());
    assert_eq!(proxied.pod.report().cut_off.words(), [name(&client, &proxied)]);
}

/// Returns how many of three old streams are handed over, after the app has ended a fourth that was as old.
fn handed_over_after_an_end(client_leaves_first: bool) -> usize {
    let proxied = proxied(|_| {});
    let _others = [(); 3].map(|()| chunked_stream(&proxied));
    let (client, app) = proxied.connect();
    client.pass(GET, &app);
    app.pass(CHUNKED, &client);
    for _ in 0..OLD.as_secs() {
        app.pass(EVENT, &client);
        sleep(Duration::from_secs(1));
    }
    if client_leaves_first {
        client.0.shutdown(Shutdown::Write).unwrap();
        assert_eq!(app.rest(), "");
    }
    app.pass(LAST_CHUNK, &client);
    assert!(proxied.stop().succeeds());
    proxied.pod.report().handed_over.count
}

#[test]
fn streams_are_waited_for_if_the_app_has_ended_one_like_them() {
    assert_eq!(handed_over_after_an_end(false), 0);
}

#[test]
fn an_app_that_ends_a_stream_because_its_client_left_still_has_subscriptions() {
    assert_eq!(handed_over_after_an_end(true), 3);
}

#[test]
fn a_scraper_that_keeps_calling_through_the_proxy_does_not_prolong_the_wait() {
    const PERIOD: Duration = Duration::from_secs(5);
    let proxied = proxied(|plan| plan.shutdown.limits.max_wait = Duration::from_secs(15));
    let began = Instant::now();
    let mut hook = None;
    for scrape in 0..20 {
        sleep((PERIOD * scrape).saturating_sub(began.elapsed()));
        let (client, app) = proxied.connect();
        client.pass("GET /metrics HTTP/1.1\r\nHost: app\r\n\r\n", &app);
        app.send(OK);
        client.head();
        client.expect("ok");
        if scrape == 3 {
            hook = Some(proxied.stop());
        }
        if hook.as_mut().is_some_and(|hook| !hook.is_running()) {
            break;
        }
    }
    let report = proxied.pod.report();
    assert_ne!(report.wait_ended, Some(WaitEnd::MaxWait), "{report:?}");
    assert!(report.passed_over.words().concat().contains("monitor 127.0.0.1"), "{report:?}");
}
