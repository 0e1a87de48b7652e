//! The proxy counts every error, and at debug level tells the story of each connection.

use crate::{
    pod::until,
    proxied::{End, GET, OK, Proxied},
};
use lull_plan::{LogLevel, Protocol};
use rlimit::{Resource, prlimit};
use serde_json::{Value, json};
use std::{io::Read, time::Duration};

/// Waits until every client's connection has closed, and then checks that these errors are all that were counted.
#[track_caller]
fn assert_errors(proxied: &Proxied, counted: &[(&str, u64)]) {
    until(|| (proxied.status()["proxy"]["connections"] == 0).then_some(()));
    let mut expected =
        json!({"accept": 0, "connect": 0, "client": 0, "app": 0, "request": 0, "response": 0, "stream": 0});
    for &(kind, count) in counted {
        expected[kind] = count.into();
    }
    assert_eq!(proxied.status()["proxy"]["errors"], expected);

    let metrics = proxied.pod.wait_for("/metrics", "# EOF");
    for (kind, count) in expected.as_object().unwrap() {
        assert!(metrics.contains(&format!("lull_agent_proxy_errors_total{{kind=\"{kind}\"}} {count}\n")), "{metrics}");
    }
}

#[test]
fn connections_that_end_well_count_no_error() {
    let proxied = Proxied::new();
    drop(proxied.used());
    drop(proxied.connect());
    let (client, app) = proxied.connect();
    client.pass(b"\x16\x03", &app);
    drop((client, app));
    assert_errors(&proxied, &[]);
}

#[test]
fn a_malformed_request_and_a_malformed_response_are_counted_apart() {
    let proxied = Proxied::with(|plan| plan.proxy[0].protocol = Protocol::Http);
    let (client, _app) = proxied.connect();
    client.send("GET / HTTP/1.1\r\nno colon\r\n\r\n");
    assert!(client.rest().contains("400"));
    drop(client);
    assert_errors(&proxied, &[("request", 1)]);

    let (client, app) = proxied.connect();
    client.pass(GET, &app);
    app.send("what?\r\n\r\n");
    assert!(client.rest().contains("502"));
    drop(client);
    assert_errors(&proxied, &[("request", 1), ("response", 1)]);
}

#[test]
fn an_answer_that_is_missing_or_cut_and_a_reset_in_a_tunnel_are_the_apps_errors() {
    let proxied = Proxied::new();
    for answer in ["", "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\no"] {
        let (client, app) = proxied.connect();
        client.pass(GET, &app);
        app.pass(answer, &client);
        drop(app);
        assert_eq!(client.rest(), "");
    }
    let (client, app) = proxied.connect();
    client.pass(b"\x16\x03", &app);
    app.reset();
    assert_errors(&proxied, &[("app", 3)]);
}

#[test]
fn a_client_that_resets_or_leaves_in_the_middle_of_a_request_is_not_blamed_on_the_app() {
    let proxied = Proxied::new();
    for sent in [&b""[..], GET.as_bytes(), b"\x16\x03"] {
        let (client, app) = proxied.connect();
        client.pass(sent, &app);
        client.reset();
        until(|| (proxied.status()["proxy"]["connections"] == 0).then_some(()));
    }
    assert_errors(&proxied, &[("client", 3)]);

    for sent in [GET, "PUT / HTTP/1.1\r\nContent-Length: 4\r\n\r\nha"] {
        let (client, app) = proxied.connect();
        client.pass(sent, &app);
        drop(client);
        assert_eq!(app.rest(), "");
    }
    assert_errors(&proxied, &[("client", 5)]);
}

#[test]
fn an_app_that_does_not_listen_is_counted_for_each_client() {
    let proxied = Proxied::new();
    // A listener that was only dropped could live on in a child that another test has just forked.
    rustix::net::shutdown(&proxied.app, rustix::net::Shutdown::Read).unwrap();
    for _ in 0..2 {
        // The reset may come as early as the connect.
        let client = std::net::TcpStream::connect(("127.0.0.1", proxied.pod.proxy_port));
        client.and_then(|mut client| client.read(&mut [0])).unwrap_err();
    }
    assert_errors(&proxied, &[("connect", 2)]);
}

#[test]
fn a_lack_of_files_is_warned_of_once_and_counted_and_the_client_is_served_when_it_ends() {
    const WARNING: &str = "the proxy can't accept a connection";
    let proxied = Proxied::new();
    let agent = proxied.pod.agent.0.id().cast_signed();
    let mut soft = 0;
    let mut hard = 0;
    prlimit(agent, Resource::NOFILE, None, Some((&mut soft, &mut hard))).unwrap();
    prlimit(agent, Resource::NOFILE, Some((0, hard)), None).unwrap();
    let client = proxied.client();
    client.send(GET);
    until(|| proxied.pod.log().contains(WARNING).then_some(()));
    assert!(client.is_quiet_for(Duration::from_millis(500)));

    prlimit(agent, Resource::NOFILE, Some((soft, hard)), None).unwrap();
    let app = proxied.accept();
    app.expect(GET);
    app.pass(OK, &client);
    assert_ne!(proxied.status()["proxy"]["errors"]["accept"], 0);
    assert_eq!(proxied.pod.log().matches(WARNING).count(), 1);
}

/// Waits for this client's connection to close, and returns the lines that were logged in its span.
fn story_of(proxied: &Proxied, client: &End) -> Vec<Value> {
    let peer = client.0.local_addr().unwrap().to_string();
    until(|| {
        let log = proxied.pod.log();
        let lines = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let story: Vec<Value> = lines.filter(|line| line["span"]["peer"] == peer).collect();
        (story.last()?["message"] == "closed").then_some(story)
    })
}

fn messages(story: &[Value]) -> Vec<&str> {
    story.iter().map(|line| line["message"].as_str().unwrap()).collect()
}

#[test]
fn at_debug_each_connection_has_a_span_that_quotes_nothing_of_its_messages() {
    let proxied = Proxied::with(|plan| {
        plan.log_level = Some(LogLevel::Debug);
        plan.proxy[0].protocol = Protocol::Http;
    });
    let (malformed, _app) = proxied.connect();
    malformed.send("GET /secret?secret HTTP/1.1\r\nsecret\r\n\r\n");
    let story = story_of(&proxied, &malformed);
    assert_eq!(messages(&story), ["opened", "connected to the app", "sniffed", "failed", "closed"]);
    assert_eq!(story[3]["kind"], "request");

    let (client, app) = proxied.connect();
    client.pass("PUT /secret?secret HTTP/1.1\r\nCookie: secret\r\nContent-Length: 6\r\n\r\nsecret", &app);
    let _hook = proxied.stop();
    app.send("HTTP/1.1 200 OK\r\nSet-Cookie: secret\r\nContent-Length: 6\r\n\r\nsecret");
    let story = story_of(&proxied, &client);
    assert_eq!(
        messages(&story),
        ["opened", "connected to the app", "sniffed", "shed with Connection: close", "closed"]
    );
    assert_eq!(story[4]["why"], "Finished");
    assert_eq!(story[4]["span"]["protocol"], "Http1");
    assert_eq!(story[4]["span"]["port"], proxied.app.local_addr().unwrap().port());
    assert!(!proxied.pod.log().contains("secret"));
}
