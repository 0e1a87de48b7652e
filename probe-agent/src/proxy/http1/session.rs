//! Drives hyper's two sides of a connection, until it ends, upgrades or falls idle.

use super::{
    app::App,
    exchange::{Exchanges, Upgrade},
};
use crate::proxy::{
    connection::{Connection, Ending},
    failure::{Failure, Fault},
    limits::LARGEST_HEAD,
    tally::Counted,
    turns::Turn,
    wire::Wire,
};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use std::{
    error::Error,
    future::poll_fn,
    pin::{Pin, pin},
    task::{Context, Poll, Waker},
    time::Duration,
};
use tokio::time::{Instant, Sleep, sleep};

/// A connection with no request from one tick to the next is idle.
const TICK: Duration = Duration::from_millis(200);
/// Past this many, a connection gives up its buffers as soon as it has answered.
const MOST_IDLE_WITH_BUFFERS: usize = 256;
/// After this many rounds in a row, a session lets other connections run.
const ROUNDS: usize = 16;

pub enum End {
    Closed(Ending),
    Idle { kept_app: Option<Wire>, had_requests: bool },
    Upgraded(Wire, Upgrade),
}

/// Why a session has stopped driving hyper.
enum Halt {
    Idle,
    Closed(Ending),
}

/// The three things that can wake a session.
struct Turns {
    client: Turn,
    app: Turn,
    clock: Turn,
}

struct Session<'a, Server> {
    connection: &'a Connection,
    /// hyper's side towards the client.
    server: &'a mut Server,
    exchanges: &'a Exchanges<'a>,
    turns: &'a Turns,
    tick: Pin<&'a mut Sleep>,
    requests_at_idle_tick: u64,
    idle_with_buffers: Option<Counted>,
}

pub async fn run(connection: &Connection, app: Option<Wire>) -> End {
    let turns = poll_fn(|cx| Poll::Ready(Turns::new(cx.waker()))).await;
    let exchanges = &Exchanges::new(connection, App::new(connection, app, &turns.app));
    let mut server = http1::Builder::new()
        .half_close(true)
        .preserve_header_case(true)
        .auto_date_header(false)
        .writev(false)
        .max_header_size(LARGEST_HEAD)
        .max_buf_size(2 * LARGEST_HEAD)
        .header_read_timeout(None)
        .serve_connection(TokioIo::new(connection.client.clone()), service_fn(|request| exchanges.forward(request)));

    let tick = pin!(sleep(TICK));
    let mut session = Session {
        connection,
        server: &mut server,
        exchanges,
        turns: &turns,
        tick,
        requests_at_idle_tick: 0,
        idle_with_buffers: None,
    };
    let halt = poll_fn(|cx| session.poll(cx)).await;

    connection.client.put_back(&server.into_parts().read_buf);
    let app_is_reusable = exchanges.app.finish();
    if let Some(upgrade) = exchanges.take_upgrade()
        && let Some(app) = exchanges.app.wire()
    {
        return End::Upgraded(app, upgrade);
    }
    match halt {
        Halt::Idle => {
            let kept_app = if app_is_reusable { exchanges.app.wire() } else { None };
            End::Idle { kept_app, had_requests: exchanges.requests() > 0 }
        }
        Halt::Closed(why) => End::Closed(why),
    }
}

impl<Server: Future<Output = hyper::Result<()>> + Unpin> Session<'_, Server> {
    fn poll(&mut self, cx: &mut Context) -> Poll<Halt> {
        let mut halt = None;
        self.turns.set_running(true);
        for _ in 0..ROUNDS {
            if halt.is_some() || !self.turns.any_is_due() {
                break;
            }
            halt = self.round();
        }
        self.turns.set_running(false);
        if let Some(halt) = halt {
            return Poll::Ready(halt);
        }
        if self.turns.any_is_due() {
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    }

    /// Polls once whatever is due.
    fn round(&mut self) -> Option<Halt> {
        if let Some(mut cx) = self.turns.client.take()
            && let Poll::Ready(served) = Pin::new(&mut *self.server).poll(&mut cx)
        {
            return Some(match served {
                Ok(()) => Halt::Closed(Ending::Finished),
                Err(error) => self.fail(&Failure::new(self.fault(&error), error)),
            });
        }
        if let Some(mut cx) = self.turns.app.take() {
            self.exchanges.app.drive(&mut cx);
        }
        let client = &self.connection.client;
        let is_idle = self.exchanges.is_idle() && client.is_flushed() && !self.turns.client.is_due();
        // hyper doesn't read while it waits for an answer, so we watch for a half-close or a cancellation.
        // The app then hears of it as it would have without the proxy.
        if let Some(app) = self.exchanges.awaited_app() {
            match client.poll_more(&mut self.turns.client.context()) {
                Poll::Ready(Ok(false)) => {
                    self.connection.visit.leave();
                    app.end_writing();
                }
                Poll::Ready(Err(error)) => return Some(self.fail(&Failure::client(error))),
                Poll::Ready(Ok(true)) | Poll::Pending => {}
            }
        }
        if self.has_idled_for_a_tick(is_idle) || self.is_one_too_many_idle(is_idle) {
            return Some(Halt::Idle);
        }
        None
    }

    fn has_idled_for_a_tick(&mut self, is_idle: bool) -> bool {
        let Some(mut cx) = self.turns.clock.take() else { return false };
        while self.tick.as_mut().poll(&mut cx).is_ready() {
            if is_idle {
                if self.requests_at_idle_tick == self.exchanges.requests() {
                    return true;
                }
                self.requests_at_idle_tick = self.exchanges.requests();
            }
            self.tick.as_mut().reset(Instant::now() + TICK);
        }
        false
    }

    /// Keeps the tally of idle connections, and returns whether this one has just taken it past the limit.
    fn is_one_too_many_idle(&mut self, is_idle: bool) -> bool {
        if !is_idle {
            self.idle_with_buffers = None;
            return false;
        }
        if self.idle_with_buffers.is_some() {
            return false;
        }
        let tally = &self.connection.port.sockets.idle_with_buffers;
        self.idle_with_buffers = Some(tally.add_one());
        tally.count() > MOST_IDLE_WITH_BUFFERS
    }

    fn fail(&self, failure: &Failure) -> Halt {
        self.connection.report(failure);
        Halt::Closed(Ending::Failed)
    }

    /// Whose fault an error of hyper's server is.
    fn fault(&self, error: &hyper::Error) -> Fault {
        if let Some(of_forward) = error.source().and_then(|cause| cause.downcast_ref::<Failure>()) {
            of_forward.fault
        } else if error.is_parse() {
            Fault::Request
        } else if error.is_user() {
            // To hyper's server the user is the response's body, which comes from the app.
            self.exchanges.app.fault_for_a_cut_answer()
        } else {
            Fault::Client
        }
    }
}

impl Turns {
    fn new(task: &Waker) -> Self {
        Self { client: Turn::new(task), app: Turn::new(task), clock: Turn::new(task) }
    }

    fn any_is_due(&self) -> bool {
        self.client.is_due() || self.app.is_due() || self.clock.is_due()
    }

    fn set_running(&self, running: bool) {
        for turn in [&self.client, &self.app, &self.clock] {
            turn.set_running(running);
        }
    }
}
