//! Reads a new connection until its protocol is known.

use super::{
    connection::Ending,
    cue::Cue,
    failure::Failure,
    lane::{Broken, Follower, Moved},
    limits::{LONGEST_IDLE, SLOW_HEAD},
    link::{Link, Next},
};
use crate::lifecycle::Shedding;
use lull_framing::{
    Passage,
    sniff::{self, Kind},
};
use lull_plan::Protocol;
use std::{future::poll_fn, pin::pin, task::Poll, time::Duration};
use tokio::time::{sleep, timeout};
use tracing::{Span, debug, field};

/// A connection this new is waited for in a drain, though it has sent nothing.
const NEW: Duration = Duration::from_secs(5);
/// A client that stops for this long in what could be a request line speaks something else.
const SNIFF_LIMIT: Duration = Duration::from_secs(1);

/// Leaves every byte in its lane.
struct Onlooker;

impl Follower for Onlooker {
    fn follow(&mut self, _: &mut Passage) {}
}

/// Who has been the first to send.
enum First {
    Client,
    App,
    /// One side has closed.
    Nobody,
}

pub async fn open(link: &mut Link<'_>) -> Result<Next, Failure> {
    let connection = link.connection;
    let while_new = connection.visit.hold();
    // The app is called at once, since it may be the one to speak first.
    link.dial().await?;
    let mut sniffing = pin!(sniff(link));
    if let Ok(next) = timeout(NEW, &mut sniffing).await {
        return next;
    }
    drop(while_new);
    let why = tokio::select! {
        biased;
        next = &mut sniffing => return next,
        () = connection.port.until(Shedding::closes_idle) => Ending::ShedWhileIdle,
        () = sleep(LONGEST_IDLE) => Ending::IdleTooLong,
    };
    if connection.client.has_more_now() { sniffing.await } else { Ok(Next::Ended(why)) }
}

async fn sniff(link: &mut Link<'_>) -> Result<Next, Failure> {
    let protocol = link.connection.port.plan.protocol;
    let first =
        if protocol == Protocol::Http { wait_for_client(link).await? } else { first_to_speak(link, protocol).await? };
    let kind = match first {
        First::Client => kind_of_client(link, protocol).await?,
        First::App => Kind::Opaque,
        First::Nobody => {
            link.connection.visit.note_other_call();
            return Ok(Next::Ended(Ending::NothingSent));
        }
    };
    if tracing::enabled!(tracing::Level::DEBUG) {
        Span::current().record("protocol", field::debug(kind));
        debug!("sniffed");
    }
    Ok(match kind {
        Kind::Http1 => Next::Http1,
        Kind::Http2 => Next::Http2 { upgraded: None },
        Kind::Opaque => Next::OPAQUE,
    })
}

/// Only the client can speak first, so the app's connection is not kept through a silence.
async fn wait_for_client(link: &mut Link<'_>) -> Result<First, Failure> {
    let mut slow = Cue::new(sleep(SLOW_HEAD));
    let moved = poll_fn(|cx| {
        if slow.has_just_come(cx) {
            link.hang_up();
        }
        link.poll_inward(cx, &mut Onlooker)
    });
    Ok(if moved.await.map_err(Broken::inward)? == Moved::Some { First::Client } else { First::Nobody })
}

async fn first_to_speak(link: &mut Link<'_>, protocol: Protocol) -> Result<First, Failure> {
    poll_fn(|cx| {
        if let Poll::Ready(moved) = link.poll_inward(cx, &mut Onlooker).map_err(Broken::inward)? {
            return Poll::Ready(Ok(if moved == Moved::Some { First::Client } else { First::Nobody }));
        }
        if link.outward.unread().is_empty()
            && let Poll::Ready(moved) = link.poll_outward(cx, &mut Onlooker).map_err(Broken::outward)?
        {
            // An HTTP/2 server may send its settings first, and then it is still the client's bytes that decide.
            if protocol == Protocol::Tcp || !sniff::is_http2_settings(link.outward.unread()) {
                return Poll::Ready(Ok(if moved == Moved::Some { First::App } else { First::Nobody }));
            }
        }
        Poll::Pending
    })
    .await
}

async fn kind_of_client(link: &mut Link<'_>, protocol: Protocol) -> Result<Kind, Failure> {
    loop {
        if let Some(kind) = sniff::kind(link.inward.unread(), protocol) {
            return Ok(kind);
        }
        match timeout(SNIFF_LIMIT, poll_fn(|cx| link.poll_inward(cx, &mut Onlooker))).await {
            Ok(Ok(Moved::Some)) => {}
            Ok(Err(broken)) => return Err(broken.inward()),
            // The proxy itself stalled, so the delay is not the client's.
            Err(_) if link.connection.client.has_more_now() => {}
            // The client has closed or paused.
            _ if protocol == Protocol::Http => return Ok(Kind::Http1),
            _ => return Ok(Kind::Opaque),
        }
    }
}
