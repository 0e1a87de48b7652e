//! Carries out the agent's orders and the container's own hook side by side, on one thread.

use crate::time_limit;
use lull_hook_core::{
    container::Container,
    listeners,
    orders::{POLL, Running},
    processes::Scope,
    protocol::{
        LIST_LISTENERS, OWN_HOOK, Order, OrderId, Outcome, RELEASE, RUN_OWN_HOOK, decode_time_to_exit, encode_outcome,
    },
};
use std::{
    ffi::OsString,
    io::{self, BufRead, BufReader, ErrorKind, Write},
    os::unix::net::UnixStream,
    thread,
    time::{Duration, Instant},
};

/// How a connection to the agent ended.
#[derive(PartialEq)]
pub enum Disconnect {
    Released,
    AgentGone,
}

#[derive(Default)]
pub struct Worker<'a> {
    running: Vec<(OrderId, Running)>,
    /// The orders of an agent that has gone. They still have to be reaped, or killed at their limits.
    abandoned: Vec<Running>,
    /// The container's own hook, of the kind that comes late in the stop.
    pub late_hook: LateHook<'a>,
    /// How long the container may take to exit after SIGTERM, if the agent has said.
    pub time_to_exit: Option<Duration>,
}

pub enum LateHook<'a> {
    /// The command is empty if the container has no such hook.
    NotStarted(&'a [OsString]),
    Started(Running),
}

impl Default for LateHook<'_> {
    fn default() -> Self {
        Self::NotStarted(&[])
    }
}

impl<'a> Worker<'a> {
    pub fn with_late_hook(words: &'a [OsString]) -> Self {
        Self { late_hook: LateHook::NotStarted(words), ..Self::default() }
    }

    pub fn start_own_hook(&mut self, words: &[OsString], limit: Duration) {
        self.running.push((OWN_HOOK, Running::command(words, limit)));
    }

    /// Carries out the agent's orders and tells it their outcomes, until the connection ends.
    pub fn run_orders(&mut self, agent: &UnixStream) -> Disconnect {
        if self.run_orders_until_released(agent).is_ok() {
            return Disconnect::Released;
        }
        // The next agent counts its orders from 1 again, and must not hear of these.
        let orders = self.running.extract_if(.., |(id, _)| *id != OWN_HOOK);
        self.abandoned.extend(orders.map(|(_, order)| order));
        Disconnect::AgentGone
    }

    /// For when there is no agent. A failure goes to standard error, as there is nobody else to tell.
    pub fn wait_for_own_hook(&mut self) {
        while !self.running.is_empty() {
            for (_, outcome) in self.take_outcomes() {
                if let Err(problem) = outcome {
                    // `eprintln` would panic if the output were closed, and so end the hold.
                    drop(writeln!(io::stderr(), "lull-hook: the container's own hook failed: {problem}"));
                }
            }
            thread::sleep(POLL);
        }
    }

    /// Sleeps, but keeps abandoned orders to their limits meanwhile.
    pub fn pause(&mut self, length: Duration) {
        let began = Instant::now();
        while !self.abandoned.is_empty() && began.elapsed() < length {
            self.poll_abandoned();
            thread::sleep(POLL);
        }
        thread::sleep(length.saturating_sub(began.elapsed()));
    }

    fn run_orders_until_released(&mut self, mut agent: &UnixStream) -> io::Result<()> {
        let mut reader = BufReader::new(agent);
        // A read that times out leaves the start of its line in here.
        let mut line = Vec::new();
        loop {
            for (id, outcome) in self.take_outcomes() {
                // An agent that has closed the connection may have sent the release first, so the read decides.
                drop(agent.write_all(encode_outcome(id, &outcome).as_bytes()));
            }
            let is_idle = self.running.is_empty() && self.abandoned.is_empty();
            agent.set_read_timeout(if is_idle { None } else { Some(POLL) })?;
            match reader.read_until(b'\n', &mut line) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => continue,
                read => read?,
            };

            let text = String::from_utf8_lossy(line.strip_suffix(b"\n").ok_or(ErrorKind::UnexpectedEof)?);
            if text == RELEASE {
                return Ok(());
            }
            if text == RUN_OWN_HOOK {
                self.start_late_hook();
            }
            self.time_to_exit = decode_time_to_exit(&text).or(self.time_to_exit);
            if text == LIST_LISTENERS
                && let Some(answer) = list_listeners()
            {
                drop(agent.write_all(answer.as_bytes()));
            }
            if let Some((id, limit, order)) = Order::decode(&text) {
                self.running.push((id, Running::order(&order, limit, Scope::container)));
            }
            line.clear();
        }
    }

    /// Only the kubelet limits its time, as it would without Lull.
    fn start_late_hook(&mut self) {
        if let LateHook::NotStarted(words @ [_, ..]) = self.late_hook {
            time_limit::forget_own_hook();
            self.late_hook = LateHook::Started(Running::with_output(words, Duration::MAX));
        }
    }

    /// Polls everything that runs, and returns the outcomes of what has ended.
    fn take_outcomes(&mut self) -> Vec<(OrderId, Outcome)> {
        self.poll_abandoned();
        let mut outcomes = Vec::new();
        for (id, mut running) in std::mem::take(&mut self.running) {
            match running.poll() {
                Some(outcome) => outcomes.push((id, outcome)),
                None => self.running.push((id, running)),
            }
        }
        outcomes
    }

    fn poll_abandoned(&mut self) {
        self.abandoned.retain_mut(|order| order.poll().is_none());
    }
}

/// `None` if they can't all be seen. The agent then assumes that the container may listen on anything.
fn list_listeners() -> Option<String> {
    listeners::of(&Container::own()?.processes).ok()?.encode()
}
