//! One request, as the kernel or the proxy has shown it.

use super::{shape::Shape, socket::Socket};
use crate::Time;
use lull_plan::{Caller, CallerClass};
use std::net::IpAddr;

/// A caller is an address and one of the pod's ports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallerId {
    pub address: IpAddr,
    pub port: u16,
}

/// How an arrival reached the app.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Route {
    /// It went straight to the app, and the kernel showed it.
    Direct,
    /// The same, from inside the pod. Only a stop may show whether its port is a helper's.
    Inside,
    Proxied,
}

#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    pub at: Time,
    pub caller: CallerId,
    pub route: Route,
    /// Only the close of its connection showed it.
    pub brief: bool,
    /// It is known to have come on a connection that had a request before.
    pub is_reuse: bool,
    /// One look showed several requests on its connection, so the times between them are guesses.
    pub is_one_of_several: bool,
    /// This is `None` if only its time and its caller are known.
    pub shape: Option<Shape>,
}

impl Route {
    pub const ALL: [Self; 3] = [Self::Direct, Self::Inside, Self::Proxied];
}

impl CallerId {
    pub const UNKNOWN_PORT: u16 = 0;

    pub fn of(socket: &Socket) -> Self {
        Self { address: socket.peer.ip(), port: socket.local.port() }
    }

    pub fn as_a(self, class: CallerClass) -> Caller {
        Caller { class, address: self.address, port: self.port }
    }
}
