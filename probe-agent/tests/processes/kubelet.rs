//! The kubelet's readiness probes, while other clients ask the same path from the same address.

use crate::pod::{Pod, plan};
use lull_plan::names::OUT_OF_SERVICE_FILE;
use std::{
    fs,
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    time::Duration,
};

const KUBELET: &str = "kube-probe/1.34";
/// Far less than the 25 s for which the agent holds a no in the pod's start.
const NOT_HELD: Duration = Duration::from_secs(15);

/// Returns `None` if the answer is held.
fn status_line(pod: &Pod, user_agent: &str) -> Option<String> {
    let mut stream = TcpStream::connect(("127.0.0.1", pod.port)).unwrap();
    stream.set_read_timeout(Some(NOT_HELD)).unwrap();
    write!(stream, "GET /kubelet HTTP/1.1\r\nUser-Agent: {user_agent}\r\n\r\n").unwrap();
    let mut line = [0; 12];
    stream.read_exact(&mut line).ok()?;
    Some(String::from_utf8_lossy(&line).into())
}

#[test]
fn the_kubelet_hears_at_once_that_the_pod_is_out_of_service_though_another_client_heard_it_first() {
    let app = TcpListener::bind("127.0.0.1:0").unwrap();
    let pod = Pod::ready(&plan(&app));
    assert_eq!(status_line(&pod, KUBELET).as_deref(), Some("HTTP/1.1 200"));

    fs::write(pod.dir().join(OUT_OF_SERVICE_FILE), "true").unwrap();
    pod.wait_for("/readyz", "OUT_OF_SERVICE");
    assert_eq!(status_line(&pod, "curl/8.5.0").as_deref(), Some("HTTP/1.1 503"));
    assert_eq!(status_line(&pod, KUBELET).as_deref(), Some("HTTP/1.1 503"));
}
