//! What the proxy can't follow goes to the app untouched, or is refused where a policy rules that out.

use crate::proxied::{GET, OK, Proxied};
use lull_plan::{ClientAddress, Protocol};

const SMUGGLED: &str = "0\r\n\r\nGET /hidden HTTP/1.1\r\nX-Forwarded-For: 10.9.9.9\r\n\r\n";

/// Each with the status that refuses it.
fn unclear_requests() -> [(String, &'static str); 7] {
    [
        ("nonsense\r\n\r\n".into(), "400"),
        ("GET / HTTP/1.1\r\nno colon\r\n\r\n".into(), "400"),
        ("GET / HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n".into(), "400"),
        ("POST / HTTP/1.1\r\nTransfer-Encoding: gzip\r\n\r\n".into(), "400"),
        (format!("POST / HTTP/1.1\r\nContent-Length: 57\r\nTransfer-Encoding: chunked\r\n\r\n{SMUGGLED}"), "400"),
        (format!("POST / HTTP/1.1\r\nContent-Length: 57\r\nTransfer-Encoding : chunked\r\n\r\n{SMUGGLED}"), "400"),
        (format!("GET / HTTP/1.1\r\nA: {}", "a".repeat(70_000)), "431"),
    ]
}

#[test]
fn an_unclear_request_reaches_the_app_as_it_is_and_nothing_after_it_is_read_or_changed() {
    let proxied = Proxied::with(|plan| plan.shutdown.limits.min_wait = plan.shutdown.limits.timeout);
    let tunnels = unclear_requests().map(|(request, _)| {
        let (client, app) = proxied.used();
        client.pass(request, &app);
        (client, app)
    });
    proxied.pod.wait_for("/metrics", &format!("lull_agent_proxy_errors_total{{kind=\"request\"}} {}\n", tunnels.len()));
    let _hook = proxied.stop();
    for (client, app) in tunnels {
        app.pass(OK.repeat(2), &client);
        client.pass(GET, &app);
    }
}

#[test]
fn an_unclear_response_reaches_the_client_as_it_is() {
    let proxied = Proxied::new();
    for response in [
        "HTTP/1.1 200 OK\r\n\r\nuntil the close",
        "what?",
        "HTTP/1.1 200 OK\r\nunfinished",
        "HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\ntoo long",
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\na\n0\n\n",
    ] {
        let (client, app) = proxied.connect();
        client.pass(GET, &app);
        app.send(response);
        drop(app);
        assert_eq!(client.rest(), response);
    }
}

#[test]
fn with_protocol_http_or_the_callers_address_an_unclear_request_is_refused_and_never_reaches_the_app() {
    for proxied in [
        Proxied::with(|plan| plan.proxy[0].protocol = Protocol::Http),
        Proxied::with(|plan| plan.proxy[0].client_address = Some(ClientAddress::XForwardedFor)),
    ] {
        for (request, status) in unclear_requests() {
            let (client, app) = proxied.connect();
            client.send(GET);
            app.head();
            app.pass(OK, &client);
            client.send(request);
            assert_eq!((&client.rest()[9..12], app.rest().as_str()), (status, ""));
        }
    }
}

#[test]
fn with_protocol_http_a_bad_chunk_ends_its_request_and_bare_line_feeds_are_mended() {
    let proxied = Proxied::with(|plan| plan.proxy[0].protocol = Protocol::Http);
    let (client, app) = proxied.connect();
    client.pass("PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1;", &app);
    client.send(format!("\na\r\n{SMUGGLED}"));
    assert_eq!((&client.rest()[9..12], app.rest().as_str()), ("400", ""));

    let (client, app) = proxied.connect();
    client.send(GET.replace('\r', ""));
    app.expect(GET);
    app.pass(OK, &client);
    client.pass(format!("GET /\"é HTTP/1.1\r\nA: {}\r\n{}\r\n", "a".repeat(60_000), "B: b\r\n".repeat(200)), &app);
    app.send("what?\r\n\r\n");
    assert!(client.rest().starts_with("HTTP/1.1 502"));
}

#[test]
fn a_catch_all_answer_to_connect_opens_no_tunnel_that_would_hide_the_callers_address() {
    let proxied = Proxied::with(|plan| plan.proxy[0].client_address = Some(ClientAddress::XForwardedFor));
    let (client, app) = proxied.connect();
    client.send("CONNECT app:80 HTTP/1.1\r\n\r\n");
    app.head();
    app.send(OK);
    assert_eq!((&client.rest()[9..12], app.rest().as_str()), ("502", ""));
}
