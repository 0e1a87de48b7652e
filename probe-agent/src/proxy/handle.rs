//! Starts the proxy's thread, and is the rest of the agent's handle on it.

use super::{
    accept::accept_forever,
    closable::Closables,
    ledger::{Ledger, lock},
    port::Port,
    sockets::Sockets,
    streams::NewStreams,
};
use crate::{lifecycle::Shedding, net::Dialer};
use anyhow::Context;
use lull_plan::ProxiedPort;
use std::{
    io,
    net::TcpListener,
    rc::Rc,
    sync::{Arc, Mutex},
    time::Duration,
};
use tokio::{
    runtime::{self, LocalOptions},
    sync::watch,
    time::{Instant, sleep},
};

/// How long the proxy goes on passing answers on once the app has exited.
const LAST_ANSWERS: Duration = Duration::from_secs(2);
const LAST_ANSWERS_POLL: Duration = Duration::from_millis(20);

#[derive(Clone)]
pub struct Proxy {
    pub ledger: Ledger,
    pub new_streams: NewStreams,
    pub closables: Closables,
    pub listen_ports: Vec<u16>,
    shedding: watch::Sender<Shedding>,
    shedding_since: Arc<Mutex<Option<Instant>>>,
}

impl Proxy {
    /// Returns `None` for no ports, and then costs nothing.
    pub fn start(
        ports: &[ProxiedPort],
        dialer: &Dialer,
        memory_limit: usize,
        origin: Instant,
    ) -> anyhow::Result<Option<Self>> {
        if ports.is_empty() {
            return Ok(None);
        }
        let mut listeners = Vec::new();
        let mut listen_ports = Vec::new();
        for port in ports {
            let listener = crate::net::listen(port.listen_port)
                .with_context(|| format!("can't listen on port {}: set the proxy's listenPort", port.listen_port))?;
            listen_ports.push(listener.local_addr()?.port());
            listeners.push((port.clone(), listener));
        }
        let open_files = rlimit::increase_nofile_limit(u64::MAX).context("raising the limit of open files")?;
        tracing::info!(?listen_ports);

        let proxy = Self {
            ledger: Ledger::new(origin),
            new_streams: NewStreams::default(),
            closables: Closables::default(),
            listen_ports,
            shedding: watch::Sender::default(),
            shedding_since: Arc::default(),
        };
        let on_its_thread = proxy.clone();
        let dialer = dialer.clone();
        std::thread::Builder::new().name("proxy".into()).spawn(move || {
            let ended = on_its_thread.run(listeners, &dialer, Sockets::new(open_files, memory_limit));
            // The kubelet starts the agent again, and the pod is unready meanwhile.
            tracing::error!("the proxy has ended: {:?}", ended.err());
            std::process::exit(1)
        })?;
        Ok(Some(proxy))
    }

    pub fn shed(&self, shedding: Shedding) {
        // Every send wakes every idle connection, so only a change is sent.
        if *self.shedding.borrow() != shedding {
            let mut since = lock(&self.shedding_since);
            *since = (shedding != Shedding::Off).then(|| since.unwrap_or_else(Instant::now));
            drop(since);
            self.shedding.send_replace(shedding);
        }
    }

    /// Waits a short while for the answers that are still on their way to clients.
    pub async fn finish(&self) {
        let limit = Instant::now() + LAST_ANSWERS;
        while self.ledger.has_answers_to_pass() && Instant::now() < limit {
            sleep(LAST_ANSWERS_POLL).await;
        }
    }

    /// Returns only if the proxy can't be set up.
    fn run(&self, listeners: Vec<(ProxiedPort, TcpListener)>, dialer: &Dialer, sockets: Sockets) -> io::Result<()> {
        let runtime = runtime::Builder::new_current_thread().enable_all().build_local(LocalOptions::default())?;
        runtime.block_on(async {
            let sockets = Rc::new(sockets);
            let mut accepting = Vec::new();
            for (plan, listener) in listeners {
                let port = Port {
                    serves_bulk: Default::default(),
                    plan,
                    ledger: self.ledger.clone(),
                    new_streams: self.new_streams.clone(),
                    closables: self.closables.clone(),
                    shedding: self.shedding.clone(),
                    shedding_since: self.shedding_since.clone(),
                    dialer: dialer.clone(),
                    sockets: sockets.clone(),
                };
                accepting.push(accept_forever(tokio::net::TcpListener::from_std(listener)?, Rc::new(port)));
            }
            // The accept loops are not spawned, so that a new client doesn't queue behind every busy connection.
            futures::future::join_all(accepting).await;
            Ok(())
        })
    }
}
