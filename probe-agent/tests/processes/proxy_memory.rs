//! What the proxy does when its memory is short. The benchmark measures how much it takes.

use crate::{
    pod::{Pod, plan},
    proxied::{GET, OK, Proxied},
};
use lull_plan::ProxiedPort;
use std::{net::TcpListener, time::Duration};

#[test]
fn large_heads_wait_while_others_hold_the_memory_and_usual_requests_pass() {
    let app = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut plan = plan(&app);
    plan.proxy = vec![ProxiedPort { app_port: app.local_addr().unwrap().port(), ..ProxiedPort::default() }];
    let proxied = Proxied { pod: Pod::start_with(&plan, &["--memory-limit=4000000"]), app };
    let large = format!("GET / HTTP/1.1\r\nA: {}", "a".repeat(60_000));
    let hogs = [(); 20].map(|()| {
        let (client, app) = proxied.connect();
        client.send(&large);
        // The proxy lets go of the app once it has read what it may of a slow head.
        std::thread::spawn(move || (app.rest(), client))
    });
    let hogs = hogs.map(|hog| hog.join().unwrap());

    let (client, app) = proxied.connect();
    client.send(format!("{large}\r\n\r\n"));
    assert_eq!(app.rest(), "");
    let (bystander, app) = proxied.connect();
    for request in [GET, &format!("GET / HTTP/1.1\r\nCookie: {}\r\n\r\n", "a".repeat(12_000))] {
        bystander.pass(request, &app);
        app.pass(OK, &bystander);
    }
    assert!(client.is_quiet_for(Duration::from_millis(300)));

    hogs.into_iter().for_each(|(_, hog)| hog.reset());
    assert!(proxied.accept().head().starts_with(&large));
}
