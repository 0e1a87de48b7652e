//! The signals that the wrapper listens for.

use futures::{Stream, stream};
use rustix::process::Signal;
use std::{
    io::{self, IsTerminal},
    ops::RangeInclusive,
    pin::Pin,
};
use tokio::signal::unix::{SignalKind, signal};

const FORWARDED: [Signal; 10] = [
    Signal::HUP,
    Signal::QUIT,
    Signal::USR1,
    Signal::USR2,
    Signal::ALARM,
    Signal::CONT,
    Signal::TTIN,
    Signal::TTOU,
    Signal::WINCH,
    Signal::POWER,
];
/// The real-time signals have no names. C libraries keep those below 35 for themselves.
const REAL_TIME: RangeInclusive<i32> = 35..=64;

/// What a signal means to the wrapper.
#[derive(Clone, Copy)]
pub enum Received {
    /// SIGINT or SIGTERM.
    Stop,
    ChildExited,
    /// The signal with this number is for the app.
    Forward(i32),
}

pub type Signals = Pin<Box<dyn Stream<Item = Received>>>;

pub fn listen() -> io::Result<Signals> {
    let mut meanings = vec![
        (Signal::INT.as_raw(), Received::Stop),
        (Signal::TERM.as_raw(), Received::Stop),
        (Signal::CHILD.as_raw(), Received::ChildExited),
    ];
    meanings.extend(forwarded().into_iter().map(|number| (number, Received::Forward(number))));

    let mut streams = Vec::new();
    for (number, meaning) in meanings {
        let mut arrivals = signal(SignalKind::from_raw(number))?;
        streams.push(stream::poll_fn(move |cx| arrivals.poll_recv(cx).map(|arrival| arrival.map(|()| meaning))));
    }
    Ok(Box::pin(stream::select_all(streams)))
}

fn forwarded() -> Vec<i32> {
    let mut numbers: Vec<i32> = FORWARDED.into_iter().map(Signal::as_raw).chain(REAL_TIME).collect();
    // On a terminal SIGTSTP is Ctrl-Z, which is meant for the wrapper.
    if !io::stdin().is_terminal() {
        numbers.push(Signal::TSTP.as_raw());
    }
    // The app must inherit as ignored what the wrapper was started to ignore, as by nohup. A handler would undo that.
    let ignored = ignored_mask().unwrap_or(0);
    numbers.retain(|number| ignored & (1 << (number - 1)) == 0);
    numbers
}

/// Bit 0 stands for signal 1.
fn ignored_mask() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
    u64::from_str_radix(mask.trim(), 16).ok()
}
