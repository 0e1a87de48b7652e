//! A cleartext HTTP/2 connection. Frames pass as they are, so settings and flow control are between the client and
//! the app, and no stream has a buffer here.

mod farewell;
mod from_app;
mod from_client;
mod state;

use super::{
    budget::SMALLEST_BUFFER,
    connection::Ending,
    cue::Cue,
    failure::{Failure, Fault},
    lane::{Broken, Moved},
    ledger::InFlight,
    limits::HEAD_LIMIT,
    link::{Link, Next},
};
use from_app::FromApp;
use from_client::FromClient;
use lull_framing::{Unclear, http2::frame};
use state::State;
use std::{
    future::poll_fn,
    task::{Context, Poll, ready},
    time::Duration,
};
use tokio::time::sleep;

/// A client sends frames as it reads. If those met a closed socket, its reset would destroy what is still to be sent.
const LAST_READ: Duration = Duration::from_secs(120);

struct Session<'a, 'b> {
    link: &'a mut Link<'b>,
    state: State<'b>,
    inward_has_ended: bool,
    forget_app_ports: bool,
    /// The end of the time for an unfinished header block, and the stream that was opened before it.
    head_limit: Option<(Cue, u32)>,
}

pub async fn serve(link: &mut Link<'_>, upgraded: Option<Option<InFlight>>) -> Result<Next, Failure> {
    link.dial().await?;
    let connection = link.connection;
    let state = State::new(connection, upgraded);
    let mut session = Session { link, state, inward_has_ended: false, forget_app_ports: false, head_limit: None };
    if let Err(failure) = poll_fn(|cx| session.poll(cx)).await {
        session.link.abort_app();
        return Err(failure);
    }
    let Some(failure) = session.state.lost.take() else {
        session.link.flush_outward().await?;
        session.link.hang_up();
        drop(session);
        connection.client.close_within(LAST_READ).await;
        return Ok(Next::Ended(Ending::Finished));
    };
    connection.report(&failure);
    if !connection.port.is_strict() {
        tracing::debug!("went on as a tunnel");
        return Ok(Next::OPAQUE);
    }
    session.link.flush_outward().await?;
    if session.state.may_write_to_client() {
        let refusal = frame::go_away(session.state.last_stream(), frame::PROTOCOL_ERROR);
        connection.client.send(&refusal).await.map_err(Failure::client)?;
    }
    Ok(Next::Ended(Ending::Failed))
}

impl Session<'_, '_> {
    fn poll(&mut self, cx: &mut Context) -> Poll<Result<(), Failure>> {
        loop {
            self.state.poll_cues(cx);
            if std::mem::take(&mut self.state.has_news_for_app) {
                self.link.inward.look_again();
            }
            if std::mem::take(&mut self.state.has_news_for_client) {
                self.link.outward.look_again();
            }
            let inward = self.poll_inward(cx)?;
            let outward = if self.state.lost.is_none() { self.poll_outward(cx)? } else { Poll::Pending };
            self.state.settle();
            self.poll_head_limit(cx);
            if self.forget_app_ports || self.state.lost.is_some() || self.state.is_over() {
                return Poll::Ready(Ok(()));
            }
            if inward.is_pending() && outward.is_pending() {
                return Poll::Pending;
            }
        }
    }

    /// An unfinished block holds room that others may need.
    fn poll_head_limit(&mut self, cx: &mut Context) {
        let is_unfinished = self.link.inward.unread().len() >= SMALLEST_BUFFER && self.link.inward.is_flushed();
        self.head_limit.take_if(|(_, last_opened)| !is_unfinished || *last_opened != self.state.last_opened);
        if is_unfinished {
            let (limit, _) =
                self.head_limit.get_or_insert_with(|| (Cue::new(sleep(HEAD_LIMIT)), self.state.last_opened));
            if limit.has_just_come(cx) {
                self.state.lost = Some(Failure::new(Fault::Request, Unclear::Unfinished));
            }
        }
    }

    fn poll_inward(&mut self, cx: &mut Context) -> Poll<Result<(), Failure>> {
        if self.inward_has_ended {
            return Poll::Pending;
        }
        match ready!(self.link.poll_inward(cx, &mut FromClient(&mut self.state))) {
            Ok(Moved::Some) => {}
            Ok(Moved::ToTheEnd) => {
                self.inward_has_ended = true;
                self.link.connection.visit.leave();
                self.link.end_writing_to_app();
            }
            Err(broken @ Broken::Reading(_)) => return Poll::Ready(Err(broken.inward())),
            // An app that has stopped reading may still have frames on their way, such as its GOAWAY.
            Err(Broken::Writing(_)) => self.inward_has_ended = true,
        }
        Poll::Ready(Ok(()))
    }

    fn poll_outward(&mut self, cx: &mut Context) -> Poll<Result<(), Failure>> {
        match ready!(self.link.poll_outward(cx, &mut FromApp(&mut self.state))) {
            Ok(Moved::Some) => {}
            // Every stream says where it ends, so a plain close deceives nobody, and it spares what was last sent.
            Ok(Moved::ToTheEnd) | Err(Broken::Reading(_)) => {
                self.forget_app_ports = true;
                self.state.report_cut_streams(self.link.app().is_some_and(|app| app.has_ended_writing()));
            }
            Err(broken @ Broken::Writing(_)) => return Poll::Ready(Err(broken.outward())),
        }
        if self.link.outward.is_flushed() {
            self.state.delivering = None;
        }
        Poll::Ready(Ok(()))
    }
}
