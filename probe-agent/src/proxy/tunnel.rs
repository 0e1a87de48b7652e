//! Passes bytes both ways untouched: TLS, other TCP, what follows an upgrade, and HTTP that can't be followed.

use super::{
    connection::Ending,
    cue::Cue,
    failure::Failure,
    flow::Flow,
    lane::{Broken, Follower, Moved},
    ledger::InFlight,
    link::{Link, Next},
};
use lull_framing::{
    Passage,
    websocket::{CLOSE, Frames},
};
use std::{
    future::poll_fn,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};
use tokio::{sync::Notify, time::timeout};

/// Once the app has ended its side, a client that is silent for this long is let go, as Linux would.
const HALF_CLOSED: Duration = Duration::from_secs(60);
/// The client has this long to answer our Close, and the app to hear that answer.
const CLOSING_HANDSHAKE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug)]
pub enum Content {
    Opaque,
    /// A stop closes it between two messages.
    WebSocket,
}

struct Tunnel<'a, 'b> {
    link: &'a mut Link<'b>,
    flow: Option<Flow>,
    websocket: Option<WebSocket>,
    client_has_ended: bool,
}

/// Passes the app's messages on, and when it is time closes as the app would. The client's own Close then
/// reaches the app, which ends its side.
struct WebSocket {
    frames: Frames,
    time_to_close: Cue,
    is_closed: bool,
}

/// Passes everything, and tells how much that was.
struct Counter<F>(F);

pub async fn run(link: &mut Link<'_>, in_flight: Option<InFlight>, content: Content) -> Result<Next, Failure> {
    link.dial().await?;
    let port = &link.connection.port;
    let dismissal = matches!(content, Content::WebSocket).then(Arc::<Notify>::default);
    let websocket = dismissal.clone().map(|dismissal| WebSocket {
        frames: Frames::default(),
        time_to_close: Cue::new(port.time_to_close(dismissal)),
        is_closed: false,
    });
    let flow = in_flight.map(|in_flight| Flow::of_tunnel(in_flight, port, dismissal));
    let passed = Tunnel { link, flow, websocket, client_has_ended: false }.pass_both_ways().await;
    // A reset on one side is a reset on the other, so that neither takes a part for the whole.
    if passed.is_err() {
        link.abort_app();
    }
    passed.map(|()| Next::Ended(Ending::Finished))
}

impl Tunnel<'_, '_> {
    async fn pass_both_ways(&mut self) -> Result<(), Failure> {
        let is_closed = |tunnel: &Self| tunnel.websocket.as_ref().is_some_and(|websocket| websocket.is_closed);
        poll_fn(|cx| self.poll_until(cx, |tunnel| is_closed(tunnel) && tunnel.link.outward.is_flushed())).await?;
        if is_closed(self) {
            drop(timeout(CLOSING_HANDSHAKE, poll_fn(|cx| self.poll_until(cx, |_| false))).await);
        }
        self.link.connection.client.end_writing();

        // The app has ended its side, so a drain need not wait for what the client still sends.
        self.flow = None;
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
        let mut counter = Counter(|bytes| self.flow.iter_mut().for_each(|flow| flow.client_sent(bytes)));
        match ready!(self.link.poll_inward(cx, &mut counter)) {
            Ok(Moved::Some) => {}
            Ok(Moved::ToTheEnd) => {
                self.client_has_ended = true;
                self.link.connection.visit.leave();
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
        let mut counter = Counter(|bytes| self.flow.iter_mut().for_each(|flow| flow.app_sent(bytes)));
        let moved = match &mut self.websocket {
            None => ready!(self.link.poll_outward(cx, &mut counter))?,
            Some(websocket) => {
                if websocket.time_to_close.has_just_come(cx) {
                    self.link.outward.look_again();
                }
                ready!(self.link.poll_outward(cx, &mut (&mut *websocket, counter)))?
            }
        };
        if let Some(flow) = &self.flow
            && moved == Moved::ToTheEnd
            && !self.websocket.as_ref().is_some_and(|websocket| websocket.is_closed)
        {
            flow.app_ended();
        }
        Poll::Ready(Ok(moved))
    }
}

impl<F: FnMut(usize)> Follower for Counter<F> {
    fn follow(&mut self, passage: &mut Passage) {
        self.passed_plain(passage.rest().len());
        passage.pass_the_rest();
    }

    fn plain_ahead(&self) -> u64 {
        u64::MAX
    }

    fn passed_plain(&mut self, count: usize) {
        if count > 0 {
            self.0(count);
        }
    }
}

impl<F: FnMut(usize)> Follower for (&mut WebSocket, Counter<F>) {
    fn follow(&mut self, passage: &mut Passage) {
        let (websocket, counter) = self;
        counter.passed_plain(passage.rest().len());
        // When it is closing, only the rest of the current message is passed on.
        while !(websocket.time_to_close.has_come() && websocket.frames.is_between_messages()) {
            if passage.rest().is_empty() {
                return;
            }
            passage.pass(websocket.frames.follow(passage.rest()));
        }
        let needs_close = !std::mem::replace(&mut websocket.is_closed, true) && !websocket.frames.closed;
        if needs_close {
            tracing::debug!("shed with a WebSocket Close");
        }
        passage.replace(passage.rest().len(), if needs_close { &CLOSE } else { &[] });
    }
}
