//! Feeds the coarse rule from `/proc/net`.

use super::opens::Opens;
use crate::{
    Time,
    kernel::tcp_table::{self, Row},
    net::OwnSockets,
    traffic::{CoarseConnection, CoarseTraffic, Reading, Watch},
};
use lull_plan::{ClientConnection, Plan};
use std::{collections::BTreeSet, sync::Arc};

pub struct CoarseWatch {
    plan: Arc<Plan>,
    traffic: CoarseTraffic,
    opens: Opens,
    /// A port stays here when its listener closes, because connections outlive their listener.
    ports: BTreeSet<u16>,
    /// Whether the last look could read both the count and the table.
    can_see: bool,
}

impl CoarseWatch {
    pub fn new(plan: Arc<Plan>) -> Self {
        let traffic = CoarseTraffic::new(&plan);
        Self { plan, traffic, opens: Opens::default(), ports: BTreeSet::new(), can_see: false }
    }

    pub fn look(&mut self, own: &OwnSockets, watch: Watch, now: Time) {
        let accepted = self.opens.since_last_call(own) as f64;
        let rows = tcp_table::rows();
        self.can_see = self.opens.is_readable() && rows.is_some();
        let (listeners, connections): (Vec<Row>, Vec<Row>) = rows.into_iter().flatten().partition(|row| row.listens);
        self.ports.extend(listeners.iter().map(|row| row.local.port()));
        let open = connections.into_iter().filter(|row| self.is_clients(row)).map(|row| CoarseConnection {
            connection: ClientConnection { peer: row.peer, port: row.local.port() },
            queued: row.queued,
            is_answered: row.is_interactive,
        });
        let open = open.collect();
        self.traffic.note_look(accepted, open, watch, now);
    }

    /// Where `/proc/net` shows nothing either, the reading stays that of an agent that is blind.
    pub fn describe(&self, reading: &mut Reading, watch: Watch, now: Time) {
        if self.can_see {
            *reading = self.traffic.reading(watch, now);
        }
    }

    fn is_clients(&self, row: &Row) -> bool {
        let (port, peer, callers) = (row.local.port(), row.peer.ip(), &self.plan.callers);
        let is_to_a_helper = peer.is_loopback() && callers.helper_ports.contains(&port) && !callers.meshed;
        self.ports.contains(&port)
            && self.plan.ports.carries_traffic(port)
            && (!is_to_a_helper || callers.in_pod_calls_are_traffic)
            && !callers.ignored.iter().any(|network| network.contains(&peer))
    }
}
