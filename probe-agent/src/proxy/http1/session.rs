//! Drives hyper's two sides of a connection, until it ends, upgrades or falls idle.

use super::exchange::{Exchanges, Upgrade};
use crate::proxy::{LARGEST_HEAD, connection::Connection, turns::Turn, wire::Wire};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use std::{
    future::poll_fn,
    pin::{Pin, pin},
    rc::Rc,
    task::Poll,
    time::Duration,
};
use tokio::time::{Instant, sleep};

/// A connection with no request from one tick to the next is idle.
const TICK: Duration = Duration::from_millis(200);
/// Past this many, a connection gives up its buffers as soon as it has answered.
const MOST_IDLE_WITH_BUFFERS: usize = 256;
/// Before other connections get their turn.
const ROUNDS: usize = 16;

pub enum End {
    Closed,
    Idle { kept: Option<Wire>, had_requests: bool },
    Upgraded(Wire, Upgrade),
}

pub async fn run(connection: &Connection, app: Option<Wire>) -> End {
    let [of_client, of_app, of_clock] = poll_fn(|cx| Poll::Ready([(); 3].map(|()| Turn::new(cx.waker())))).await;
    let (client, exchanges) = (&connection.client, &Exchanges::new(connection, app, &of_app));
    let mut server = http1::Builder::new()
        .half_close(true)
        .preserve_header_case(true)
        .auto_date_header(false)
        .writev(false)
        .max_header_size(LARGEST_HEAD)
        .max_buf_size(2 * LARGEST_HEAD)
        .header_read_timeout(None)
        .serve_connection(TokioIo::new(client.clone()), service_fn(|request| exchanges.forward(request)));

    let (mut tick, mut at_last_tick, mut idle) = (pin!(sleep(TICK)), 0, None);
    let buffers = &connection.port.sockets.idle_with_buffers;
    // Ready with whether the client's connection can go on.
    let mut round = || {
        if let Some(mut cx) = of_client.take()
            && Pin::new(&mut server).poll(&mut cx).is_ready()
        {
            return Poll::Ready(false);
        }
        if let Some(mut cx) = of_app.take() {
            exchanges.drive_app(&mut cx);
        }
        let is_idle = exchanges.is_idle() && client.is_flushed() && !of_client.is_due();
        // hyper has stopped reading. The app hears of a half-close or a cancellation as it would have.
        if let Some(app) = exchanges.awaited_app() {
            match client.poll_more(&mut of_client.context()) {
                Poll::Ready(Ok(false)) => app.end_writing(),
                Poll::Ready(Err(_)) => return Poll::Ready(false),
                _ => {}
            }
        }
        if let Some(mut cx) = of_clock.take() {
            while tick.as_mut().poll(&mut cx).is_ready() {
                if is_idle && std::mem::replace(&mut at_last_tick, exchanges.count()) == exchanges.count() {
                    return Poll::Ready(true);
                }
                tick.as_mut().reset(Instant::now() + TICK);
            }
        }
        if is_idle != idle.is_some() {
            idle = is_idle.then(|| buffers.clone());
            if is_idle && Rc::strong_count(buffers) > MOST_IDLE_WITH_BUFFERS {
                return Poll::Ready(true);
            }
        }
        Poll::Pending
    };
    let goes_on = poll_fn(|cx| {
        let (turns, mut outcome) = ([&of_client, &of_app, &of_clock], Poll::Pending);
        let is_due = || turns.iter().any(|turn| turn.is_due());
        turns.iter().for_each(|turn| turn.set_running(true));
        for _ in 0..ROUNDS {
            if outcome.is_ready() || !is_due() {
                break;
            }
            outcome = round();
        }
        turns.iter().for_each(|turn| turn.set_running(false));
        if outcome.is_pending() && is_due() {
            cx.waker().wake_by_ref();
        }
        outcome
    })
    .await;

    client.put_back(&server.into_parts().read_buf);
    match exchanges.end() {
        (Some(app), Some(upgrade)) => End::Upgraded(app, upgrade),
        (kept, _) if goes_on => End::Idle { kept, had_requests: exchanges.count() > 0 },
        _ => End::Closed,
    }
}
