//! Follows a response of unknown length, or a tunnel, and lists it as a stream if it goes on sending.
//! Until then it costs a few counters and shares nothing.

use super::{
    ledger::{Client, Hold, InFlight},
    port::Port,
    streams::{NewStreams, SharedStream, StreamEnd},
};
use crate::{Time, traffic};
use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};
use tokio::{sync::Notify, time::Instant};

/// An answer that is still sending this long after it began is a stream.
const LONGEST_BURST: Duration = Duration::from_secs(1);
/// What one side of a tunnel does this soon after the other is taken for its reply.
const PROMPT: Duration = Duration::from_secs(1);
/// A pong, a window update or a TLS alert is no longer than this.
const CONTROL_BYTES: usize = 64;

static NEXT_ID: AtomicU64 = AtomicU64::new(0);

/// A drain waits until this is dropped, unless the loop releases its stream.
pub struct Flow {
    client: Arc<Client>,
    new_streams: NewStreams,
    origin: Instant,
    dismissal: Option<Arc<Notify>>,
    arrived: Time,
    request: u32,
    /// When the client of a tunnel last sent something.
    client_spoke: Option<Time>,
    answer: Answer,
    /// The hold moves to `listed` when the answer becomes a stream.
    hold: Option<Hold>,
    listed: Option<Arc<SharedStream>>,
}

/// What the app has sent since the client's last request.
#[derive(Default)]
struct Answer {
    began: Option<Time>,
    parts: u32,
    bytes: u64,
    /// How many control messages the client has sent since the answer became a stream.
    interjections: u32,
}

impl Flow {
    /// Follows a tunnel. `dismissal` is notified when the tunnel should be ended politely.
    pub fn of_tunnel(in_flight: InFlight, port: &Port, dismissal: Option<Arc<Notify>>) -> Self {
        Self::new(in_flight, port.new_streams.clone(), port.ledger.instant(Time::ZERO), dismissal)
    }

    /// Follows the body of a response whose head has just come.
    pub fn of_response(in_flight: InFlight, port: &Port, dismissal: Option<Arc<Notify>>) -> Self {
        let mut flow = Self::of_tunnel(in_flight, port, dismissal);
        flow.answer.began = Some(flow.origin.elapsed());
        flow
    }

    fn new(in_flight: InFlight, new_streams: NewStreams, origin: Instant, dismissal: Option<Arc<Notify>>) -> Self {
        let InFlight { hold, arrived, request } = in_flight;
        Self {
            client: hold.client().clone(),
            new_streams,
            origin,
            dismissal,
            arrived,
            request,
            client_spoke: None,
            answer: Answer::default(),
            hold: Some(hold),
            listed: None,
        }
    }

    pub fn app_sent(&mut self, bytes: usize) {
        self.answer.parts = self.answer.parts.saturating_add(1);
        self.answer.bytes += bytes as u64;
        if let Some(stream) = &self.listed {
            return stream.set_progress(self.answer.parts, self.answer.bytes);
        }
        let now = self.origin.elapsed();
        if now - *self.answer.began.get_or_insert(now) > LONGEST_BURST {
            self.list();
        }
    }

    /// Only a tunnel calls this. Anything but a stream's rare control message is a new request.
    pub fn client_sent(&mut self, bytes: usize) {
        let now = self.origin.elapsed();
        self.client_spoke = Some(now);
        // A client that sends as often as the app may be making small requests, as those of Redis are.
        let is_rare = self.answer.interjections < self.answer.parts / 2;
        if self.listed.is_some() && bytes <= CONTROL_BYTES && is_rare {
            self.answer.interjections += 1;
            return;
        }
        if let Some(stream) = self.listed.take() {
            // The new hold comes first, so that a drain never sees the connection without one.
            self.hold = Some(self.client.hold());
            // A client that asks again has had its whole answer.
            stream.set_end(StreamEnd::ByTheApp);
            stream.release();
        }
        self.answer = Answer::default();
        // The answer to a late request must not seem as old as its pooled connection.
        if now > self.arrived + PROMPT {
            self.arrived = now;
        }
    }

    /// The app has ended its answer. That says nothing of how long answers last if the client had begun to leave.
    pub fn app_ended(&self) {
        let Some(stream) = &self.listed else { return };
        let may_be_a_goodbye = self.client_spoke.is_some_and(|at| self.origin.elapsed() < at + PROMPT);
        if !may_be_a_goodbye && !self.client.has_left() {
            stream.set_end(StreamEnd::ByTheApp);
        }
    }

    fn list(&mut self) {
        let Some(hold) = self.hold.take() else { return };
        let listed = traffic::Stream {
            id: NEXT_ID.fetch_add(1, Relaxed),
            caller: self.client.peer.ip(),
            port: self.client.app_port,
            arrived: self.arrived,
            parts: self.answer.parts,
            bytes: self.answer.bytes,
            request: self.request,
        };
        let stream = Arc::new(SharedStream::new(listed, hold, self.dismissal.clone()));
        self.new_streams.add(stream.clone());
        self.listed = Some(stream);
    }
}

impl Drop for Flow {
    fn drop(&mut self) {
        if let Some(stream) = &self.listed {
            stream.set_end(StreamEnd::Otherwise);
            stream.release();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        proxy::ledger::Ledger,
        traffic::{Shape, classify::Class},
    };

    struct Tunnel {
        flow: Flow,
        ledger: Ledger,
        new_streams: NewStreams,
    }

    impl Tunnel {
        fn new() -> Self {
            let origin = Instant::now();
            let ledger = Ledger::new(origin);
            let visit = ledger.admit(([10, 0, 0, 2], 40_000).into(), 8080);
            let in_flight = visit.arrive(Class::Client, Shape { request: 200, answer: 0, is_scrape: false }).unwrap();
            let new_streams = NewStreams::default();
            Self { flow: Flow::new(in_flight, new_streams.clone(), origin, None), ledger, new_streams }
        }

        /// `R` is a request, `r` a control message, `a` a part from the app, and `.` two seconds.
        async fn play(&mut self, script: &str) -> Vec<Arc<SharedStream>> {
            for step in script.chars() {
                match step {
                    'R' => self.flow.client_sent(200),
                    'r' => self.flow.client_sent(20),
                    'a' => self.flow.app_sent(100),
                    _ => tokio::time::advance(Duration::from_secs(2)).await,
                }
            }
            self.new_streams.take()
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_tunnel_is_a_stream_only_while_the_app_goes_on_sending_unasked() {
        let scripts = [
            ("Raaa..", 0),
            ("R..a", 0),
            ("Ra.Ra.Ra.Ra", 0),
            ("ra.ra.ra.ra", 0),
            ("Ra.a", 1),
            ("Ra.a.ar.a.a.ar.a", 1),
            ("Ra.a.Ra", 0),
            ("ra.a.ra.ra.ra", 0),
        ];
        for (script, open) in scripts {
            let mut tunnel = Tunnel::new();
            let streams = tunnel.play(script).await;
            assert_eq!(streams.iter().filter(|stream| stream.end().is_none()).count(), open, "{script}");
            assert_eq!(tunnel.ledger.counts().in_flight, 1, "{script}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_stream_on_an_old_connection_is_as_old_as_its_request() {
        let streams = Tunnel::new().play("Ra.....Ra.a").await;
        assert_eq!(streams[0].progress().arrived, Duration::from_secs(10));
    }

    #[tokio::test(start_paused = true)]
    async fn a_request_that_follows_a_released_stream_is_in_flight() {
        let mut tunnel = Tunnel::new();
        tunnel.play("Ra.a").await[0].release();
        assert_eq!(tunnel.ledger.counts().in_flight, 0);
        tunnel.play("R").await;
        assert_eq!(tunnel.ledger.counts().in_flight, 1);
    }

    #[tokio::test(start_paused = true)]
    async fn an_app_that_only_answers_a_goodbye_has_not_ended_its_stream() {
        for (script, end) in [("Ra.a.", StreamEnd::ByTheApp), ("Ra.a.ra", StreamEnd::Otherwise)] {
            let mut tunnel = Tunnel::new();
            let streams = tunnel.play(script).await;
            tunnel.flow.app_ended();
            drop(tunnel);
            assert_eq!(streams[0].end(), Some(end), "{script}");
        }
    }
}
