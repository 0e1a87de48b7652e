//! The briefs that an agent takes, and those that it doesn't.

use crate::pod::{NEVER, Pod, plan, until};
use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::prelude::{BASE64_STANDARD, Engine};
use lull_plan::{Limits, WaitEnd, names::BRIEF_FILE};
use serde_json::{Value, json};
use std::{
    fs,
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    time::Duration,
};

const UID: &str = "this-pod";

/// A pod that only a brief can release, since its stop waits for ten minutes.
fn start(app: &TcpListener, key: &Ed25519KeyPair) -> Pod {
    let mut plan = plan(app);
    let long = Duration::from_secs(600);
    plan.shutdown.limits = Limits { min_wait: long, max_wait: long, ..plan.shutdown.limits };
    plan.shutdown.thin_wait = long;
    let pod = Pod::start_with(&plan, &["--pod-uid", UID, "--brief-key", &BASE64_STANDARD.encode(key.public_key())]);
    pod.wait_for("/readyz", "UP");
    pod
}

fn brief(changes: Value) -> String {
    let mut brief = json!({"version": 1, "pod": UID, "irreplaceable": "ForAllServices", "graceMs": 2000});
    brief.as_object_mut().unwrap().extend(changes.as_object().cloned().unwrap());
    brief.to_string()
}

fn unusable_briefs() -> [(String, &'static str); 4] {
    [
        (brief(json!({"pod": "another-pod"})), "it is for another pod"),
        (brief(json!({"version": 2})), "needs a newer release"),
        (brief(json!({"padding": "x".repeat(5000)})), "more than 4096 bytes"),
        ("{".into(), "EOF"),
    ]
}

/// Returns the status of the answer.
fn post(pod: &Pod, body: &str, key: Option<&Ed25519KeyPair>) -> String {
    let signature = key.map(|key| BASE64_STANDARD.encode(key.sign(body.as_bytes()))).unwrap_or_default();
    let mut stream = TcpStream::connect(("127.0.0.1", pod.port)).unwrap();
    let head = format!("POST /brief HTTP/1.1\r\nlull-signature: {signature}\r\ncontent-length: {}", body.len());
    stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).unwrap();
    let mut line = [0; 12];
    stream.read_exact(&mut line).unwrap();
    String::from_utf8_lossy(&line[9..]).into()
}

fn status(pod: &Pod) -> String {
    pod.ask("GET /status HTTP/1.1")
}

#[test]
fn the_annotation_is_followed_and_one_that_is_missing_or_unusable_leaves_the_plan() {
    let app = TcpListener::bind("127.0.0.1:0").unwrap();
    let pod = start(&app, &Ed25519KeyPair::generate().unwrap());
    assert!(!status(&pod).contains("dropped"));
    let annotate = |text: &str| {
        fs::write(pod.dir().join("next"), text).unwrap();
        fs::rename(pod.dir().join("next"), pod.dir().join(BRIEF_FILE)).unwrap();
    };
    for (unusable, why) in unusable_briefs() {
        annotate(&brief(json!({})));
        pod.wait_for("/status", "OnlyPod");
        annotate(&unusable);
        let page = pod.wait_for("/status", "lull.dev/brief is not used");
        assert!(page.contains(why) && !page.contains("dropped"), "{page}");
    }
    annotate("");
    until(|| (!status(&pod).contains("lull.dev/brief")).then_some(()));
}

#[test]
fn only_a_brief_that_the_operator_has_signed_for_this_pod_shortens_a_stop() {
    let app = TcpListener::bind("127.0.0.1:0").unwrap();
    let [operator, forger] = [(); 2].map(|()| Ed25519KeyPair::generate().unwrap());
    let pod = start(&app, &operator);
    let mut hook = pod.delete(NEVER, NEVER);
    pod.wait_for("/status", "Waiting");

    let genuine = brief(json!({"irreplaceable": null}));
    assert_eq!([None, Some(&forger)].map(|key| post(&pod, &genuine, key)), ["403"; 2]);
    assert_eq!(unusable_briefs().map(|(body, _)| post(&pod, &body, Some(&operator))), ["422", "422", "413", "422"]);
    assert!(hook.is_running() && !status(&pod).contains("dropped"));

    assert_eq!(post(&pod, &genuine, Some(&operator)), "200");
    assert!(hook.succeeds());
    assert_eq!(pod.report().wait_ended, Some(WaitEnd::Deadline));
}
