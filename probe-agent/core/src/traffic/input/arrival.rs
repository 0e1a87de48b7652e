//! One request, as the kernel or the proxy has shown it.

use super::{shape::Shape, socket::Socket};
use crate::Time;
use lull_plan::{Caller, CallerClass};
use std::net::IpAddr;

/// How many callers are remembered on each route, so that a crowd on one can't push out the callers on another.
pub const MOST_CALLERS: usize = 256;

/// A caller is an address and one of the pod's ports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallerId {
    pub address: IpAddr,
    pub port: u16,
}

/// How an arrival reached the app.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Route {
    /// The request went straight to the app, and the kernel showed it.
    Direct,
    /// A process of the pod called the port directly. Only a stop may show whether that port is a helper's.
    Inside,
    Proxied,
}

#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    pub at: Time,
    pub caller: CallerId,
    pub route: Route,
    /// The connection opened and closed between two looks, so only the close feed showed the request.
    pub brief: bool,
    /// The request is known to have come on a connection that had a request before.
    pub is_reuse: bool,
    /// One look showed several requests on its connection, so the times between them are guesses.
    pub is_one_of_several: bool,
    pub shape: Shape,
}

impl Route {
    pub const ALL: [Self; 3] = [Self::Direct, Self::Inside, Self::Proxied];
}

impl CallerId {
    pub fn of(socket: &Socket) -> Self {
        Self { address: socket.peer.ip(), port: socket.local.port() }
    }

    pub fn with_class(self, class: CallerClass) -> Caller {
        Caller { class, address: self.address, port: self.port }
    }
}
