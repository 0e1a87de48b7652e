//! Passes bytes both ways untouched: TLS, other TCP, what follows an upgrade, and HTTP that can't be followed.
//!
//! The proxy can't tell a tunnel's requests, so the lull rule judges it from the app's socket, as it does without the proxy.

use super::{
    closable::{Closable, StreamKind},
    connection::{Connection, Ending},
    cue::Cue,
    failure::Failure,
    lane::{Broken, Follower, Moved},
    link::{Content, Link, Next},
    wire::Wire,
};
use crate::net::Claim;
use lull_framing::{
    Passage,
    websocket::{CLOSE, Frames},
};
use std::{
    future::poll_fn,
    task::{Context, Poll, ready},
    time::Duration,
};
use tokio::time::timeout;

/// Once the app has ended its side, a client that is silent for this long is let go, as Linux would.
const HALF_CLOSED: Duration = Duration::from_secs(60);
/// The client has this long to answer our Close, and the app to hear that answer.
const CLOSING_HANDSHAKE: Duration = Duration::from_secs(1);

struct Tunnel<'a, 'b> {
    link: &'a mut Link<'b>,
    websocket: Option<WebSocket>,
    client_has_ended: bool,
}

/// Passes the app's messages on, and when it is time closes as the app would. The client's own Close then
/// reaches the app, which ends its side.
struct WebSocket {
    frames: Frames,
    time_to_close: Cue,
    is_closed: bool,
    /// `None` for a WebSocket that is not traffic.
    closable: Option<Closable>,
}

struct PassEverything;

pub async fn run(link: &mut Link<'_>, content: Content, is_traffic: bool) -> Result<Next, Failure> {
    link.dial().await?;
    let Connection { port, visit, carries_requests, .. } = link.connection;
    carries_requests.set(false);
    if let Some(claim) = link.app().and_then(Wire::claim).filter(|_| is_traffic) {
        claim.cede_to(visit.peer());
    }
    let websocket = matches!(content, Content::WebSocket).then(|| WebSocket {
        frames: Frames::default(),
        time_to_close: Cue::new(port.time_to_close()),
        is_closed: false,
        closable: is_traffic.then(|| port.closables.add(StreamKind::WebSocket)),
    });
    let passed = Tunnel { link, websocket, client_has_ended: false }.pass_both_ways().await;
    // A reset on one side is a reset on the other, so that neither takes a part for the whole.
    if passed.is_err() {
        link.abort_app();
    }
    passed.map(|()| Next::Ended(Ending::Finished))
}

impl Tunnel<'_, '_> {
    async fn pass_both_ways(&mut self) -> Result<(), Failure> {
        let open = self.link.connection.visit.open_tunnel();
        let is_closed = |tunnel: &Self| tunnel.websocket.as_ref().is_some_and(|websocket| websocket.is_closed);
        poll_fn(|cx| self.poll_until(cx, |tunnel| is_closed(tunnel) && tunnel.link.outward.is_flushed())).await?;
        if is_closed(self) {
            drop(timeout(CLOSING_HANDSHAKE, poll_fn(|cx| self.poll_until(cx, |_| false))).await);
        }
        self.link.connection.client.end_writing();
        drop(open);

        // The app has ended its side, so there is nothing left for a stop to close.
        self.websocket = None;
        while !self.client_has_ended {
            match timeout(HALF_CLOSED, poll_fn(|cx| self.poll_inward(cx))).await {
                Ok(Ok(())) => {}
                Ok(Err(failure)) => {
                    self.link.connection.report(&failure);
                    break;
                }
                Err(_) => break,
            }
        }
        Ok(())
    }

    /// Also resolves when the app has ended its side.
    fn poll_until(&mut self, cx: &mut Context, is_done: impl Fn(&Self) -> bool) -> Poll<Result<(), Failure>> {
        while !is_done(self) {
            let inward = if self.client_has_ended { Poll::Pending } else { self.poll_inward(cx)? };
            match self.poll_outward(cx).map_err(Broken::outward)? {
                Poll::Ready(Moved::ToTheEnd) => break,
                Poll::Pending if inward.is_pending() => return Poll::Pending,
                Poll::Ready(Moved::Some) | Poll::Pending => {}
            }
        }
        Poll::Ready(Ok(()))
    }

    fn poll_inward(&mut self, cx: &mut Context) -> Poll<Result<(), Failure>> {
        match ready!(self.link.poll_inward(cx, &mut PassEverything)) {
            Ok(Moved::Some) => {}
            Ok(Moved::ToTheEnd) => {
                self.client_has_ended = true;
                self.link.end_writing_to_app();
            }
            Err(broken @ Broken::Reading(_)) => return Poll::Ready(Err(broken.inward())),
            // An app that has stopped reading may still have an answer on its way.
            Err(broken @ Broken::Writing(_)) => {
                self.client_has_ended = true;
                self.link.connection.report(&broken.inward());
            }
        }
        Poll::Ready(Ok(()))
    }

    fn poll_outward(&mut self, cx: &mut Context) -> Poll<Result<Moved, Broken>> {
        let Some(websocket) = &mut self.websocket else { return self.link.poll_outward(cx, &mut PassEverything) };
        if websocket.time_to_close.has_just_come(cx) {
            // The client's reply to our Close must not pass for traffic that has come back.
            self.link.app().and_then(Wire::claim).into_iter().for_each(Claim::take_back);
            websocket.closable.iter().for_each(Closable::count_as_closed);
            self.link.outward.look_again();
        }
        self.link.poll_outward(cx, websocket)
    }
}

impl Follower for PassEverything {
    fn follow(&mut self, passage: &mut Passage) {
        passage.pass_the_rest();
    }

    fn plain_ahead(&self) -> u64 {
        u64::MAX
    }
}

impl Follower for WebSocket {
    fn follow(&mut self, passage: &mut Passage) {
        // When it is closing, only the rest of the current message is passed on.
        while !(self.time_to_close.has_come() && self.frames.is_between_messages()) {
            if passage.rest().is_empty() {
                return;
            }
            passage.pass(self.frames.follow(passage.rest()));
        }
        let needs_close = !std::mem::replace(&mut self.is_closed, true) && !self.frames.closed;
        if needs_close {
            tracing::debug!("shed with a WebSocket Close");
        }
        passage.replace(passage.rest().len(), if needs_close { &CLOSE } else { &[] });
    }
}
