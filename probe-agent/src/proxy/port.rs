//! What the connections of one proxied port share: the way to the app, and word of a stop.

use super::{
    budget::Allowance,
    closable::Closables,
    ledger::{Ledger, lock},
    origin::Origin,
    sockets::Sockets,
    streams::NewStreams,
    wire::Wire,
};
use crate::{
    lifecycle::Shedding,
    net::{Call, Dialer},
};
use lull_plan::{ClientAddress, Protocol, ProxiedPort};
use std::{
    cell::Cell,
    io,
    rc::Rc,
    sync::{Arc, Mutex},
    time::Duration,
};
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

pub struct Port {
    pub plan: ProxiedPort,
    pub ledger: Ledger,
    pub new_streams: NewStreams,
    pub closables: Closables,
    pub shedding: watch::Sender<Shedding>,
    pub shedding_since: Arc<Mutex<Option<Instant>>>,
    pub dialer: Dialer,
    pub sockets: Rc<Sockets>,
    /// The app has sent a body that was worth a pipe.
    pub serves_bulk: Cell<bool>,
}

impl Port {
    /// A handshake fixes the largest window, so a connection can't wait for its own large body to get wide buffers.
    pub fn allow(&self) -> Allowance {
        if self.serves_bulk.get() { self.sockets.budget.allow_wide() } else { self.sockets.budget.allow() }
    }

    pub async fn dial(&self, origin: Origin, allowance: &Allowance) -> io::Result<Wire> {
        let buffer = allowance.for_responses;
        let at_limit = || io::Error::new(io::ErrorKind::QuotaExceeded, "the proxy has all the sockets that it may");
        let mut lease = self.sockets.lease_for_app().ok_or_else(at_limit)?;
        let own = &self.dialer.own;
        let call = Call { posing_as: origin.posing_as, app_port: self.plan.app_port };
        let _dialing = own.dialing(call);
        let stream = match self.sockets.take_rested_port() {
            // This fails if something else has taken the port meanwhile, and then the kernel picks another.
            Some(port) if let Ok(stream) = origin.connect(&self.plan, Some(port), buffer).await => stream,
            _ => origin.connect(&self.plan, None, buffer).await?,
        };
        own.count_open();
        lease.to_app = Some(own.claim(call, stream.local_addr()?.port()));
        let app = Wire::new(stream, lease)?;
        app.limit_unsent(allowance.buffer)?;
        Ok(app)
    }

    /// Whether what can't be followed as HTTP is refused. In a tunnel, a caller could give any address as its own.
    pub fn is_strict(&self) -> bool {
        self.plan.protocol == Protocol::Http || self.names_caller()
    }

    pub fn names_caller(&self) -> bool {
        self.plan.client_address == Some(ClientAddress::XForwardedFor)
    }

    pub fn is_shedding(&self) -> bool {
        *self.shedding.borrow() != Shedding::Off
    }

    pub fn time_spent_shedding(&self) -> Duration {
        lock(&self.shedding_since).map_or(Duration::ZERO, |since| since.elapsed())
    }

    pub async fn until(&self, wanted: impl Fn(&Shedding) -> bool) {
        // The port holds a sender, so this can't fail.
        drop(self.shedding.subscribe().wait_for(wanted).await);
    }

    /// Resolves when one stream should close. Each stream draws its own moment of the lifecycle's window,
    /// so that their clients don't all come back at once.
    pub fn time_to_close(&self) -> impl Future<Output = ()> + use<> {
        let mut shedding = self.shedding.subscribe();
        let ledger = self.ledger.clone();
        let share_of_window = fastrand::f64();
        async move {
            loop {
                let window = shedding.borrow_and_update().closes_streams();
                let due = window.map(|(from, to)| from + to.saturating_sub(from).mul_f64(share_of_window));
                let deadline = due.map_or_else(Instant::now, |due| ledger.instant(due));
                tokio::select! {
                    () = sleep_until(deadline), if due.is_some() => return,
                    changed = shedding.changed() => {
                        if changed.is_err() {
                            return;
                        }
                    }
                }
            }
        }
    }
}
