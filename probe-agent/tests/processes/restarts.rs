//! What shows that a stop is a restart. The agent's own hook never comes in these tests.

use crate::pod::{NEVER, Pod, plan};
use lull_plan::Liveness;
use std::{
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    thread::sleep,
    time::Duration,
};

const REQUEST: &[u8] = b"GET /a-request-of-the-usual-size HTTP/1.1\r\nHost: app\r\n\r\n";

/// A pod that gives work in flight ten minutes in a deletion, and no time in a restart.
fn probed_pod(app: &TcpListener) -> Pod {
    let mut plan = plan(app);
    plan.shutdown.restart_limits.timeout = Duration::ZERO;
    let port = app.local_addr().unwrap().port();
    plan.containers[0].liveness = Some(Liveness { port, period: Duration::from_secs(10) });
    plan.containers[0].probe_grace_seconds = Some(1000);
    let pod = Pod::ready(&plan);
    // This shows the agent where the kubelet is.
    assert!(pod.ask("GET /kubelet HTTP/1.1\r\nUser-Agent: kube-probe/1.34").starts_with("HTTP/1.1 200"));
    pod
}

fn send_request(app: &TcpListener) -> TcpStream {
    let mut client = TcpStream::connect(app.local_addr().unwrap()).unwrap();
    client.write_all(REQUEST).unwrap();
    client
}

/// The kubelet waits for its probe's timeout, and then closes the connection.
fn probe_and_give_up(app: &TcpListener) {
    let _kubelet = send_request(app);
    sleep(Duration::from_secs(1));
}

#[test]
fn a_hung_app_is_released_on_the_limits_of_a_restart() {
    let app = TcpListener::bind("127.0.0.1:0").unwrap();
    let pod = probed_pod(&app);
    let _stuck_client = send_request(&app);
    probe_and_give_up(&app);

    assert!(pod.hold(NEVER, NEVER).succeeds());
    pod.wait_for("/status", r#""restart":true,"finished":true"#);
    assert_eq!(pod.termination_message(), "");
}

#[test]
fn a_probe_that_was_answered_late_does_not_shorten_the_drain() {
    let app = TcpListener::bind("127.0.0.1:0").unwrap();
    let pod = probed_pod(&app);
    probe_and_give_up(&app);
    drop(app.accept().unwrap());
    let _slow_client = send_request(&app);
    let (mut server, _) = app.accept().unwrap();
    server.read_exact(&mut [0; REQUEST.len()]).unwrap();

    let mut hook = pod.hold(NEVER, NEVER);
    pod.wait_for("/status", r#""phase":"Draining""#);
    sleep(Duration::from_secs(3));
    assert!(hook.is_running());
    drop(server);
    assert!(hook.succeeds() && pod.report().cut_off.is_empty());
}
