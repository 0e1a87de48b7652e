//! What a stop does to connections through the proxy.

use crate::{
    pod::until,
    proxied::{End, GET, OK, Proxied},
};
use lull_plan::{Plan, WaitEnd};
use rustix::process::Signal;
use std::time::{Duration, Instant};

const LONG: Duration = Duration::from_secs(600);
const A_WHILE: Duration = Duration::from_millis(1500);

fn wait_for(time: Duration) -> impl FnOnce(&mut Plan) {
    move |plan| {
        plan.shutdown.limits.min_wait = time;
        plan.shutdown.limits.max_wait = time;
    }
}

fn upgraded(proxied: &Proxied) -> (End, End) {
    let (client, app) = proxied.connect();
    client.pass("GET / HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n", &app);
    app.pass("HTTP/1.1 101 Switching Protocols\r\nUpgrade: WebSocket\r\n\r\n", &client);
    (client, app)
}

#[test]
fn during_the_wait_an_idle_connection_stays_and_its_next_response_closes_it() {
    let proxied = Proxied::with(wait_for(LONG));
    let (client, app) = proxied.used();
    let _hook = proxied.stop();
    assert!(app.rest().is_empty() && client.is_quiet_for(A_WHILE));

    client.send(GET);
    let app = proxied.accept();
    app.expect(GET);
    app.send("HTTP/1.1 200 OK\r\nConnection: keep-alive\r\nKeep-Alive: timeout=5\r\nContent-Length: 2\r\n\r\nok");
    let head = client.head();
    assert!(head.contains("Connection: close") && !head.to_lowercase().contains("keep-alive"), "{head}");
    assert_eq!(client.rest(), "ok");
}

#[test]
fn after_the_wait_idle_connections_close_and_work_that_looks_idle_holds_the_pod() {
    let proxied = Proxied::new();
    let (idle, _) = proxied.used();
    let (client, app) = proxied.connect();
    client.pass(GET, &app);
    app.pass("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\no", &client);
    let mut hook = proxied.stop();
    assert_eq!(idle.rest(), "");

    // Without the proxy, a drain would give up on this paused response after 5 s.
    assert!(client.is_quiet_for(Duration::from_secs(6)) && hook.is_running());
    app.pass("k", &client);
    assert!(hook.succeeds() && proxied.pod.report().cut_off.is_empty());
}

#[test]
fn a_response_that_the_client_has_yet_to_take_holds_the_pod() {
    let proxied = Proxied::new();
    let (client, app) = proxied.connect();
    client.pass(GET, &app);
    app.pass("HTTP/1.1 200 OK\r\nContent-Length: 150000\r\n\r\n", &client);
    app.send([b'x'; 150_000]);
    proxied.in_flight(0);
    let mut hook = proxied.stop();
    std::thread::sleep(Duration::from_secs(3));
    assert!(hook.is_running() && client.rest().len() == 150_000 && hook.succeeds());
}

#[test]
fn a_request_through_the_proxy_makes_the_stop_wait_for_a_silence() {
    let proxied = Proxied::with(|plan| plan.shutdown.limits.max_wait = LONG);
    let began = Instant::now();
    drop(proxied.used());
    assert!(proxied.stop().succeeds());
    assert_eq!(proxied.pod.report().wait_ended, Some(WaitEnd::Lull));
    assert!(began.elapsed() >= Duration::from_secs(10), "a single request is given ten seconds");
}

#[test]
fn listed_paths_and_bare_connects_are_not_traffic() {
    let proxied = Proxied::with(|plan| {
        plan.shutdown.limits.max_wait = LONG;
        plan.proxy[0].ignore_paths = vec!["/health".into(), "/debug/*".into()];
    });
    let held = ["/health?full", "/debug/wait"].map(|path| {
        let (client, app) = proxied.connect();
        client.pass(format!("GET {path} HTTP/1.1\r\n\r\n"), &app);
        (client, app)
    });
    drop(proxied.connect());
    assert!(proxied.stop().succeeds());
    assert_eq!(proxied.pod.report().wait_ended, Some(WaitEnd::NoTraffic));

    held[0].1.send(OK);
    let (client, app) = proxied.connect();
    client.pass("GET /healthy HTTP/1.1\r\n\r\n", &app);
    proxied.pod.wait_for("/metrics", "lull_agent_proxy_arrivals_total 1\n");
}

/// A connection that the proxy can't read, on which the app has answered a request.
fn tunnel(proxied: &Proxied) -> (End, End) {
    let (client, app) = proxied.connect();
    client.pass(b"\x16\x03 a request", &app);
    // The kernel can't tell the order of two events within one of its ticks.
    std::thread::sleep(Duration::from_millis(30));
    app.pass(b"its answer", &client);
    (client, app)
}

fn event_stream(proxied: &Proxied, first: &str) -> (End, End) {
    let (client, app) = proxied.connect();
    client.pass(GET, &app);
    let head =
        "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream; charset=utf-8\r\nTransfer-Encoding: chunked\r\n\r\n";
    app.pass(format!("{head}{first}"), &client);
    (client, app)
}

fn with_timeout(seconds: u64) -> Proxied {
    Proxied::with(|plan| {
        plan.shutdown.limits.timeout = Duration::from_secs(seconds);
        plan.shutdown.limits.close_streams = LONG;
    })
}

#[test]
fn an_idle_tunnel_does_not_hold_the_pod() {
    let proxied = Proxied::new();
    let _pool = [(); 3].map(|()| tunnel(&proxied));
    assert!(proxied.stop().succeeds() && proxied.pod.report().cut_off.is_empty());
}

#[test]
fn the_agent_stays_for_what_the_app_sends_through_a_tunnel_as_it_exits() {
    let proxied = Proxied::new();
    let (client, app) = tunnel(&proxied);
    assert!(proxied.stop().succeeds());
    proxied.pod.agent.signal(Signal::TERM);
    std::thread::sleep(Duration::from_millis(700));
    app.send("goodbye");
    drop(app);
    assert_eq!(client.rest(), "goodbye");
}

#[test]
fn a_call_to_a_listed_path_or_a_probe_that_the_apps_exit_cuts_is_no_lost_request() {
    assert_eq!(lost_by_an_exit_during("GET /health HTTP/1.1\r\n\r\n"), 0);
    assert_eq!(lost_by_an_exit_during("GET / HTTP/1.1\r\nUser-Agent: kube-probe/1.34\r\n\r\n"), 0);
    assert_eq!(lost_by_an_exit_during("GET / HTTP/1.1\r\nUser-Agent: curl\r\n\r\n"), 1);
}

fn lost_by_an_exit_during(request: &str) -> u32 {
    let mut proxied = Proxied::with(|plan| {
        plan.proxy[0].ignore_paths = vec!["/health".into()];
        plan.shutdown.limits.timeout = Duration::from_secs(1);
    });
    let (client, app) = proxied.connect();
    client.pass(request, &app);
    assert!(proxied.stop().succeeds());
    drop(app);
    proxied.pod.wait_for("/metrics", "lull_agent_proxy_errors_total{kind=\"app\"} 1\n");
    proxied.pod.agent.signal(Signal::TERM);
    until(|| (!proxied.pod.agent.is_running()).then_some(()));
    proxied.pod.report().verdict.unwrap().cut
}

#[test]
fn a_tunnel_that_awaits_an_answer_holds_the_pod_and_is_named_by_its_client_at_the_limit() {
    let proxied = with_timeout(2);
    let (client, app) = proxied.connect();
    client.pass(b"\x16\x03 a request", &app);
    assert!(proxied.stop().succeeds());
    let name = format!("{} to :{}", client.0.local_addr().unwrap(), proxied.app.local_addr().unwrap().port());
    assert_eq!(proxied.pod.report().cut_off.words(), [name]);
}

#[test]
fn idle_websockets_close_between_messages_each_at_its_own_time() {
    let proxied = with_timeout(600);
    let (slow, slow_app) = upgraded(&proxied);
    slow_app.pass(b"\x81\x04ha", &slow);
    let sockets: Vec<_> = (0..200).map(|_| upgraded(&proxied)).collect();
    let began = Instant::now();
    let hook = proxied.stop();

    let closing = sockets.into_iter().map(|(client, app)| {
        std::thread::spawn(move || {
            client.expect(b"\x88\x02\x03\xe9");
            let closed = began.elapsed();
            client.pass(b"\x88\x82\0\0\0\0\x03\xe9", &app);
            app.send(b"\x88\x02\x03\xe9");
            drop(app);
            assert_eq!(client.rest(), "");
            closed
        })
    });
    let mut times: Vec<Duration> = closing.collect::<Vec<_>>().into_iter().map(|it| it.join().unwrap()).collect();
    times.sort();
    assert!(times[199] - times[0] > Duration::from_secs(1), "{times:?}");

    std::thread::sleep(Duration::from_millis(300));
    slow_app.send(b"lf\x81\x04more");
    slow.expect(b"lf\x88\x02\x03\xe9");
    drop(slow_app);
    assert!(hook.succeeds() && proxied.pod.report().cut_off.is_empty());
}

#[test]
fn event_streams_that_end_just_within_the_timeout_are_not_cut() {
    let proxied = with_timeout(6);
    let streams = [(); 10].map(|()| event_stream(&proxied, "9\r\ndata: a\n\n\r\n"));
    let hook = proxied.stop();
    std::thread::sleep(Duration::from_millis(4500));
    for (client, app) in streams {
        app.pass("9\r\ndata: z\n\n\r\n0\r\n\r\n", &client);
    }
    assert!(hook.succeeds() && proxied.pod.report().cut_off.is_empty());
}

#[test]
fn an_event_stream_that_outlasts_the_timeout_ends_after_a_whole_event_and_is_in_the_verdict() {
    let mut proxied = with_timeout(3);
    let (between, _app) = event_stream(&proxied, "9\r\ndata: a\n\n\r\n");
    let (within, app) = event_stream(&proxied, "9\r\ndata: a\r\n\r\n");
    let began = Instant::now();
    let hook = proxied.stop();
    between.expect("0\r\n\r\n");
    assert!(began.elapsed() >= Duration::from_secs(3));

    std::thread::sleep(Duration::from_millis(300));
    app.send("8\r\n\ndata: b\r\n");
    within.expect("1\r\n\n\r\n0\r\n\r\n");
    assert!(hook.succeeds());
    proxied.pod.agent.signal(Signal::TERM);
    until(|| (!proxied.pod.agent.is_running()).then_some(()));
    let verdict = proxied.pod.report().verdict.unwrap();
    assert_eq!((verdict.closed_streams, verdict.cut_streams), (2, 2));
}

#[test]
fn when_the_app_dies_its_idle_clients_are_closed_and_new_ones_are_reset() {
    let proxied = Proxied::new();
    let (client, app) = proxied.used();
    let Proxied { pod, app: listener } = proxied;
    drop((app, listener));
    assert_eq!(client.rest(), "");
    let mut refused = std::net::TcpStream::connect(("127.0.0.1", pod.proxy_port));
    assert!(refused.as_mut().map_or(true, |stream| std::io::Read::read(stream, &mut [0]).is_err()));
}
