//! The ways in which the plugin is told to end. It runs on Windows too, which has no signals.

#[cfg(unix)]
pub use unix::{interrupt, terminate};

#[cfg(windows)]
pub use tokio::signal::windows::{ctrl_c as interrupt, ctrl_close as terminate};

#[cfg(unix)]
mod unix {
    use std::io;
    use tokio::signal::unix::{Signal, SignalKind, signal};

    pub fn interrupt() -> io::Result<Signal> {
        signal(SignalKind::interrupt())
    }

    pub fn terminate() -> io::Result<Signal> {
        signal(SignalKind::terminate())
    }
}
