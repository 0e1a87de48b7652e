//! The opt-in proxy. Each client's connection has one of its own to the app, so nothing is pooled
//! or retried. It runs on its own thread, where a listing of sockets can't delay it.

mod body;
mod connection;
mod http1;
mod http2;
mod ledger;
mod message;
mod port;
mod sniff;
mod tunnel;
mod turns;
mod websocket;
mod wire;

pub use ledger::Counts;

use crate::{lifecycle::Shedding, net::Dialer};
use anyhow::Context;
use ledger::Ledger;
use lull_plan::ProxiedPort;
use port::{Port, Sockets};
use std::{rc::Rc, time::Duration};
use tokio::{
    net::TcpListener,
    runtime::{self, LocalOptions},
    sync::watch,
    time::Instant,
};

/// Of a request or a response. hyper also refuses more than 100 fields.
const LARGEST_HEAD: usize = 64 * 1024;
/// Longer than any balancer keeps an idle connection, so that it is never the proxy that closes first.
const LONGEST_IDLE: Duration = Duration::from_secs(2 * 60 * 60);
/// How long the proxy goes on passing answers on once the app has exited.
const LAST_ANSWERS: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Proxy {
    pub ledger: Ledger,
    pub listen_ports: Vec<u16>,
    shedding: watch::Sender<Shedding>,
}

impl Proxy {
    /// Returns `None` for no ports, and then costs nothing.
    pub fn start(ports: &[ProxiedPort], dialer: &Dialer, origin: Instant) -> anyhow::Result<Option<Self>> {
        if ports.is_empty() {
            return Ok(None);
        }
        let listen = |port: &ProxiedPort| {
            let listener = crate::net::listen(port.listen_port)
                .with_context(|| format!("can't listen on port {}: set the proxy's listenPort", port.listen_port))?;
            Ok((port.clone(), listener))
        };
        let listeners = ports.iter().map(listen).collect::<anyhow::Result<Vec<_>>>()?;
        let files = rlimit::increase_nofile_limit(u64::MAX).context("raising the limit of open files")?;

        let bound = listeners.iter().map(|(_, listener)| Ok(listener.local_addr()?.port()));
        let listen_ports = bound.collect::<std::io::Result<_>>()?;
        tracing::info!(?listen_ports);

        let proxy = Self { ledger: Ledger::new(origin), listen_ports, shedding: watch::Sender::default() };
        let (shared, dialer) = (proxy.clone(), dialer.clone());
        let serve = async move || {
            let sockets = Rc::new(Sockets::new(files));
            let accepting = listeners.into_iter().map(|(plan, listener)| {
                let port = Port::new(plan, shared.clone(), dialer.clone(), sockets.clone());
                async { TcpListener::from_std(listener).map(|listener| connection::accept(listener, port))?.await }
            });
            futures::future::try_join_all(accepting).await
        };
        std::thread::Builder::new().name("proxy".into()).spawn(move || {
            let runtime = runtime::Builder::new_current_thread().enable_all().build_local(LocalOptions::default());
            let ended = runtime.and_then(|runtime| runtime.block_on(serve()));
            // The kubelet then starts the agent again, and the pod is unready meanwhile.
            tracing::error!("the proxy has ended: {:?}", ended.err());
            std::process::exit(1)
        })?;
        Ok(Some(proxy))
    }

    pub fn shed(&self, shedding: Shedding) {
        self.shedding.send_if_modified(|now| std::mem::replace(now, shedding) != shedding);
    }

    pub async fn finish(&self) {
        let limit = Instant::now() + LAST_ANSWERS;
        while self.ledger.counts().in_flight > 0 && Instant::now() < limit {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}
