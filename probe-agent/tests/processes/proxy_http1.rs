//! The proxy is faithful to HTTP/1 and to plain TCP.

use crate::proxied::{End, GET, OK, Proxied};
use lull_plan::ClientAddress;
use rustix::process::Signal;
use std::{
    io::{ErrorKind, Read, Write},
    net::Shutdown,
    time::Duration,
};

const A_WHILE: Duration = Duration::from_millis(300);

#[test]
fn messages_arrive_byte_for_byte_on_one_connection() {
    let proxied = Proxied::new();
    let (client, app) = proxied.connect();
    for (request, response) in [
        (
            "GET /a%20b?q={x} HTTP/1.1\r\nhOsT: app\r\nSOAPAction: a\r\nA: 1\r\nA: 2\r\n\r\n",
            "HTTP/1.1 299 Quite Fine\r\nETag: x\r\nContent-Length: 1\r\n\r\nx",
        ),
        ("HEAD / HTTP/1.1\r\nHost: app\r\n\r\n", "HTTP/1.1 200 OK\r\nContent-Length: 1000\r\n\r\n"),
        ("POST / HTTP/1.1\r\nHost: app\r\nContent-Length: 3\r\n\r\nabc", "HTTP/1.1 204 No Content\r\n\r\n"),
        ("GET http://app/ HTTP/1.1\r\nHost: app\r\n\r\n", "HTTP/1.1 304 Not Modified\r\nETag: x\r\n\r\n"),
        (
            "PUT / HTTP/1.1\r\nTE: trailers\r\nTrailer: sum\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n0\r\nsum: 1\r\n\r\n",
            "HTTP/1.1 200 OK\r\nTrailer: sum\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\nsum: 2\r\n\r\n",
        ),
        (
            "GET /?f={\"a\":1}<`>é HTTP/1.1\r\nUpgrade: h2c\r\n\r\n",
            "HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 200 OK\r\nTrailer: sum\r\n\
             Transfer-Encoding: chunked\r\n\r\n02;x=y\r\nok\r\n0\r\nsum: 2\r\nunannounced: 3\r\n\r\n",
        ),
        ("GET / HTTP/1.0\r\n\r\n", "HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nok"),
    ] {
        client.pass(request, &app);
        app.pass(response, &client);
    }
    assert_eq!(client.rest(), "");
}

#[test]
fn bodies_stream_both_ways_at_once_and_a_reader_that_stalls_holds_the_writer_back() {
    let proxied = Proxied::new();
    let (client, app) = proxied.connect();
    client.pass("POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n", &app);
    app.pass("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", &client);
    for _ in 0..3 {
        client.pass("4\r\nping\r\n", &app);
        app.pass("4\r\npong\r\n", &client);
    }
    for mut stream in [&client.0, &app.0] {
        let megabyte = vec![b'x'; 1 << 20];
        stream.set_write_timeout(Some(A_WHILE)).unwrap();
        stream.write_all(b"40000000\r\n").unwrap();
        // The chunk is a gigabyte, of which only what fits in the kernel's buffers can be written.
        assert!((0..100).any(|_| stream.write_all(&megabyte).is_err()));
    }
}

#[test]
fn large_bodies_arrive_whole_and_the_next_message_is_still_followed() {
    let proxied = Proxied::new();
    let (client, app) = proxied.connect();
    let mut rng = fastrand::Rng::with_seed(1);
    let body = Vec::from_iter(std::iter::repeat_with(|| rng.u8(..)).take(3_000_000));
    let sized = [b"Content-Length: 3000000\r\n\r\n", &body[..]].concat();
    let chunked = [b"Transfer-Encoding: chunked\r\n\r\n2dc6c0\r\n", &body[..], b"\r\n0\r\n\r\n"].concat();
    for rest in [sized, chunked] {
        for (from, to, line) in [(&client, &app, "PUT / HTTP/1.1\r\n"), (&app, &client, "HTTP/1.1 200 OK\r\n")] {
            let message = [line.as_bytes(), &rest].concat();
            std::thread::scope(|threads| {
                threads.spawn(|| from.send(&message));
                assert!(to.take(message.len()) == message);
            });
        }
    }
    proxied.in_flight(0);
    assert_eq!(proxied.status()["proxy"]["arrivals"], 2);
}

#[test]
fn only_the_app_tells_a_client_to_continue() {
    let proxied = Proxied::new();
    let request = "PUT / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r\n";
    let (client, app) = proxied.connect();
    client.pass(request, &app);
    app.pass("HTTP/1.1 100 Continue\r\n\r\n", &client);
    client.pass("body", &app);
    app.pass(OK, &client);

    client.pass(request, &app);
    app.send("HTTP/1.1 401 Unauthorized\r\nContent-Length: 0\r\n\r\n");
    assert!(client.head().starts_with("HTTP/1.1 401"));

    // This app never says it, and this client doesn't wait.
    let (client, app) = proxied.connect();
    client.pass(format!("{request}body"), &app);
}

#[test]
fn a_half_close_reaches_the_app_and_its_answer_still_comes_back() {
    let proxied = Proxied::new();
    for request in [GET, "not http"] {
        let (client, app) = proxied.connect();
        client.send(request);
        client.0.shutdown(Shutdown::Write).unwrap();
        assert_eq!(app.rest(), request);
        app.pass(OK, &client);
        drop(app);
        assert_eq!(client.rest(), "");
    }
}

#[test]
fn a_client_that_gives_up_is_heard_by_the_app() {
    let proxied = Proxied::new();
    for reset in [false, true] {
        let (client, app) = proxied.connect();
        client.pass(GET, &app);
        proxied.in_flight(1);
        if reset {
            client.reset()
        } else {
            drop(client)
        }
        assert_eq!(app.rest(), "");
        drop(app);
        proxied.in_flight(0);
    }
}

#[test]
fn a_request_that_the_app_has_seen_is_never_sent_again_and_a_cut_body_is_not_made_whole() {
    let proxied = Proxied::new();
    let (client, app) = proxied.used();
    client.pass(GET, &app);
    drop(app);
    assert_eq!(client.rest(), "");
    proxied.app.set_nonblocking(true).unwrap();
    assert_eq!(proxied.app.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    proxied.app.set_nonblocking(false).unwrap();

    let (client, app) = proxied.connect();
    client.pass(GET, &app);
    app.pass("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n", &client);
    drop(app);
    assert_eq!(client.rest(), "");
}

#[test]
fn the_rest_of_a_body_never_goes_on_a_new_connection_where_it_would_be_a_request() {
    let proxied = Proxied::new();
    for answer in ["", OK, "HTTP/1.1 200 OK\r\n\r\n"] {
        let (client, app) = proxied.connect();
        client.pass(format!("PUT / HTTP/1.1\r\nContent-Length: {}\r\n\r\n", GET.len()), &app);
        app.pass(answer, &client);
        // The proxy then learns of the close and of the body at once.
        proxied.pod.agent.signal(Signal::STOP);
        drop(app);
        client.send(GET);
        proxied.pod.agent.signal(Signal::CONT);
        assert_eq!(client.rest(), "");
    }
    proxied.app.set_nonblocking(true).unwrap();
    assert_eq!(proxied.app.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn an_idle_client_outlives_its_connection_to_the_app_even_in_the_middle_of_a_head() {
    let proxied = Proxied::new();
    let (client, app) = proxied.used();
    client.send(&GET[..10]);
    assert_eq!(app.rest(), "");
    client.send(&GET[10..]);
    let app = proxied.accept();
    app.expect(GET);
    app.pass(OK, &client);

    app.0.shutdown(Shutdown::Write).unwrap();
    assert_eq!(app.rest(), "");
    client.send(GET.repeat(2));
    let app = proxied.accept();
    for _ in 0..2 {
        app.expect(GET);
        app.pass(OK, &client);
    }
}

#[test]
fn after_a_stall_no_request_goes_on_a_connection_that_the_apps_keep_alive_limit_is_about_to_close() {
    let proxied = Proxied::new();
    let (client, app) = proxied.used();
    proxied.pod.agent.signal(Signal::STOP);
    std::thread::sleep(Duration::from_secs(2));
    client.send(GET);
    proxied.pod.agent.signal(Signal::CONT);

    assert_eq!((&app.0).read(&mut [0]).unwrap(), 0, "the request came on the old connection");
    let app = proxied.accept();
    app.expect(GET);
    app.pass(OK, &client);
}

#[test]
fn hundreds_of_clients_that_take_turns_are_all_answered() {
    let proxied = Proxied::new();
    let listener = proxied.app.try_clone().unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map_while(Result::ok) {
            std::thread::spawn(move || {
                while stream.read_exact(&mut [0; GET.len()]).and_then(|()| stream.write_all(OK.as_bytes())).is_ok() {}
            });
        }
    });
    let clients: Vec<End> = (0..300).map(|_| proxied.client()).collect();
    for _ in 0..3 {
        clients.iter().for_each(|client| client.send(GET));
        clients.iter().for_each(|client| client.expect(OK));
    }
}

#[test]
fn ports_that_have_called_the_app_are_used_again() {
    // On 127.0.0.1 the other tests leave thousands of ports in TIME_WAIT, and the proxy can't bind those.
    let proxied = Proxied::at("::1", |_| {});
    let call = || {
        let (client, app) = proxied.used();
        drop(client);
        assert_eq!(app.rest(), "");
        app.0.peer_addr().unwrap().port()
    };
    let before: Vec<u16> = (0..20).map(|_| call()).collect();
    std::thread::sleep(Duration::from_millis(2500));
    // Other tests may take a few.
    assert!((0..20).filter(|_| before.contains(&call())).count() > 10);
}

#[test]
fn an_upgrade_becomes_a_tunnel_with_no_byte_lost() {
    let proxied = Proxied::new();
    for (request, response) in [
        (
            "GET / HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: x\r\n\r\n",
            "HTTP/1.1 101 Switching Protocols\r\nUpgrade: x\r\n\r\n",
        ),
        ("CONNECT db:5432 HTTP/1.1\r\nHost: db:5432\r\n\r\n", "HTTP/1.1 200 OK\r\n\r\n"),
    ] {
        let (client, app) = proxied.connect();
        client.send(format!("{request}early"));
        app.expect(request);
        app.pass(format!("{response}hello"), &client);
        app.expect("early");
        client.pass(b"\0\xff", &app);
    }
}

#[test]
fn other_protocols_pass_untouched_whoever_speaks_first_and_so_does_a_reset() {
    let proxied = Proxied::new();
    for greeting in [&b"\x16\x03\x01\x02\x00"[..], b"GET key\r\n", b"PING"] {
        let (client, app) = proxied.connect();
        client.pass(greeting, &app);
        app.pass("reply", &client);
    }
    let (client, app) = proxied.connect();
    app.pass("220 ready\r\n", &client);
    client.pass("GET / HTTP/1.1\r\nno colon\r\n\r\n", &app);
    app.reset();
    assert_eq!((&client.0).read(&mut [0]).unwrap_err().kind(), ErrorKind::ConnectionReset);
}

#[test]
fn the_callers_address_is_passed_on_if_asked_for() {
    let proxied = Proxied::with(|plan| plan.proxy[0].client_address = Some(ClientAddress::XForwardedFor));
    let (client, app) = proxied.connect();
    client.send("GET / HTTP/1.1\r\nX-Forwarded-For: 10.0.0.1\r\nX-Forwarded-For: 10.0.0.2\r\n\r\n");
    app.expect("GET / HTTP/1.1\r\nX-Forwarded-For: 10.0.0.1, 10.0.0.2, 127.0.0.1\r\n\r\n");

    let proxied = Proxied::with(|plan| plan.proxy[0].client_address = Some(ClientAddress::ProxyProtocol));
    let (client, app) = proxied.connect();
    let from = client.0.local_addr().unwrap().port();
    let to = proxied.pod.proxy_port;
    app.expect(format!("PROXY TCP4 127.0.0.1 127.0.0.1 {from} {to}\r\n"));
    client.pass(GET, &app);
    assert!(client.is_quiet_for(A_WHILE));
}

#[test]
fn with_protocol_http_a_late_first_request_never_meets_the_apps_limit_on_silent_connections() {
    let proxied = Proxied::with(|plan| plan.proxy[0].protocol = lull_plan::Protocol::Http);
    let (client, app) = proxied.connect();
    assert!(!app.is_quiet_for(std::time::Duration::from_secs(30)));
    drop(app);
    client.send(GET);
    let app = proxied.accept();
    app.expect(GET);
    app.pass(OK, &client);
}

#[test]
fn a_line_end_too_many_does_not_hide_the_clients_close_from_the_app() {
    let proxied = Proxied::new();
    let (client, app) = proxied.connect();
    client.send("POST / HTTP/1.1\r\nContent-Length: 1\r\n\r\na\r\n");
    drop(client);
    assert!(app.rest().ends_with("\r\n\r\na\r\n"));
}
