//! Moves the bytes of an HTTP/1 connection, until it ends, changes protocol or falls quiet.

use super::{
    conversation::{Conversation, Outcome, Reply},
    requests::Requests,
    responses::Responses,
};
use crate::proxy::{
    connection::Ending,
    failure::{Failure, Fault},
    lane::{Broken, Moved},
    ledger::Hold,
    limits::{HEAD_LIMIT, SLOW_HEAD},
    link::{Link, Next},
};
use lull_framing::{Unclear, http1::Body};
use std::{
    future::poll_fn,
    io,
    pin::{Pin, pin},
    task::{Context, Poll, ready},
    time::Duration,
};
use tokio::time::{Instant, Sleep, sleep};

/// A connection that has been idle for this long goes to rest.
const QUIET: Duration = Duration::from_millis(300);
/// The app's keep-alive limit may be about to close a connection that has been idle for this long. A rest
/// closes it sooner, but its timer is late when the proxy has had no CPU.
const STALE: Duration = Duration::from_millis(1500);

pub enum Halt {
    /// A request is waiting for a connection to the app.
    NeedsApp,
    Quiet,
    Over(Outcome),
}

pub struct Session<'a, 'b> {
    pub link: &'a mut Link<'b>,
    pub conversation: Conversation<'b>,
    /// When the last exchange ended, unless another has begun.
    idle_since: Option<Instant>,
    /// When the client began a head that is still incomplete. A drain waits for it.
    head_began: Option<(Instant, Hold)>,
    /// The client has ended its side, or the app takes no more.
    inward_has_ended: bool,
}

impl<'a, 'b> Session<'a, 'b> {
    pub fn new(link: &'a mut Link<'b>) -> Self {
        let conversation = Conversation::new(link.connection);
        Self { link, conversation, idle_since: None, head_began: None, inward_has_ended: false }
    }

    pub async fn run(&mut self) -> Result<Halt, Failure> {
        let mut timer = pin!(sleep(QUIET));
        poll_fn(|cx| self.poll(cx, timer.as_mut())).await
    }

    fn poll(&mut self, cx: &mut Context, timer: Pin<&mut Sleep>) -> Poll<Result<Halt, Failure>> {
        // The clock is read before any answer is passed on, after which the proxy may get no CPU for a while.
        let now = Instant::now();
        if self.idle_since.is_some_and(|since| now >= since + STALE) {
            self.link.hang_up();
        }
        loop {
            let requests = self.conversation.requests;
            // The app comes first, so that a request never goes on a connection that it is known to have closed.
            let moved = self.poll_outward(cx)?.is_ready() | self.poll_inward(cx)?.is_ready();
            if self.conversation.requests != requests {
                self.idle_since = None;
                self.head_began = None;
            }
            if self.link.app().is_none() && !self.link.inward.is_flushed() {
                self.idle_since = None;
                return Poll::Ready(Ok(Halt::NeedsApp));
            }
            if let Some(outcome) = self.take_outcome() {
                return Poll::Ready(Ok(Halt::Over(outcome)));
            }
            if !moved {
                return self.poll_clock(cx, timer, now).map(Ok);
            }
        }
    }

    /// A body that is being sent is part of the HTTP/1 exchange, also where its answer has come first.
    fn take_outcome(&mut self) -> Option<Outcome> {
        let is_uploading = self.conversation.upload.is_some() && !self.inward_has_ended;
        let is_flushed = self.link.inward.is_flushed();
        self.conversation.outcome.take_if(|outcome| match outcome {
            Outcome::Next(Next::Http2 { .. }) => !is_uploading,
            Outcome::Next(Next::Ended(Ending::Finished)) if self.link.app().is_some() => !is_uploading && is_flushed,
            Outcome::Next(_) | Outcome::Lost(..) => true,
        })
    }

    fn poll_outward(&mut self, cx: &mut Context) -> Poll<Result<(), Failure>> {
        if self.conversation.outcome.is_some() {
            return self.poll_while_upload_ends(cx);
        }
        if let Reply::Passing { answer, time_to_close: Some(cue), .. } = &mut self.conversation.reply
            && cue.has_just_come(cx)
        {
            answer.begin_to_end();
            self.link.outward.look_again();
        }
        let was_answered = self.conversation.is_answered();
        match ready!(self.link.poll_outward(cx, &mut Responses(&mut self.conversation))) {
            Ok(Moved::Some) => {}
            Ok(Moved::ToTheEnd) => self.on_apps_end(),
            Err(Broken::Reading(_)) if was_answered => self.on_apps_end(),
            Err(broken) => return Poll::Ready(Err(broken.outward())),
        }
        if self.link.outward.is_flushed() {
            self.conversation.delivering = None;
        }
        if !was_answered && self.conversation.is_answered() && self.conversation.outcome.is_none() {
            if self.inward_has_ended {
                self.conversation.end(Ending::Finished);
            } else if !self.link.inward.unread().is_empty() {
                self.link.inward.look_again();
            }
        }
        Poll::Ready(Ok(()))
    }

    /// The client may wait for the whole response before it sends the rest of its request, or gives that up.
    fn poll_while_upload_ends(&mut self, cx: &mut Context) -> Poll<Result<(), Failure>> {
        let client = &self.link.connection.client;
        ready!(self.link.outward.poll_flush(cx, client)).map_err(Failure::client)?;
        self.conversation.delivering = None;
        if matches!(self.conversation.outcome, Some(Outcome::Next(Next::Ended(_)))) {
            client.end_writing();
        }
        Poll::Pending
    }

    fn on_apps_end(&mut self) {
        let conversation = &mut self.conversation;
        let client_has_left = self.link.app().is_some_and(|app| app.has_ended_writing());
        match &conversation.reply {
            Reply::NotDue if conversation.is_last || conversation.upload.is_some() => {
                conversation.end(Ending::Finished)
            }
            // The connection to the app was idle, so the next request can have a new one.
            Reply::NotDue => {}
            Reply::Passing { body: Body::UntilClose, answer, .. } => {
                answer.app_ended();
                conversation.end(Ending::Finished);
            }
            Reply::Awaited { .. } if !self.link.outward.unread().is_empty() => {
                conversation.outcome = Some(Outcome::Lost(Fault::Response, Unclear::Unfinished));
                return;
            }
            Reply::Awaited { .. } | Reply::Passing { .. } => {
                let fault = if client_has_left { Fault::Client } else { Fault::App };
                let cut = io::Error::other("the app closed its connection before the end of its answer");
                conversation.connection.report(&Failure::new(fault, cut));
                conversation.end(Ending::Failed);
            }
        }
        // On a new connection, the rest of a body would be read as a request.
        self.inward_has_ended |= conversation.outcome.is_some();
        self.link.inward.drop_unsent();
        self.link.hang_up();
    }

    fn poll_inward(&mut self, cx: &mut Context) -> Poll<Result<(), Failure>> {
        let conversation = &mut self.conversation;
        let is_sending = conversation.upload.is_some() || !self.link.inward.is_flushed();
        // With nothing held it reads on, so that the app hears of a half-close or a cancellation.
        let next_is_waiting = !conversation.is_answered() && !self.link.inward.unread().is_empty();
        let is_lost = matches!(conversation.outcome, Some(Outcome::Lost(..)));
        if self.inward_has_ended || is_lost || (!is_sending && (next_is_waiting || conversation.outcome.is_some())) {
            return Poll::Pending;
        }
        match ready!(self.link.poll_inward(cx, &mut Requests(conversation))) {
            Ok(Moved::Some) => {}
            Ok(Moved::ToTheEnd) => self.on_clients_end(),
            Err(broken @ Broken::Reading(_)) => return Poll::Ready(Err(broken.inward())),
            // An app that has stopped reading may still have an answer on its way.
            Err(Broken::Writing(_)) => {
                self.link.inward.drop_unsent();
                self.inward_has_ended = true;
                if conversation.is_answered() {
                    conversation.end(Ending::Finished);
                }
            }
        }
        Poll::Ready(Ok(()))
    }

    fn on_clients_end(&mut self) {
        self.inward_has_ended = true;
        self.link.connection.visit.leave();
        if !self.link.inward.unread().is_empty() {
            self.conversation.outcome = Some(Outcome::Lost(Fault::Request, Unclear::Unfinished));
        } else if self.conversation.is_answered() {
            self.conversation.end(Ending::Finished);
        } else {
            self.link.end_writing_to_app();
        }
    }

    /// The timer is set anew only when it has gone off, which costs a busy connection next to nothing.
    fn poll_clock(&mut self, cx: &mut Context, mut timer: Pin<&mut Sleep>, now: Instant) -> Poll<Halt> {
        let link = &mut *self.link;
        if !self.conversation.is_between_requests() || !link.inward.is_flushed() {
            return Poll::Pending;
        }
        let idle_since = *self.idle_since.get_or_insert(now);
        if !link.outward.is_flushed() {
            return Poll::Pending;
        }
        if link.inward.unread().is_empty() {
            self.head_began = None;
        } else {
            self.head_began.get_or_insert_with(|| (now, link.connection.visit.hold()));
        }
        loop {
            ready!(timer.as_mut().poll(cx));
            let now = Instant::now();
            let next_look = match &self.head_began {
                None if now >= idle_since + QUIET => return Poll::Ready(Halt::Quiet),
                None => idle_since + QUIET,
                Some((began, _)) if now >= *began + HEAD_LIMIT => {
                    return Poll::Ready(Halt::Over(Outcome::Lost(Fault::Request, Unclear::Unfinished)));
                }
                Some(_) => now + QUIET,
            };
            if now >= idle_since + SLOW_HEAD {
                link.hang_up();
            }
            timer.as_mut().reset(next_look);
        }
    }
}
