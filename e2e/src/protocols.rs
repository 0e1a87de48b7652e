//! Real servers in Go, Node and Spring that speak each protocol, and the Go caller for them.

use crate::{
    App, Namespace, generator, merged,
    rows::{self, Row},
    stream,
};
use lull_fixture::{Connections, Stream};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Server {
    Go,
    Node,
    Spring,
}

/// What the callers speak. All but `Fresh` keep their connections.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Fresh,
    Pooled,
    Tls,
    Http2,
    Grpc,
    WebSocket,
    LongPoll,
}

/// What the app does on SIGTERM.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manner {
    Blunt,
    Graceful,
}

impl Protocol {
    pub fn is_http2(self) -> bool {
        matches!(self, Self::Http2 | Self::Grpc)
    }

    fn of_server(self) -> &'static str {
        match self {
            Self::Fresh | Self::Pooled | Self::WebSocket | Self::LongPoll => "http",
            Self::Tls => "tls",
            Self::Http2 => "h2c",
            Self::Grpc => "grpc",
        }
    }

    fn of_caller(self) -> &'static str {
        match self {
            Self::WebSocket => "websocket",
            Self::LongPoll => "poll",
            Self::Fresh | Self::Pooled | Self::Tls | Self::Http2 | Self::Grpc => self.of_server(),
        }
    }
}

/// 30 requests a second of 20 ms each, through the Service. With `Tls`, call `add_certificate` first.
pub fn row(name: &'static str, server: Server, protocol: Protocol, manner: Manner) -> Row {
    let connections = if protocol == Protocol::Fresh { Connections::Fresh } else { Connections::Pooled };
    Row {
        name,
        app: app(server, protocol, manner),
        streams: vec![Stream { connections, ..stream(30.0, 20) }],
        caller: go_caller(&[&format!("-protocol={}", protocol.of_caller())]),
        ..rows::fresh()
    }
}

/// The changes that make the load's pod the Go caller, with these options.
pub fn go_caller(options: &[&str]) -> Value {
    let changes = json!({"image": "localhost/go:test", "args": ([&["-call"], options].concat())});
    json!({"spec": {"containers": [merged(generator(), &changes)]}})
}

pub async fn add_certificate(namespace: &Namespace) -> anyhow::Result<()> {
    let made = rcgen::generate_simple_self_signed(["app".to_owned()])?;
    namespace
        .set_secret("tls", &json!({"cert": made.cert.pem(), "key": made.signing_key.serialize_pem()}))
        .await
        .map(drop)
}

fn app(server: Server, protocol: Protocol, manner: Manner) -> App {
    let app = match server {
        Server::Go | Server::Node => {
            let mut options = vec![format!("--protocol={}", protocol.of_server())];
            options.extend((manner == Manner::Graceful).then(|| "--graceful".into()));
            let image = if server == Server::Go { "localhost/go:test" } else { "localhost/node:test" };
            App::plain(&[]).with_container(&json!({"image": image, "args": options}))
        }
        Server::Spring => App::java("tomcat", &spring_options(protocol, manner)),
    };
    let probe = |probe: Value| json!({"readinessProbe": probe});
    match protocol {
        Protocol::Tls => app
            .with_container(&probe(json!({"httpGet": {"scheme": "HTTPS"}})))
            .with_container(&json!({"volumeMounts": [{"name": "tls", "mountPath": "/tls"}]}))
            .with_pod(&json!({"volumes": [{"name": "tls", "secret": {"secretName": "tls"}}]})),
        Protocol::Grpc => app.with_container(&probe(json!({"httpGet": null, "grpc": {"port": 8080}}))),
        // Node's cleartext HTTP/2 server doesn't speak the kubelet's HTTP/1.
        Protocol::Http2 if server == Server::Node => {
            app.with_container(&probe(json!({"httpGet": null, "tcpSocket": {"port": 8080}})))
        }
        Protocol::Fresh | Protocol::Pooled | Protocol::Http2 | Protocol::WebSocket | Protocol::LongPoll => app,
    }
}

fn spring_options(protocol: Protocol, manner: Manner) -> Vec<&'static str> {
    let shutdown =
        if manner == Manner::Graceful { "--server.shutdown=graceful" } else { "--server.shutdown=immediate" };
    // By default Tomcat closes a connection after 100 requests, which moves a pool as Lull's proxy would.
    let mut options = vec![shutdown, "--server.tomcat.max-keep-alive-requests=-1"];
    if protocol == Protocol::Tls {
        options.extend(["--server.ssl.certificate=/tls/cert", "--server.ssl.certificate-private-key=/tls/key"]);
    }
    options.extend((protocol == Protocol::Http2).then_some("--server.http2.enabled=true"));
    options
}
