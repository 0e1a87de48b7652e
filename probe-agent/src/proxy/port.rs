//! What the connections of one proxied port share: the way to the app, and word of a stop.

use super::{Proxy, wire::Wire};
use crate::{
    lifecycle::Shedding,
    net::{Claim, Dialer},
};
use lull_plan::ProxiedPort;
use std::{cell::RefCell, collections::VecDeque, io, net::SocketAddr, rc::Rc, time::Duration};
use tokio::{
    net::{TcpSocket, TcpStream},
    time::{Instant, sleep_until},
};

/// To clients and to the app together. So many idle ones fit in the default memory limit.
const MOST_SOCKETS: u64 = 40_000;
/// Open files that are left for the rest of the agent.
const AGENTS_FILES: u64 = 256;
/// Sockets that new clients may not take, so that those already in can reach the app.
const KEPT_FOR_THE_APP: usize = 256;
/// By then the app has closed its end too.
const PORT_REST: Duration = Duration::from_secs(2);

pub struct Port {
    pub plan: ProxiedPort,
    pub proxy: Proxy,
    pub dialer: Dialer,
    pub sockets: Rc<Sockets>,
}

/// Each `Lease` is one more owner of this.
pub struct Sockets {
    most: usize,
    /// Ports that we have called the app from, oldest first. Linux keeps each out of use for a minute
    /// unless it is asked for by number, which would cap the proxy at 470 connections a second.
    resting: RefCell<VecDeque<(u16, Instant)>>,
    /// Each HTTP/1 connection that has buffers and no request is one more owner of this.
    pub idle_with_buffers: Rc<()>,
}

pub struct Lease {
    sockets: Rc<Sockets>,
    to_app: Option<(u16, Claim)>,
}

impl Sockets {
    pub fn new(open_files: u64) -> Self {
        let most = open_files.saturating_sub(AGENTS_FILES).min(MOST_SOCKETS) as usize;
        Self { most, resting: RefCell::default(), idle_with_buffers: Rc::default() }
    }

    fn lease(self: &Rc<Self>, spare: usize) -> Option<Lease> {
        (Rc::strong_count(self) + spare < self.most).then(|| Lease { sockets: self.clone(), to_app: None })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.sockets.resting.borrow_mut().extend(self.to_app.take().map(|(port, _)| (port, Instant::now())));
    }
}

impl Port {
    pub fn new(plan: ProxiedPort, proxy: Proxy, dialer: Dialer, sockets: Rc<Sockets>) -> Rc<Self> {
        Rc::new(Self { plan, proxy, dialer, sockets })
    }

    pub fn lease_for_client(&self) -> Option<Lease> {
        self.sockets.lease(KEPT_FOR_THE_APP)
    }

    /// From and to the pod's own address: over loopback, a remote caller would pass for a local one.
    pub async fn dial(&self) -> io::Result<Wire> {
        let mut lease = self.sockets.lease(0).ok_or(io::ErrorKind::QuotaExceeded)?;
        let rested = self.sockets.resting.borrow_mut().pop_front_if(|(_, since)| since.elapsed() >= PORT_REST);
        let _dialing = self.dialer.own.dialing(self.plan.app_port);
        let stream = match rested {
            // Unless something else has taken it meanwhile.
            Some((port, _)) if let Ok(stream) = self.connect(Some(port)).await => stream,
            _ => self.connect(None).await?,
        };
        let port = stream.local_addr()?.port();
        self.dialer.own.count_open();
        lease.to_app = Some((port, self.dialer.own.claim((port, self.plan.app_port))));
        Wire::new(stream, lease)
    }

    async fn connect(&self, from: Option<u16>) -> io::Result<TcpStream> {
        let ip = self.dialer.pod_ip;
        let socket = if ip.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        from.map(|port| socket.bind(SocketAddr::new(ip, port))).transpose()?;
        socket.connect(SocketAddr::new(ip, self.plan.app_port)).await
    }

    pub fn shedding(&self) -> Shedding {
        *self.proxy.shedding.borrow()
    }

    pub async fn until(&self, wanted: impl Fn(&Shedding) -> bool) {
        // The sender is ours, so this can't fail.
        drop(self.proxy.shedding.subscribe().wait_for(wanted).await);
    }

    /// Resolves when one stream should close. Each draws its own moment, so that their clients don't
    /// all come back at once.
    pub fn time_to_close(&self) -> impl Future<Output = ()> + use<> {
        let (mut shedding, ledger, draw) =
            (self.proxy.shedding.subscribe(), self.proxy.ledger.clone(), fastrand::f64());
        async move {
            loop {
                let window = shedding.borrow_and_update().closes_streams();
                let due = window.map(|(from, to)| ledger.instant(from + to.saturating_sub(from).mul_f64(draw)));
                tokio::select! {
                    () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => return,
                    Ok(()) = shedding.changed() => {}
                    else => return,
                }
            }
        }
    }
}
