//! An HTTP/1 connection. While it is idle it keeps no buffers, and soon no connection to the app, so
//! that the app's own keep-alive limit can never meet a request.

mod exchange;
mod session;

use super::{LONGEST_IDLE, connection::Connection, tunnel, wire::Wire};
use crate::lifecycle::Shedding;
use session::End;
use std::{future::poll_fn, io, pin::pin, time::Duration};
use tokio::time::{Instant, sleep_until};

/// From a request's first byte until the end of its head.
const HEAD_LIMIT: Duration = Duration::from_secs(30);
/// With a session's last ticks, less than the 2 s of the shortest usual keep-alive limit.
const APP_KEPT: Duration = Duration::from_secs(1);
const TOO_SLOW: &[u8] = b"HTTP/1.1 408 Request Timeout\r\nConnection: close\r\nContent-Length: 0\r\n\r\n";

pub async fn serve(connection: &Connection, app: Wire) -> io::Result<()> {
    let (client, mut app, mut head_began) = (&connection.client, Some(app), None);
    loop {
        match Box::pin(session::run(connection, app.take())).await {
            End::Closed => return Ok(()),
            End::Upgraded(app, upgrade) => {
                return Box::pin(tunnel::run(connection, &app, upgrade.in_flight, upgrade.websocket)).await;
            }
            End::Idle { kept, had_requests } => {
                let earlier = head_began.filter(|_| !had_requests);
                (app, head_began) = (kept, client.has_unread().then(|| earlier.unwrap_or_else(Instant::now)));
            }
        }
        if head_began.is_some_and(|began| began.elapsed() >= HEAD_LIMIT)
            || !rest(connection, &mut app, head_began).await?
        {
            return if head_began.is_some() { client.send(TOO_SLOW).await } else { Ok(()) };
        }
    }
}

/// Returns whether the client has sent more.
async fn rest(connection: &Connection, app: &mut Option<Wire>, head_began: Option<Instant>) -> io::Result<bool> {
    let _part_of_a_request = head_began.map(|_| connection.visit.hold());
    let now = Instant::now();
    let limit = head_began.map_or(now + LONGEST_IDLE, |began| began + HEAD_LIMIT);
    let mut wait_is_over = pin!(connection.port.until(Shedding::closes_idle));
    loop {
        tokio::select! {
            biased;
            more = poll_fn(|cx| connection.client.poll_more(cx)) => return more,
            () = &mut wait_is_over, if head_began.is_none() => return Ok(false),
            () = sleep_until(if app.is_some() { now + APP_KEPT } else { limit }) => {
                if app.take().is_none() {
                    return Ok(false);
                }
            }
        }
    }
}
