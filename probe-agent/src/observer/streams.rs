//! Shows the lull rule the streams that pass through the proxy, and hands its subscriptions over in a drain.

use crate::{
    Time,
    proxy::{SharedStream, StreamEnd},
    traffic::{EndedBy, OLD_STREAM_AGE_IN_TIMEOUTS, ProxiedStream, Stream},
};
use lull_plan::{ClientConnection, Plan, Sample};
use std::{collections::HashSet, net::SocketAddr, sync::Arc, time::Duration};

/// Streams past this many are not followed, so a drain waits for them as for any response.
const MOST_STREAMS: usize = 50_000;

pub struct Streams {
    open: Vec<Followed>,
    /// A stream that the app ends within this long is an answer, and no subscription that has run out.
    longest_answer: Duration,
    pub app_ends_some: bool,
    /// The subscriptions that this stop has handed over.
    pub handed_over: Sample<ClientConnection>,
}

struct Followed {
    stream: Arc<SharedStream>,
    is_handed_over: bool,
}

impl Streams {
    pub fn new(plan: &Plan) -> Self {
        Self {
            open: Vec::new(),
            longest_answer: plan.shutdown.limits.timeout * OLD_STREAM_AGE_IN_TIMEOUTS,
            app_ends_some: false,
            handed_over: Sample::default(),
        }
    }

    /// Begins to follow the `new` streams, and returns the state of all. One that has ended is returned this once.
    pub fn collect(&mut self, new: Vec<Arc<SharedStream>>, now: Time) -> Vec<ProxiedStream> {
        let room = MOST_STREAMS - self.open.len();
        self.open.extend(new.into_iter().take(room).map(|stream| Followed { stream, is_handed_over: false }));
        let mut all = Vec::with_capacity(self.open.len());
        self.open.retain(|Followed { stream, .. }| {
            let ended_by =
                stream.end().map(|end| if end == StreamEnd::ByTheApp { EndedBy::App } else { EndedBy::Client });
            let was_finite = stream.can_be_closed && ended_by == Some(EndedBy::App);
            let stream = stream.progress();
            self.app_ends_some |= was_finite && now <= stream.arrived + self.longest_answer;
            all.push(ProxiedStream { stream, ended_by });
            ended_by.is_none()
        });
        all
    }

    /// The clients whose subscriptions have been handed over and are still sending.
    pub fn handed_over_peers(&self) -> HashSet<SocketAddr> {
        self.open.iter().filter(|followed| followed.is_handed_over).map(|followed| followed.stream.peer).collect()
    }

    /// A drain no longer waits for these streams.
    pub fn hand_over(&mut self, subscriptions: &HashSet<u64>) {
        for Followed { stream, is_handed_over } in &mut self.open {
            let Stream { id, port, .. } = stream.progress();
            if subscriptions.contains(&id) && !std::mem::replace(is_handed_over, true) {
                self.handed_over.add(ClientConnection { peer: stream.peer, port });
                stream.release();
            }
        }
    }
}
