//! Drains, hooks and probes, with no proxy.

use crate::pod::{HOOK, NEVER, Pod, plan, until};
use lull_plan::{Address, Check, Http, Probe, WaitEnd};
use rustix::process::Signal;
use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    process::Command,
    thread::sleep,
    time::{Duration, Instant},
};
use tempfile::TempDir;

const REQUEST: &[u8] = b"GET /a-request-of-the-usual-size HTTP/1.1\r\nHost: app\r\n\r\n";
const RESPONSE: &[u8] = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nServer: test\r\n\r\n";

/// Returns the client's end and the app's.
fn connect(app: &TcpListener, host: &str) -> (TcpStream, TcpStream) {
    let client = TcpStream::connect((host, app.local_addr().unwrap().port())).unwrap();
    let (server, _) = app.accept().unwrap();
    (client, server)
}

fn pass(bytes: &[u8], mut from: &TcpStream, mut to: &TcpStream) {
    from.write_all(bytes).unwrap();
    to.read_exact(&mut vec![0; bytes.len()]).unwrap();
}

#[test]
fn a_slow_request_in_the_same_jiffy_as_a_fast_one_is_held_past_the_benefit_of_doubt() {
    let app = TcpListener::bind("127.0.0.1:0").unwrap();
    let pod = Pod::ready(&plan(&app));
    let (client, server) = connect(&app, "127.0.0.1");
    for _ in 0..20 {
        pass(REQUEST, &client, &server);
        pass(RESPONSE, &server, &client);
    }
    pass(REQUEST, &client, &server);

    let mut hook = pod.delete(NEVER, NEVER);
    sleep(Duration::from_secs(7));
    assert!(hook.is_running());
    pass(RESPONSE, &server, &client);
    assert!(hook.succeeds() && pod.report().cut_off.is_empty());
}

#[test]
fn a_keep_alive_whose_last_request_was_answered_holds_nothing() {
    let app = TcpListener::bind("127.0.0.1:0").unwrap();
    let pod = Pod::ready(&plan(&app));
    let (client, server) = connect(&app, "127.0.0.1");
    for _ in 0..20 {
        pass(REQUEST, &client, &server);
        pass(RESPONSE, &server, &client);
    }
    assert!(pod.delete(NEVER, NEVER).succeeds() && pod.report().cut_off.is_empty());
}

#[test]
fn requests_over_ipv6_mapped_ipv4_and_half_closed_connections_are_all_seen_and_named() {
    let app = TcpListener::bind("[::]:0").unwrap();
    let mut plan = plan(&app);
    plan.shutdown.limits.timeout = Duration::from_secs(1);
    let pod = Pod::ready(&plan);
    let connections = ["::1", "127.0.0.1", "127.0.0.1"].map(|host| connect(&app, host));
    for (client, server) in &connections {
        pass(REQUEST, client, server);
    }
    connections[2].0.shutdown(std::net::Shutdown::Write).unwrap();

    assert!(pod.delete(NEVER, NEVER).succeeds());
    let mut named = pod.report().cut_off.words();
    let port = app.local_addr().unwrap().port();
    let mut expected = connections.each_ref().map(|(client, _)| format!("{} to :{port}", client.local_addr().unwrap()));
    named.sort();
    expected.sort();
    assert_eq!(named, expected);
}

#[test]
fn connections_too_brief_for_any_listing_keep_the_wait_going() {
    let app = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut plan = plan(&app);
    plan.shutdown.limits.max_wait = Duration::from_secs(600);
    let pod = Pod::ready(&plan);
    let call_for = |seconds: u64| {
        for _ in 0..seconds * 50 {
            let (client, server) = connect(&app, "127.0.0.1");
            pass(REQUEST, &client, &server);
            pass(RESPONSE, &server, &client);
            drop((client, server));
            sleep(Duration::from_millis(20));
        }
    };
    call_for(2);
    let mut hook = pod.delete(NEVER, NEVER);
    call_for(3);
    assert!(hook.is_running() && hook.succeeds());
    assert_eq!(pod.report().wait_ended, Some(WaitEnd::Lull));
}

#[test]
fn the_hook_holds_by_itself_for_a_dead_agent_and_gives_up_on_a_hung_one() {
    for (signal, fallback, limit) in [(Signal::KILL, "800ms", NEVER), (Signal::STOP, NEVER, "800ms")] {
        let pod = Pod::ready(&plan(&TcpListener::bind("127.0.0.1:0").unwrap()));
        pod.agent.signal(signal);
        let began = Instant::now();
        assert!(pod.delete(fallback, limit).succeeds() && began.elapsed() >= Duration::from_millis(800), "{signal:?}");
    }
}

#[test]
fn a_stop_whose_hook_is_killed_ends_and_is_reported_as_a_deletion_when_the_agent_gets_sigterm() {
    let app = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut plan = plan(&app);
    plan.shutdown.restart_limits.timeout = Duration::ZERO;
    let mut pod = Pod::ready(&plan);
    let (client, server) = connect(&app, "127.0.0.1");
    pass(REQUEST, &client, &server);

    // The agent's own hook never comes.
    let hook = pod.hold(NEVER, NEVER);
    pod.wait_for("/status", r#""phase":"Draining""#);
    hook.signal(Signal::KILL);
    pod.wait_for("/status", r#""restart":true,"finished":true"#);
    assert_eq!(pod.termination_message(), "");

    pod.agent.signal(Signal::TERM);
    assert!(until(|| pod.agent.0.try_wait().unwrap()).success());
    let report = pod.report();
    assert!(report.finished && !report.restart, "{report:?}");
}

#[test]
fn with_no_agent_the_hook_still_runs_the_containers_own_with_its_arguments_intact() {
    for (when, code) in [("--before", 0), ("--after", 7)] {
        let dir = TempDir::new().unwrap();
        let own = ["sh", "-c", r#"printf '%s|' "$@" >ran; exit 7"#, "sh", "a b", "", "$HOME"];
        let status =
            Command::new(HOOK).args(["hold", "app", "10ms", NEVER, when]).args(own).current_dir(&dir).status().unwrap();
        assert_eq!(
            (status.code(), std::fs::read_to_string(dir.path().join("ran")).unwrap()),
            (Some(code), "a b||$HOME|".into())
        );
    }
}

#[test]
fn an_http_probe_sends_its_headers_and_follows_redirects_only_on_the_same_host() {
    let app = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut plan = plan(&app);
    let address = Address { host: None, port: app.local_addr().unwrap().port() };
    let headers = [("Host", "web.example"), ("Accept", "")].map(|(name, value)| (name.into(), value.into())).into();
    plan.containers[0].readiness = Some(Probe {
        check: Check::HttpGet(Http { address, path: "a b?q=$(X)".into(), headers, ..Http::default() }),
        initial_delay: Duration::ZERO,
        period: Duration::from_secs(600),
        timeout: Duration::from_secs(60),
        success_threshold: 1,
        failure_threshold: 1,
    });
    let pod = Pod::start(&plan);
    let answer = |status: &str| {
        let mut stream = app.accept().unwrap().0;
        let head: Vec<String> =
            BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        write!(stream, "HTTP/1.1 {status}\r\nContent-Length: 0\r\n\r\n").unwrap();
        head.join("\n")
    };

    let head = answer("302 Found\r\nLocation: /next");
    assert!(
        head.starts_with("GET /a%20b?q=$(X) HTTP/1.1\n")
            && head.contains("Host: web.example")
            && !head.contains("Accept"),
        "{head}"
    );
    assert!(answer("500 Broken").starts_with("GET /next "));
    pod.wait_for("/status", "HTTP status 500");
    answer("302 Found\r\nLocation: http://elsewhere.invalid/");
    pod.wait_for("/readyz", "UP");
}

#[test]
fn the_port_is_read_only_refuses_oversized_heads_and_outlasts_idle_callers() {
    let pod = Pod::ready(&plan(&TcpListener::bind("127.0.0.1:0").unwrap()));
    let _idle: Vec<_> = (0..200).map(|_| TcpStream::connect(("127.0.0.1", pod.port)).unwrap()).collect();
    for path in ["/readyz", "/livez", "/status", "/metrics"] {
        assert!(pod.ask(&format!("GET {path} HTTP/1.1")).starts_with("HTTP/1.1 200"), "{path}");
        assert!(pod.ask(&format!("POST {path} HTTP/1.1")).starts_with("HTTP/1.1 405"), "{path}");
    }
    assert!(!pod.ask(&format!("GET /readyz HTTP/1.1\r\nX: {}", "x".repeat(100_000))).starts_with("HTTP/1.1 200"));
    let metrics = pod.wait_for("/metrics", "# EOF");
    assert!(
        metrics.contains("lull_agent_phase{phase=\"Serving\"} 1\n") && metrics.contains("lull_agent_ready 1\n"),
        "{metrics}"
    );
}
