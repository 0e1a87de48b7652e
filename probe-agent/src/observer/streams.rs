//! Shows the lull rule the streams that pass through the proxy, and hands its subscriptions over in a drain.

use crate::{
    Time,
    proxy::{SharedStream, StreamEnd},
    traffic::{EndedBy, ProxiedStream, Stream},
};
use lull_plan::{ClientConnection, Plan, Sample};
use std::{collections::HashSet, net::SocketAddr, sync::Arc, time::Duration};

/// Streams past this many are not followed, so a drain waits for them as for any response.
const MOST_STREAMS: usize = 50_000;
/// A subscription that is stuck within a message, or whose client doesn't read, is waited for this long.
const TIME_TO_END: Duration = Duration::from_secs(2);

pub struct Streams {
    open: Vec<Followed>,
    /// An app that drains itself ends its own streams.
    app_drains: bool,
    /// The subscriptions that this stop has handed over.
    pub handed_over: Sample<ClientConnection>,
}

struct Followed {
    stream: Arc<SharedStream>,
    /// When a drain stops waiting for it. This is `None` until it has been handed over.
    released_at: Option<Time>,
}

impl Streams {
    pub fn new(plan: &Plan) -> Self {
        Self { open: Vec::new(), app_drains: plan.shutdown.app_drains, handed_over: Sample::default() }
    }

    /// Begins to follow the `new` streams, and returns the state of all. One that has ended is returned this once.
    pub fn collect(&mut self, new: Vec<Arc<SharedStream>>) -> Vec<ProxiedStream> {
        let room = MOST_STREAMS - self.open.len();
        self.open.extend(new.into_iter().take(room).map(|stream| Followed { stream, released_at: None }));
        let mut all = Vec::with_capacity(self.open.len());
        self.open.retain(|Followed { stream, .. }| {
            let ended_by =
                stream.end().map(|end| if end == StreamEnd::ByTheApp { EndedBy::App } else { EndedBy::Client });
            all.push(ProxiedStream { stream: stream.progress(), ended_by });
            ended_by.is_none()
        });
        all
    }

    /// The clients whose subscriptions have been handed over and are still sending.
    pub fn handed_over_peers(&self) -> HashSet<SocketAddr> {
        let handed_over = self.open.iter().filter(|followed| followed.released_at.is_some());
        handed_over.map(|followed| followed.stream.peer).collect()
    }

    pub fn hand_over(&mut self, subscriptions: &HashSet<u64>, now: Time) {
        for Followed { stream, released_at } in &mut self.open {
            let Stream { id, port, .. } = stream.progress();
            if released_at.is_none() && subscriptions.contains(&id) {
                self.handed_over.add(ClientConnection { peer: stream.peer, port });
                let is_ending = !self.app_drains && stream.dismiss();
                *released_at = Some(if is_ending { now + TIME_TO_END } else { now });
            }
            if released_at.is_some_and(|at| now >= at) {
                stream.release();
            }
        }
    }
}
